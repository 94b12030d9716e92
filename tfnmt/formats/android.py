"""Android's string resources: strings, arrays and plurals."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Self

from lxml import etree

from tfnmt.errors import TfnmtError
from tfnmt.formats import xml
from tfnmt.formats.base import xml_root
from tfnmt.formats.keyed import Resource, keyed_format, plural_forms
from tfnmt.formats.xml import Element
from tfnmt.text.segments import CLOSE, OPEN, Range, Segment, Span

_KINDS = ("string", "string-array", "plurals")
_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|.)|"', re.DOTALL)
_DIRECTIVE = re.compile(r"%%|%(\d+\$)?[-#+0,(]*\d*(\.\d+)?(?:[tT][a-zA-Z]|[bcdefgosxX])")


def _unescaped(text: str) -> str:
    """A quote without a backslash only keeps spaces."""

    def character(match: re.Match[str]) -> str:
        code = match[1] or ""
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t"}.get(code, code)

    spaced = text if text.startswith('"') else re.sub(r"\s+", " ", text)
    return (
        _ESCAPE.sub(character, spaced).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _escaped(text: str) -> str:
    text = re.sub(r"""[\\'"]""", r"\\\g<0>", text)
    return xml.escape(text.replace("\n", "\\n").replace("\t", "\\t"))


def _parts(parent: Element) -> Iterator[str | Span]:
    yield _unescaped(parent.text or "")
    for child in parent:
        whole, name = xml.markup(child), xml.name_of(child)
        if name in ("", "g") or not (child.text or len(child)):  # `xliff:g` is not to be translated
            yield Span(whole, ordered="%" in whole and "$" not in whole)
        else:
            yield Span(whole[: whole.index(">") + 1], OPEN, name)
            yield from _parts(child)
            yield Span(whole[whole.rindex("</") :], CLOSE, name)
        yield _unescaped(child.tail or "")


def _segment(element: Element) -> Segment:
    segment = Segment.of(_parts(element), _escaped)
    if re.match(r"[@?][\w:]+/", element.text or ""):  # a reference to another resource
        return segment.hide([Range(0, len(segment.text))])
    found = [] if element.get("formatted") == "false" else list(_DIRECTIVE.finditer(segment.text))
    segment = segment.hide(
        [Range(m.start(), m.end(), ordered=m[0] != "%%" and not m[1]) for m in found]
    )
    if found:
        return segment._replace(escape=lambda text: _escaped(text.replace("%", "%%")))
    return segment


def _write(element: Element, translation: Segment) -> None:
    if translation.render() == _segment(element).render():
        return
    text = translation.render()
    if text[:1] in ("@", "?") and not translation.text.startswith(
        translation.spans[0].mark if translation.spans else "\0"
    ):
        text = "\\" + text
    text = re.sub(r"^ | $", r"\\u0020", text) if (element.text or "").startswith('"') else text
    content = xml.parse_fragment(text)
    del element[:]
    element.text = content.text
    element.extend(content)


def _items(element: Element) -> list[Element]:
    return [element] if element.tag == "string" else element.findall("item")


class Android(Resource):
    """A translation leaves out what is marked `translatable="false"`, as Android's lint asks."""

    def __init__(self, content: bytes, name: str, language: str | None, target: str | None = None):
        self._root = root = xml.parse(content, name, entities=True)
        if root.tag != "resources":
            raise TfnmtError(f"{name} is no Android resource: its root is <{xml.name_of(root)}>.")
        self.encoding = root.getroottree().docinfo.encoding or "utf-8"
        self._original = content.decode(self.encoding, "replace").removeprefix("\ufeff")
        self._elements, self._comments, self.messages = {}, dict[str, list[Element]](), {}
        for element in list(root.iterchildren(*_KINDS)):
            if element.get("translatable") == "false":
                if target and target != language:
                    root.remove(element)
                continue
            key = "/".join(filter(None, (element.tag, element.get("name"), element.get("product"))))
            items = _items(element)
            forms = {item.get("quantity") or str(n): _segment(item) for n, item in enumerate(items)}
            if target and element.tag == "plurals" and "other" in forms:
                forms = plural_forms(forms, target)
                self._give_forms(element, list(forms))
            self._elements[key], self.messages[key] = element, forms

    @staticmethod
    def _give_forms(plurals: Element, quantities: list[str]) -> None:
        given = {item.get("quantity"): item for item in _items(plurals)}
        if list(given) == quantities:
            return
        last = plurals[-1].tail
        del plurals[:]
        for quantity in quantities:
            plurals.append(item := deepcopy(given.get(quantity, given["other"])))
            item.set("quantity", quantity)
            item.tail = plurals.text
        item.tail = last

    def fill(self, key: str, translations: Sequence[Segment], remarks: list[str]) -> None:
        element = self._elements[key]
        for item, translation in zip(_items(element), translations, strict=True):
            _write(item, translation)
        self._comments[key] = [etree.Comment(f" {re.sub('-(?=-)', '- ', one)} ") for one in remarks]
        for comment in self._comments[key]:
            element.addprevious(comment)
            comment.tail = self._root.text

    def take(self, other: Self, key: str) -> None:
        element, root = deepcopy(other._elements[key]), self._root
        if key in self._elements:
            element.tail = self._elements[key].tail
            root.replace(self._elements[key], element)
        else:
            indent = root.text if len(root) else "\n    "
            element.tail = root[-1].tail if len(root) else "\n"
            if len(root):
                root[-1].tail = indent
            root.text = indent
            root.append(element)
        for comment in other._comments[key]:
            element.addprevious(deepcopy(comment))

    def text(self) -> str:
        return xml.serialized(self._root, self._original)


ANDROID = keyed_format("android", (".xml",), Android)._replace(start=xml_root("resources"))
