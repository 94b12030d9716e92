"""Terms that always get the same translation."""

from collections.abc import Iterator, Mapping

from tfnmt.text.casing import capitalize
from tfnmt.text.cleaning import clean, without_invisibles
from tfnmt.text.segments import TOKEN, Range, Segment


def _key(token: str) -> str:
    return token.casefold().replace("’", "'")


class Glossary:
    """Whole words match in any case, the longest term first. `IT` does not match `it`."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms: dict[tuple[str, ...], dict[str, str]] = {}
        for written, translation in terms.items():
            term = clean(without_invisibles(written))
            if term and clean(translation):
                key = tuple(map(_key, TOKEN.findall(term)))
                self._terms.setdefault(key, {}).setdefault(term, clean(translation))
        self._beginnings = {key[:size] for key in self._terms for size in range(1, len(key) + 1)}

    def hide(self, segment: Segment) -> Segment:
        return segment.hide(list(self._find(segment.text))) if self._terms else segment

    def _find(self, text: str) -> Iterator[Range]:
        tokens = list(TOKEN.finditer(text))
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
