"""What a format offers: a document to translate, the text of a corpus, or both."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.languages import primary
from tfnmt.text.segments import Segment

Lines = Iterable[tuple[int, str]]  # each text with its line, or its number if there are no lines
Rows = Iterable[tuple[int, Sequence[str]]]  # likewise, with a text for each language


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


class File(NamedTuple):
    name: str
    document: Document
    encoding: str = "utf-8"
    errors: str = "strict"  # what to do with a character that the encoding lacks

    def write(self, translations: Sequence[Segment]) -> bytes:
        try:
            return self.document.render(translations).encode(self.encoding, self.errors)
        except UnicodeEncodeError:
            raise TfnmtError(
                f"{self.name} is in {self.encoding}, which cannot hold the translation. Convert it "
                "to UTF-8."
            ) from None


class Format(NamedTuple):
    name: str  # as a config's `format` gives it
    suffixes: tuple[str, ...] = ()
    start: re.Pattern[bytes] | None = None  # tells a corpus file whose name does not
    # A document, from the file's name and content, the source language if known, and the target.
    open: Callable[[str, bytes, str | None, str], File] | None = None
    # A corpus that has all its languages in one file.
    read_rows: Callable[[Path, CorpusConfig], Rows] | None = None
    # A corpus that has a file for each language.
    read_sides: Callable[[dict[str, Path]], dict[str, Lines]] | None = None


def xml_root(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\A(?:\W*<[?!][^>]*>)*+\W*<%b[\s>]" % name.encode())


def decoded(content: bytes, name: str) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TfnmtError(f"{name}, line {line}: not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise TfnmtError(f"{name} holds a NUL, as UTF-16 does. Save it as UTF-8.")
    return text


def require_language(name: str, role: str, stated: str | None, wanted: str | None) -> None:
    if stated and wanted and primary(stated.partition("@")[0]) != primary(wanted):
        raise TfnmtError(f"{name} says that its {role} language is {stated}, not {wanted}.")
