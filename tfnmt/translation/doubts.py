"""Which translations to distrust."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfnmt.text.detection import detector_of
from tfnmt.text.segments import MARK
from tfnmt.translation.pipeline import Translated, prose_in
from tfnmt.translation.work import Candidate

CUT, LOOP, FALLBACK, WRONG_LANGUAGE = "cut", "loop", "span_fallback", "wrong_language"

# A letter four times, a few letters or words three times, or a phrase twice.
_REPEAT = re.compile(r"([^\W\d])\1{3}|([^\W\d].{1,20})\2\2|([^\W\d].{14,60})\3")


@dataclass(frozen=True)
class Translation:
    """A line's translation, and how far to trust it. Later releases may add fields."""

    text: str
    source: str  # the language that it was read as
    confidence: float  # from 0 to 1
    flags: list[str]  # any of `cut`, `loop`, `span_fallback` and `wrong_language`
    score: float  # natural-log probability
    alternatives: list[str]  # the next best, with `n_best`


def repeats_itself(text: str) -> bool:
    return bool(_REPEAT.search(f"{text[:2000].lower()} "))


def flags_of_sentence(candidate: Candidate) -> list[str]:
    raised = {
        LOOP: repeats_itself(MARK.sub(" ", candidate.sentence.text)),
        FALLBACK: candidate.by_fallback,
    }
    return [flag for flag, holds in raised.items() if holds]


def flags_of(translated: Translated, languages: Sequence[str]) -> list[str]:
    """A text is in the wrong language if it is clearly in another of `languages`, or in English."""
    document, source, target, outcome, _ = translated
    if not outcome.sentences:
        return []
    detector = detector_of(tuple(sorted({*languages, target, "en"})))
    given = prose_in(document.segments)
    written = [MARK.sub(" ", candidate.sentence.text) for candidate in outcome.best]
    raised = {
        CUT: bool(outcome.cuts),
        LOOP: any(map(repeats_itself, written)) and not repeats_itself(given),
        FALLBACK: any(one.by_fallback for one in (*outcome.earlier, *outcome.best)),
        WRONG_LANGUAGE: bool(
            detector.other_than(source, given) or detector.other_than(target, " ".join(written))
        ),
    }
    return [flag for flag, holds in raised.items() if holds]


def details_of(translated: Translated, languages: Sequence[str]) -> Translation:
    (best, *others), outcome = translated.texts, translated.outcome
    flags = flags_of(translated, languages)
    return Translation(best, translated.source, outcome.confidence, flags, outcome.score(0), others)
