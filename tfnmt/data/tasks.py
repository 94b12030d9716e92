"""What is trained on a batch: the objective, spelled out for one pair of languages."""

from itertools import combinations
from typing import NamedTuple

from tfnmt.config import Config
from tfnmt.corpus import Outline
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction, label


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
    def encodings(self) -> list[Encoding]:
        return sorted(
            {*(decoding.source for decoding in self.decodings), *self.compared, *self.judged}
        )

    @property
    def directions(self) -> list[Direction]:
        return [(self.languages[d.source.side], self.languages[d.side]) for d in self.decodings]

    @property
    def terms(self) -> list[str]:
        """The names of the loss terms, in the order that the compiled pass gives them."""
        names = [
            f"reconstruction/{source}"
            if source == target
            else f"translation/{label((source, target))}"
            for source, target in self.directions
        ]
        return names + [
            f"{term}/{'~'.join(self.languages[one.side] for one in pair)}"
            for term, pair in (("distance", self.compared), ("adversary", self.judged))
            if pair
        ]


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
    compared, judged = pair * objective.aligns, pair * bool(objective.adversary_weight)
    return without_frozen(Task(languages, tuple(decodings), compared, judged), config)


def without_frozen(task: Task, config: Config) -> Task:
    """Leave out the terms that could change no weight."""

    def learns(kind: str, side: int) -> bool:
        return not config.train.frozen(config.model.module(kind, task.languages[side]))

    return task._replace(
        decodings=tuple(
            d
            for d in task.decodings
            if learns("encoder", d.source.side) or learns("decoder", d.side)
        ),
        compared=task.compared if any(learns("encoder", e.side) for e in task.compared) else (),
    )


def tasks_of(corpus: Outline, config: Config) -> list[Task]:
    """A task for each pair of languages that the corpus translates between."""
    groups: list[tuple[str, ...]] = [
        pair
        for pair in combinations(corpus.languages, 2)
        if {pair, pair[::-1]} & {*corpus.directions}
    ]
    if len(corpus.languages) == 1:
        groups = [tuple(corpus.languages)]
    tasks = [_task(languages, corpus.directions, config) for languages in groups]
    if not any(task.decodings for task in tasks):
        cause = "it has one language" if len(corpus.languages) == 1 else "translation_weight is 0"
        cause += ", and objective.reconstruction is off"
        if config.objective.reconstructs or (
            corpus.directions and config.objective.translation_weight
        ):
            cause = "its modules are all frozen"
        raise TfnmtError(f"Nothing would be trained on {corpus.name}: {cause}.")
    return [task for task in tasks if task.decodings]
