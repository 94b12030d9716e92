"""From a file's bytes to a document, by its name, and from the translations to bytes again."""

import codecs
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from tfnmt.errors import TfnmtError
from tfnmt.formats.documents import Document, read_text
from tfnmt.formats.gettext import Catalog
from tfnmt.formats.html import read_html
from tfnmt.formats.subtitles import Subtitles
from tfnmt.formats.xliff import Xliff
from tfnmt.languages import primary
from tfnmt.text.segments import Segment

MAX_FILE_BYTES = 50_000_000

_CATALOGS, _XLIFF, _HTML = (".po", ".pot"), (".xlf", ".xliff"), (".html", ".htm", ".xhtml")
SUFFIXES = (".txt", *_HTML, *_CATALOGS, *_XLIFF, ".srt")


class File(NamedTuple):
    name: str
    document: Document
    encoding: str  # with any byte order mark that the file had

    def write(self, translations: Sequence[Segment]) -> bytes:
        errors = "xmlcharrefreplace" if isinstance(self.document, Xliff) else "strict"
        try:
            return self.document.render(translations).encode(self.encoding, errors)
        except UnicodeEncodeError:
            raise TfnmtError(
                f"{self.name} is in {self.encoding}, which cannot hold the translation. Convert it "
                "to UTF-8."
            ) from None


def _decoded(content: bytes, name: str) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TfnmtError(f"{name}, line {line}: not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise TfnmtError(f"{name} holds a NUL, as UTF-16 does. Save it as UTF-8.")
    return text


def _require_language(name: str, role: str, stated: str | None, wanted: str | None) -> None:
    if stated and wanted and primary(stated.partition("@")[0]) != primary(wanted):
        raise TfnmtError(f"{name} says that its {role} language is {stated}, not {wanted}.")


def read_file(name: str, content: bytes, source: str | None, target: str) -> File:
    """A file with no suffix, or with a language's code for one, is plain text."""
    if len(content) > MAX_FILE_BYTES:
        raise TfnmtError(f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    suffix, encoding = PurePath(name).suffix.lower(), "utf-8"
    document: Document
    if suffix in _CATALOGS:
        document = catalog = Catalog(content, name, target)
        _require_language(name, "target", catalog.target_language, target)
        encoding = catalog.encoding
    elif suffix in _XLIFF:
        document = xliff = Xliff(content, name, target)
        for stated in {unit.languages for unit in xliff.units}:
            _require_language(name, "source", stated[0], source)
            _require_language(name, "target", stated[1], target)
        encoding = xliff.encoding
    elif suffix in _HTML:
        document = read_html(_decoded(content, name))
    elif suffix == ".srt":
        document = Subtitles(_decoded(content, name), name)
    elif suffix in ("", ".txt", ".text", f".{source}".lower()):
        document = read_text(_decoded(content, name))
    else:
        raise TfnmtError(
            f"{name}: {suffix} files cannot be translated, only {', '.join(SUFFIXES)}."
        )
    return File(name, document, "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else encoding)
