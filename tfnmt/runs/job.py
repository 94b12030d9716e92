"""What a call to train is to do: start, start from another run, resume, or nothing."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfnmt.config import Config, Settings
from tfnmt.runs.checkpoints import Checkpoint
from tfnmt.runs.folder import Record, Run, is_run
from tfnmt.runs.inheriting import Adding, Inheritance, Origin
from tfnmt.runs.resuming import as_given, is_finished, resumed_config

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A run that is resumed has `resumed` and `start`. A new one may have an `inheritance`."""

    path: Path
    config: Config
    given: dict[str, Any]
    resumed: Record | None
    start: Checkpoint | None
    inheritance: Inheritance | None

    @property
    def earlier(self) -> Record | None:
        """The record that the modules come from."""
        return self.inheritance.run.record if self.inheritance else self.resumed

    @property
    def adding(self) -> Adding | None:
        """What joins a parent's frozen modules."""
        return self.inheritance.adding if self.inheritance else None


def plan_job(path: Path, settings: Settings, config: Config, origin: Origin | None) -> Job | None:
    """None if `path` holds a finished run."""
    old = Run.open(path) if is_run(path) else None
    start = old.checkpoints.newest() if old else None
    # A run that stopped before its first checkpoint has nothing to keep: it starts afresh.
    if not (old and start):
        inheritance = Inheritance.of(origin) if origin else None
        return Job(path, config, as_given(settings), None, None, inheritance)
    config = resumed_config(old, settings, config)
    if is_finished(config.train, start.progress):
        key = "steps" if start.progress.step >= config.train.steps else "patience"
        log.info("%s finished at step %d. Raise train.%s to go on.", path, start.progress.step, key)
        return None
    # Checkpoints of format 2 do not say how large their batches were.
    start.progress.batch_tokens = start.progress.batch_tokens or old.config.train.batch_tokens
    return Job(path, config, as_given(settings), old.record, start, None)
