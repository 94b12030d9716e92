"""Plain text with a segment on each line, and IWSLT's variant that has lines of metadata too."""

import re
from pathlib import Path

from tfnmt.formats.base import File, Format, Lines, Opening, Template, decoded
from tfnmt.formats.lines import stream_lines
from tfnmt.text.cleaning import clean
from tfnmt.text.segments import Segment
from tfnmt.text.wrapping import wrapped_paragraphs

_LINE_BREAKS = re.compile("([\n\r\v\f\x85\u2028\u2029]+)")
_METADATA = re.compile(r"\s*</?[a-z]+[ >/]")


def read_line(line: str) -> Template:
    """A string that a caller gives. A blank one gives an empty one."""
    return Template([Segment.of([line if "\n" in line or clean(line) else ""])])


def read_text(text: str) -> Template:
    """Each line is a segment, and so is each hard-wrapped paragraph. All line breaks stay."""
    parts, done = list[str | Segment](), 0
    paragraphs = [(one.start, one.end) for one in wrapped_paragraphs(text)]
    for start, end in [*paragraphs, (len(text), len(text))]:
        pieces = enumerate(_LINE_BREAKS.split(text[done:start]))
        parts += [piece if index % 2 else Segment.of([piece]) for index, piece in pieces if piece]
        parts += [Segment.of([text[start:end]])] if end > start else []
        done = end
    return Template(parts)


def _open(given: Opening) -> File:
    text, encoding = decoded(given.content, given.name, given.source)
    return File(given.name, read_text(text), encoding)


def _read_sides(files: dict[str, Path]) -> dict[str, Lines]:
    return {code: enumerate(stream_lines(path), 1) for code, path in files.items()}


def _read_without_metadata(files: dict[str, Path]) -> dict[str, Lines]:
    return {
        code: (line for line in lines if not _METADATA.match(line[1]))
        for code, lines in _read_sides(files).items()
    }


TEXT = Format(
    "text",
    (".txt", ".text"),
    open=_open,
    read_sides=_read_sides,
)
TAGS = Format("tags", read_sides=_read_without_metadata)
