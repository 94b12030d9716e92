"""Java's properties, read by moz.l10n. Only the lines of a filled message are written anew."""

import re
from collections.abc import Sequence
from typing import Self

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import decoded
from tfnmt.formats.directives import java_message
from tfnmt.formats.keyed import Resource, keyed_format
from tfnmt.text.segments import Segment

_KEY = re.compile(r"\s*(?:\\.|[^\s=:\\])+[ \t]*[=:]?[ \t]*")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f"}


def _escaped(text: str, *, as_ascii: bool) -> str:
    text = re.sub("^ ", r"\\ ", text.translate(str.maketrans(_ESCAPES)))
    if not as_ascii:
        return text
    return re.sub(
        r"[^\0-\x7f]",
        lambda m: "\\u" + m[0].encode("utf-16-be").hex("u", 2).replace("u", "\\u"),
        text,
    )


class Properties(Resource):
    r"""A file in ASCII gets `\u` escapes, which Java reads as Latin-1 and as UTF-8 alike."""

    def __init__(self, content: bytes, name: str, language: str | None, target: str | None = None):
        from moz.l10n.formats.properties import properties_parse

        text, self.encoding = decoded(content, name, language)
        self._newline, self._is_ascii = "\r\n" if "\r\n" in text else "\n", text.isascii()
        self._lines: list[str | None] = [*re.split(r"\r\n|\r|\n", text)]
        try:
            entries = list(properties_parse("\n".join(map(str, self._lines))).all_entries())
        except ValueError as error:
            raise TfnmtError(f"{name} is no properties file: {error}.") from None
        self._places, self.messages = dict[str, range](), {}
        for entry in entries:
            value = "".join(map(str, entry.value.pattern))
            value = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            self._places[entry.id[0]] = range(entry.linepos.key - 1, entry.linepos.end - 1)
            segment = java_message(value) if re.search(r"\{\d", value) else Segment.of([value])
            self.messages[entry.id[0]] = {"": segment}

    def _put(self, key: str, lines: list[str]) -> None:
        place = self._places[key]
        self._lines[place.start : place.stop] = [
            self._newline.join(lines),
            *[None] * (len(place) - 1),
        ]

    def _lines_of(self, key: str) -> list[str]:
        own = filter(None, (self._lines[number] for number in self._places[key]))
        return [line for lines in own for line in lines.split(self._newline)]

    def fill(self, key: str, translations: Sequence[Segment], remarks: list[str]) -> None:
        lines, text = self._lines_of(key), translations[0].render()
        if text != self.messages[key][""].render() and (start := _KEY.match(lines[0])):
            lines = [start[0] + _escaped(text, as_ascii=self._is_ascii)]
        self._put(
            key, [*(f"# {_escaped(one, as_ascii=self._is_ascii)}" for one in remarks), *lines]
        )

    def take(self, other: Self, key: str) -> None:
        if key not in self._places:
            if self._lines[-1] != "":
                self._lines.append("")
            self._places[key] = range(len(self._lines) - 1, len(self._lines))
            self._lines.append("")
        self._put(key, other._lines_of(key))

    def text(self) -> str:
        return self._newline.join(line for line in self._lines if line is not None)


PROPERTIES = keyed_format("properties", (".properties",), Properties)
