"""The sentences that are probed, and which of them are held out."""

import hashlib
import heapq
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np

from tfnmt.config.specs import SystemSpec
from tfnmt.corpus import Corpus
from tfnmt.corpus.splits import LabelledText
from tfnmt.languages import Direction

MIN_GROUPS = 8  # with fewer, there is too little to hold out a quarter of


class Pair(NamedTuple):
    source: str
    target: str
    group: int  # common to a sentence and all its translations
    held: bool  # out of training, as is its whole group


def _rows(corpora: list[Corpus], direction: Direction, most: int) -> list[dict[str, str]]:
    """Chosen by a hash of the target, so that different sources get the same targets."""
    rows = (
        dict(zip(corpus.columns, row, strict=True))
        for corpus in corpora
        if direction in corpus.directions
        for row in corpus.rows()
    )
    return heapq.nsmallest(
        most,
        (row for row in rows if all(row[code] for code in direction)),
        key=lambda row: hashlib.sha256(row[direction[1]].encode()).digest(),
    )


def _groups(rows: list[dict[str, str]]) -> dict[LabelledText, int]:
    """Numbers the sets of sentences that rows connect, by union–find."""
    parents: dict[LabelledText, LabelledText] = {}

    def root(sentence: LabelledText) -> LabelledText:
        while (parent := parents.setdefault(sentence, sentence)) != sentence:
            parents[sentence], sentence = parents[parent], parent
        return sentence

    for row in rows:
        first, *others = (sentence for sentence in row.items() if sentence[1])
        for other in others:
            parents[root(other)] = root(first)
    numbers = {top: number for number, top in enumerate(sorted(set(map(root, parents))))}
    return {sentence: numbers[root(sentence)] for sentence in parents}


@dataclass(frozen=True)
class Sample:
    pairs: dict[Direction, list[Pair]]
    groups: int

    @classmethod
    def draw(cls, corpora: list[Corpus], system: SystemSpec, most: int) -> Self:
        """At most `most` pairs in each direction between two languages that the model can run."""
        directions = sorted(
            {
                (source, target)
                for corpus in corpora
                for source, target in corpus.directions
                if source != target and source in system.encoders and target in system.decoders
            }
        )
        chosen = {direction: _rows(corpora, direction, most) for direction in directions}
        groups = _groups([row for rows in chosen.values() for row in rows])
        count = len(set(groups.values()))
        held = (np.random.default_rng(0).permutation(count) < count // 4).tolist()
        pairs = {
            (s, t): [
                Pair(row[s], row[t], groups[s, row[s]], held[groups[s, row[s]]]) for row in rows
            ]
            for (s, t), rows in chosen.items()
            if rows
        }
        return cls(pairs, count)

    @property
    def is_too_small(self) -> bool:
        return self.groups < MIN_GROUPS

    @property
    def languages(self) -> list[str]:
        return sorted({code for direction in self.pairs for code in direction})

    def sources(self, target: str | None = None) -> list[str]:
        return sorted({s for s, t in self.pairs if target in (None, t)})

    def matched(self, first: str, second: str, target: str) -> tuple[list[Pair], list[Pair]]:
        """Pairs from two sources that have the same targets, in the same order."""
        ours, theirs = (
            {pair.target: pair for pair in self.pairs[source, target]} for source in (first, second)
        )
        common = [text for text in ours if text in theirs]
        return [ours[text] for text in common], [theirs[text] for text in common]

    def triples(self) -> list[tuple[str, str, str]]:
        """Every two sources with a target that both have text for."""
        return [
            (first, second, target)
            for target in self.languages
            for first, second in permutations(self.sources(target), 2)
        ]

    def texts(self, language: str) -> dict[int, str]:
        """A sentence for each group that has one in `language`."""
        return {
            pair.group: text
            for direction, pairs in self.pairs.items()
            for pair in pairs
            for code, text in zip(direction, (pair.source, pair.target), strict=True)
            if code == language
        }
