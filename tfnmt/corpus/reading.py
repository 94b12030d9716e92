"""The files that a config's corpus names, as columns."""

import glob
from contextlib import closing
from itertools import islice
from pathlib import Path

from tfnmt.config import CorpusConfig
from tfnmt.corpus.aligned import Columns, column_of, columns_of, joined
from tfnmt.errors import TfnmtError
from tfnmt.formats.lines import require_aligned, stream_lines
from tfnmt.formats.registry import CORPORA, corpus_format


def expand(path: Path) -> list[Path]:
    """In sorted order. What exists under its own name is no pattern, even with `[` in it."""
    if path.exists() or not glob.has_magic(str(path)):
        return [path]
    folder = next(parent for parent in path.parents if parent.is_dir())
    pattern = str(path.relative_to(folder))
    found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    if files := sorted(filter(Path.is_file, found)):
        return files
    raise TfnmtError(f"No file matches {path}.")


def read_sides(files: dict[str, Path], stated: str | None = None) -> Columns:
    """Read a corpus that has a file for each language."""
    formats = {code: corpus_format(path, stated) for code, path in files.items()}
    columns: Columns = {}
    for one in dict.fromkeys(formats.values()):
        own = {code: path for code, path in files.items() if formats[code] is one}
        if not one.read_sides:
            raise TfnmtError(
                f"{next(iter(own.values()))} is {one.name}, which holds all languages in one "
                "file. Give it as `file:` with `languages:`."
            )
        for code, lines in one.read_sides(own).items():
            columns[code] = column_of(str(own[code]), lines)
    require_aligned({str(files[code]): len(columns[code]) for code in files})
    return {code: columns[code] for code in files}


def read_file(path: Path, config: CorpusConfig) -> Columns:
    """Read a corpus that has all its languages in one file."""
    chosen = corpus_format(path, config.format)
    if chosen.read_rows:
        return columns_of(config.codes, str(path), chosen.read_rows(path, config))
    if len(config.codes) == 1:
        return read_sides({config.codes[0]: path}, chosen.name)
    with closing(stream_lines(path)) as lines:  # a wrong encoding is the first thing to mend
        has_tabs = any("\t" in line for line in islice(lines, 20))
    if has_tabs and chosen.name == "text":
        raise TfnmtError(f"{path} seems to be a table. If it is, set `format:` to tsv.")
    choices = ", ".join(name for name, one in CORPORA.items() if one.read_rows)
    raise TfnmtError(
        f"{path} is read as {chosen.name}, which holds one language. Give a file for each "
        f"language in `files:`; or, if it holds them all, set `format:` to one of {choices}."
    )


def read_files(config: CorpusConfig) -> Columns:
    """The n-th file that one side's pattern matches goes with the n-th of each other side."""
    if config.file:
        return joined(read_file(path, config) for path in expand(config.file))
    sides = [expand(path) for path in config.files.values()]
    counts = {
        str(path): len(found) for path, found in zip(config.files.values(), sides, strict=True)
    }
    require_aligned(counts, "files")
    return joined(
        read_sides(dict(zip(config.files, paths, strict=True)), config.format)
        for paths in zip(*sides, strict=True)
    )
