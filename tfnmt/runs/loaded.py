"""A run's system and tokenizers in memory."""

from dataclasses import dataclass, replace
from typing import Self

from tfnmt.config import Config
from tfnmt.models.system import System
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import VOCABULARIES, Run
from tfnmt.tokenizers.collection import Tokenizers


@dataclass(frozen=True)
class LoadedRun:
    run: Run
    tokenizers: Tokenizers
    system: System
    checkpoint: str
    space: str
    weights: str = ""  # their hash, which is the space unless that is inherited

    @classmethod
    def of(cls, run: Run, weights: Arrays, name: str) -> Self:
        """With weights that are no checkpoint's. A module that has none gets random ones."""
        spec = run.record.system
        system = System(spec, run.config.train.seed, weights)
        return cls(run, Tokenizers(run.path / VOCABULARIES, spec), system, name, space=name)

    @classmethod
    def load(cls, run: Run, checkpoint: str | int) -> Self:
        name, weights = run.weights(checkpoint)
        own = run.checkpoints.digest(name, weights)
        return replace(
            cls.of(run, weights, name), space=run.record.system.space or own, weights=own
        )

    @property
    def config(self) -> Config:
        return self.run.config
