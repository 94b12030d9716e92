"""TSV and CSV, as spreadsheets and programs save them, and which column has which language."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tfnmt.config import CorpusConfig
from tfnmt.errors import OtherLanguages, TfnmtError
from tfnmt.formats import labels
from tfnmt.formats.base import Format, Rows
from tfnmt.formats.lines import MAX_LINE_BYTES, stream_lines
from tfnmt.text.detection import detector_of

_SAMPLE = 30  # rows that are looked at to tell a header
_HOW_TO_SAY = (
    "Name each column's language in the first row, or say how to read it: `header: false` if it is "
    "text, or `header: true` with `columns: {{{}}}`."
)
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?')  # Excel's
_CELL = re.compile(r'(?:"([^"]*+(?:""[^"]*+)*+)"|[^"\t]*+)(?:\t|\Z)')


class Cells(NamedTuple):
    line: int  # where the row starts
    cells: list[str]


def _records(path: Path) -> Iterator[str]:
    """Lines, joined for as long as a quote is open."""
    pending, size, quotes = list[str](), 0, 0
    for line in stream_lines(path):
        pending.append(line)
        size, quotes = size + len(line), quotes + line.count('"')
        if quotes % 2 == 0 or size > MAX_LINE_BYTES:
            yield "\n".join(pending)
            pending, size, quotes = [], 0, 0
    if pending:
        yield "\n".join(pending)


def _quoted_by_a_spreadsheet(path: Path) -> bool:
    """In most TSV corpora a quote is text. It is syntax only if the whole file can be read so.

    Then it must also show a quoting that text would not have: doubled quotes, lines that make no
    rows otherwise, quotes round every cell, or quotes only round cells with a separator in them.
    """
    tabs, proven, always, where_needed = 0, False, True, True
    for record in _records(path):
        tabs = tabs or record.count("\t")
        if '"' not in record:
            always = always and not record.strip()
            continue
        end = 0
        while end < len(record):
            if not (cell := _CELL.match(record, end)):
                return False
            end, quoted = cell.end(), cell[1]
            if quoted is None:
                always = always and not cell[0].strip()
            elif "\n" in quoted or "\t" in quoted:
                proven |= any(line.count("\t") != tabs for line in record.split("\n"))
                always = where_needed = False
            else:
                proven |= '""' in quoted
                where_needed &= bool(re.search("[,;]", quoted))
    return proven or always or where_needed


def _parsed(path: Path, separator: str) -> Iterator[Cells]:
    lines = (line.replace("\r", " ") + "\n" for line in stream_lines(path))
    reader, start = csv.reader(lines, delimiter=separator, strict=True), 1
    try:
        for cells in reader:
            yield Cells(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise TfnmtError(f"{path}, line {start}: a cell's quotes are wrong ({error}).") from None


def _separator(path: Path) -> str:
    """The one that gives the most of the first rows the same width."""
    lines = [line.replace("\r", " ") for line in islice(stream_lines(path), 100)]
    if lines and (stated := _SEPARATOR_LINE.fullmatch(lines[0])):
        return stated[1]

    def regularity(separator: str) -> tuple[int, bool]:
        widths = [len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1]
        counts = Counter(widths)
        return (counts[widths[0]], separator != ",") if widths else (0, False)

    return max(_SEPARATORS, key=regularity)


def read_rows(path: Path, *, tabs: bool) -> Iterator[Cells]:
    """The rows that are not blank. Without `tabs`, the file is CSV with any usual separator."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    if tabs and not _quoted_by_a_spreadsheet(path):
        rows: Iterator[Cells] = (
            Cells(number, line.split("\t")) for number, line in enumerate(stream_lines(path), 1)
        )
    else:
        rows = _parsed(path, "\t" if tabs else _separator(path))
    for row in rows:
        stated = row.line == 1 and row.cells and row.cells[0].startswith("sep=")
        if any(map(str.strip, row.cells)) and not stated:
            yield row


def _by_role(header: Sequence[str], count: int) -> list[int] | None:
    """Under `source` and `target`, the first of the config's languages is the source."""
    words = [set(labels.heading_words(cell)) for cell in header]
    roles = labels.SOURCE_WORDS, labels.TARGET_WORDS
    found = [
        [i for i, own in enumerate(words) if own & role and own <= role | labels.OTHER_WORDS]
        for role in roles
    ]
    if count == 2 and all(len(some) == 1 for some in found):
        return [found[0][0], found[1][0]]
    if count == 1 and len(header) == 1 and words[0] and words[0] <= labels.HEADING_WORDS:
        return [0]
    return None


