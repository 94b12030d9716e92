"""Paths that stand for several files."""

import glob
from pathlib import Path

from tfnmt.errors import TfnmtError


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
