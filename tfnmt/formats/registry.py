"""All formats, and which of them a file has. A new format needs its own file and an entry here."""

import codecs
import re
from pathlib import Path, PurePath

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import File, Format
from tfnmt.formats.gettext import MO, PO
from tfnmt.formats.html import HTML
from tfnmt.formats.lines import COMPRESSIONS, open_bytes
from tfnmt.formats.opus import OPUS
from tfnmt.formats.records import JSON_LINES, PARQUET
from tfnmt.formats.sgml import SEGMENTS
from tfnmt.formats.subtitles import SRT
from tfnmt.formats.tables import CSV, TSV
from tfnmt.formats.text import TAGS, TEXT
from tfnmt.formats.tmx import TMX, WMT
from tfnmt.formats.xliff import XLIFF

FORMATS = [
    *(TEXT, HTML, PO, XLIFF, SRT),
    *(TAGS, SEGMENTS, TMX, WMT, TSV, CSV, JSON_LINES, PARQUET, OPUS, MO),
]
DOCUMENTS = {suffix: one.open for one in FORMATS if one.open for suffix in one.suffixes}
CORPORA = {one.name: one for one in FORMATS if one.read_rows or one.read_sides}
MAX_FILE_BYTES = 50_000_000

_OTHER_MARKUP = re.compile(rb"\A\W*<(\?xml|!doctype|html)\b|\A\W*1\r?\n[\d:,]+ --> ", re.IGNORECASE)


def open_document(name: str, content: bytes, source: str | None, target: str) -> File:
    """By its name. A file with no suffix, or with the source's code for one, is plain text."""
    if len(content) > MAX_FILE_BYTES:
        raise TfnmtError(f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    suffix = PurePath(name).suffix.lower()
    suffix = ".txt" if suffix in ("", f".{source}".lower()) else suffix
    if suffix not in DOCUMENTS:
        raise TfnmtError(
            f"{name}: {suffix} files cannot be translated, only {', '.join(DOCUMENTS)}."
        )
    file = DOCUMENTS[suffix](name, content, source, target)
    return file._replace(encoding="utf-8-sig") if content.startswith(codecs.BOM_UTF8) else file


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
    for one in CORPORA.values():
        if name.suffix in one.suffixes and one is not TEXT:  # anything may be called .txt
            return one
    with open_bytes(path) as stream:
        start = stream.read(4096).replace(b"\0", b"")
    for one in CORPORA.values():
        if one.start and one.start.search(start):
            return one
    if name.suffix == ".xml":
        return SEGMENTS
    if _OTHER_MARKUP.match(start):
        raise TfnmtError(f"{path} is markup of a kind that tfnmt does not read as a corpus.")
    return TEXT
