"""One pass of segments through an encoder and decoders. With a pivot there are two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tfnmt.text.cleaning import clean
from tfnmt.text.passages import Passage, Rules
from tfnmt.text.segments import Segment
from tfnmt.translation.work import Candidate, Result, Row, Runner, Searching


def _ranked(candidates: Sequence[Candidate], rank: int) -> Candidate:
    return candidates[min(rank, len(candidates) - 1)]


class Outcome(NamedTuple):
    """What became of a document's segments."""

    versions: list[list[Segment]]  # best first; the k-th has each sentence's k-th candidate
    sentences: list[list[Candidate]]
    cuts: list[str]
    earlier: Sequence[Candidate] = ()  # the best of each sentence on the way to a pivot

    @property
    def best(self) -> list[Candidate]:
        return [candidates[0] for candidates in self.sentences]

    def score(self, rank: int) -> float:
        return math.fsum(_ranked(candidates, rank).score for candidates in self.sentences)

    @property
    def confidence(self) -> float:
        """The geometric mean of the pieces' probabilities; through a pivot, both legs' product."""
        legs = [leg for leg in (self.earlier, self.best) if leg]
        means = (sum(c.score for c in leg) / max(sum(c.pieces for c in leg), 1) for leg in legs)
        return math.exp(sum(means))


class _Prepared:
    """A segment as rows for the model. Without `rules` it is one row, as it is."""

    def __init__(self, segment: Segment, rules: Rules | None) -> None:
        self._passage = Passage(segment, rules) if rules else None
        if self._passage:
            self.rows = [Row(sentence.text, sentence) for sentence in self._passage.sentences]
        else:
            self.rows = [Row(clean(segment.render()))]

    def joined(self, found: Sequence[Sequence[Candidate]], rank: int, target: str) -> Segment:
        sentences = [_ranked(candidates, rank).sentence for candidates in found]
        return self._passage.joined(sentences, target) if self._passage else sentences[0]


def _outcome(
    segments: Sequence[_Prepared], results: Sequence[Sequence[Result]], index: int, target: str
) -> Outcome:
    found = [[result.value[index] for result in own] for own in results]
    sentences = [candidates for own in found for candidates in own]
    versions = [
        [one.joined(own, rank, target) for one, own in zip(segments, found, strict=True)]
        for rank in range(max(map(len, sentences), default=1))
    ]
    cuts = dict.fromkeys(cut for own in results for result in own for cut in result.cuts)
    return Outcome(versions, sentences, list(cuts))


def run_leg(
    documents: Sequence[Sequence[Segment]], rules: Rules | None, work: Searching, run: Runner
) -> list[list[Outcome]]:
    """For each document, an outcome for each of the work's targets."""
    prepared = [[_Prepared(segment, rules) for segment in document] for document in documents]
    rows = [row for document in prepared for segment in document for row in segment.rows]
    results, outcomes = iter(run(work, rows)), []
    for document in prepared:
        own = [[next(results) for _ in segment.rows] for segment in document]
        outcomes.append([_outcome(document, own, *target) for target in enumerate(work.targets)])
    return outcomes
