"""Corpora with a column for each language: which column is which, in a TSV or CSV file."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats import labels
from tfnmt.formats.base import Format, Rows
from tfnmt.formats.sheets import Cells, read_rows
from tfnmt.text.detection import detector_of

_SAMPLE = 30  # rows that are looked at to tell a header
_HOW_TO_SAY = (
    "Name each column's language in the first row, or say how to read it: `header: false` if it is "
    "text, or `header: true` with `columns: {{{}}}`."
)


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
        raise TfnmtError(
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
