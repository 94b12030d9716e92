"""XLIFF 1.2 and 2.0. Missing, empty and merely copied targets are filled and marked for review."""

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats.base import (
    MARKER,
    File,
    Format,
    Note,
    Opening,
    Pair,
    Rows,
    noted,
    require_language,
    xml_root,
)
from tfnmt.formats.labels import rows_of_pairs, two_sides
from tfnmt.formats.lines import read_bytes
from tfnmt.formats.xml import Element, escape, markup, name_of, parse, parse_fragment, serialized
from tfnmt.text.segments import CLOSE, MARK, OPEN, WORD, Segment, Span

_CONTAINERS = {"g", "mrk", "pc"}
# Tags that stand for one half of a pair, and the attributes that name the pair.
_HALVES = {"bpt": OPEN, "bx": OPEN, "sc": OPEN, "sm": OPEN}
_HALVES |= {"ept": CLOSE, "ex": CLOSE, "ec": CLOSE, "em": CLOSE}
_PAIR_NAMES = ("rid", "startRef", "id")
_OURS = "tfnmt:machine"  # the `subState` of what we fill
_UNTOUCHED = ("new", "needs-translation", "initial")


def _is_protected(element: Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") == "protected"


def _parts(parent: Element) -> Iterator[str | Span]:
    yield parent.text or ""
    for child in parent:
        name = name_of(child)
        if name in _CONTAINERS and not _is_protected(child) and (child.text or len(child)):
            whole = markup(child)  # lxml escapes any > in an attribute
            yield Span(whole[: whole.index(">") + 1], OPEN, name)
            yield from _parts(child)
            yield Span(whole[whole.rindex("</") :], CLOSE, name)
        elif name in _HALVES:
            pair = next((child.get(key) for key in _PAIR_NAMES if child.get(key)), "")
            yield Span(markup(child), _HALVES[name], f"half {pair}")
        else:
            yield Span(markup(child), WORD)
        yield child.tail or ""


def _segment(element: Element) -> Segment:
    return Segment.of(_parts(element), escape)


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
    def key(self) -> tuple[str | None, ...]:
        outwards = self.element, *self.element.iterancestors("{*}unit", "{*}file")
        return *(one.get("original") or one.get("id") for one in outwards), str(self.place)

    @property
    def place(self) -> int:
        """Among the segments of a unit of 2.0."""
        return sum(1 for _ in self.element.itersiblings("{*}segment", preceding=True))

    @property
    def context(self) -> str:
        named = next(self.element.iterancestors("{*}unit"), self.element)
        return named.get("resname") or named.get("name") or named.get("id") or ""

    @property
    def state(self) -> str:
        return (
            self.element.get("state")
            or (self.target is not None and self.target.get("state"))
            or ""
        )

    @property
    def pair(self) -> Pair:
        return Pair(plain_text(self.source), plain_text(self.target), self.context)

    @property
    def limit(self) -> int | None:
        width = self.element.get("maxwidth", "")
        return (
            int(width)
            if width.isdecimal() and self.element.get("size-unit", "char") == "char"
            else None
        )

    @property
    def is_to_be_translated(self) -> bool:
        choices = (one.get("translate") for one in (self.element, *self.element.iterancestors()))
        is_open = _is_empty(self.target) or (
            self.state in _UNTOUCHED and self.pair.source == self.pair.target
        )
        return next(filter(None, choices), "yes") != "no" and is_open

    @property
    def is_finished(self) -> bool:
        unchecked = self.state in _UNTOUCHED or self.state.startswith("needs-")
        return not (_is_empty(self.target) or unchecked or self.element.get("subState") == _OURS)


class Xliff:
    """Its segments are the sources that have no target yet."""

    def __init__(self, content: bytes, name: str, target: str = "") -> None:
        self._root = root = parse(content, name)
        if name_of(root) != "xliff":
            raise TfnmtError(f"{name} is not XLIFF: its root is <{name_of(root)}>.")
        self._is_new, self._target = root.get("version", "").startswith("2"), target
        self.encoding, self._content = root.getroottree().docinfo.encoding or "utf-8", content
        self._name, self._is_changed = name, False
        self._find_gaps()

    def _find_gaps(self) -> None:
        self.units = list(self._units(self._name))
        self._gaps = [unit for unit in self.units if unit.is_to_be_translated]
        self.segments = [
            _segment(self._to_translate(unit))._replace(context=unit.context) for unit in self._gaps
        ]

    def add_from(self, template: "Xliff") -> None:
        """The units that it lacks, or has with another source. A note then keeps the old target."""
        known, files = (
            {unit.key: unit for unit in self.units},
            {unit.key[-2]: unit for unit in self.units},
        )
        for unit in template.units:
            if (old := known.get(unit.key)) and _segment(old.source).render() == _segment(
                unit.source
            ).render():
                continue
            self._is_changed = True
            whole = next(unit.element.iterancestors("{*}unit"), unit.element)
            if old:
                old.element.getparent().replace(old.element, unit.element)
                unit.element.tail = old.element.tail
                if not _is_empty(old.target):
                    self._add_note(
                        unit, f"{MARKER} for {old.pair.source!r}, it was: {old.pair.target}"
                    )
            elif whole.getroottree().getroot() is self._root:  # it came with its file or its unit
                continue
            elif neighbour := files.get(unit.key[-2]):
                file = next(neighbour.element.iterancestors("{*}file"))
                (file if self._is_new else file.find("{*}body")).append(whole)
            else:
                self._root.append(next(whole.iterancestors("{*}file")))
        self._find_gaps()

    def _add_note(self, unit: Unit, text: str) -> None:
        namespace = unit.source.tag.removesuffix("source")
        if self._is_new:
            owner = unit.element.getparent()
            if (notes := owner.find("{*}notes")) is None:
                owner.insert(
                    sum(name_of(one) == "metadata" for one in owner),
                    notes := etree.Element(f"{namespace}notes"),
                )
            etree.SubElement(notes, f"{namespace}note").text = text
        else:
            etree.SubElement(unit.element, f"{namespace}note").text = text

    def file(self) -> File:
        kept = [
            unit for unit in self.units if not (unit.is_to_be_translated or _is_empty(unit.target))
        ]
        return File(
            self._name,
            self,
            "utf-8-sig" if self._content.startswith(codecs.BOM_UTF8) else self.encoding,
            "xmlcharrefreplace",
            finished=[unit.pair for unit in kept if unit.is_finished],
            kept=len(kept),
            stale=[unit.pair.source for unit in kept if not unit.is_finished],
            limits={index: unit.limit for index, unit in enumerate(self._gaps) if unit.limit},
        )

    def _units(self, name: str) -> Iterator[Unit]:
        root = self._root
        for file in root.iter("{*}file"):
            languages = (
                root.get("srcLang") or file.get("source-language"),
                root.get("trgLang") or file.get("target-language"),
            )
            if languages[0] and languages[1] and languages[1].lower() == languages[0].lower():
                languages = languages[0], None  # as in Xcode's templates
            for element in file.iter("{*}segment" if self._is_new else "{*}trans-unit"):
                if (source := element.find("{*}source")) is None:
                    raise TfnmtError(f"{name}, line {element.sourceline}: there is no <source>.")
                yield Unit(element, source, element.find("{*}target"), languages)

    @staticmethod
    def _to_translate(unit: Unit) -> Element:
        """A target must have the same `mrk`s as a segmented source."""
        segmented = unit.element.find("{*}seg-source")
        return unit.source if segmented is None else segmented

    def _fill(self, unit: Unit, translation: Segment, note: Note) -> None:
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
        content = parse_fragment(translation.render())
        target.text = content.text
        target.extend(content)
        if self._is_new:
            unit.element.attrib.update({"state": "translated", "subState": _OURS})
            self._root.set("trgLang", unit.languages[1] or self._target)
        else:
            origin = "leveraged-tm" if note.from_memory else "mt-suggestion"
            state = {"state": "needs-review-translation", "state-qualifier": origin}
            target.attrib.update(state)
            file = next(unit.element.iterancestors("{*}file"))
            file.set("target-language", unit.languages[1] or self._target)
        for remark in note._replace(from_memory=note.from_memory and self._is_new).remarks:
            self._add_note(unit, remark)

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        original = self._content.decode(self.encoding, "replace").removeprefix("\ufeff")
        for gap in zip(self._gaps, translations, noted(translations, notes), strict=True):
            self._fill(*gap)
        return serialized(self._root, original) if self._gaps or self._is_changed else original


def _open(given: Opening) -> File:
    xliff = Xliff(given.content, given.name, given.target)
    if given.existing:
        template, xliff = (
            xliff,
            Xliff(given.existing, f"The translation of {given.name}", given.target),
        )
        xliff.add_from(template)
    file = xliff.file()
    for stated in {unit.languages for unit in xliff.units}:
        require_language(file.name, "source", stated[0], given.source)
        require_language(file.name, "target", stated[1], given.target)
    return file


def _read_rows(path: Path, config: CorpusConfig) -> Rows:
    finished = [unit for unit in Xliff(read_bytes(path), str(path)).units if unit.is_finished]
    for languages, units in groupby(finished, lambda unit: unit.languages):
        sides = two_sides(path, config.codes, *languages)
        pairs = ((unit.element.sourceline, unit.pair) for unit in units)
        yield from rows_of_pairs(pairs, sides, config.codes, str(path))


XLIFF = Format(
    "xliff",
    (".xlf", ".xliff"),
    xml_root("xliff"),
    _open,
    _read_rows,
    has_entries=True,
    is_bilingual=True,
)
