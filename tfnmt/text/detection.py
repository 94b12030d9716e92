"""Which of some languages a text is in, by py3langid."""

import copy
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import regex

from tfnmt.errors import TfnmtError
from tfnmt.languages import primary
from tfnmt.text.segments import MARK, Segment
from tfnmt.text.spans import hide_verbatim

_LONGEST = 2000  # characters that are looked at
_ENOUGH_LETTERS, _UNLIKELY = 20, 0.05
_ENOUGH_WORDS = 4  # in the Latin script, which so many languages share
_SURE_WORDS, _OUT_OF_THE_QUESTION = 6, 0.01  # to say that it is none of a model's languages
_LATIN_WORD = regex.compile(r"\p{Latin}{2,}")
_OTHER_LETTER = regex.compile(r"(?!\p{Latin})\p{L}")
NONE = "und"  # BCP 47's code for a language that is not determined
_THEIR_CODES = {"nb": "no", "fil": "tl"}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def prose_of(text: str) -> str:
    """Without tags, addresses and placeholders, which are mostly English in any language."""
    return MARK.sub(" ", hide_verbatim(Segment.of([text[:_LONGEST]])).text)


def prose_in(segments: Sequence[Segment]) -> str:
    return prose_of(MARK.sub(" ", " ".join(segment.text for segment in segments)))


def _tells(prose: str, words: int) -> bool:
    """Whether it has that many words, or is mostly in another script than the Latin one."""
    latin = _LATIN_WORD.findall(prose[:_LONGEST])
    return (
        len(latin) >= words
        or len(_OTHER_LETTER.findall(prose[:_LONGEST])) > sum(map(len, latin)) + 2
    )


class Detector:
    """Of two codes for one language, such as pt and pt-BR, it names the first."""

    def __init__(self, languages: Iterable[str]) -> None:
        self._identifier = copy.copy(_identifier())
        self._codes: dict[str, str] = {}
        for code in sorted(languages):
            if (theirs := self._their_code(code)) in self._identifier.labels:
                self._codes.setdefault(theirs, code)
        if self._codes:
            self._identifier.set_languages(list(self._codes))

    @staticmethod
    def _their_code(code: str) -> str:
        return _THEIR_CODES.get(primary(code), primary(code))

    def knows(self, language: str) -> bool:
        return self._their_code(language) in self._codes

    def rank(self, prose: str) -> list[tuple[str, float]]:
        """The languages that it knows, with their probabilities, likeliest first."""
        ranked = self._identifier.rank(prose[:_LONGEST]) if self._codes else []
        return [(self._codes[theirs], probability) for theirs, probability in ranked]

    def is_in(self, language: str, prose: str) -> bool:
        """Whether `language` is the likeliest, which is quicker to find than a ranking."""
        return bool(self._identifier.classify(prose[:_LONGEST])[0] == self._their_code(language))

    def other_than(self, language: str, prose: str) -> str | None:
        """The language of a text that is long enough to be clearly not in `language`."""
        if (
            not self.knows(language)
            or len(prose.encode()) < _ENOUGH_LETTERS
            or not _tells(prose, _ENOUGH_WORDS)
            or self.is_in(language, prose)
        ):
            return None
        ranked = self.rank(prose)
        own = dict(ranked)[self._codes[self._their_code(language)]]
        return ranked[0][0] if own < _UNLIKELY * ranked[0][1] else None


detector_of = lru_cache(maxsize=32)(Detector)  # takes a tuple


@cache
def every_language() -> Detector:
    """All that the library knows. `zxx` is its label for what is no language."""
    return Detector(set(_identifier().labels) - {"zxx"})


def _chance_of_none(prose: str, languages: tuple[str, ...]) -> float:
    """0 unless the text is clearly in another language."""
    everyone = every_language()
    if not (_tells(prose, _SURE_WORDS) and all(map(everyone.knows, languages))):
        return 0.0
    theirs, ranked = {primary(code) for code in languages}, everyone.rank(prose)
    own = sum(chance for code, chance in ranked if primary(code) in theirs)
    return 1 - own if own < _OUT_OF_THE_QUESTION * ranked[0][1] else 0.0


def is_foreign(prose: str, language: str) -> bool:
    return bool(_chance_of_none(prose, (language,)))


def detect(prose: str, languages: tuple[str, ...]) -> list[tuple[str, float]]:
    """`languages` with their probabilities, likeliest first; or else `NONE` alone."""
    if chance := _chance_of_none(prose, languages):
        return [(NONE, chance)]
    if len(languages) == 1:
        return [(languages[0], 1.0)]
    if ranked := detector_of(languages).rank(prose):
        return ranked
    raise TfnmtError(f"None of {', '.join(languages)} can be detected. Name the source language.")


def off_target_rate(outputs: Sequence[str], target: str, languages: Iterable[str]) -> float | None:
    """The share that are blank, or likelier in another of `languages`. None for an unknown one."""
    detector = detector_of(tuple(sorted({*languages, target})))
    if not detector.knows(target):
        return None
    likeliest = (detector.rank(prose_of(text))[0][0] if text else "" for text in outputs)
    return sum(primary(code) != primary(target) for code in likeliest) / len(outputs)
