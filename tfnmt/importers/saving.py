"""The record and the one checkpoint of an imported model."""

from pathlib import Path

from tfnmt.config import Config
from tfnmt.config.specs import SystemSpec
from tfnmt.runs.card import Ancestor
from tfnmt.runs.checkpoints import Arrays, Checkpoint, Progress
from tfnmt.runs.folder import Record, Run


def save_imported(
    path: Path, config: Config, system: SystemSpec, weights: Arrays, *, origin: str
) -> None:
    """`system` has one encoder and one decoder."""
    (source,), (target,) = system.encoders, system.decoders
    record = Record(
        config=config,
        given={},
        text_digest=None,
        system=system,
        trained=[(source, target)],
        lineage=[Ancestor(relation="imported from", path=origin)],
    )
    run = Run(path, record)
    run.checkpoints.save(Checkpoint(Progress(), weights, {}), keep=1)
    run.save()
