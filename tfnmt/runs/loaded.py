"""A run's system and tokenizers in memory."""

from dataclasses import dataclass
from typing import Self

from tfnmt.config import Config, SearchConfig
from tfnmt.engines.manifest import Feature, Manifest
from tfnmt.models.system import System
from tfnmt.runs.checkpoints import space_of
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
    def load(cls, run: Run, checkpoint: str | int) -> Self:
        train, spec = run.config.train, run.record.system
        name, weights = run.checkpoints.weights(checkpoint, train.keep_checkpoints)
        tokenizers, own = Tokenizers(run.path / VOCABULARIES, spec), space_of(weights)
        return cls(run, tokenizers, System(spec, train.seed, weights), name, spec.space or own, own)

    @property
    def config(self) -> Config:
        return self.run.config

    def manifest(self, search: SearchConfig) -> Manifest:
        model, text, spec = self.config.model, self.config.text, self.system.spec
        models = [name for name, module in spec.modules.items() if module.tokenizer]
        features = {name: self._features(name, search) for name in models}
        return Manifest(
            space=self.space,
            width=spec.width,
            sharing=model.sharing,
            text="moses" if any("moses" in own for own in features.values()) else "sentencepiece",
            max_length=text.max_length,
            search=search,
            encoders=spec.encoders,
            decoders=spec.decoders,
            trained=self.run.record.trained,
            unseen=spec.unseen,
            features=features,
            keep=text.keep,
            tokenized=text.tokenized,
            dvq_tables=model.dvq.tables if model.quantized else None,
        )

    def _features(self, name: str, search: SearchConfig) -> list[Feature]:
        spec, tokenizer = self.system.spec.modules[name], self.system.spec.tokenizer_of(name)
        features: list[Feature] = ["habits"]
        if tokenizer.kind == "moses":
            features.append("moses")
        if tokenizer.reserved:
            features.append("reserved")
        if spec.role == "decoder" and (tokenizer.reserved or search.stop_loops):
            features.append("constrained")
        return features
