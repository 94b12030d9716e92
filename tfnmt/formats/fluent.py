"""Fluent, through moz.l10n, which moves the text round a choice into its variants."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import decoded
from tfnmt.formats.keyed import Resource, keyed_format
from tfnmt.text.icu import example_of, plural_categories
from tfnmt.text.segments import MARK, Segment, Span

_NO_PROSE = ("accesskey", "key", "keycode", "commandkey", "style")  # attributes
_CATEGORIES = {"zero", "one", "two", "few", "many", "other"}


def _is_plural(message: Any) -> bool:
    keys = [key for key, _ in message]
    named = {str(key[0]) for key in keys if len(key) == 1 and not str(key[0]).isdecimal()}
    return (
        all(len(key) == 1 for key in keys)
        and "other" in named
        and named <= _CATEGORIES
        and (message.selector_expressions()[0].function == "number" or len(named) > 1)
    )


def _give_forms(message: Any, target: str) -> None:
    """The target's categories, and any exact numbers."""
    given = {str(key[0]): (key, pattern) for key, pattern in message}
    variants = {key: pattern for name, (key, pattern) in given.items() if name.isdecimal()}
    default, other = given["other"]
    for name, numbers in plural_categories(target).items():
        own = given.get(name, given["other"])[1]
        lacks_the_number = numbers[1:] and len(own) < len(other)
        variants[default if name == "other" else (name,)] = list(other if lacks_the_number else own)
    if type(default[0]) is not str:  # else the default is another variant, which must stay
        message.variants = variants


class _Message:
    """One message or term, with the comment before it."""

    def __init__(self, text: str, target: str | None) -> None:
        from moz.l10n.formats.fluent import fluent_parse

        self.text, self._resource = text, fluent_parse(text)
        (self._entry,) = self._resource.all_entries()
        self._as_it_came, self._expressions = self._serialized(), dict[str, Any]()
        for message in self._messages().values() if target else ():
            if target and _is_plural(message):
                _give_forms(message, target)
        self.segments = {
            f"{name}[{key}]": Segment.of(self._part(part, key, target) for part in pattern)
            for name, key, pattern in self._patterns()
        }

    def _messages(self) -> dict[str, Any]:
        is_term = self._entry.id[0].startswith("-")  # whose attributes tell its grammar
        attributes = {} if is_term else self._entry.properties
        return {"": self._entry.value} | {
            k: v for k, v in attributes.items() if not k.lower().endswith(_NO_PROSE)
        }

    def _patterns(self) -> Iterator[tuple[str, str, list[Any]]]:
        for name, message in self._messages().items():
            yield from (
                (name, " ".join(map(str, key)), pattern) for key, pattern in message if pattern
            )

    def _part(self, part: Any, key: str, target: str | None) -> str | Span:
        if isinstance(part, str):
            return part
        name = getattr(part.arg, "name", part.arg)
        text = "{" + str(name) + "}"
        while self._expressions.setdefault(text, part) != part:
            text = text.replace("}", "_}")
        selectors = {
            one.name for own in self._messages().values() for one in getattr(own, "selectors", ())
        }
        numbers = plural_categories(target).get(key) if target and name in selectors else None
        return Span(text, example="" if numbers is None else example_of(numbers))

    def _serialized(self) -> str:
        from moz.l10n.formats.fluent import fluent_serialize

        return "".join(fluent_serialize(self._resource)).strip("\n")

    def fill(self, translations: Sequence[Segment], remarks: list[str]) -> None:
        for (_, _, pattern), translation in zip(list(self._patterns()), translations, strict=True):
            first, *texts = MARK.split(translation.text)
            parts: list[Any] = [first]
            for span, text in zip(translation.spans, texts, strict=True):
                parts += [*self._expressions_in(span.text), text]
            pattern[:] = _joined(parts)
        self._entry.comment = "\n".join(filter(None, (self._entry.comment, *remarks)))
        if (text := self._serialized()) != self._as_it_came:
            self.text = text

    def _expressions_in(self, span: str) -> list[Any]:
        """A span may have been merged with its neighbours."""
        for name, expression in self._expressions.items():
            if name in span:
                before, _, after = span.partition(name)
                return [*self._expressions_in(before), expression, *self._expressions_in(after)]
        return [span]


def _joined(parts: list[Any]) -> list[Any]:
    joined: list[Any] = []
    for part in filter(None, parts):
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    return joined


class Fluent(Resource):
    """Only a message that changes is written anew."""

    def __init__(self, content: bytes, name: str, language: str | None, target: str | None = None):
        from fluent.syntax import ast, parse

        text, self.encoding = decoded(content, name, language)
        self._has_returns, text = "\r\n" in text, re.sub(r"\r\n?", "\n", text)
        self._parts, self._own, done = list[str | _Message](), dict[str, _Message](), 0
        for entry in parse(text).body:
            start, end = entry.span.start, entry.span.end
            if isinstance(entry, ast.Junk):
                line = text.count("\n", 0, start) + 1
                raise TfnmtError(f"{name}, line {line}: {entry.annotations[0].message}.")
            if isinstance(entry, ast.Message | ast.Term):
                key = "-" * isinstance(entry, ast.Term) + entry.id.name
                self._own[key] = _Message(text[start:end], target)
                self._parts += [text[done:start], self._own[key]]
                done = end
        self._parts.append(text[done:])
        self.messages = {key: message.segments for key, message in self._own.items()}

    def fill(self, key: str, translations: Sequence[Segment], remarks: list[str]) -> None:
        self._own[key].fill(translations, remarks)

    def take(self, other: Self, key: str) -> None:
        if key in self._own:
            self._own[key].text = other._own[key].text
        else:
            self._parts += [
                "" if str(self._parts[-1]).endswith("\n") else "\n",
                other._own[key],
                "\n",
            ]

    def text(self) -> str:
        text = "".join(part if isinstance(part, str) else part.text for part in self._parts)
        return text.replace("\n", "\r\n") if self._has_returns else text


FLUENT = keyed_format("fluent", (".ftl",), Fluent)
