"""Translation sets as Hugging Face stores them: JSON Lines and Parquet."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tfnmt.config import CorpusConfig
from tfnmt.errors import TfnmtError
from tfnmt.formats.base import Format, Rows
from tfnmt.formats.labels import Unit, rows_of_units
from tfnmt.formats.lines import open_bytes, stream_lines
from tfnmt.runtime import require

_ROWS_AT_ONCE = 10_000


def _texts(unit: Any, place: str) -> dict[str, str]:
    if isinstance(unit, dict) and unit.keys() == {"language", "translation"}:  # of many languages
        sides = unit["language"], unit["translation"]
        unit = dict(zip(*sides, strict=False)) if all(type(s) is list for s in sides) else None
    if not isinstance(unit, dict) or not all(isinstance(v, str | None) for v in unit.values()):
        raise TfnmtError(f"{place}: expected a `translation` object with text by language.")
    return {str(label): text or "" for label, text in unit.items()}


def _json_units(path: Path) -> Iterator[Unit]:
    for number, line in enumerate(stream_lines(path), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise TfnmtError(f"{place}: not one whole JSON object ({error.args[0]}).") from None
        unit = _texts(record.get("translation") if isinstance(record, dict) else None, place)
        try:
            "".join(unit.values()).encode()
        except UnicodeEncodeError:
            raise TfnmtError(f"{place}: a \\u escape is half of a surrogate pair.") from None
        yield number, unit


def _read_jsonl(path: Path, config: CorpusConfig) -> Rows:
    """Lines such as `{"translation": {"en": "...", "de": "..."}}`."""
    return rows_of_units(partial(_json_units, path), config.codes, str(path))


def _parquet_units(path: Path) -> Iterator[Unit]:
    import pyarrow.parquet

    with open_bytes(path) as stream:
        try:
            batches = pyarrow.parquet.ParquetFile(stream).iter_batches(_ROWS_AT_ONCE)
            for number, row in enumerate((row for one in batches for row in one.to_pylist()), 1):
                flat = {name: value for name, value in row.items() if isinstance(value, str)}
                nested = isinstance(row.get("translation"), dict)
                yield (
                    number,
                    _texts(row["translation"], f"{path}, row {number}") if nested else flat,
                )
        except (pyarrow.ArrowException, UnicodeDecodeError) as error:
            raise TfnmtError(f"{path} is not a whole Parquet file: {error}") from None


def _read_parquet(path: Path, config: CorpusConfig) -> Rows:
    """A column `translation` with a field for each language, or a column for each language."""
    require("parquet", "Reading Parquet")
    return rows_of_units(partial(_parquet_units, path), config.codes, str(path))


JSON_LINES = Format(
    "jsonl", (".jsonl",), re.compile(rb'\A\{"translation": ?\{.*\}\}\r?\n'), read_rows=_read_jsonl
)
PARQUET = Format("parquet", (".parquet",), read_rows=_read_parquet)
