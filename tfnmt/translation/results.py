"""What comes back from translating: for a sentence, a segment and a document."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from tfnmt.formats.base import Document, Template
from tfnmt.text.alignments import Alignment
from tfnmt.text.detection import NONE, detector_of, is_foreign, prose_in
from tfnmt.text.segments import Segment
from tfnmt.translation.matching import NearMatch
from tfnmt.translation.memory import Memory

Choice = TypeVar("Choice")

CUT, LOOP, FALLBACK = "cut", "loop", "span_fallback"
OMISSION, WRONG_LANGUAGE = "omission", "wrong_language"
TOO_LONG = "too_long"  # for the limit that its file states
FLAGS = CUT, LOOP, FALLBACK, OMISSION, WRONG_LANGUAGE


class Hypothesis(NamedTuple):
    """One of a line's translations."""

    text: str
    score: float  # natural-log probability, EOS included, with no length penalty


@dataclass(frozen=True)
class Translation:
    """A line's translation, and how far to trust it. Later releases may add fields."""

    text: str
    source: str  # the language that it was read as; `und` if it is in none of the model's
    confidence: float  # from 0 to 1
    flags: list[str]  # any of `cut`, `loop`, `span_fallback`, `omission` and `wrong_language`
    score: float  # natural-log probability
    alternatives: list[str]  # the next best, with `n_best`
    origin: str = "model"  # or `memory`, if all of it is from there
    near_matches: Sequence[NearMatch] = ()  # of the memory, for a reviewer


class Candidate(NamedTuple):
    """One translation of a sentence, with its spans back in place."""

    sentence: Segment
    score: float
    pieces: int
    flags: list[str]
    cuts: list[str]  # what the flag `cut` stands for
    alignment: Alignment | None


def ranked(choices: Sequence[Choice], rank: int) -> Choice:
    """The last, if there are too few."""
    return choices[min(rank, len(choices) - 1)]


def mean_score(candidates: Sequence[Candidate]) -> float:
    return sum(one.score for one in candidates) / max(sum(one.pieces for one in candidates), 1)


class SegmentResult(NamedTuple):
    versions: list[Segment]  # best first; the k-th has each sentence's k-th candidate
    sentences: list[list[Candidate]]
    to_pivot: Sequence[Candidate] = ()  # the best of each sentence on the way there
    from_memory: bool = False


@dataclass(frozen=True)
class Result:
    """A document's translation into one language."""

    document: Document
    source: str
    certainty: float  # of the source language: 1, unless that was detected
    target: str
    segments: list[SegmentResult]
    memory: Memory | None = None

    def version(self, rank: int = 0) -> list[Segment]:
        return [ranked(segment.versions, rank) for segment in self.segments]

    def candidates(self, rank: int = 0) -> list[Candidate]:
        """One for each sentence."""
        return [ranked(some, rank) for segment in self.segments for some in segment.sentences]

    @property
    def hypotheses(self) -> list[Hypothesis]:
        """Best first."""
        count = max((len(segment.versions) for segment in self.segments), default=1)
        return [
            Hypothesis(
                self.document.render(self.version(rank)),
                math.fsum(one.score for one in self.candidates(rank)),
            )
            for rank in range(count)
        ]

    @property
    def _to_pivot(self) -> list[Candidate]:
        return [one for segment in self.segments for one in segment.to_pivot]

    @property
    def cuts(self) -> list[str]:
        """What was left undone, in words."""
        if self.source == NONE:
            return ["the text is in none of the model's languages, and was left as it is"]
        every = self._to_pivot + self.candidates()
        return list(dict.fromkeys(cut for one in every for cut in one.cuts))

    @property
    def confidence(self) -> float:
        """The geometric mean of the pieces' probabilities; through a pivot, both legs' product."""
        if self.source == NONE:
            return 0.0
        return math.exp(mean_score(self._to_pivot) + mean_score(self.candidates()))

    def flags(self, languages: Sequence[str]) -> list[str]:
        """A text is in the wrong language if it is clearly in another of these, or in English."""
        if self.source == NONE:
            return [WRONG_LANGUAGE]
        best = self.candidates()
        raised = {flag for one in self._to_pivot + best for flag in one.flags}
        detector = detector_of(tuple(sorted({*languages, self.target, "en"})))
        given, written = prose_in(self.document.segments), prose_in([one.sentence for one in best])
        if is_foreign(given, self.source) or (
            best
            and (
                detector.other_than(self.source, given) or detector.other_than(self.target, written)
            )
        ):
            raised.add(WRONG_LANGUAGE)
        return [flag for flag in FLAGS if flag in raised]

    @property
    def origin(self) -> str:
        return (
            "memory"
            if any(one.from_memory for one in self.segments) and not self.candidates()
            else "model"
        )

    @property
    def near_matches(self) -> list[NearMatch]:
        """Of the segments that the model translated."""
        pairs, way = (
            zip(self.document.segments, self.segments, strict=True),
            (self.source, self.target),
        )
        found = (
            self.memory.near(given, way) for given, own in pairs if self.memory and own.sentences
        )
        return list(filter(None, found))

    def by_segment(self) -> list["Result"]:
        pairs = zip(self.document.segments, self.segments, strict=True)
        return [replace(self, document=Template([given]), segments=[own]) for given, own in pairs]

    def details(self, languages: Sequence[str]) -> Translation:
        (text, score), *others = self.hypotheses
        alternatives = [other.text for other in others]
        flags = self.flags(languages)
        return Translation(
            text,
            self.source,
            self.confidence,
            flags,
            score,
            alternatives,
            self.origin,
            self.near_matches,
        )
