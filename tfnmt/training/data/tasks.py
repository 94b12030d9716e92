"""What is trained on a batch: the objective, spelled out for a pair of languages, and its rows."""

import logging
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tfnmt.config import Config
from tfnmt.config.specs import Side
from tfnmt.corpus import Outline
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction
from tfnmt.runs.folder import Record
from tfnmt.training.data.sentences import Text

# Whether a language's encoder or decoder learns. None if there is no such module.
Learns = Callable[[Side, str], bool | None]
log = logging.getLogger(__name__)


class Encoding(NamedTuple):
    """One pass of an encoder. A side is an index into the task's languages."""

    side: int
    tag: int  # the side that the encoder is told to aim for, if it is told any; else `side` again
    noisy: bool = False


class Decoding(NamedTuple):
    source: Encoding
    side: int

    @property
    def reconstructs(self) -> bool:
        return self.source.side == self.side


class Task(NamedTuple):
    languages: tuple[str, ...]  # two; one for monolingual text; a third if it is synthesised
    decodings: tuple[Decoding, ...]
    compared: tuple[Encoding, ...]  # the two that the distance is taken between, or none
    judged: tuple[Encoding, ...] = ()  # by the discriminator

    @property
    def decoded_encodings(self) -> list[Encoding]:
        return sorted({decoding.source for decoding in self.decodings})

    @property
    def encodings(self) -> list[Encoding]:
        return sorted({*self.decoded_encodings, *self.compared, *self.judged})

    def without_reconstruction(self) -> "Task":
        """Unless it has nothing else, as with monolingual text."""
        translating = tuple(one for one in self.decodings if not one.reconstructs)
        return self._replace(decodings=translating or self.decodings)

    @property
    def directions(self) -> list[Direction]:
        return [(self.languages[d.source.side], self.languages[d.side]) for d in self.decodings]


def translation(source: int, target: int, *, names_the_target: bool) -> Decoding:
    return Decoding(Encoding(source, target if names_the_target else source), target)


def _task(
    languages: tuple[str, ...],
    directions: list[Direction],
    config: Config,
    targeted: Container[str],
) -> Task:
    """Escolano et al.'s equation 2: L_XY + L_YX + L_XX + L_YY + d(h(X), h(Y))."""
    objective, sides = config.objective, range(len(languages))
    decodings = [
        translation(source, target, names_the_target=languages[source] in targeted)
        for source in sides
        for target in sides
        if (languages[source], languages[target]) in directions and objective.translation_weight
    ]
    if objective.reconstructs:
        noisy = objective.reconstruction == "denoising"
        decodings += [Decoding(Encoding(side, side, noisy), side) for side in sides]
    pair = (Encoding(0, 0), Encoding(1, 1)) if len(sides) == 2 else ()
    compared = pair if objective.aligns else ()
    judged = pair if objective.adversary_weight else ()
    return Task(languages, tuple(decodings), compared, judged)


def useful_part(task: Task, learns: Learns) -> Task:
    """Without the terms that lack a module, or could change no weight."""

    def is_useful(*modules: tuple[Side, int]) -> bool:
        answers = [learns(kind, task.languages[side]) for kind, side in modules]
        return None not in answers and any(answers)

    def useful_pair(pair: tuple[Encoding, ...]) -> tuple[Encoding, ...]:
        return pair if is_useful(*(("encoder", one.side) for one in pair)) else ()

    return task._replace(
        decodings=tuple(
            one
            for one in task.decodings
            if is_useful(("encoder", one.source.side), ("decoder", one.side))
        ),
        compared=useful_pair(task.compared),
        judged=useful_pair(task.judged),
    )


def tasks_of(
    corpus: Outline, config: Config, learns: Learns, targeted: Container[str] = ()
) -> list[Task]:
    """A task for each pair of languages that the corpus translates between.

    The encoders of the `targeted` languages are told the target.
    """
    groups: list[tuple[str, ...]] = [
        pair
        for pair in combinations(corpus.languages, 2)
        if {pair, pair[::-1]} & {*corpus.directions}
    ]
    if len(corpus.languages) == 1:
        groups = [tuple(corpus.languages)]

    def learns_here(side: Side, language: str) -> bool | None:
        unread = side == "encoder" and language in corpus.targets_only
        return None if unread else learns(side, language)

    tasks = [
        useful_part(_task(codes, corpus.directions, config, targeted), learns_here)
        for codes in groups
    ]
    if not any(task.decodings for task in tasks):
        cause = "it has one language" if len(corpus.languages) == 1 else "translation_weight is 0"
        cause += ", and objective.reconstruction is off"
        if config.objective.reconstructs or (
            corpus.directions and config.objective.translation_weight
        ):
            cause = "its modules are all frozen"
        raise TfnmtError(f"Nothing would be trained on {corpus.name}: {cause}.")
    return [task for task in tasks if task.decodings]


@dataclass(frozen=True)
class Examples:
    task: Task
    sides: list[Text]
    rows: np.ndarray  # those that are trained on
    weight: float = 1.0  # of its corpus
    rehearsed: bool = False

    @property
    def lengths(self) -> np.ndarray:
        """The length of each example's longer side, with its end symbol."""
        return np.max([side.counts[self.rows] for side in self.sides], 0) + 1


def examples_of(corpus: Outline, columns: dict[str, Text], record: Record) -> list[Examples]:
    limit, examples = record.config.train.max_length, []
    targeted = list(filter(record.system.names_the_target, corpus.languages))
    for task in tasks_of(corpus, record.config, record.system.learns, targeted):
        sides = [columns[code] for code in task.languages]
        counts = np.array([side.counts for side in sides])
        blank = counts.min(0) == 0
        long = ~blank & (counts.max(0) > limit)
        real, usable = len(blank) - corpus.made_up, ~blank & ~long
        # A made-up row must not make the longest bucket longer.
        rows = np.flatnonzero(
            usable & (counts.max(0) <= counts[:, :real][:, usable[:real]].max(initial=0))
        )
        kept = int(np.searchsorted(rows, real))
        summary = (
            f"{'–'.join(task.languages)} in {corpus.name}: kept {kept} of {real}; dropped "
            f"{blank[:real].sum()} with an empty side and {long[:real].sum()} over "
            f"train.max_length ({limit} pieces)."
        )
        if corpus.made_up:
            summary += f" Made up {len(rows) - kept} more, to teach spans and fragments."
        if not kept and corpus.rehearsed:
            continue
        if not kept:
            raise TfnmtError(f"Nothing is left to train on. {summary}")
        log.log(logging.DEBUG if corpus.rehearsed else logging.INFO, "%s", summary)
        examples.append(Examples(task, sides, rows, corpus.weight, corpus.rehearsed))
    return examples
