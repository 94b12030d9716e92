"""A run's models and vocabularies in memory, at one state of their weights."""

from dataclasses import dataclass
from typing import Self

from tfnmt.config import BOTTLENECK, Config, SearchConfig
from tfnmt.manifest import Feature, Manifest
from tfnmt.models.system import System, Weights
from tfnmt.runs.checkpoints import space_of
from tfnmt.runs.folder import VOCABULARIES, Record, Run
from tfnmt.tokenizers.collection import Tokenizers


def system_of(record: Record, weights: Weights | None) -> System:
    return System(
        record.config.model,
        record.table_size,
        record.config.train.seed,
        weights,
        table_sizes=record.table_sizes,
        languages=len(record.languages),
    )


@dataclass(frozen=True)
class LoadedRun:
    run: Run
    tokenizers: Tokenizers
    system: System
    checkpoint: str
    space: str
    weights: str = ""  # their hash, which is the space unless that is inherited

    @classmethod
    def load(cls, run: Run, checkpoint: str | int) -> Self:
        config, record = run.config, run.record
        name, weights = run.checkpoints.weights(checkpoint, config.train.keep_checkpoints)
        tokenizers = Tokenizers(run.path / VOCABULARIES, config, record.languages)
        own = space_of(weights)
        return cls(
            run, tokenizers, system_of(record, weights), name, record.inherited_space or own, own
        )

    @property
    def config(self) -> Config:
        return self.run.config

    def manifest(self, search: SearchConfig) -> Manifest:
        model, text, record = self.config.model, self.config.text, self.run.record
        return Manifest(
            space=self.space,
            width=model.width,
            sharing=model.sharing,
            text=text.kind,
            max_length=text.max_length,
            search=search,
            encoders={code: model.module("encoder", code) for code in record.encoders},
            decoders={code: model.module("decoder", code) for code in record.decoders},
            trained=record.trained,
            features={
                name: self._features(name, search) for name in record.modules if name != BOTTLENECK
            },
            keep=text.keep,
            tokenized=text.tokenized,
            dvq_tables=model.dvq.tables if model.quantized else None,
        )

    def _features(self, model: str, search: SearchConfig) -> list[Feature]:
        features: list[Feature] = ["habits"]
        if self.config.text.spans:
            features.append("reserved")
        if model.startswith("decoder") and (self.config.text.spans or search.stop_loops):
            features.append("constrained")
        return features
