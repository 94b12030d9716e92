"""`tfnmt.probe`."""

import logging
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from tfnmt.errors import TfnmtError
from tfnmt.evaluation.pairs import held_out_text
from tfnmt.probes.results import Probing
from tfnmt.probes.sample import MIN_GROUPS, Sample
from tfnmt.probes.suite import Suite
from tfnmt.runs.folder import PROBES
from tfnmt.runs.snapshot import Snapshot
from tfnmt.runs.steering import write_steering
from tfnmt.storage import atomic_file, write_record
from tfnmt.translation.loading import open_run

log = logging.getLogger(__name__)

SENTENCES, VECTORS = 1000, 30_000
_MIN_VECTORS = 100  # for each direction


def draw_sample(
    snapshot: Snapshot, split: str | None, data: str | PathLike[str] | None, sentences: int
) -> tuple[str, Sample]:
    text = held_out_text(snapshot.config, split, data, prefer="valid")
    return text.split, Sample.draw(text.corpora, snapshot.run.record, sentences)


def probe(
    run: str | PathLike[str],
    *,
    split: Literal["valid", "test"] | None = None,
    data: str | PathLike[str] | None = None,
    checkpoint: str | int = "best",
    sentences: int = SENTENCES,
    vectors: int = VECTORS,
    save: str | PathLike[str] | None = None,
) -> Probing:
    """Measure how much the run's representation tells of its languages, and whether that matters.

    `split` defaults to `valid` if there is one. `data` is a config whose `data` section replaces
    the run's. At most `sentences` are read in each direction, and each probe gets at most `vectors`
    from them. `save` names an `.npz` file for those vectors and their labels. The figures are kept
    under `probes/` in the run, with the shifts that `load(..., steer=True)` applies.
    """
    backend = open_run(run, checkpoint, None, None)
    snapshot = backend.snapshot
    chosen, sample = draw_sample(snapshot, split, data, sentences)
    if sample.is_too_small:
        raise TfnmtError(
            f"Probing needs at least {MIN_GROUPS} different sentences in pairs that the model can "
            f"translate, and got {sample.groups} from data.{chosen} of {data or run}. Name a "
            "config that has more with --data, or raise --sentences."
        )
    if vectors < (least := _MIN_VECTORS * len(sample.pairs)):
        raise TfnmtError(f"{len(sample.pairs)} directions need --vectors of at least {least}.")
    suite = Suite(backend, sample, vectors, chosen)
    with atomic_file(Path(save)) if save else nullcontext() as file:
        probing = suite.run()
        if file:
            arrays = {
                f"{name.replace(' ', '_')}/{field}": array
                for name, found in suite.vectors.items()
                for field, array in found._asdict().items()
            }
            np.savez(file, allow_pickle=False, **arrays)
    folder = snapshot.run.path / PROBES
    folder.mkdir(exist_ok=True)
    subject = f"{Path(data).stem}-{chosen}" if data else chosen
    write_record(folder / f"{subject}-{snapshot.checkpoint}.json", probing)
    if suite.steering:
        write_steering(snapshot, suite.steering)
    log.info("The figures are in %s.", folder)
    return probing
