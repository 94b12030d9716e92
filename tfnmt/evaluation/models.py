"""A run or an export, as evaluation sees it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from tfnmt.config import DataConfig, changed
from tfnmt.corpus import read_splits
from tfnmt.corpus.hashes import Hashes, sentences_in
from tfnmt.engines.run import RunBackend
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.info import export_info, run_info
from tfnmt.languages import Direction
from tfnmt.runs.folder import is_run
from tfnmt.runs.seen import read_seen
from tfnmt.translation.backends import Backend
from tfnmt.translation.loading import open_ensemble, open_export, open_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluatedModel:
    path: Path
    backend: Backend
    beam: int
    checkpoint: str
    steps: int
    weights: str  # their hash
    synthetic: list[Direction]
    data: DataConfig

    @property
    def is_run(self) -> bool:
        return isinstance(self.backend, RunBackend)

    def training_sentences(self) -> Hashes | None:
        """As the run recorded them, or else from its corpora. None if those are gone."""
        if (seen := read_seen(self.path)) is not None:
            return seen
        try:
            train = read_splits(self.data, ["train"])["train"]
        except TfnmtError as error:
            log.info("The overlap with the training text is not known: %s", error)
            return None
        if not train:
            return None
        # Which rows the other filters took is not known, so the count may be too high.
        return {} if self.data.clean.overlap else sentences_in(train)


def evaluated_run(backend: RunBackend) -> EvaluatedModel:
    loaded = backend.loaded
    info = run_info(loaded.run, loaded.checkpoint)
    return EvaluatedModel(
        loaded.run.path,
        backend,
        backend.manifest.search.beam,
        loaded.checkpoint,
        info.steps or 0,
        loaded.weights,
        info.synthetic,
        loaded.config.data,
    )


def open_for_evaluation(
    model: str | PathLike[str],
    checkpoint: str | int,
    beam: int | None,
    length_penalty: float | None,
    ensemble: Sequence[str | PathLike[str]] = (),
) -> EvaluatedModel:
    path = Path(model)
    if ensemble:
        first = evaluated_run(open_run(path, checkpoint, beam, length_penalty))
        together = open_ensemble([path, *ensemble], checkpoint, beam, length_penalty)
        return replace(first, backend=together)
    if is_run(path):
        return evaluated_run(open_run(path, checkpoint, beam, length_penalty))
    backend = open_export(path, None if checkpoint == "best" else checkpoint, length_penalty)
    info, search = export_info(backend.manifest), changed(backend.manifest.search, beam=beam)
    name = info.checkpoint or f"of version {backend.manifest.number}"
    data = info.data_config or DataConfig()
    return EvaluatedModel(
        path, backend, search.beam, name, info.steps or 0, info.space, info.synthetic, data
    )
