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
from babel.messages.plurals import PLURALS, get_plural

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats.accelerators import Accelerator, markers_in, put_accelerator, take_accelerator
from tfnmt.formats.base import File, Format, Note, Opening, Pair, Rows, noted, require_language
from tfnmt.formats.directives import counting, flagged_string
from tfnmt.formats.labels import rows_of_pairs, two_sides
from tfnmt.formats.lines import read_bytes
from tfnmt.languages import primary
from tfnmt.text.icu import example_of
from tfnmt.text.segments import Segment
from tfnmt.text.spans import hide_verbatim

_GONE = "\0"
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)")


def read_catalog(content: bytes, name: str, *, compiled: bool = False) -> Any:
    """Through a file, since polib takes any other string for a path or cuts it at form feeds."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise TfnmtError(f"{name} is UTF-16, which gettext does not read. Save it as UTF-8.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "catalog"
        # polib does not know the `#=` of gettext 0.26, which holds flags as `#,` does.
        path.write_bytes(content if compiled else re.sub(rb"(?m)^#=", b"#,", content))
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


def translated_pairs(catalog: Any) -> Iterator[tuple[int, Pair]]:
    """Each finished translation with its line, without accelerators."""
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
            yield (
                getattr(entry, "linenum", None) or number,
                Pair(source, target, entry.msgctxt or ""),
            )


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


def _field(keyword: str, text: str) -> list[str]:
    lines = [f'"{polib.escape(line)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f"{keyword} {lines[0]}"] if len(lines) == 1 else [f'{keyword} ""', *lines]


def _filled(
    lines: list[str], fields: list[str], remarks: Sequence[str] = (), *, fuzzy: bool
) -> list[str]:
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
    return [f"# {remark}" for remark in remarks] + head + fields + lines[end:]


class Catalog:
    """A PO file or a template. Its segments are the sources of the empty translations."""

    def __init__(self, content: bytes, name: str, target: str) -> None:
        self._catalog = catalog = read_catalog(content, name)
        self.encoding, self._target = catalog.encoding, target
        self.target_language = catalog.metadata.get("Language")
        self._has_mark = content.startswith(codecs.BOM_UTF8)
        self._text = content.decode(self.encoding).removeprefix("\ufeff")
        self._plural_header, self._forms = _plural_rule(catalog, target, name)
        self.segments: list[Segment] = []
        self._gaps: list[_Gap] = []
        markers = _markers(catalog)
        for entry in (entry for entry in catalog if not entry.obsolete and entry.msgid):
            for form, text in self._sources(entry):
                segment, accelerator = take_accelerator(flagged_string(text, entry.flags), markers)
                if form is not None:
                    segment = counting(segment, example_of(sorted(self._forms[form])))
                self.segments.append(segment._replace(context=entry.msgctxt or ""))
                self._gaps.append(_Gap(entry, form, accelerator))

    def file(self, name: str) -> File:
        filled = {id(gap.entry) for gap in self._gaps}
        kept = [one for one in self._catalog if id(one) not in filled and not one.obsolete]
        return File(
            name,
            self,
            "utf-8-sig" if self._has_mark else self.encoding,
            finished=[pair for _, pair in translated_pairs(self._catalog)],
            kept=len(kept),
            stale=[entry.msgid for entry in kept if entry.fuzzy],
        )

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

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        made: dict[int, dict[int | None, str]] = {}
        remarks: dict[int, list[str]] = {}
        for gap, label, note in zip(
            self._gaps, translations, noted(translations, notes), strict=True
        ):
            remarks.setdefault(id(gap.entry), []).extend(note.remarks)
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
            own = list(dict.fromkeys(remarks[id(entry)]))
            blocks[index] = _filled(blocks[index], fields, own, fuzzy=not entry.fuzzy)
        if header := self._header():
            fields = _field("msgstr", "".join(f"{key}: {value}\n" for key, value in header.items()))
            if any(line.lstrip().startswith("msgstr") for line in blocks[0]):
                blocks[0] = _filled(blocks[0], fields, fuzzy=False)
            else:
                blocks[0] += ['msgid ""', *fields, ""]
        return newline.join(line for block in blocks for line in block)


def _with_new_entries(existing: bytes, template: bytes, name: str) -> bytes:
    """Those of `template` that `existing` lacks come after its own. Nothing else changes."""
    old, new = read_catalog(existing, f"The translation of {name}"), read_catalog(template, name)
    known = {(entry.msgctxt, entry.msgid): entry for entry in old}
    lines = re.split(r"\r\n|\r|\n", existing.decode(old.encoding))
    added = []
    for entry in (entry for entry in new if not entry.obsolete):
        found = known.get((entry.msgctxt, entry.msgid))
        if found is not None and found.obsolete:  # it is back, and gettext refuses one twice
            later = min(
                (one.linenum for one in old if one.linenum > found.linenum), default=len(lines) + 1
            )
            lines[found.linenum - 1 : later - 1] = [_GONE] * (later - found.linenum)
            if bool(found.msgid_plural) == bool(entry.msgid_plural):
                entry.msgstr, entry.msgstr_plural, entry.tcomment = (
                    found.msgstr,
                    found.msgstr_plural,
                    found.tcomment,
                )
                entry.flags = [*entry.flags, *["fuzzy"] * found.fuzzy]
        if found is None or found.obsolete:
            added += ["", *str(entry).splitlines()]
    if not added:
        return existing
    lines = [line for line in lines if line != _GONE]
    newline = "\r\n" if b"\r\n" in existing else "\n"
    try:
        return (newline.join(lines).rstrip() + newline + newline.join([*added, ""])).encode(
            old.encoding
        )
    except UnicodeEncodeError:
        raise TfnmtError(
            f"The translation of {name} is in {old.encoding}. Convert it to UTF-8."
        ) from None


def _open(given: Opening) -> File:
    name, content = given.name, given.content
    if given.existing:
        content = _with_new_entries(given.existing, content, name)
        name = f"The translation of {name}"
    catalog = Catalog(content, name, given.target)
    require_language(name, "target", catalog.target_language, given.target)
    return catalog.file(given.name)


def _read_rows(path: Path, config: CorpusConfig, *, compiled: bool) -> Rows:
    """The finished translations. A compiled catalog has no lines, so its entries are numbered."""
    catalog = read_catalog(read_bytes(path), str(path), compiled=compiled)
    sides = two_sides(path, config.codes, None, catalog.metadata.get("Language"))
    return rows_of_pairs(translated_pairs(catalog), sides, config.codes, str(path))


PO = Format(
    "po",
    (".po", ".pot"),
    re.compile(rb'^msgid ".*\n(?:".*\n)*msgstr "', re.MULTILINE),
    _open,
    partial(_read_rows, compiled=False),
    has_entries=True,
    is_bilingual=True,
)
MO = Format("mo", (".mo", ".gmo"), read_rows=partial(_read_rows, compiled=True))
