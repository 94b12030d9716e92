"""Word's DOCX: the body with its tables and text boxes, headers, footers, footnotes and endnotes.

A paragraph's spans are XML that closes one run and opens the next, so its translation is XML too.
"""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import groupby
from pathlib import Path

from lxml import etree

from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.formats import xml
from tfnmt.formats.base import MAX_FILE_BYTES, File, Format, Note, Opening, noted
from tfnmt.formats.xml import Element
from tfnmt.text.segments import BREAK, CLOSE, ICON, OPEN, WORD, Segment, Span

_MOST_UNPACKED, _MOST_GROWTH, _ALWAYS_FINE = 200_000_000, 100, 5_000_000
_PART = re.compile(r"word/(document\d*|header\d*|footer\d*|footnotes|endnotes)\.xml")
_CONTAINERS = ("hyperlink", "ins", "smartTag", "sdt", "sdtContent")
_MARKS = {
    "br": BREAK,
    "cr": BREAK,
    "tab": BREAK,
    "fldSimple": WORD,
    "oMath": WORD,
    "sym": WORD,
    "noBreakHyphen": WORD,
}
_NOISE = ("proofErr", "lastRenderedPageBreak")
_BEFORE_SHADING = (
    *("pStyle", "keepNext", "keepLines", "pageBreakBefore", "framePr", "widowControl", "numPr"),
    *("suppressLineNumbers", "pBdr"),
)
_END = "</w:t></w:r>"


def _look(run: Element) -> str:
    look = run.find("{*}rPr")
    return "" if look is None else xml.markup(look)


def _start(look: str) -> str:
    return f'<w:r>{look}<w:t xml:space="preserve">'


class _Paragraph:
    """Text in its commonest formatting is plain, and other text has tags round it."""

    def __init__(self, element: Element) -> None:
        self.element, self._objects, self._fields = element, list[Element](), 0
        sizes = Counter[str]()
        for run in element.iterfind("{*}r"):
            sizes[_look(run)] += sum(len(one.text or "") for one in run.iterfind("{*}t"))
        self._look = max(sizes, key=sizes.__getitem__, default="")
        self.segment = Segment.of(self._parts(element), xml.escape)

    def _object(self, element: Element, look: str | None = None) -> str:
        """Stands for the element itself, which may hold paragraphs of its own."""
        self._objects.append(element)
        held = f'<object n="{len(self._objects) - 1}"/>'
        return held if look is None else f"<w:r>{look}{held}</w:r>"

    def _items(self, parent: Element) -> Iterator[tuple[str, str, str]]:
        """Text as an empty mark, its formatting and itself; all else as a mark, a name and XML."""
        for child in parent:
            name = xml.name_of(child)
            if name == "r":
                for part in child:
                    kind, phase = xml.name_of(part), {*part.attrib.values()}
                    self._fields += kind == "fldChar" and "begin" in phase
                    if kind == "t" and not self._fields:
                        yield "", _look(child), part.text or ""
                    elif kind not in ("rPr", *_NOISE):
                        mark = WORD if self._fields else _MARKS.get(kind, ICON)
                        yield mark, "field" * bool(self._fields), self._object(part, _look(child))
                    self._fields -= kind == "fldChar" and "end" in phase and self._fields > 0
            elif name in _CONTAINERS and not self._fields and any(child.itertext("{*}t")):
                whole = xml.markup(child)
                properties = "".join(
                    self._object(one) for one in child if xml.name_of(one).endswith("Pr")
                )
                yield OPEN, name, whole[: whole.index(">") + 1] + properties
                yield from self._items(child)
                yield CLOSE, name, whole[whole.rindex("</") :]
            elif name not in _NOISE and not name.endswith("Pr"):
                mark = WORD if self._fields else _MARKS.get(name, ICON)
                yield mark, "field" * bool(self._fields), self._object(child)

    def _parts(self, parent: Element) -> Iterator[str | Span]:
        plain = _start(self._look)
        for (mark, name), items in groupby(self._items(parent), lambda item: item[:2]):
            texts = [text for _, _, text in items]
            if mark in (OPEN, CLOSE):
                yield from (Span(_END + text + plain, mark, name) for text in texts)
            elif mark:
                yield Span(_END + "".join(texts) + plain, mark, ordered=True)
            elif name == self._look or not "".join(texts).strip():
                yield "".join(texts)
            else:
                yield Span(_END + _start(name), OPEN, "run")
                yield "".join(texts)
                yield Span(_END + plain, CLOSE, "run")

    def fill(self, translation: Segment) -> None:
        namespaces = self.element.nsmap | {"w": etree.QName(self.element).namespace}
        content = xml.parse_fragment(_start(self._look) + translation.render() + _END, namespaces)
        for text in [one for one in content.iter("{*}t") if not one.text]:
            text.getparent().getparent().remove(text.getparent())
        for held in list(content.iter("object")):
            held.getparent().replace(held, self._objects[int(held.get("n"))])
        self.element[:] = [*self.element.iterfind("{*}pPr"), *content]

    def highlight(self) -> None:
        """By shading, which needs no further part in the archive as a comment does."""
        namespace = f"{{{etree.QName(self.element).namespace}}}"
        if (look := self.element.find("{*}pPr")) is None:
            self.element.insert(0, look := etree.Element(f"{namespace}pPr"))
        if look.find("{*}shd") is None:
            shading = etree.Element(
                f"{namespace}shd", {f"{namespace}val": "clear", f"{namespace}fill": "FFF2CC"}
            )
            look.insert(sum(xml.name_of(one) in _BEFORE_SHADING for one in look), shading)


