"""`tfnmt.report`."""

import logging
from os import PathLike
from pathlib import Path
from typing import Literal

from tfnmt.errors import TfnmtError
from tfnmt.evaluation.matrix import evaluate
from tfnmt.extras import require
from tfnmt.probes.command import SENTENCES, draw_sample, probe
from tfnmt.storage import atomic_file
from tfnmt.translation.loading import open_run

log = logging.getLogger(__name__)


def report(
    run: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    split: Literal["valid", "test"] | None = None,
    data: str | PathLike[str] | None = None,
    checkpoint: str | int = "best",
) -> Path:
    """Evaluate and probe the run, and write one HTML file that needs no network. Returns its path.

    `out` defaults to `report.html` in the run. The others are as for `evaluate` and `probe`.
    """
    require("report")
    from tfnmt.reporting.exhibits import exhibits
    from tfnmt.reporting.page import render

    backend = open_run(run, checkpoint, None, None)
    snapshot = backend.snapshot
    path = Path(out) if out else snapshot.run.path / "report.html"
    if path.is_dir():
        raise TfnmtError(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")
    # By its step, since `best` moves while the run is training.
    fixed = snapshot.checkpoint
    with atomic_file(path) as file:
        evaluation = evaluate(run, split=split, data=data, checkpoint=fixed)
        _, sample = draw_sample(snapshot, split, data, SENTENCES)
        probing = (
            None if sample.is_too_small else probe(run, split=split, data=data, checkpoint=fixed)
        )
        log.info("Drawing.")
        file.write(render(snapshot, evaluation, probing, exhibits(backend, sample)).encode())
    return path
