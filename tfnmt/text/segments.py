"""A segment: text in which one character, a mark, stands for each span that must not change."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import regex

from tfnmt.text.symbols import RESERVED

# Unicode's noncharacters, which are meant for a program's own use.
WORD = "\ufdd0"  # takes part in the grammar: a number, a placeholder, a name
ICON = "\ufdd1"  # may stand outside a sentence: an emoji, an image
OPEN, CLOSE = "\ufdd2", "\ufdd3"  # inline tags
BREAK = "\ufdd4"  # ends a sentence: an escaped line break, a menu's shortcut, ICU's syntax
MARKS = WORD + ICON + OPEN + CLOSE + BREAK

# Scripts that put no spaces between words, and letters and digits of all others; for `regex.V1`.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]"
TOKEN = regex.compile(rf"{SPACED}+|\S", regex.V1)
LETTER = regex.compile(r"\p{L}")
MARK = re.compile(f"[{MARKS}]")
# A first choice for a pattern of spans, so that its other choices are not tried at every letter.
# It passes over plain words, in which no span begins. `Ctrl + C` and `Text (*.txt)` are not plain.
SKIP_PLAIN_WORDS = r"(?:\p{Latin}{1,40}+,?\ (?![+\-(]))++(*SKIP)(*FAIL)"

_OURS = re.compile(f"([{MARKS}{RESERVED}]+)")
_DEEPEST = 20  # pairs of tags inside one another


class Span(NamedTuple):
    text: str  # as it is written out, escaped already
    mark: str = WORD
    name: str = ""  # of a tag; its partner has the same
    ordered: bool = False  # keeps its place among others like it, as `%s` must
    example: str = ""  # a number that it stands for, which tells a model the plural

    @property
    def is_tag(self) -> bool:
        return self.mark in (OPEN, CLOSE)


class Range(NamedTuple):
    """A range of a segment's text that is to become a span."""

    start: int
    end: int
    mark: str = WORD
    name: str = ""
    ordered: bool = False
    replacement: str | None = None  # comes out in place of the range
    example: str = ""


class Segment(NamedTuple):
    text: str
    spans: tuple[Span, ...] = ()  # one for each mark, in order
    escape: Callable[[str], str] = str  # how text is written in the segment's document
    context: str = ""  # its key or its `msgctxt`, as it comes from its document

    @classmethod
    def of(cls, parts: Iterable[str | Span], escape: Callable[[str], str] = str) -> Self:
        """Text that looks like a mark or a reserved symbol is itself a span."""
        every: list[str | Span] = []
        for part in parts:
            if isinstance(part, Span):
                every.append(part)
                continue
            for index, piece in enumerate(_OURS.split(part)):
                every.append(Span(escape(piece), ICON) if index % 2 else piece)
        text = "".join(part.mark if isinstance(part, Span) else part for part in every)
        return cls(text, tuple(part for part in every if isinstance(part, Span)), escape)

    @classmethod
    def join(cls, segments: Sequence[Self]) -> Self:
        spans = tuple(span for segment in segments for span in segment.spans)
        return cls("".join(segment.text for segment in segments), spans, segments[0].escape)

    @property
    def has_words(self) -> bool:
        return bool(LETTER.search(self.text))

    def with_text(self, text: str) -> Self:
        """`text` has the same marks in the same order."""
        return type(self)(text, self.spans, self.escape)

    def plain(self) -> str:
        """As `render` gives it, but with nothing escaped."""
        return self._replace(escape=str).render()

    def render(self) -> str:
        if not self.spans:
            return self.escape(self.text)
        first, *others = map(self.escape, MARK.split(self.text))
        return first + "".join(s.text + text for s, text in zip(self.spans, others, strict=True))

    def offsets(self) -> list[int]:
        """Where each span's mark is."""
        return [mark.start() for mark in MARK.finditer(self.text)]

    def cut(self, points: Iterable[int]) -> list[Self]:
        """The parts between `points`, which do not fall."""
        parts, used = [], 0
        for start, end in pairwise([0, *points, len(self.text)]):
            text = self.text[start:end]
            count = len(MARK.findall(text)) if self.spans else 0
            parts.append(type(self)(text, self.spans[used : used + count], self.escape))
            used += count
        return parts

    def hide(self, ranges: Sequence[Range]) -> Self:
        """Make a span of each range, with any spans inside it. They are in order, and apart."""
        if not ranges:
            return self
        parts = self.cut(point for found in ranges for point in (found.start, found.end))
        for index, found in zip(range(1, len(parts), 2), ranges, strict=True):
            inside = parts[index]
            text = inside.render() if found.replacement is None else self.escape(found.replacement)
            ordered = found.ordered or any(span.ordered for span in inside.spans)
            span = Span(text, found.mark, found.name, ordered, found.example)
            parts[index] = inside._replace(text=found.mark, spans=(span,))
        return self.join(parts)

    def pairs(self) -> dict[int, int]:
        """From the index of an opening tag to that of its closing tag. They are well nested."""
        found: dict[int, int] = {}
        stack: list[int] = []
        for index, span in enumerate(self.spans):
            if span.mark == OPEN:
                stack.append(index)
            elif span.mark == CLOSE and stack and self.spans[stack[-1]].name == span.name:
                opening = stack.pop()
                if len(stack) < _DEEPEST:
                    found[opening] = index
        return dict(sorted(found.items()))
