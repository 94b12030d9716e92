"""gettext catalogs, read by polib. Only the lines of an entry that is filled are written anew."""

import codecs
import gettext
import re
import struct
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polib
import regex
from babel.messages.plurals import PLURALS, get_plural

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats.accelerators import Accelerator, markers_in, put_accelerator, take_accelerator
from tfnmt.formats.base import File, Format, Rows, require_language
from tfnmt.formats.labels import rows_of_units, two_sides
from tfnmt.formats.lines import read_bytes
from tfnmt.languages import primary
from tfnmt.text.icu import example_of
from tfnmt.text.segments import Range, Segment
from tfnmt.text.spans import PRINTF, hide_verbatim

_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)")
_FORMAT_FLAG = re.compile(r"(?!no-|.*brace|qt|kde|java-format|csharp|sh-|lisp|scheme)[\w-]+-format")
_BRACE_FLAG = re.compile(r"(?!no-)([\w-]+-brace|java|csharp|rust|c\+\+)-format")
# In a string that is flagged as a format, `% d` and `%sth` are directives too.
_DIRECTIVE = regex.compile(rf"%% | {PRINTF} | %[ \d.$]{{0,8}}[a-zA-Z]", regex.VERBOSE)


def read_catalog(content: bytes, name: str, *, compiled: bool = False) -> Any:
    """Through a file, since polib takes any other string for a path or cuts it at form feeds."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise TfnmtError(f"{name} is UTF-16, which gettext does not read. Save it as UTF-8.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "catalog"
        path.write_bytes(content)
        try:
            catalog = polib.mofile(str(path)) if compiled else polib.pofile(str(path))
        except UnicodeError as error:
            raise TfnmtError(
                f"{name} is not in the charset that its header names: {error}."
            ) from None
        except (OSError, ValueError, IndexError, struct.error) as error:
            problem = str(error).replace(f" {path}", "")
            raise TfnmtError(f"{name} is not a gettext catalog: {problem}.") from None
    if not len(catalog) and not catalog.metadata:
        raise TfnmtError(f"{name} is not a gettext catalog: it has no entries.")
    return catalog


def _markers(catalog: Any) -> str:
    declared = catalog.metadata.get("X-Accelerator-Marker", "")
    return markers_in((entry.msgid for entry in catalog), declared)


def translated_pairs(catalog: Any) -> Iterator[tuple[int, str, str]]:
    """Each finished translation with its source and its line, without accelerators."""
    markers = _markers(catalog)
    for number, entry in enumerate(catalog, 1):
        if entry.obsolete or "fuzzy" in getattr(entry, "flags", ()):
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if forms := [text for _, text in sorted(entry.msgstr_plural.items())]:
            pairs = [(entry.msgid_plural, forms[-1])]
            pairs += [(entry.msgid, forms[0])] if forms[1:] else []
        for pair in filter(all, pairs):
            source, target = (take_accelerator(Segment.of([t]), markers)[0].render() for t in pair)
            yield getattr(entry, "linenum", None) or number, source, target


def _plural_rule(catalog: Any, language: str, name: str) -> tuple[str, list[set[int]]]:
    """The header's value, and some of the numbers that each form is for."""
    header = catalog.metadata.get("Plural-Forms", "")
    if not _PLURAL_FORMS.search(header):
        known = [
            code for code in (language.replace("-", "_"), primary(language)) if code in PLURALS
        ]
        header = get_plural(known[0] if known else "en").plural_forms
    count, expression = _PLURAL_FORMS.findall(header)[0]
    try:
        form_of = gettext.c2py(expression.strip())
        return header, [{n for n in range(200) if form_of(n) == i} for i in range(int(count))]
    except (ValueError, ArithmeticError) as error:
        raise TfnmtError(f"{name} has a wrong Plural-Forms header: {error}.") from None


class _Gap(NamedTuple):
    """An empty `msgstr`."""

    entry: Any
    form: int | None
    accelerator: Accelerator | None


def _segment(text: str, flags: Sequence[str]) -> Segment:
    """In a format string, a `%` or a brace of the model's own must be written twice."""
    if any(map(_FORMAT_FLAG.fullmatch, flags)):
        segment = Segment.of([text], lambda text: text.replace("%", "%%"))
        directives = [
            Range(m.start(), m.end(), ordered=m[0] != "%%" and not re.match(r"%(\d+\$|\()", m[0]))
            for m in _DIRECTIVE.finditer(segment.text)
        ]
        return segment._replace(escape=str).hide(directives)._replace(escape=segment.escape)
    segment = Segment.of([text])
    if any(map(_BRACE_FLAG.fullmatch, flags)):
        doubled = [Range(*m.span()) for m in re.finditer(r"\{\{|\}\}", segment.text)]
        segment = hide_verbatim(segment.hide(doubled) if "{{" in text else segment)
        return segment._replace(escape=lambda text: text.replace("{", "{{").replace("}", "}}"))
    return segment


def _counting(segment: Segment, number: str) -> Segment:
    """A model reads `number` for the one whole number that a plural entry has, and so its form."""
    counts = [span for span in segment.spans if re.fullmatch(r"%\S*[diu]", span.text)]
    spans = (span._replace(example=number) if [span] == counts else span for span in segment.spans)
    return segment._replace(spans=tuple(spans))


