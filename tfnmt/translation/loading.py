"""Opening a run or an export."""

from os import PathLike
from pathlib import Path

from tfnmt.config import SearchConfig, changed
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import Run, is_run, require_model
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runs.steering import read_steering
from tfnmt.runtime import tune_for_search
from tfnmt.translation.backends import ExportBackend, RunBackend
from tfnmt.translation.inspection import Edit
from tfnmt.translation.translator import Translator


def open_run(
    path: str | PathLike[str], checkpoint: str | int, beam: int | None, length_penalty: float | None
) -> RunBackend:
    """A run at one checkpoint, with its own search settings except those given."""
    run = Run.open(path)
    tune_for_search()
    search: SearchConfig = changed(run.config.search, beam=beam, length_penalty=length_penalty)
    return RunBackend(LoadedRun.load(run, checkpoint), search)


def open_export(
    path: Path, checkpoint: str | int | None, length_penalty: float | None
) -> ExportBackend:
    require_model(path, checkpoint)
    tune_for_search()
    backend = ExportBackend(path)
    if length_penalty not in (None, backend.manifest.search.length_penalty):
        raise TfnmtError(
            f"{path} is an export: its length penalty was fixed when it was made. Use the run, or "
            "export it again."
        )
    return backend


def load(
    path: str | PathLike[str],
    *,
    checkpoint: str | int | None = None,
    length_penalty: float | None = None,
    steer: bool = False,
) -> Translator:
    """Open a run folder or an export folder.

    For a run, `checkpoint` is `best` (the default), `last`, `average` or a step, and
    `length_penalty` replaces `search.length_penalty`. An export has both fixed. With `steer`, a
    run translates untrained pairs with the shift vectors that `probe` has learned for them.
    """
    path = Path(path)
    if is_run(path):
        run = open_run(path, "best" if checkpoint is None else checkpoint, None, length_penalty)
        shifts = read_steering(run.loaded) if steer else {}
        return Translator(run, edits={way: Edit.shift(shift) for way, shift in shifts.items()})
    backend = open_export(path, checkpoint, length_penalty)
    if steer:
        raise TfnmtError(f"{path} is an export, and steering needs a run.")
    return Translator(backend)
