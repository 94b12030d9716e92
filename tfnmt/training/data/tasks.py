"""What is trained on a batch: the objective, spelled out for one pair of languages."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from tfnmt.config import Config
from tfnmt.config.specs import Side
from tfnmt.corpus import Outline
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction

# Whether a language's encoder or decoder learns. None if there is no such module.
Learns = Callable[[Side, str], bool | None]


class Encoding(NamedTuple):
    """One pass of an encoder. A side is an index into the task's languages."""

    side: int
    tag: int  # the side that a shared encoder is told to aim for; else `side` again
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


def translation(source: int, target: int, config: Config) -> Decoding:
    return Decoding(Encoding(source, target if config.model.shared else source), target)


def _task(languages: tuple[str, ...], directions: list[Direction], config: Config) -> Task:
    """Escolano et al.'s equation 2: L_XY + L_YX + L_XX + L_YY + d(h(X), h(Y))."""
    objective, sides = config.objective, range(len(languages))
    decodings = [
        translation(source, target, config)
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


def tasks_of(corpus: Outline, config: Config, learns: Learns) -> list[Task]:
    """A task for each pair of languages that the corpus translates between."""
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

    tasks = [useful_part(_task(codes, corpus.directions, config), learns_here) for codes in groups]
    if not any(task.decodings for task in tasks):
        cause = "it has one language" if len(corpus.languages) == 1 else "translation_weight is 0"
        cause += ", and objective.reconstruction is off"
        if config.objective.reconstructs or (
            corpus.directions and config.objective.translation_weight
        ):
            cause = "its modules are all frozen"
        raise TfnmtError(f"Nothing would be trained on {corpus.name}: {cause}.")
    return [task for task in tasks if task.decodings]
