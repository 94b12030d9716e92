"""`tfnmt.report`."""

import logging
import tempfile
from os import PathLike
from pathlib import Path
from typing import Literal

from tfnmt.engines.opening import open_run
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.evaluate import evaluate_model
from tfnmt.evaluation.pair_figures import evaluated_run
from tfnmt.evaluation.pairs import held_out_text
from tfnmt.files import atomic_file
from tfnmt.importers.published import is_published
from tfnmt.probes.probe import SENTENCES, probe_run
from tfnmt.probes.sample import Sample
from tfnmt.runtime import require

log = logging.getLogger(__name__)


def _default_path(run: Path) -> Path:
    try:
        tempfile.TemporaryFile(dir=run).close()
    except OSError:
        return Path(f"{run.resolve().name}-report.html")
    return run / "report.html"


def report(
    run: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    split: Literal["valid", "test"] | None = None,
    data: str | PathLike[str] | None = None,
    checkpoint: str | int = "best",
) -> Path:
    """Evaluate and probe the run, and write one HTML file that needs no network. Returns its path.

    `out` defaults to `report.html` in the run or, if that is read-only or `hf://`, to a file in
    the present folder. The others are as for `evaluate` and `probe`, whose current figures are
    reused.
    """
    require("report")
    from tfnmt.reporting.exhibits import exhibits
    from tfnmt.reporting.page import render

    engine = open_run(run, checkpoint)
    loaded = engine.loaded
    path = Path(out) if out else _default_path(Path(run) if is_published(run) else loaded.run.path)
    if path.is_dir():
        raise TfnmtError(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")
    with atomic_file(path) as file:
        evaluation = evaluate_model(evaluated_run(engine), split, data, reuse=True)
        _, corpora = held_out_text(loaded.config.data, split, data, prefer="valid")
        sample = Sample.draw(corpora, loaded.system.spec, SENTENCES)
        probing = None if sample.is_too_small else probe_run(engine, split, data, reuse=True)
        log.info("Drawing.")
        file.write(render(loaded, evaluation, probing, exhibits(engine, sample)).encode())
    return path