class Docx:
    def __init__(self, content: bytes, name: str) -> None:
        with reading(Path(name)):
            self._archive = archive = zipfile.ZipFile(io.BytesIO(content))
            parts = [one for one in archive.infolist() if _PART.fullmatch(one.filename)]
            most = min(_MOST_UNPACKED, max(_MOST_GROWTH * len(content), _ALWAYS_FINE))
            if (
                sum(one.file_size for one in archive.infolist()) > most
                or sum(one.file_size for one in parts) > MAX_FILE_BYTES
            ):
                raise TfnmtError(
                    f"{name} unpacks to over {most // 10**6} MB, or has over "
                    f"{MAX_FILE_BYTES // 10**6} MB of text."
                )
            self._roots = {
                one.filename: xml.parse(archive.read(one), f"{name}: {one.filename}")
                for one in parts
            }
        if not parts:
            raise TfnmtError(f"{name} is no Word document: it has no word/document.xml.")
        every = (
            (part, _Paragraph(one))
            for part, root in self._roots.items()
            for one in root.iter(f"{{{etree.QName(root).namespace}}}p")
        )
        self._paragraphs = [(part, one) for part, one in every if one.segment.has_words]
        self.segments, self._changed = [one.segment for _, one in self._paragraphs], set[str]()

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        """Changes the trees, which `pack` then writes."""
        for (part, paragraph), translation, note in zip(
            self._paragraphs, translations, noted(translations, notes), strict=True
        ):
            if translation.render() != paragraph.segment.render():
                paragraph.fill(translation)
                self._changed.add(part)
            if note.flags:
                paragraph.highlight()
                self._changed.add(part)
        return ""

    def pack(self, name: str) -> bytes:
        packed = io.BytesIO()
        with reading(Path(name)), zipfile.ZipFile(packed, "w") as archive:
            for member in self._archive.infolist():
                content = self._archive.read(member)
                if member.filename in self._changed:
                    tree = self._roots[member.filename].getroottree()
                    content = etree.tostring(
                        tree, xml_declaration=True, encoding="UTF-8", standalone=True
                    )
                archive.writestr(copy(member), content)
        return packed.getvalue()


def _open(given: Opening) -> File:
    docx = Docx(given.content, given.name)
    return File(given.name, docx, pack=lambda _: docx.pack(given.name))


DOCX = Format("docx", (".docx",), open=_open)