def _field(keyword: str, text: str) -> list[str]:
    lines = [f'"{polib.escape(line)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f"{keyword} {lines[0]}"] if len(lines) == 1 else [f'{keyword} ""', *lines]


def _filled(lines: list[str], fields: list[str], *, fuzzy: bool) -> list[str]:
    """`lines` start with an entry. Its `msgstr`s give way to `fields`."""
    start = next(i for i, line in enumerate(lines) if line.lstrip().startswith("msgstr"))
    end = start
    while end < len(lines) and lines[end].lstrip().startswith(("msgstr", '"')):
        end += 1
    head = lines[:start]
    flags = [i for i, line in enumerate(head) if line.startswith("#,")]
    if fuzzy and flags:
        head[flags[-1]] = "#, fuzzy," + head[flags[-1]][2:]
    elif fuzzy:
        first = next(i for i, line in enumerate(head) if line.lstrip().startswith(("#|", "msg")))
        head.insert(first, "#, fuzzy")
    return head + fields + lines[end:]


class Catalog:
    """A PO file or a template. Its segments are the sources of the empty translations."""

    def __init__(self, content: bytes, name: str, target: str) -> None:
        self._catalog = catalog = read_catalog(content, name)
        self.encoding, self._target = catalog.encoding, target
        self.target_language = catalog.metadata.get("Language")
        self._text = content.decode(self.encoding).removeprefix("\ufeff")
        self._plural_header, self._forms = _plural_rule(catalog, target, name)
        self.segments: list[Segment] = []
        self._gaps: list[_Gap] = []
        markers = _markers(catalog)
        for entry in (entry for entry in catalog if not entry.obsolete and entry.msgid):
            for form, text in self._sources(entry):
                segment, accelerator = take_accelerator(_segment(text, entry.flags), markers)
                if form is not None:
                    segment = _counting(segment, example_of(sorted(self._forms[form])))
                self.segments.append(segment)
                self._gaps.append(_Gap(entry, form, accelerator))

    def _sources(self, entry: Any) -> Iterator[tuple[int | None, str]]:
        if not entry.msgid_plural:
            yield from [] if entry.msgstr else [(None, entry.msgid)]
            return
        one, many = (
            hide_verbatim(Segment.of([t])).spans for t in (entry.msgid, entry.msgid_plural)
        )
        for form, numbers in enumerate(self._forms):
            # A form that also serves 21, or 0, needs the number that "One file" lacks.
            singular = numbers == {1} or (1 in numbers and 2 not in numbers and one == many)
            if not entry.msgstr_plural.get(form):
                yield form, entry.msgid if singular else entry.msgid_plural

    def _header(self) -> dict[str, str] | None:
        """The fields that a template leaves open, filled in. None if there are none."""
        old = self._catalog.metadata
        new = old | {"Language": old.get("Language") or self._target.replace("-", "_")}
        if "CHARSET" in old.get("Content-Type", "CHARSET"):
            new["Content-Type"] = "text/plain; charset=UTF-8"
        if "Plural-Forms" in old or any(entry.msgid_plural for entry in self._catalog):
            new["Plural-Forms"] = self._plural_header
        return None if new == old else new

    def render(self, translations: Sequence[Segment]) -> str:
        made: dict[int, dict[int | None, str]] = {}
        for gap, label in zip(self._gaps, translations, strict=True):
            label = put_accelerator(label, gap.accelerator) if gap.accelerator else label
            made.setdefault(id(gap.entry), {})[gap.form] = label.render()
        newline = "\r\n" if "\r\n" in self._text else "\n"
        lines = re.split(r"\r\n|\r|\n", self._text)
        starts = [max(entry.linenum - 1, 0) for entry in self._catalog]
        blocks = [lines[a:b] for a, b in zip([0, *starts], [*starts, len(lines)], strict=True)]
        for index, entry in enumerate(self._catalog, 1):
            if not (texts := made.get(id(entry))):
                continue
            every = (
                sorted((entry.msgstr_plural | texts).items())
                if entry.msgid_plural
                else texts.items()
            )
            fields = [
                line
                for form, text in every
                if form is None or form < len(self._forms) or text
                for line in _field("msgstr" if form is None else f"msgstr[{form}]", text)
            ]
            blocks[index] = _filled(blocks[index], fields, fuzzy=not entry.fuzzy)
        if header := self._header():
            fields = _field("msgstr", "".join(f"{key}: {value}\n" for key, value in header.items()))
            if any(line.lstrip().startswith("msgstr") for line in blocks[0]):
                blocks[0] = _filled(blocks[0], fields, fuzzy=False)
            else:
                blocks[0] += ['msgid ""', *fields, ""]
        return newline.join(line for block in blocks for line in block)


def _open(name: str, content: bytes, source: str | None, target: str) -> File:
    catalog = Catalog(content, name, target)
    require_language(name, "target", catalog.target_language, target)
    return File(name, catalog, catalog.encoding)


def _read_rows(path: Path, config: CorpusConfig, *, compiled: bool) -> Rows:
    """The finished translations. A compiled catalog has no lines, so its entries are numbered."""
    catalog = read_catalog(read_bytes(path), str(path), compiled=compiled)
    sides = two_sides(path, config.codes, None, catalog.metadata.get("Language"))
    units = [(n, dict(zip(sides, pair, strict=True))) for n, *pair in translated_pairs(catalog)]
    return rows_of_units(lambda: units or [(1, dict.fromkeys(sides, ""))], config.codes, str(path))


PO = Format(
    "po",
    (".po", ".pot"),
    re.compile(rb'^msgid ".*\n(?:".*\n)*msgstr "', re.MULTILINE),
    _open,
    partial(_read_rows, compiled=False),
)
MO = Format("mo", (".mo", ".gmo"), read_rows=partial(_read_rows, compiled=True))
