"""Corpora in markup: the `<seg>` files of IWSLT and WMT, and TMX."""

import html
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lxml import etree

from tfnmt.corpus.aligned import Column, Columns
from tfnmt.corpus.labels import align_units
from tfnmt.corpus.lines import open_bytes, read_lines, require_aligned
from tfnmt.errors import TfnmtError

_TAG = re.compile(r"<(/?seg|doc)\b([^<>]*)>", re.IGNORECASE)
_ID = re.compile(r"""\b(?:doc)?id\s*=\s*["']?([^"'\s/]+)""", re.IGNORECASE)
_ESCAPE = re.compile(
    r"<!\[CDATA\[(.*?)(?:\]\]>|$)|&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});",
    re.DOTALL,
)
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_INLINE_CODES = ("{*}bpt", "{*}ept", "{*}ph", "{*}it", "{*}ut")

SegmentKey = tuple[str, str]  # the document's id and the segment's


def _unescaped(escape: re.Match[str]) -> str:
    return html.unescape(escape[0]) if escape[1] is None else escape[1]


def _segments(path: Path) -> dict[SegmentKey, str]:
    """Scanned, not parsed: WMT's SGML is not well-formed, and so no entity can be declared."""
    text = "\n".join(read_lines(path))

    def refuse(tag: re.Match[str], problem: str) -> TfnmtError:
        line = text.count("\n", 0, tag.start()) + 1
        return TfnmtError(f"{path}, line {line}: {problem}.")

    segments: dict[SegmentKey, str] = {}
    document = ""
    tags = _TAG.finditer(text)
    for tag in tags:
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
            segments[key] = ""
            continue
        end = next(tags, None)
        if end is None or end[1].lower() != "/seg":
            raise refuse(tag, "this <seg> is not closed")
        segments[key] = _ESCAPE.sub(_unescaped, text[tag.end() : end.start()])
    if not segments:
        raise TfnmtError(
            f"{path} holds no <seg> elements. If it is TMX or plain text, set `format:`."
        )
    return segments


def read_segments(files: dict[str, Path]) -> Columns:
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
    return {code: Column(side[key] for key in sides[first]) for code, side in sides.items()}


def _translation_unit(element: etree._Element, path: Path) -> dict[str, str]:
    for entity in element.iter(etree.Entity):
        raise TfnmtError(
            f"{path}, line {entity.getparent().sourceline}: entities such as {entity.text} are "
            "not expanded. Write the text itself."
        )
    etree.strip_elements(element, *_INLINE_CODES, etree.Comment, with_tail=False)
    return {
        variant.get(_XML_LANG) or variant.get("lang", ""): "".join(segment.itertext())
        for variant in element.iterfind("{*}tuv")
        for segment in variant.iterfind("{*}seg")
    }


def _translation_units(path: Path) -> Iterator[dict[str, str]]:
    with open_bytes(path) as stream:
        parser = etree.iterparse(
            stream, tag="{*}tu", resolve_entities=False, no_network=True, load_dtd=False
        )
        try:
            for _, element in parser:
                yield _translation_unit(element, path)
                while element.getprevious() is not None:  # the tree must not grow
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise TfnmtError(
                f"{path}, line {error.lineno}: not well-formed XML: {error.msg}"
            ) from None


def read_tmx(path: Path, languages: list[str]) -> Columns:
    """Translation memories. Inline formatting codes are left out."""
    return align_units(partial(_translation_units, path), languages, str(path))
