"""XLIFF 1.2 and 2.0. Targets that are missing or empty are filled, and marked for review."""

import re
from collections.abc import Iterator, Sequence
from html import escape as _html_escape
from pathlib import Path
from typing import NamedTuple, TypeAlias

from lxml import etree

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats.base import File, Format, Rows, require_language, xml_root
from tfnmt.formats.labels import rows_of_units, two_sides
from tfnmt.formats.lines import read_bytes
from tfnmt.text.segments import CLOSE, MARK, OPEN, WORD, Segment, Span

Element: TypeAlias = etree._Element

_CONTAINERS = {"g", "mrk", "pc"}
# Tags that stand for one half of a pair, and the attributes that name the pair.
_HALVES = {"bpt": OPEN, "bx": OPEN, "sc": OPEN, "sm": OPEN}
_HALVES |= {"ept": CLOSE, "ex": CLOSE, "ec": CLOSE, "em": CLOSE}
_PAIR_NAMES = ("rid", "startRef", "id")
_OURS = "tfnmt:machine"  # the `subState` of what we fill
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DECLARATION = re.compile(r"<\?xml[^>]*>\s*")


def _escape(text: str) -> str:
    return _html_escape(_NOT_XML.sub("", text), quote=False)


def _name(element: Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else ""


def _parse(content: bytes | str) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)
    return etree.fromstring(content, parser)


def _markup(element: Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)


def _is_protected(element: Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") == "protected"


def _parts(parent: Element) -> Iterator[str | Span]:
    yield parent.text or ""
    for child in parent:
        name = _name(child)
        if name in _CONTAINERS and not _is_protected(child) and (child.text or len(child)):
            markup = _markup(child)  # lxml escapes any > in an attribute
            yield Span(markup[: markup.index(">") + 1], OPEN, name)
            yield from _parts(child)
            yield Span(markup[markup.rindex("</") :], CLOSE, name)
        elif name in _HALVES:
            pair = next((child.get(key) for key in _PAIR_NAMES if child.get(key)), "")
            yield Span(_markup(child), _HALVES[name], f"half {pair}")
        else:
            yield Span(_markup(child), WORD)
        yield child.tail or ""


def _segment(element: Element) -> Segment:
    return Segment.of(_parts(element), _escape)


def plain_text(element: Element) -> str:
    """Without the inline codes. One that stands for a line break or the like parts words."""
    return MARK.sub("", re.sub(rf"{WORD}(?=\w)", " ", _segment(element).text))


def _is_empty(target: Element | None) -> bool:
    if target is None:
        return True
    codes = (one for one in target.iterdescendants() if one.get("mtype") != "seg")
    return not "".join(target.itertext()).strip() and next(codes, None) is None


class Unit(NamedTuple):
    """A `trans-unit` of 1.2, or a `segment` of 2.0."""

    element: Element
    source: Element
    target: Element | None
    languages: tuple[str | None, str | None]

    @property
    def is_to_be_translated(self) -> bool:
        choices = (one.get("translate") for one in (self.element, *self.element.iterancestors()))
        return next(filter(None, choices), "yes") != "no" and _is_empty(self.target)

    @property
    def is_finished(self) -> bool:
        state = self.element.get("state") or (self.target is not None and self.target.get("state"))
        unchecked = state in ("new", "initial") or str(state).startswith("needs-")
        return not (_is_empty(self.target) or unchecked or self.element.get("subState") == _OURS)


class Xliff:
    """Its segments are the sources that have no target yet."""

    def __init__(self, content: bytes, name: str, target: str = "") -> None:
        try:
            self._root = root = _parse(content)
        except etree.XMLSyntaxError as error:
            raise TfnmtError(
                f"{name}, line {error.lineno}: not well-formed XML: {error.msg}"
            ) from None
        if _name(root) != "xliff":
            raise TfnmtError(f"{name} is not XLIFF: its root is <{_name(root)}>.")
        for entity in root.iter(etree.Entity):
            raise TfnmtError(f"{name}: entities such as {entity.text} are not expanded.")
        self._is_new, self._target = root.get("version", "").startswith("2"), target
        self.encoding = root.getroottree().docinfo.encoding or "utf-8"
        self._original = content.decode(self.encoding, "replace").removeprefix("\ufeff")
        self.units = list(self._units(name))
        self._gaps = [unit for unit in self.units if unit.is_to_be_translated]
        self.segments = [_segment(self._to_translate(unit)) for unit in self._gaps]

    def _units(self, name: str) -> Iterator[Unit]:
        root = self._root
        for file in root.iter("{*}file"):
            languages = (
                root.get("srcLang") or file.get("source-language"),
                root.get("trgLang") or file.get("target-language"),
            )
            for element in file.iter("{*}segment" if self._is_new else "{*}trans-unit"):
                if (source := element.find("{*}source")) is None:
                    raise TfnmtError(f"{name}, line {element.sourceline}: there is no <source>.")
                yield Unit(element, source, element.find("{*}target"), languages)

    @staticmethod
    def _to_translate(unit: Unit) -> Element:
        """A target must have the same `mrk`s as a segmented source."""
        segmented = unit.element.find("{*}seg-source")
        return unit.source if segmented is None else segmented

    def _fill(self, unit: Unit, translation: Segment) -> None:
        source = self._to_translate(unit)
        target = etree.Element(unit.source.tag.removesuffix("source") + "target")
        if unit.target is None:
            previous = source.getprevious()
            target.tail = source.tail
            source.addnext(target)
            source.tail = unit.element.text if previous is None else previous.tail
        else:
            target = unit.target
            del target[:]
        content = _parse(f"<content>{translation.render()}</content>")
        target.text = content.text
        target.extend(content)
        if self._is_new:
            unit.element.attrib.update({"state": "translated", "subState": _OURS})
            self._root.set("trgLang", unit.languages[1] or self._target)
        else:
            state = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
            target.attrib.update(state)
            file = next(unit.element.iterancestors("{*}file"))
            file.set("target-language", unit.languages[1] or self._target)

    def render(self, translations: Sequence[Segment]) -> str:
        if not self._gaps:
            return self._original
        for unit, translation in zip(self._gaps, translations, strict=True):
            self._fill(unit, translation)
        text = etree.tostring(self._root.getroottree(), encoding="unicode")
        text = text.replace("\n", "\r\n") if "\r\n" in self._original else text
        declaration = _DECLARATION.match(self._original)
        ending = self._original[len(self._original.rstrip()) :]
        return (declaration[0] if declaration else "") + text + ending


def _open(name: str, content: bytes, source: str | None, target: str) -> File:
    xliff = Xliff(content, name, target)
    for stated in {unit.languages for unit in xliff.units}:
        require_language(name, "source", stated[0], source)
        require_language(name, "target", stated[1], target)
    return File(name, xliff, xliff.encoding, "xmlcharrefreplace")


def _read_rows(path: Path, config: CorpusConfig) -> Rows:
    units = []
    for unit in Xliff(read_bytes(path), str(path)).units:
        if unit.is_finished:
            source, target = two_sides(path, config.codes, *unit.languages)
            texts = {source: plain_text(unit.source), target: plain_text(unit.target)}
            units.append((unit.element.sourceline, texts))
    blank = [(1, dict.fromkeys(config.codes, ""))]
    return rows_of_units(lambda: units or blank, config.codes, str(path))


XLIFF = Format("xliff", (".xlf", ".xliff"), xml_root("xliff"), _open, _read_rows)
