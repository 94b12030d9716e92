"""Faults that one row shows by itself. Each function gives the sides to blame."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from tfnmt.corpus.aligned import Row
from tfnmt.languages import script_of
from tfnmt.text.detection import detector_of, every_language
from tfnmt.text.habits import WORDS
from tfnmt.text.numbers import puts_percent_first
from tfnmt.text.segments import MARK, Segment
from tfnmt.text.spans import PLACEHOLDER, TAG, hide_verbatim, without_tags

_FEWEST_COPIED_WORDS = 3  # `Format` and `Mac OS` are German too
_FAMILIAR_SHARE = 0.75  # of a side's words
_NUMBER = re.compile(r"\d+(?:[.,'’ ]\d{3}(?!\d))*")
_SPELLED_OUT = 100  # a smaller number may be a word on the other side
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_ADDRESS = re.compile(r"://\S*")  # whose escapes look like placeholders
_PERCENTAGE = re.compile(r"%\d+(?![\d$]|[a-z]\b)")
_POSITION = re.compile(r"(?<=^%)\d+\$")


def _numbers(prose: str) -> Counter[int]:
    """Without their separators, and from digits of any script."""
    digits = (re.sub(r"\D", "", found)[:100] for found in _NUMBER.findall(prose))
    return Counter(map(int, digits))


def _numbers_differ(one: Counter[int], other: Counter[int]) -> bool:
    missing, added = one - other, other - one
    return bool(missing and added) or any(number > _SPELLED_OUT for number in missing + added)


def _prose(text: str, language: str) -> str:
    """All of it, unlike `prose_of`, since a number at its end counts too."""
    return MARK.sub(" ", hide_verbatim(Segment.of([text]), (), language).text)


def familiar_words(sentences: Iterable[str], language: str) -> frozenset[str]:
    """Those of the sentences that are identified as `language`."""
    detector, prose = every_language(), (_prose(text, language) for text in sentences)
    return frozenset(word for one in prose if detector.is_in(language, one) for word in one.split())


def _is_familiar(text: str, familiar: frozenset[str]) -> bool:
    words = text.split()
    return sum(map(familiar.__contains__, words)) > _FAMILIAR_SHARE * len(words)


class RowCheck:
    """A side that is made of its language's `familiar` words is not identified, which is slow."""

    def __init__(
        self,
        row: Row,
        languages: Sequence[str],
        familiar: Mapping[str, frozenset[str]] | None = None,
    ) -> None:
        self._row, self._languages, self._familiar = row, languages, familiar or {}
        self._filled = [side for side, text in enumerate(row) if text]

    @cached_property
    def _prose(self) -> list[str]:
        return list(map(_prose, self._row, self._languages))

    @cached_property
    def other_languages(self) -> dict[int, str]:
        """For each side that is clearly not in its language, the one that it is in."""
        detector, found = every_language(), {}
        for side in self._filled:
            code, text = self._languages[side], self._row[side]
            if _is_familiar(text, self._familiar.get(code, frozenset())):
                continue
            if other := detector.other_than(code, _prose(text, code)):
                found[side] = other
        return found

    def _unlike_the_first(self, read: Callable[[int], object]) -> list[int]:
        return [side for side in self._filled[1:] if read(side) != read(self._filled[0])]

    def copies(self) -> Iterator[int]:
        texts = [unicodedata.normalize("NFKC", text).casefold() for text in self._row]
        for side in self._filled:
            first = texts.index(texts[side])
            if first == side:
                continue
            codes = self._languages[first], self._languages[side]
            fewest = _FEWEST_COPIED_WORDS if len(set(map(script_of, codes))) == 1 else 1
            if len(WORDS.findall(self._prose[side])) >= fewest:
                likeliest = detector_of(codes).rank(self._prose[side])[:1]
                yield first if likeliest and likeliest[0][0] == codes[1] else side

    def language(self) -> list[int]:
        return list(self.other_languages)

    def numbers(self) -> list[int]:
        if not self._filled or not any(map(_NUMBER.search, self._row)):
            return []
        first, *others = (_numbers(self._prose[side]) for side in self._filled)
        pairs = zip(self._filled[1:], others, strict=True)
        return [side for side, numbers in pairs if _numbers_differ(first, numbers)]

    def tags(self) -> list[int]:
        if not any("</" in text for text in self._row):
            return []
        return self._unlike_the_first(lambda side: Counter(TAG.findall(self._row[side])))

    def placeholders(self) -> list[int]:
        """`%1$s` counts as `%s`, since that is how a translator reorders them."""

        if not any(sign in text for text in self._row for sign in "%{$"):
            return []

        def read(side: int) -> Counter[str]:
            text = _ADDRESS.sub("", without_tags(self._row[side]))
            if puts_percent_first(self._languages[side]):  # then `%1` is one only if all have it
                text = _PERCENTAGE.sub(
                    lambda m: m[0] * all(m[0] in one for one in self._row if one), text
                )
            found = PLACEHOLDER.findall(text)
            return Counter(_POSITION.sub("", one) for one in found)

        return self._unlike_the_first(read)

    def entities(self) -> list[int]:
        return [side for side in self._filled if _ENTITY.search(self._row[side])]
