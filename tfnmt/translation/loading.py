"""Opening a run or an export. TensorFlow is imported only by those that need it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tfnmt.config import SearchConfig, changed
from tfnmt.engines.manifest import Manifest, read_manifest
from tfnmt.errors import TfnmtError
from tfnmt.extras import require
from tfnmt.runs.folder import Run, is_run, require_model
from tfnmt.runs.steering import read_steering
from tfnmt.runtime import name_the_cpu, start_for_search
from tfnmt.translation.backends import Backend, ExportFiles
from tfnmt.translation.edits import Edit
from tfnmt.translation.translator import Translator

if TYPE_CHECKING:
    from tfnmt.engines.run import RunBackend

Folder = str | PathLike[str]


def open_run(
    path: Folder, checkpoint: str | int, beam: int | None, length_penalty: float | None
) -> "RunBackend":
    """A run at one checkpoint, with its own search settings except those given."""
    run = Run.open(path)
    search: SearchConfig = changed(run.config.search, beam=beam, length_penalty=length_penalty)
    start_for_search()
    from tfnmt.engines.run import RunBackend
    from tfnmt.runs.loaded import LoadedRun

    return RunBackend(LoadedRun.load(run, checkpoint), search)


def open_ensemble(
    paths: Sequence[Folder], checkpoint: str | int, beam: int | None, length_penalty: float | None
) -> Backend:
    members = [open_run(path, checkpoint, beam, length_penalty) for path in paths]
    from tfnmt.engines.run import EnsembleBackend

    return EnsembleBackend(members)


def export_backend(
    path: Path, manifest: Manifest, earlier: ExportFiles | None = None
) -> ExportFiles:
    """What `earlier` has loaded of the same versions is not loaded again."""
    if manifest.engine == "ctranslate2":
        require("ctranslate2", "An export for CTranslate2")
        from tfnmt.engines.ctranslate.backend import CTranslateBackend

        name_the_cpu()
        return CTranslateBackend(path, manifest)
    start_for_search()
    from tfnmt.engines.saved_models import ExportBackend

    return ExportBackend(path, manifest, earlier if isinstance(earlier, ExportBackend) else None)


def open_export(
    path: Path, checkpoint: str | int | None, length_penalty: float | None
) -> ExportFiles:
    require_model(path, checkpoint)
    manifest = read_manifest(path)
    if length_penalty not in (None, manifest.search.length_penalty):
        raise TfnmtError(
            f"{path} is an export: its length penalty was fixed when it was made. Use the run, or "
            "export it again."
        )
    return export_backend(path, manifest)


def load(
    path: Folder,
    *,
    checkpoint: str | int | None = None,
    length_penalty: float | None = None,
    steer: bool = False,
    ensemble: Sequence[Folder] = (),
) -> Translator:
    """Open a run folder or an export folder.

    For a run, `checkpoint` is `best` (the default), `last`, `average` or a step, and
    `length_penalty` replaces `search.length_penalty`. An export has both fixed. With `steer`, a
    run translates untrained pairs with the shift vectors that `probe` has learned for them.
    `ensemble` lists more runs with the same target vocabulary, whose probabilities are averaged in.
    """
    path, which = Path(path), "best" if checkpoint is None else checkpoint
    if steer and (ensemble or not is_run(path)):
        require_model(path)
        raise TfnmtError(f"{path} is an export or in an ensemble, and steering needs a run alone.")
    if ensemble:
        return Translator(open_ensemble([path, *ensemble], which, None, length_penalty))
    if not is_run(path):
        return Translator(open_export(path, checkpoint, length_penalty))
    run = open_run(path, which, None, length_penalty)
    shifts = read_steering(run.loaded) if steer else {}
    return Translator(run, edits={way: Edit.shift(shift) for way, shift in shifts.items()})
