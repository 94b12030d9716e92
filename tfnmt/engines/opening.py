"""The engine for a run or an export. TensorFlow is imported only for those that need it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfnmt.config import changed
from tfnmt.engines.ctranslate.runs import int8_manifest, modules_of
from tfnmt.engines.engine import Engine
from tfnmt.engines.manifest import Manifest, folder_of, read_manifest
from tfnmt.errors import TfnmtError
from tfnmt.importers.published import Model, is_published, locate
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import Run, is_run, require_model
from tfnmt.runs.steering import read_steering
from tfnmt.runtime import lacking, require, start_for_search

if TYPE_CHECKING:
    from tfnmt.engines.run import RunEngine


def open_run(
    path: Model,
    checkpoint: str | int = "best",
    beam: int | None = None,
    length_penalty: float | None = None,
) -> "RunEngine":
    """A run at one checkpoint, with its own search settings except those given."""
    run = Run.open(locate(path))
    search = changed(run.config.search, beam=beam, length_penalty=length_penalty)
    start_for_search()
    from tfnmt.engines.run import RunEngine
    from tfnmt.runs.loaded import LoadedRun

    return RunEngine(LoadedRun.load(run, checkpoint), search)


def open_export(path: Path, manifest: Manifest, earlier: Engine | None = None) -> Engine:
    """What `earlier` has loaded of the same versions is not loaded again."""
    if manifest.engine == "ctranslate2":
        require("ctranslate2", "An export for CTranslate2")
        from tfnmt.engines.ctranslate.engine import CTranslateEngine
        from tfnmt.engines.ctranslate.stored import StoredModule

        return CTranslateEngine(
            manifest, lambda name: StoredModule(folder_of(path, manifest, name))
        )
    start_for_search()
    from tfnmt.engines.saved_models import SavedModelEngine

    return SavedModelEngine(
        path, manifest, earlier if isinstance(earlier, SavedModelEngine) else None
    )


def open_in_int8(run: Run, space: str, weights: Arrays) -> Engine:
    """A run's `weights` on CTranslate2. Nothing is written to its folder."""
    from tfnmt.engines.ctranslate.engine import CTranslateEngine

    def copied(name: str) -> dict[str, np.ndarray]:
        """CTranslate2 quantises arrays in place."""
        return {path: array.copy() for path, array in weights[name].items()}

    return CTranslateEngine(int8_manifest(run, space, run.config.search), modules_of(run, copied))


def _open_published(path: Path, length_penalty: float | None) -> Engine:
    from tfnmt.engines.ctranslate.published import PublishedEngine

    run = Run.open(path)
    search = changed(run.config.search, length_penalty=length_penalty)
    return PublishedEngine(run, search, lambda: open_run(path, length_penalty=length_penalty))


def open_engine(
    path: Model,
    checkpoint: str | int | None = None,
    length_penalty: float | None = None,
    *,
    steer: bool = False,
    ensemble: Sequence[Model] = (),
) -> Engine:
    """As `tfnmt.load` describes it."""
    needs_the_run = steer or ensemble or checkpoint is not None
    if is_published(path) and not needs_the_run and not lacking("ctranslate2"):
        return _open_published(locate(path), length_penalty)
    path, which = locate(path), "best" if checkpoint is None else checkpoint
    require_model(path, checkpoint)
    if steer and (ensemble or not is_run(path)):
        raise TfnmtError(f"{path} is an export or in an ensemble, and steering needs a run alone.")
    if ensemble or is_run(path):
        run, *others = (open_run(one, which, None, length_penalty) for one in (path, *ensemble))
        from tfnmt.engines.ensemble import EnsembleEngine
        from tfnmt.engines.run import Edit

        if steer:
            return run.edited({way: Edit.shift(b) for way, b in read_steering(run.loaded).items()})
        return EnsembleEngine([run, *others]) if others else run
    manifest = read_manifest(path)
    if length_penalty not in (None, manifest.search.length_penalty):
        raise TfnmtError(
            f"{path} is an export: its length penalty was fixed when it was made. Use the run, or "
            "export it again."
        )
    return open_export(path, manifest)
