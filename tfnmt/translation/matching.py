"""A memory's pairs for one direction: exact matches, adapted to a segment, and near ones."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfnmt.formats.accelerators import put_accelerator, take_accelerator
from tfnmt.formats.base import Pair
from tfnmt.languages import locale_of, primary
from tfnmt.text.numbers import localize
from tfnmt.text.segments import CLOSE, MARKS, OPEN, Segment, Span

_PRINTF = r"%(?:\d+\$|\([\w.\-]+\))?[-+#0]*\d*(?:\.\d+)?(?:hh|ll|[hlLzjt])?[diouxXeEfgGcsp@]"
_VALUE = re.compile(
    rf"((?<!\w)\d+(?:[.,]\d+)*(?!\w)|%[A-Z_]{{2,}}%?|{_PRINTF}|%%|%\d+|[%$]?\{{\{{?[\w.]*\}}?\}}"
    rf"|\$\(\w+\)|\$\d|</?[A-Za-z][^<>]{{0,500}}>|[{MARKS}])"
)
_HAS_A_VALUE = re.compile(rf"[\d%{{$<{MARKS}]")
_COLON = re.compile(r"\s?[:：]$")
_ACCELERATOR = re.compile(r"[_&~]\w")
_WORD = re.compile(r"\w{3,}")
_LEAST_SIMILAR, _MOST_COMPARED = 0.75, 300


class NearMatch(NamedTuple):
    """A memory's pair whose source is like the text. It is for a reviewer, and no translation."""

    source: str
    target: str
    similarity: float  # from 0 to 1

    def __str__(self) -> str:
        return f'near match ({self.similarity:.0%}): "{self.source}" is "{self.target}"'


def _kind(value: str) -> str:
    if value[0].isdigit():
        return "\1"
    return "\2" if value[:2] == "</" or value == CLOSE else "\3" if value[0] in f"<{OPEN}" else "\4"


def _key(text: str) -> str:
    text = " ".join(text.split()).rstrip(":：").rstrip()
    return _VALUE.sub(lambda match: _kind(match[0]), text) if _HAS_A_VALUE.search(text) else text


def _same(value: str) -> str:
    """What a value and its translation have in common."""
    return re.sub(r"\D", "", value) if value[0].isdigit() else re.sub(r"^%\d+\$", "%", value)


def _values(segment: Segment) -> list[str | Span]:
    spans = iter(segment.spans)
    return [next(spans) if value in MARKS else value for value in _VALUE.findall(segment.text)]


