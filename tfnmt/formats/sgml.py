"""The `<seg>` files of IWSLT, and of WMT before 2021: one for each language."""

import html
import re
from pathlib import Path

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import Format, Lines
from tfnmt.formats.lines import read_lines, require_aligned

_TAG = re.compile(r"<(/?seg|doc)\b([^<>]*)>", re.IGNORECASE)
_ID = re.compile(r"""\b(?:doc)?id\s*=\s*["']?([^"'\s/]+)""", re.IGNORECASE)
_ESCAPE = re.compile(
    r"<!\[CDATA\[(.*?)(?:\]\]>|$)|&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});",
    re.DOTALL,
)

SegmentKey = tuple[str, str]  # the document's id and the segment's


def _unescaped(escape: re.Match[str]) -> str:
    return html.unescape(escape[0]) if escape[1] is None else escape[1]


def _segments(path: Path) -> dict[SegmentKey, tuple[int, str]]:
    """Scanned, not parsed: WMT's SGML is not well-formed, and so no entity can be declared."""
    text = "\n".join(read_lines(path))

    def refuse(tag: re.Match[str], problem: str) -> TfnmtError:
        line = text.count("\n", 0, tag.start()) + 1
        return TfnmtError(f"{path}, line {line}: {problem}.")

    segments: dict[SegmentKey, tuple[int, str]] = {}  # each with its line
    document, line, counted = "", 1, 0
    tags = _TAG.finditer(text)
    for tag in tags:
        line, counted = line + text.count("\n", counted, tag.start()), tag.start()
        name, ids = tag[1].lower(), _ID.findall(tag[2])
        if name == "doc":
            document = ids[0] if ids else ""
            continue
        if name == "/seg":
            raise refuse(tag, "</seg> closes nothing")
        key = (document, ids[0] if ids else str(len(segments) + 1))
        if key in segments:
            raise refuse(tag, f"segment {key[1]} of document {document} comes a second time")
        if tag[2].endswith("/"):
            segments[key] = line, ""
            continue
        end = next(tags, None)
        if end is None or end[1].lower() != "/seg":
            raise refuse(tag, "this <seg> is not closed")
        segments[key] = line, _ESCAPE.sub(_unescaped, text[tag.end() : end.start()])
    if not segments:
        raise TfnmtError(
            f"{path} holds no <seg> elements, so it is not in a format that tfnmt reads."
        )
    return segments


def _read_sides(files: dict[str, Path]) -> dict[str, Lines]:
    """IWSLT XML and WMT SGML, a file for each language, aligned by document and segment id."""
    sides = {code: _segments(path) for code, path in files.items()}
    require_aligned({str(files[code]): len(side) for code, side in sides.items()}, "segments")
    first = next(iter(files))
    for code, side in sides.items():
        for document, segment in sides[first]:
            if (document, segment) not in side:
                raise TfnmtError(
                    f"{files[code]} lacks segment {segment} of document {document}, which "
                    f"{files[first]} has."
                )
    return {code: [side[key] for key in sides[first]] for code, side in sides.items()}


SEGMENTS = Format("segments", (".sgm", ".sgml"), read_sides=_read_sides)
