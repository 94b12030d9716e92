"""Which reader a file needs, and the readers of plain line-aligned text."""

import re
import zipfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

from tfnmt.config.data import CorpusConfig, Format
from tfnmt.corpus.aligned import Columns, column_of
from tfnmt.corpus.labels import require_label
from tfnmt.corpus.lines import COMPRESSIONS, decode_lines, open_bytes, require_aligned, stream_lines
from tfnmt.corpus.localisation import read_gettext, read_xliff
from tfnmt.corpus.records import read_jsonl, read_parquet
from tfnmt.corpus.segments import read_segments
from tfnmt.corpus.tables import read_table
from tfnmt.corpus.xml_units import read_xml
from tfnmt.errors import TfnmtError

_SUFFIXES: dict[str, Format] = {
    ".sgm": "segments",
    ".sgml": "segments",
    ".tmx": "tmx",
    ".tsv": "tsv",
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".zip": "opus",
    ".po": "po",
    ".pot": "po",
    ".mo": "mo",
    ".gmo": "mo",
    ".xlf": "xliff",
    ".xliff": "xliff",
}
_ROOTS: dict[bytes, Format] = {b"tmx": "tmx", b"xliff": "xliff", b"dataset": "wmt"}
_ROOT = re.compile(rb"\A(?:\W*<[?!][^>]*>)*+\W*<(tmx|xliff|dataset)[\s>]")
_PO = re.compile(rb'^msgid ".*\n(?:".*\n)*msgstr "', re.MULTILINE)
_OTHER_MARKUP = re.compile(rb"\A\W*<(\?xml|!doctype|html)\b|\A\W*1\r?\n[\d:,]+ --> ", re.IGNORECASE)
_METADATA = re.compile(r"\s*</?[a-z]+[ >/]")


def format_of(path: Path) -> Format:
    """By its name. Where that tells nothing, by its start, so that no markup is taken for text."""
    name = Path(path.name.lower())
    if name.suffix in COMPRESSIONS:
        name = Path(name.stem)
    if name.name.startswith("train.tags."):
        return "tags"
    if name.suffix in _SUFFIXES:
        return _SUFFIXES[name.suffix]
    with open_bytes(path) as stream:
        start = stream.read(4096).replace(b"\0", b"")
    if root := _ROOT.match(start):
        return _ROOTS[root[1]]
    if name.suffix == ".xml":
        return "segments"
    if _OTHER_MARKUP.match(start):
        raise TfnmtError(f"{path} is markup of a kind that tfnmt does not read as a corpus.")
    return "po" if _PO.search(start) else "text"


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
                "`file:` with `languages:`."
            )
        lines = enumerate(stream_lines(path), 1)
        if formats[code] == "segments":
            columns |= read_segments({code: path})
        elif formats[code] == "tags":
            columns[code] = column_of(str(path), (x for x in lines if not _METADATA.match(x[1])))
        else:
            columns[code] = column_of(str(path), lines)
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
                columns[code] = column_of(name, enumerate(decode_lines(side, name), 1))
            counts[name] = len(columns[code])
    require_aligned(counts)
    return columns


_ONE_FILE: dict[Format, Callable[[Path, CorpusConfig], Columns]] = {
    "tmx": partial(read_xml, tmx=True),
    "wmt": partial(read_xml, tmx=False),
    "tsv": partial(read_table, tabs=True),
    "csv": partial(read_table, tabs=False),
    "jsonl": read_jsonl,
    "parquet": read_parquet,
    "opus": lambda path, config: read_opus(path, config.codes),
    "po": partial(read_gettext, compiled=False),
    "mo": partial(read_gettext, compiled=True),
    "xliff": read_xliff,
}


def read_file(path: Path, config: CorpusConfig) -> Columns:
    """Read a corpus that has all its languages in one file."""
    chosen = config.format or format_of(path)
    if chosen in _ONE_FILE:
        return _ONE_FILE[chosen](path, config)
    if len(config.codes) == 1:
        return read_sides({config.codes[0]: path}, chosen)
    with closing(stream_lines(path)) as lines:  # a wrong encoding is the first thing to mend
        has_tabs = any("\t" in line for line in islice(lines, 20))
    if has_tabs and chosen == "text":
        raise TfnmtError(f"{path} seems to be a table. If it is, set `format:` to tsv.")
    raise TfnmtError(
        f"{path} is read as {chosen}, which holds one language. Give a file for each language in "
        f"`files:`; or, if it holds them all, set `format:` to one of {', '.join(_ONE_FILE)}."
    )
