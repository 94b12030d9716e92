"""Terms that always get the same translation, in the form that the sentence needs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import regex

from tfnmt.errors import TfnmtError
from tfnmt.languages import primary
from tfnmt.text.casing import capitalize
from tfnmt.text.cleaning import clean, without_invisibles
from tfnmt.text.segments import SPACED, TOKEN, Range

LONGEST_TERM = 200
_COMPOUNDING = "af da de et fi hu is lb nb nl nn no sv".split()  # noqa: SIM905
_SHORTEST_PART = 4  # letters of a term that may be part of a longer word


def _inflected(term: str, language: str) -> regex.Pattern:
    """Each of its words may have a short ending. Capitals after the first letter must stay."""
    words = map(regex.escape, term.split())
    pattern = r"\p{L}{0,2}[\s\-]".join(words)
    if len(term) < _SHORTEST_PART or primary(language) not in _COMPOUNDING:
        ending = 3 if len(term) >= _SHORTEST_PART else 1
        pattern = rf"(?<!{SPACED}){pattern}\p{{L}}{{0,{ending}}}(?!{SPACED})"
    any_case = term.lower() == term[:1].lower() + term[1:]
    return regex.compile(pattern, regex.V1 | (regex.IGNORECASE if any_case else 0))


def lost_terms(terms: Sequence[Range], output: str, language: str) -> list[Range]:
    """Those of `Glossary.find` whose translation `output` has less often than its source."""
    wanted = Counter(str(term.replacement) for term in terms)
    lost = {one for one, n in wanted.items() if len(_inflected(one, language).findall(output)) < n}
    return [term for term in terms if term.replacement in lost]


def _key(token: str) -> str:
    return token.casefold().replace("’", "'")


class Glossary:
    """Whole words match in any case, the longest term first. `IT` does not match `it`."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms: dict[tuple[str, ...], dict[str, str]] = {}
        for written, translation in terms.items():
            if max(len(written), len(translation)) > LONGEST_TERM:
                raise TfnmtError(
                    f"A glossary's term, and its translation, may have {LONGEST_TERM} characters."
                )
            term = clean(without_invisibles(written))
            if term and clean(translation):
                key = tuple(map(_key, TOKEN.findall(term)))
                self._terms.setdefault(key, {}).setdefault(term, clean(translation))
        self._beginnings = {key[:size] for key in self._terms for size in range(1, len(key) + 1)}

    def over(self, other: "Glossary") -> "Glossary":
        """Also with the terms of `other` that it lacks."""
        both = Glossary({})
        both._terms, both._beginnings = (
            other._terms | self._terms,
            other._beginnings | self._beginnings,
        )
        return both

    def find(self, text: str) -> Iterator[Range]:
        tokens = list(TOKEN.finditer(text)) if self._terms else []
        keys, first = [_key(token[0]) for token in tokens], 0
        while first < len(tokens):
            longest, end, after = None, first + 1, first + 1
            while end <= len(tokens) and (key := tuple(keys[first:end])) in self._beginnings:
                start, stop = tokens[first].start(), tokens[end - 1].end()
                if translation := self._translation(key, text[start:stop]):
                    longest, after = Range(start, stop, replacement=translation), end
                end += 1
            if longest:
                yield longest
            first = after

    def _translation(self, key: tuple[str, ...], written: str) -> str | None:
        """In the casing that the term was written in."""
        if "\n" in written or "\t" in written:
            return None
        spellings = self._terms.get(key, {})
        if written in spellings:
            return spellings[written]
        for term, translation in spellings.items():
            if written.isupper() and len(written) > 1:
                return translation if term.isupper() else translation.upper()
            if not term.isupper():
                return capitalize(translation) if written[0].isupper() else translation
        return None
