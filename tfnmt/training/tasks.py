"""What is trained on a batch: the objective, spelled out for one pair of languages."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from tfnmt.config import Config
from tfnmt.corpus import Corpus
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
    languages: tuple[str, ...]  # two, or one for monolingual text
    decodings: tuple[Decoding, ...]
    compared: tuple[Encoding, ...]  # the two that the distance is taken between, or none

    @property
    def encodings(self) -> list[Encoding]:
        return sorted({*(decoding.source for decoding in self.decodings), *self.compared})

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
        return names + [f"distance/{'~'.join(self.languages)}"] * bool(self.compared)


def _task(languages: tuple[str, ...], directions: list[Direction], config: Config) -> Task:
    """Escolano et al.'s equation 2: L_XY + L_YX + L_XX + L_YY + d(h(X), h(Y))."""
    objective, sides = config.objective, range(len(languages))
    decodings = [
        Decoding(Encoding(source, target if config.model.shared else source), target)
        for source in sides
        for target in sides
        if (languages[source], languages[target]) in directions and objective.translation_weight
    ]
    if objective.reconstructs:
        noisy = objective.reconstruction == "denoising"
        decodings += [Decoding(Encoding(side, side, noisy), side) for side in sides]
    compared = [Encoding(side, side) for side in sides if objective.aligns and len(sides) == 2]
    return Task(languages, tuple(decodings), tuple(compared))


def tasks_of(corpus: Corpus, config: Config) -> Iterator[Task]:
    """A task for each pair of languages that the corpus translates between."""
    groups: list[tuple[str, ...]] = [
        pair
        for pair in combinations(corpus.columns, 2)
        if {pair, pair[::-1]} & {*corpus.directions}
    ]
    if len(corpus.columns) == 1:
        groups = [tuple(corpus.columns)]
    for languages in groups:
        task = _task(languages, corpus.directions, config)
        if not task.decodings:
            cause = "it has one language" if len(languages) == 1 else "translation_weight is 0"
            raise TfnmtError(
                f"Nothing would be trained on {corpus.name}: {cause}, and "
                "objective.reconstruction is off."
            )
        yield task
