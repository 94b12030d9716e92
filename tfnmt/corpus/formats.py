"""Which reader a file needs, and the readers of plain line-aligned text."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from tfnmt.config.data import Format
from tfnmt.corpus.aligned import Column, Columns
from tfnmt.corpus.labels import require_label
from tfnmt.corpus.lines import COMPRESSIONS, decode_lines, open_bytes, require_aligned, stream_lines
from tfnmt.corpus.markup import read_segments, read_tmx
from tfnmt.corpus.tables import read_jsonl, read_tsv
from tfnmt.errors import TfnmtError

_SUFFIXES: dict[str, Format] = {
    ".xml": "segments",
    ".sgm": "segments",
    ".sgml": "segments",
    ".tmx": "tmx",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".json": "jsonl",
    ".zip": "opus",
}
_METADATA = re.compile(r"\s*</?[a-z]+[ >/]")


def format_of(path: Path) -> Format:
    name = Path(path.name.lower())
    if name.suffix in COMPRESSIONS:
        name = Path(name.stem)
    if name.name.startswith("train.tags."):
        return "tags"
    return _SUFFIXES.get(name.suffix, "text")


def read_sides(files: dict[str, Path], stated: Format | None = None) -> Columns:
    """Read a corpus that has a file for each language."""
    formats = {code: stated or format_of(path) for code, path in files.items()}
    if set(formats.values()) == {"segments"}:
        return read_segments(files)
    columns: Columns = {}
    for code, path in files.items():
        if formats[code] in _ONE_FILE:
            raise TfnmtError(
                f"{path} is {formats[code]}, which holds all languages in one file. Give it as "
                "`file:` with `languages:`, or add `format: text`."
            )
        if formats[code] == "segments":
            columns |= read_segments({code: path})
        elif formats[code] == "tags":
            columns[code] = Column(line for line in stream_lines(path) if not _METADATA.match(line))
        else:
            columns[code] = Column(stream_lines(path))
    require_aligned({str(files[code]): len(column) for code, column in columns.items()})
    return columns


def read_opus(path: Path, languages: list[str]) -> Columns:
    """A Moses-format download from OPUS: a zip with a member `NAME.<language>` for each side."""
    columns, counts = {}, {}
    with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
        members = [
            name
            for name in archive.namelist()
            if Path(name).suffix and not Path(name).name.startswith(".")
        ]
        endings = [Path(name).suffix[1:] for name in members]
        for code in languages:
            member = members[require_label(code, endings, str(path))]
            name = f"{member} in {path}"
            with archive.open(member) as side:
                columns[code] = Column(decode_lines(side, name))
            counts[name] = len(columns[code])
    require_aligned(counts)
    return columns


_ONE_FILE: dict[Format, Callable[[Path, list[str]], Columns]] = {
    "tmx": read_tmx,
    "tsv": read_tsv,
    "jsonl": read_jsonl,
    "opus": read_opus,
}


def read_file(path: Path, languages: list[str], stated: Format | None = None) -> Columns:
    """Read a corpus that has all its languages in one file."""
    chosen = stated or format_of(path)
    if chosen in _ONE_FILE:
        return _ONE_FILE[chosen](path, languages)
    if len(languages) == 1:
        return read_sides({languages[0]: path}, stated)
    raise TfnmtError(
        f"{path} is read as {chosen}, which has a file for each language. Use `files:`, or set "
        f"`format:` to one of {', '.join(_ONE_FILE)}."
    )
