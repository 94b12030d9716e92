"""A run's modules, in this process. It alone can be looked into, and edited."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfnmt.config import SearchConfig
from tfnmt.config.specs import Side
from tfnmt.engines.engine import Query, Shortlists
from tfnmt.engines.inspection import (
    EnsembleDecoder,
    InspectedDecoder,
    InspectedEncoder,
    layer_names,
)
from tfnmt.engines.manifest import manifest_of
from tfnmt.engines.signatures import (
    DEFAULT,
    Arrays,
    Inputs,
    SignatureEngine,
    first_requests,
    spelled,
    unpadded,
)
from tfnmt.languages import Direction
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runtime import Once, naming_the_cause_of_exhaustion
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.collection import Pretokenizer

_tracing = threading.Lock()  # Keras keeps its name scopes in global state


class Affine(NamedTuple):
    matrix: np.ndarray  # [width, width]
    shift: np.ndarray  # [width]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.matrix + self.shift


class Edit(NamedTuple):
    """A change to a decoder's context vectors, or to the states that it reads."""

    change: Affine
    of_states: bool = False

    @classmethod
    def shift(cls, vector: np.ndarray) -> Self:
        return cls(Affine(np.eye(len(vector), dtype=np.float32), vector))


def _execute(function: Callable[..., Any], inputs: Inputs) -> Arrays:
    with _tracing:
        traced = function.get_concrete_function()  # type: ignore[attr-defined]
    with naming_the_cause_of_exhaustion():
        outputs = traced({name: tf.constant(value) for name, value in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items()}


class RunEngine(SignatureEngine):
    def __init__(
        self, loaded: LoadedRun, search: SearchConfig, shortlists: Shortlists | None = None
    ) -> None:
        """Only the graphs that are to be exported have `shortlists`."""
        self.loaded, self._shortlists = loaded, shortlists or {}
        self.manifest = manifest_of(loaded.run, loaded.space, search, shortlisted=bool(shortlists))
        self.graphs = Once(self._make_graphs)
        self._ensembles = dict[Any, EnsembleDecoder]()
        self._edits: Mapping[Direction, Edit] = {}

    def edited(self, edits: Mapping[Direction, Edit]) -> Self:
        """The same modules, whose searches in those directions are changed."""
        engine = copy.copy(self)
        engine._edits = edits
        return engine

    def _make_graphs(self, model: str) -> InspectedEncoder | InspectedDecoder:
        if self.loaded.system.spec.modules[model].role == "encoder":
            return InspectedEncoder(self.loaded, model)
        return InspectedDecoder(self.loaded, model, self.manifest.search, self._shortlists)

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        graphs = self.graphs(model)
        return _execute((graphs.signatures | graphs.inspections)[signature], inputs)

    def call_together(
        self,
        runs: Sequence[LoadedRun],
        signature: str,
        sources: Sequence[Inputs],
        target: str,
        **more: Any,
    ) -> Arrays:
        """The decoder of each of `runs`, of which this is the first, reads one of `sources`."""
        key = (*map(id, runs), target)
        with _tracing:
            if key not in self._ensembles:
                self._ensembles[key] = EnsembleDecoder(runs, target, self.manifest.search)
        more |= self._told(
            self.manifest.decoders[target], len(sources[0]["lengths"]), target=target
        )
        for index, source in enumerate(sources):
            more |= {f"{name}{index}": source[name] for name in ("states", "lengths")}
        return _execute(self._ensembles[key].signatures[signature], more)

    def search_together(self, sources: Sequence[Inputs], target: str, beam: np.ndarray) -> Arrays:
        if not sources[1:]:
            return super().search_together(sources, target, beam)
        runs = [self.loaded] * len(sources)
        return self.call_together(runs, "search", sources, target, beam=beam)

    def search_states(self, signature: str, encoded: Inputs, way: Direction, **more: Any) -> Arrays:
        edit = self._edits.get(way)
        if edit and edit.of_states:
            more["states"] = edit.change(encoded["states"])
        elif edit:
            signature = "search" if signature == "gaps" else signature
            signature, more = f"edited_{signature}", more | edit.change._asdict()
        return self.call_decoder(signature, encoded, way[1], **more)

    def pretokenizer(self, side: Side, language: str) -> Pretokenizer:
        module = self.loaded.system.spec.modules[self.manifest.model(side, language)]
        return self.loaded.tokenizers.pretokenizer(module.tokenizer, language)

    def habits(self, side: Side, language: str) -> Habits:
        return self.loaded.tokenizers.habits(language)

    def warm_up(self) -> None:
        for model in self.manifest.models:
            for signature, inputs in first_requests(self.manifest, model).items():
                self.call(model, signature, inputs)

    def keras_model(self, side: Side, language: str) -> Any:
        return self.loaded.system.module(self.manifest.model(side, language))

    def tokenize(
        self, queries: Sequence[Query], side: Side, source: str, target: str
    ) -> list[tuple[list[int], list[str]]]:
        if side == "encoder":
            found = self.call_encoder("tokens", queries, source, target)
        else:
            model, prepare = self.manifest.decoders[target], self.pretokenizer(side, target).prepare
            text = {"text": [prepare(query.text) for query in queries]}
            found = self.call(
                model, "tokens", text | self._told(model, len(queries), target=target)
            )
        ids, pieces = (unpadded(found[name], found["lengths"]) for name in ("ids", "pieces"))
        return [(own.tolist(), spelled(some)) for own, some in zip(ids, pieces, strict=True)]

    def layers(self, queries: Sequence[Query], source: str, target: str) -> list[Arrays]:
        """For each sentence, each layer's states [pieces, width], lowest first."""
        found = self.call_encoder("layers", queries, source, target)
        return [
            {name: found[name][row, :length] for name in layer_names(found)}
            for row, length in enumerate(found["lengths"])
        ]

    def contexts(
        self, queries: Sequence[Query], source: str, target: str, forced: bool
    ) -> list[np.ndarray]:
        """A vector for each piece of a query's `translation`, or else of the greedy output."""
        more = {"text": self.translations(queries, target)} if forced else {}
        encoded = self.for_decoder(queries, source, target)
        found = self.call_decoder("forced" if forced else "free", encoded, target, **more)
        return unpadded(found["contexts"], found["lengths"])

    def codes(self, queries: Sequence[Query], language: str) -> list[np.ndarray]:
        """[pieces, tables] for each sentence, with DVQ."""
        found = self.call_encoder(DEFAULT, queries, language, language)
        return unpadded(found["codes"], found["lengths"])