class Matcher:
    """Of equal matches the commonest wins, and then the latest; or at once, with `latest_wins`."""

    def __init__(
        self, pairs: Iterable[Pair], source: str, target: str, *, latest_wins: bool = False
    ):
        self._languages, self._latest_wins = (source, target), latest_wins
        self._sources, self._targets, self._contexts = list[str](), list[str](), dict[int, str]()
        # By the hash of a key, its last row; and for each row, the one before with that hash.
        self._last, self._earlier = dict[int, int](), array("i")
        for pair in pairs:
            self.add(pair)

    def __len__(self) -> int:
        return len(self._sources)

    def add(self, pair: Pair) -> None:
        source, target, context = pair
        if not (source.strip() and target.strip()):
            return
        row, code = len(self._sources), hash(_key(source))
        self._sources.append(source)
        self._targets.append(target)
        self._earlier.append(self._last.get(code, -1))
        if context:
            self._contexts[row] = context
        self._last[code] = row
        if _ACCELERATOR.search(source):
            (given, first), (written, second) = (
                take_accelerator(Segment.of([text]), "_&~") for text in pair[:2]
            )
            if first and second:
                self.add(Pair(given.render(), written.render(), context))

    def _rows(self, key: str) -> Iterator[int]:
        row = self._last.get(hash(key), -1)
        while row >= 0:
            yield row
            row = self._earlier[row]

    def _agrees(self, old: str, new: str) -> bool:
        """Whether two numbers take the same plural form."""
        form = locale_of(self._languages[1]).plural_form
        is_whole = old.isdecimal() and new.isdecimal() and len(old + new) < 30
        return not is_whole or form(int(old)) == form(int(new))

    def _adapted(self, source: str, target: str, segment: Segment) -> Segment | None:
        """With the segment's values. None if the target has no place for one that differs."""
        unused = list(zip(_VALUE.findall(source), _values(segment), strict=True))
        parts: list[str | Span] = []
        for index, text in enumerate(_VALUE.split(target.strip())):
            own = next(
                (pair for pair in unused if index % 2 and _same(pair[0]) == _same(text)), None
            )
            if own is None:
                parts.append(
                    Span(text) if index % 2 and re.fullmatch(f"{_PRINTF}|%%", text) else text
                )
                continue
            unused.remove(own)
            old, new = own
            written = new.text if isinstance(new, Span) else new
            if written == old:
                parts.append(new._replace(text=text) if isinstance(new, Span) else text)
            elif text != old and text[0] == "%":  # the translator has numbered it
                parts.append(Span(text.partition("$")[0] + "$" + written[1:]))
            elif isinstance(new, Span) or not new[0].isdigit():
                parts.append(new)
            elif self._agrees(old, new):
                parts.append(localize(new, new, *self._languages, is_amount=text != old))
            else:
                return None
        if any((new.text if isinstance(new, Span) else new) != old for old, new in unused):
            return None
        return self._with_margins(Segment.of(parts, segment.escape), source, segment.text)

    def _with_margins(self, translation: Segment, source: str, given: str) -> Segment:
        """With the spaces and any final colon of what was `given`."""
        text, words = translation.text, given.strip()
        if bool(_COLON.search(words)) != bool(_COLON.search(source.strip())):
            colon = {"fr": "\xa0:", "zh": "：", "ja": "："}.get(primary(self._languages[1]), ":")
            text = _COLON.sub("", text) + colon * bool(_COLON.search(words))
        text = text if "\n" in words else text.replace("\n", " ")
        start = given.index(words)
        return translation.with_text(given[:start] + text + given[start + len(words) :])

    def _exact(self, segment: Segment) -> tuple[bool, Segment] | None:
        key, seen = _key(segment.text), Counter[tuple[bool, str, str]]()
        for row in self._rows(key):  # the latest first
            is_in_context = bool(segment.context) and self._contexts.get(row) == segment.context
            seen[is_in_context, self._sources[row], self._targets[row]] += 1
        votes, found = Counter[tuple[bool, bool, str]](), {}
        given = _VALUE.findall(segment.plain())
        for (is_in_context, source, target), count in seen.items():
            if _key(source) == key and (adapted := self._adapted(source, target, segment)):
                choice = is_in_context, _VALUE.findall(source) == given, adapted.render()
                found[choice] = adapted
                votes[choice] = 1 if self._latest_wins else votes[choice] + count
        best = max(votes, key=lambda choice: (*choice[:2], votes[choice]), default=None)
        return best and (best[0], found[best])

    def exact(self, segment: Segment) -> tuple[bool, Segment] | None:
        """Whether the match has the segment's context, and the translation."""
        if not self or not segment.text.strip():
            return None
        if (found := self._exact(segment)) or not _ACCELERATOR.search(segment.text):
            return found
        label, accelerator = take_accelerator(segment, "_&~")
        found = self._exact(label._replace(context=segment.context)) if accelerator else None
        return found and accelerator and (found[0], put_accelerator(found[1], accelerator))

    @cached_property
    def _by_word(self) -> tuple[np.ndarray, np.ndarray]:
        """The hash of each word of each source, in order, and its row."""
        codes, rows = array("q"), array("i")
        for row, source in enumerate(self._sources):
            words = set(_WORD.findall(source.lower()))
            codes.extend(map(hash, words))
            rows.extend([row] * len(words))
        order = np.argsort(short := np.frombuffer(codes, np.int64).astype(np.int32))
        return short[order], np.frombuffer(rows, np.int32)[order]

    def near(self, text: str) -> NearMatch | None:
        """The most similar of the sources that share the text's rarest words."""
        from rapidfuzz import fuzz, process

        codes, rows = self._by_word
        words = np.array(
            [hash(word) for word in set(_WORD.findall(text.lower()))], np.int64
        ).astype(np.int32)
        ranges = zip(codes.searchsorted(words), codes.searchsorted(words, "right"), strict=True)
        shared = sorted((rows[start:end] for start, end in ranges if end > start), key=len)
        chosen = {row for some in shared[:3] for row in some[:_MOST_COMPARED].tolist()}
        choices = {row: self._sources[row] for row in sorted(chosen)}
        best = process.extractOne(
            text, choices, scorer=fuzz.ratio, processor=str.lower, score_cutoff=100 * _LEAST_SIMILAR
        )
        if best is None:
            return None
        source, similarity, row = best
        return NearMatch(source, self._targets[row], round(min(similarity, 99) / 100, 2))
