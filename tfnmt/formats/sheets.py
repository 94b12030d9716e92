"""The rows of a TSV or CSV file, as spreadsheets and programs save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tfnmt.errors import TfnmtError
from tfnmt.formats.lines import MAX_LINE_BYTES, stream_lines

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