def _may_be_a_header(first: Cells, others: Sequence[Cells], codes: Sequence[str]) -> bool:
    cells = [cell for cell in first.cells if cell.strip()]
    if any(len(cell.split()) > 3 or cell.strip()[-1] in ".!?。" for cell in cells):
        return False
    named = {labels.language_of(cell, codes) for cell in cells}
    if (None not in named and len(named) == len(cells)) or named & {*codes}:
        return True
    if all(labels.HEADING_WORDS & {*labels.heading_words(cell)} for cell in cells):
        return True
    # Short words above rows of sentences are harmless only if the columns are as the config says.
    detector = detector_of(tuple(sorted(codes)))
    texts = [" ".join(row.cells[i] for row in others if row.cells[i:]) for i in range(len(codes))]
    return any(detector.other_than(code, text) for code, text in zip(codes, texts, strict=True))


def _stated(config: CorpusConfig, header: Cells, place: str) -> list[int]:
    indices = []
    for code in config.codes:
        column = config.columns[code]
        headings = [cell.strip() for cell in header.cells]
        if column in headings and config.header is not False:
            indices.append(headings.index(column))
        elif column.isdecimal() and int(column) > 0:
            indices.append(int(column) - 1)
        else:
            raise TfnmtError(f"{place}: there is no column {column!r}, only {', '.join(headings)}.")
    return indices


def _layout(top: Sequence[Cells], config: CorpusConfig, name: str) -> tuple[list[int], int, int]:
    """Each language's column, the number of columns, and the number of rows above the text."""
    codes = config.codes
    # Rows of one cell above the table are titles, if a header follows them.
    first = next((i for i, row in enumerate(top) if sum(map(bool, row.cells)) > 1), 0)
    header, in_order = top[first], list(range(len(codes)))
    place, width = f"{name}, line {header.line}", len(header.cells)
    if config.columns:
        by_heading = not all(column.isdecimal() for column in config.columns.values())
        if config.header is None and not by_heading:
            raise TfnmtError(f"{name}: with numbered `columns`, set `header` to true or false.")
        return _stated(config, header, place), width, 0 if config.header is False else first + 1
    if config.header is False:
        return in_order, len(codes), 0
    named = [labels.find_label(code, header.cells, place, codes) for code in codes]
    found = [index for index in named if index is not None]
    if len(set(found)) == len(codes):
        return found, width, first + 1
    if not found and (by_role := _by_role(header.cells, len(codes))):
        return by_role, width, first + 1
    if config.header and not found:
        return in_order, len(codes), first + 1
    if config.header or _may_be_a_header(header, top[first + 1 :], codes):
        missing = ", ".join(code for code, index in zip(codes, named, strict=True) if index is None)
        example = ", ".join(f"{code}: {number}" for number, code in enumerate(codes, 1))
        raise OtherLanguages(
            f"{place}: the header has no column for {missing}, if that row is a header "
            f"({', '.join(header.cells)}). {_HOW_TO_SAY.format(example)}"
        )
    return in_order, len(codes), 0


def _read_rows(path: Path, config: CorpusConfig, *, tabs: bool) -> Rows:
    rows: Callable[[], Iterator[Cells]] = partial(read_rows, path, tabs=tabs)
    if not (top := list(islice(rows(), _SAMPLE))):
        return []
    indices, width, skipped = _layout(top, config, str(path))

    def chosen(line: int, cells: list[str]) -> tuple[int, list[str]]:
        if len(cells) <= max(indices) or any(cell.strip() for cell in cells[width:]):
            raise TfnmtError(
                f"{path}, line {line}: expected {width} {'tab-separated ' if tabs else ''}columns, "
                f"found {len(cells)}. A cell that holds a separator or a line break needs quotes, "
                "and a file with further columns needs a first row that names the languages."
            )
        return line, [cells[index] for index in indices]

    return (chosen(*row) for row in islice(rows(), skipped, None))


TSV = Format("tsv", (".tsv",), read_rows=partial(_read_rows, tabs=True))
CSV = Format("csv", (".csv",), read_rows=partial(_read_rows, tabs=False))
