"""Files that hold one language's messages by key. Each such format is a `Resource`.

They mark no drafts, so what the target has stays. Only a draft of ours that nobody has touched is
made anew when its source changes.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Self

from tfnmt.formats.base import File, Format, Lines, Note, Opening, Pair, noted
from tfnmt.formats.directives import counting
from tfnmt.formats.lines import read_bytes
from tfnmt.text.icu import example_of, plural_categories
from tfnmt.text.segments import Segment


class Resource(ABC):
    """With a `target`, its plurals get that language's forms."""

    encoding = "utf-8"
    messages: dict[str, dict[str, Segment]]  # by key, and then by plural form, attribute or place

    @abstractmethod
    def __init__(
        self, content: bytes, name: str, language: str | None, target: str | None = None
    ): ...

    @abstractmethod
    def fill(self, key: str, translations: Sequence[Segment], remarks: list[str]) -> None: ...

    @abstractmethod
    def take(self, other: Self, key: str) -> None:
        """The message as `other` has it now, in place of its own or after all others."""

    @abstractmethod
    def text(self) -> str: ...


def plural_forms(
    given: dict[str, Segment], target: str, kind: str = "plural"
) -> dict[str, Segment]:
    """From the source's forms by category, one for each of the target's."""
    forms = {}
    for name, numbers in plural_categories(target, kind).items():
        own, other = (
            counting(given.get(key, given["other"]), example_of(numbers)) for key in (name, "other")
        )
        # A category that also serves 21, or 0, needs the number that "One file" lacks.
        forms[name] = other if numbers[1:] and len(own.spans) < len(other.spans) else own
    return forms


def fingerprint(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]


def _print_of(resource: Resource, key: str) -> str:
    return fingerprint(*map(Segment.plain, resource.messages[key].values()))


def _pairs(source: Resource, target: Resource, key: str) -> Iterator[Pair]:
    for part, segment in source.messages[key].items():
        if part in target.messages.get(key, {}):
            yield Pair(segment.plain(), target.messages[key][part].plain(), key)


class Messages:
    """Its segments are those of the keys that need a translation.

    `drafts` has for each key the fingerprint of its source, and of our draft while that stands.
    """

    def __init__(self, kind: type[Resource], given: Opening) -> None:
        self._kind, self._given = kind, given
        self._drafts = {} if given.drafts is None else given.drafts
        self._source = source = kind(given.content, given.name, given.source, given.target)
        self._old, self._finished, self._stale = None, list[Pair](), list[str]()
        if given.existing:
            self._old = kind(given.existing, f"The translation of {given.name}", given.target)
        self._prints = {key: _print_of(source, key) for key in source.messages}
        self._keys = [key for key in source.messages if self._needs_work(key)]
        self.segments = [
            segment._replace(context=key)
            for key in self._keys
            for segment in source.messages[key].values()
        ]

    def _needs_work(self, key: str) -> bool:
        old = self._old
        if not old or key not in old.messages:
            return True
        if old.messages[key] and not any(one.text.strip() for one in old.messages[key].values()):
            return True
        source, _, draft = self._drafts.get(key, self._prints[key]).partition(" ")
        is_draft, has_changed = draft == _print_of(old, key), source != self._prints[key]
        if has_changed and not is_draft:
            self._stale.append(key)
        elif not is_draft:  # a target that copies its source has only been started from it
            self._finished += [
                one for one in _pairs(self._source, old, key) if one.source != one.target
            ]
        return has_changed and is_draft

    def file(self) -> File:
        kept, encoding = (
            len(self._source.messages) - len(self._keys),
            (self._old or self._source).encoding,
        )
        return File(
            self._given.name, self, encoding, finished=self._finished, kept=kept, stale=self._stale
        )

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        remaining = zip(translations, noted(translations, notes), strict=True)
        for key in self._keys:
            own = list(islice(remaining, len(self._source.messages[key])))
            remarks = dict.fromkeys(
                r for _, note in own for r in note._replace(from_memory=False).remarks
            )
            self._source.fill(key, [translation for translation, _ in own], list(remarks))
            if self._old:
                self._old.take(self._source, key)
        result = self._old or self._source
        text, drafted = result.text(), set(self._keys)
        written = self._kind(text.encode(result.encoding), self._given.name, self._given.target)
        for key in self._prints.keys() & written.messages.keys():
            is_draft = key in drafted or self._drafts.get(key, "").endswith(_print_of(written, key))
            self._drafts[key] = f"{self._prints[key]} {_print_of(written, key) * is_draft}"
        return text


def keyed_format(name: str, suffixes: tuple[str, ...], kind: type[Resource]) -> Format:
    def read_sides(files: dict[str, Path]) -> dict[str, Lines]:
        """The messages that every file has."""
        sides = {
            code: kind(read_bytes(path), str(path), code).messages for code, path in files.items()
        }
        first, *others = sides.values()
        common = [
            (key, part)
            for key, parts in first.items()
            for part in parts
            if all(part in other.get(key, {}) for other in others)
        ]
        return {
            code: [(number, own[key][part].plain()) for number, (key, part) in enumerate(common, 1)]
            for code, own in sides.items()
        }

    def open_file(given: Opening) -> File:
        return Messages(kind, given).file()

    return Format(name, suffixes, open=open_file, read_sides=read_sides, has_entries=True)
