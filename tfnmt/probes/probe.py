"""`tfnmt.probe`."""

import logging
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from tfnmt.engines.opening import open_run
from tfnmt.engines.run import RunEngine
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.pairs import fingerprint, held_out_text
from tfnmt.files import atomic_file, keeping_if_possible, read_if_whole, write_record
from tfnmt.probes.sample import MIN_GROUPS, Sample
from tfnmt.probes.suite import Suite
from tfnmt.probes.tables import Probing
from tfnmt.runs.folder import PROBES
from tfnmt.runs.steering import write_steering

log = logging.getLogger(__name__)

SENTENCES, VECTORS = 1000, 30_000
_MIN_VECTORS = 100  # for each direction


def probe_run(
    engine: RunEngine,
    split: str | None,
    data: str | PathLike[str] | None,
    *,
    sentences: int = SENTENCES,
    vectors: int = VECTORS,
    save: str | PathLike[str] | None = None,
    reuse: bool = False,
) -> Probing:
    """With `reuse`, kept figures of the same weights, text and settings are given as they are."""
    loaded = engine.loaded
    chosen, corpora = held_out_text(loaded.config.data, split, data, prefer="valid")
    sample = Sample.draw(corpora, loaded.system.spec, sentences)
    if sample.is_too_small:
        raise TfnmtError(
            f"Probing needs at least {MIN_GROUPS} different sentences in pairs that the model can "
            f"translate, and got {sample.groups} from data.{chosen} of {data or 'the run'}. "
            "Name a config that has more with --data, or raise --sentences."
        )
    if vectors < (least := _MIN_VECTORS * len(sample.pairs)):
        raise TfnmtError(f"{len(sample.pairs)} directions need --vectors of at least {least}.")
    subject = f"{Path(data).stem}-{chosen}" if data else chosen
    path = loaded.run.path / PROBES / f"{subject}-{loaded.checkpoint}.json"
    current = fingerprint(
        loaded.weights, corpora, sentences, vectors, loaded.run.checkpoints.steps()
    )
    kept = read_if_whole(path, Probing) if reuse else None
    if kept and kept.fingerprint == current:
        log.info("Using the figures in %s.", path)
        return kept
    suite = Suite(engine, sample, vectors, chosen)
    with atomic_file(Path(save)) if save else nullcontext() as file:
        probing = suite.run().model_copy(update={"fingerprint": current})
        if file:
            arrays = {
                f"{name.replace(' ', '_')}/{field}": array
                for name, found in suite.vectors.items()
                for field, array in found._asdict().items()
            }
            np.savez(file, allow_pickle=False, **arrays)
    with keeping_if_possible("the figures"):
        path.parent.mkdir(exist_ok=True)
        write_record(path, probing)
        if suite.steering:
            write_steering(loaded, suite.steering)
        log.info("The figures are in %s.", path.parent)
    return probing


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
    engine = open_run(run, checkpoint)
    return probe_run(engine, split, data, sentences=sentences, vectors=vectors, save=save)
