"""All formats, and which of them a file has. A new format needs its own file and an entry here."""

import re
from pathlib import Path, PurePath

from tfnmt.errors import TfnmtError
from tfnmt.formats.android import ANDROID
from tfnmt.formats.base import MAX_FILE_BYTES, File, Format, Opening
from tfnmt.formats.docx import DOCX
from tfnmt.formats.fluent import FLUENT
from tfnmt.formats.gettext import MO, PO
from tfnmt.formats.html import HTML
from tfnmt.formats.json import JSON
from tfnmt.formats.lines import COMPRESSIONS, open_bytes
from tfnmt.formats.markdown import MARKDOWN
from tfnmt.formats.opus import OPUS
from tfnmt.formats.properties import PROPERTIES
from tfnmt.formats.records import JSON_LINES, PARQUET
from tfnmt.formats.sgml import SEGMENTS
from tfnmt.formats.subtitles import ASS, SRT, WEBVTT
from tfnmt.formats.tables import CSV, TSV
from tfnmt.formats.text import TAGS, TEXT
from tfnmt.formats.tmx import TMX, WMT
from tfnmt.formats.xliff import XLIFF

FORMATS = [
    *(TEXT, HTML, MARKDOWN, DOCX, SRT, WEBVTT, ASS),
    *(PO, XLIFF, JSON, ANDROID, PROPERTIES, FLUENT),
    *(TAGS, SEGMENTS, TMX, WMT, TSV, CSV, JSON_LINES, PARQUET, OPUS, MO),
]
DOCUMENTS = {suffix: one for one in FORMATS if one.open for suffix in one.suffixes}
CORPORA = {one.name: one for one in FORMATS if one.read_rows or one.read_sides}

_OF_ANY_KIND = (".txt", ".text", ".xml")
_OTHER_MARKUP = re.compile(rb"\A\W*<(\?xml|!doctype|html)\b|\A\W*1\r?\n[\d:,]+ --> ", re.IGNORECASE)


def document_format(name: str, source: str | None) -> Format:
    """A file with no suffix, or with the source's code for one, is plain text."""
    suffix = PurePath(name).suffix.lower()
    if suffix in ("", f".{source}".lower()):
        return TEXT
    if suffix not in DOCUMENTS:
        raise TfnmtError(
            f"{name}: {suffix} files cannot be translated, only {', '.join(DOCUMENTS)}."
        )
    return DOCUMENTS[suffix]


def open_document(given: Opening) -> File:
    if len(given.content) > MAX_FILE_BYTES:
        raise TfnmtError(f"{given.name} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    read = document_format(given.name, given.source).open
    assert read
    return read(given)


def corpus_format(path: Path, stated: str | None) -> Format:
    """As stated, or else by the file's name, or else by its start, so that no markup is text."""
    if stated and stated not in CORPORA:
        raise TfnmtError(f"A corpus's `format` is one of {', '.join(CORPORA)}, not {stated!r}.")
    if stated:
        return CORPORA[stated]
    name = Path(path.name.lower())
    if name.suffix in COMPRESSIONS:
        name = Path(name.stem)
    if name.name.startswith("train.tags."):
        return TAGS
    with open_bytes(path) as stream:
        start = stream.read(4096).replace(b"\0", b"")
    if JSON_LINES.start and JSON_LINES.start.search(start):  # as suggestions are, under any name
        return JSON_LINES
    for one in CORPORA.values():
        if name.suffix in one.suffixes and name.suffix not in _OF_ANY_KIND:
            return one
    for one in CORPORA.values():
        if one.start and one.start.search(start):
            return one
    if name.suffix == ".xml":
        return SEGMENTS
    if _OTHER_MARKUP.match(start):
        raise TfnmtError(f"{path} is markup of a kind that tfnmt does not read as a corpus.")
    return TEXT
