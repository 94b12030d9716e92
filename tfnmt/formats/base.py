"""What a format offers: a document to translate, the text of a corpus, or both."""

import re
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, Protocol

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.languages import from_locale, matches, primary
from tfnmt.text.segments import Segment

Lines = Iterable[tuple[int, str]]  # each text with its line, or its number if there are no lines
Rows = Iterable[tuple[int, Sequence[str]]]  # likewise, with a text for each language

MAX_FILE_BYTES = 50_000_000
MARKER = "tfnmt:"  # begins each remark that we write into a file
# The code page that Windows has for a language, if it is not 1252.
_CODE_PAGES = {
    1250: "bs cs hr hu pl ro sk sl sq",
    1251: "be bg kk mk ru sr uk",
    1253: "el",
    1254: "az tr",
    1255: "he",
    1256: "ar fa ur",
    1257: "et lt lv",
    932: "ja",
    936: "zh",
    949: "ko",
    874: "th",
}


class Pair(NamedTuple):
    """A translator's work."""

    source: str
    target: str
    context: str = ""


class Note(NamedTuple):
    """What a reviewer is told of one translation."""

    from_memory: bool = False
    flags: Sequence[str] = ()
    near: str = ""  # a near match of the memory, in words

    @property
    def warning(self) -> str:
        return f"{MARKER} check this: {', '.join(self.flags)}" if self.flags else ""

    @property
    def remarks(self) -> list[str]:
        """For a catalog. Each is one line."""
        origin, near = (
            f"{MARKER} from the memory" * self.from_memory,
            self.near and f"{MARKER} {self.near}",
        )
        return [" ".join(text.split()) for text in (origin, self.warning, near) if text]


class Document(Protocol):
    segments: list[Segment]

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        """The document, with one of `translations` in place of each segment.

        There is a note for each, or none at all. A format that has comments shows them.
        """


class Template:
    """The strings among `parts` stay as they are."""

    def __init__(self, parts: Sequence[str | Segment]) -> None:
        self._parts = parts
        self.segments = [part for part in parts if isinstance(part, Segment)]

    def written(self, index: int, translation: Segment, note: Note) -> str:
        return translation.render()

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        texts = map(
            self.written, range(len(translations)), translations, noted(translations, notes)
        )
        return "".join(next(texts) if isinstance(part, Segment) else part for part in self._parts)

    @property
    def frame(self) -> str:
        """All but the segments."""
        return "\0".join(part for part in self._parts if isinstance(part, str) and part.strip())


def noted(translations: Sequence[Segment], notes: Sequence[Note]) -> Sequence[Note]:
    return notes or [Note()] * len(translations)


class Opening(NamedTuple):
    """A file that is to be translated."""

    name: str
    content: bytes
    source: str | None  # None if it is to be detected
    target: str
    existing: bytes | None = None  # the file that the translation is to replace
    # By key, what an earlier translation into that file drafted. `render` brings it up to date.
    drafts: MutableMapping[str, str] | None = None


class File(NamedTuple):
    name: str
    document: Document
    encoding: str = "utf-8"
    errors: str = "strict"  # what to do with a character that the encoding lacks
    finished: Sequence[Pair] = ()  # entries that have a reviewed translation
    kept: int = 0  # entries that have any translation, and keep it
    stale: Sequence[str] = ()  # those of them that await review, or whose source has changed
    limits: Mapping[int, int] = MappingProxyType({})  # by segment, the most characters
    pack: Callable[[bytes], bytes] = bytes  # from what is rendered to the file's content

    def write(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> bytes:
        try:
            text = self.document.render(translations, notes)
            return self.pack(text.encode(self.encoding, self.errors))
        except UnicodeEncodeError:
            raise TfnmtError(
                f"{self.name} is in {self.encoding}, which cannot hold the translation. Convert it "
                "to UTF-8."
            ) from None


class Format(NamedTuple):
    name: str  # as a config's `format` gives it
    suffixes: tuple[str, ...] = ()
    start: re.Pattern[bytes] | None = None  # tells a corpus file whose name does not
    open: Callable[[Opening], File] | None = None
    # A corpus that has all its languages in one file. A row may end in one more text, its context.
    read_rows: Callable[[Path, CorpusConfig], Rows] | None = None
    # A corpus that has a file for each language.
    read_sides: Callable[[dict[str, Path]], dict[str, Lines]] | None = None
    has_entries: bool = False  # and so `open` adds to an existing translation
    is_bilingual: bool = False  # a file holds the source too, and may be filled in place


def xml_root(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\A(?:\W*<[?!][^>]*>)*+\W*<%b[\s>]" % name.encode())


class Text(NamedTuple):
    text: str
    encoding: str  # that its translation is to be written in


def decoded(content: bytes, name: str, language: str | None, declared: str | None = None) -> Text:
    """By its byte order mark, else as `declared`, as UTF-8, or as Windows writes the language."""
    from bs4.dammit import UnicodeDammit

    page = next(
        (n for n, codes in _CODE_PAGES.items() if primary(language or "") in codes.split()), 1252
    )
    found = UnicodeDammit(content, user_encodings=[declared or "utf-8", "utf-8", f"cp{page}"])
    text, encoding = found.unicode_markup or "", found.original_encoding or "utf-8"
    if "\0" in text:
        raise TfnmtError(f"{name} is no text, or UTF-16 without its mark. Save it as UTF-8.")
    if encoding.startswith("utf-16"):
        return Text(text, "utf-16")
    return Text(text, "utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else declared or "utf-8")


def require_language(name: str, role: str, stated: str | None, wanted: str | None) -> None:
    """Another region is the same language, and another script is not."""
    if stated and wanted and not matches(from_locale(stated), [wanted]):
        raise TfnmtError(f"{name} says that its {role} language is {stated}, not {wanted}.")
