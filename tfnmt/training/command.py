"""`tfnmt.train`: checks everything that it can before TensorFlow is imported."""

import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tfnmt.config import DataConfig, read_settings, resolve
from tfnmt.corpus import read_splits
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import Run, claim, is_run
from tfnmt.storage import sole_writer
from tfnmt.training.resuming import as_given, is_finished, resumed_config

log = logging.getLogger(__name__)


def _check_languages(data: DataConfig) -> None:
    """A language that is not trained may be meant for later, but more likely it is misspelled."""
    for split, corpora in (("valid", data.valid), ("test", data.test)):
        codes = {code for corpus in corpora for code in corpus.codes}
        for code in sorted(codes - set(data.languages)):
            log.warning("data.%s has %s, which data.train has not: it is left out.", split, code)


def train(
    config: str | PathLike[str],
    run: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
) -> None:
    """Train the system that the YAML file `config` describes, in the folder `run`.

    `overrides` maps dotted keys to values, as `--set` does. An unfinished run is resumed, and a
    finished one is left as it is.
    """
    path, settings = Path(run), read_settings(config, overrides)
    resolved = resolve(settings)
    if not resolved.data.train:
        raise TfnmtError(f"{config}: data.train lists no corpus.")
    with sole_writer(path):
        old = Run.open(path) if is_run(path) else None
        # A run that stopped before its first checkpoint has nothing to keep: it starts afresh.
        start = old.checkpoints.newest() if old else None
        if old and start:
            resolved = resumed_config(old, settings, resolved)
            if is_finished(resolved.train, start.progress):
                key = "steps" if start.progress.step >= resolved.train.steps else "patience"
                log.info(
                    "%s finished at step %d. Raise train.%s to go on.",
                    path,
                    start.progress.step,
                    key,
                )
                return
        splits = read_splits(resolved.data, ("train", "valid", "test"))
        _check_languages(resolved.data)
        if old is None:
            claim(path)

        from tfnmt.training.preparation import prepare

        record = old.record if old and start else None
        trainer = prepare(
            path, resolved, as_given(settings), splits["train"], splits["valid"], record, start
        )
        del splits  # the trainer keeps ids, not text
        trainer.run()
