"""What every kind of document offers, and the simplest kind: a string with segments in it."""

import re
from collections.abc import Sequence
from typing import Protocol

from tfnmt.text.cleaning import clean
from tfnmt.text.segments import Segment

_LINE_BREAKS = re.compile("([\n\r\v\f\x85\u2028\u2029]+)")


class Document(Protocol):
    segments: list[Segment]

    def render(self, translations: Sequence[Segment]) -> str:
        """The document, with one of `translations` in place of each segment."""


class Template:
    """The strings among `parts` stay as they are."""

    def __init__(self, parts: Sequence[str | Segment]) -> None:
        self._parts = parts
        self.segments = [part for part in parts if isinstance(part, Segment)]

    def render(self, translations: Sequence[Segment]) -> str:
        remaining = iter(translations)
        return "".join(
            next(remaining).render() if isinstance(part, Segment) else part for part in self._parts
        )


def read_line(line: str) -> Template:
    """A string that a caller gives. A blank one gives an empty one."""
    return Template([Segment.of([line if "\n" in line or clean(line) else ""])])


def read_text(text: str) -> Template:
    """Each line is a segment, and every kind of line break stays."""
    pieces = enumerate(_LINE_BREAKS.split(text))
    return Template([piece if index % 2 else Segment.of([piece]) for index, piece in pieces])
