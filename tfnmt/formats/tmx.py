"""XML that holds all its languages in one file: TMX, and WMT's test sets since 2021."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from lxml import etree

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats.base import Format, Rows, xml_root
from tfnmt.formats.labels import Unit, rows_of_units
from tfnmt.formats.lines import open_bytes

log = logging.getLogger(__name__)

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_INLINE_CODES = ("{*}bpt", "{*}ept", "{*}ph", "{*}it", "{*}ut")
# The & of a reference to a control character, also in UTF-16; and such a character itself.
_FORBIDDEN_REFERENCE = re.compile(
    rb"&(?=~#~(?:x~(?:0~)*(?:[0-8bcef]|1~[0-9a-f])|(?:0~)*(?:[0-8]|1~[124-9]|2~\d|3~[01]))~;)".replace(
        b"~", b"\0?"
    ),
    re.IGNORECASE,
)
_FORBIDDEN = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]")
_SPOILED = "\x7f"  # XML allows it, and text never has it


class _Tolerant:
    """A stream in which what XML forbids is marked, so that it spoils one unit and not the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        while b"&" in chunk[-32:] and len(chunk) < 2 * size and (more := self._stream.read(32)):
            chunk += more
        chunk = _FORBIDDEN_REFERENCE.sub(_SPOILED.encode(), chunk)
        return chunk if b"\0" in chunk else _FORBIDDEN.sub(_SPOILED.encode(), chunk)


def _elements(path: Path, tag: str) -> Iterator[etree._Element]:
    with open_bytes(path) as stream:
        parser = etree.iterparse(
            _Tolerant(stream), tag=tag, resolve_entities=False, no_network=True, load_dtd=False
        )
        try:
            for _, element in parser:
                for entity in element.iter(etree.Entity):
                    raise TfnmtError(
                        f"{path}, line {entity.getparent().sourceline}: entities such as "
                        f"{entity.text} are not expanded. Write the text itself."
                    )
                yield element
                while element.getprevious() is not None:  # the tree must not grow
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise TfnmtError(
                f"{path}, line {error.lineno}: not well-formed XML: {error.msg}"
            ) from None


def _translation_units(path: Path) -> Iterator[Unit]:
    for element in _elements(path, "{*}tu"):
        for code in element.iter("{*}ph"):  # such as a line break, which parts two words
            if (code.tail or "")[:1].isalnum():
                code.tail = f" {code.tail}"
        etree.strip_elements(element, *_INLINE_CODES, etree.Comment, with_tail=False)
        texts = {
            variant.get(_XML_LANG) or variant.get("lang", ""): "".join(segment.itertext())
            for variant in element.iterfind("{*}tuv")
            for segment in variant.iterfind("{*}seg")
        }
        yield element.sourceline, texts


def _wmt_units(path: Path) -> Iterator[Unit]:
    """Of several references in one language, the first."""
    for document in _elements(path, "doc"):
        units: dict[str, Unit] = {}
        for side in (*document.iterfind("src"), *document.iterfind("ref")):
            for segment in side.iter("seg"):
                _, texts = units.setdefault(segment.get("id", ""), (segment.sourceline, {}))
                texts.setdefault(side.get("lang", ""), "".join(segment.itertext()))
        yield from units.values()


def _read_rows(path: Path, config: CorpusConfig, *, tmx: bool) -> Rows:
    """TMX's inline formatting codes are left out."""
    spoiled: list[int] = []

    def units() -> Iterator[Unit]:
        spoiled.clear()
        for line, texts in _translation_units(path) if tmx else _wmt_units(path):
            if any(_SPOILED in text for text in texts.values()):
                spoiled.append(line)
            else:
                yield line, texts

    yield from rows_of_units(units, config.codes, str(path))
    if spoiled:
        log.warning(
            "%s: skipped %d unit(s) with a character that XML forbids, the first in line %d.",
            path,
            len(spoiled),
            spoiled[0],
        )


TMX = Format("tmx", (".tmx",), xml_root("tmx"), read_rows=partial(_read_rows, tmx=True))
WMT = Format("wmt", start=xml_root("dataset"), read_rows=partial(_read_rows, tmx=False))
