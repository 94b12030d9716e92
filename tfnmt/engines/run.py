"""Runs in this process: one alone, or several as an ensemble."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from tfnmt.config import SearchConfig
from tfnmt.decoding.scorers import DecoderInput
from tfnmt.engines.graphs import NUMBER, DecoderGraphs, Received, Tensors
from tfnmt.engines.inspection import InspectedDecoder, InspectedEncoder
from tfnmt.errors import TfnmtError
from tfnmt.runs.loaded import LoadedRun
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.pretokenizers import Pretokenizer, Unchanged
from tfnmt.translation.backends import Arrays, Backend, Inputs

log = logging.getLogger(__name__)


@contextmanager
def naming_the_cause_of_exhaustion() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise TfnmtError(
            "Out of memory in translation. Lower the batch size or the beam."
        ) from error


def execute(function: Callable[[Tensors], Tensors], inputs: Inputs) -> Arrays:
    with naming_the_cause_of_exhaustion():
        outputs = function({name: tf.constant(value) for name, value in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items()}


class RunBackend(Backend):
    def __init__(self, loaded: LoadedRun, search: SearchConfig) -> None:
        self.loaded = loaded
        self.manifest = loaded.manifest(search)
        self._graphs: dict[str, InspectedEncoder | InspectedDecoder] = {}
        self._ensembles: dict[int, Backend] = {}
        self._lock = threading.Lock()  # whatever is made at first use is made once

    def graphs(self, model: str) -> InspectedEncoder | InspectedDecoder:
        if model not in self._graphs:
            if self.loaded.system.spec.modules[model].role == "encoder":
                self._graphs[model] = InspectedEncoder(self.loaded, model)
            else:
                self._graphs[model] = InspectedDecoder(self.loaded, model, self.manifest.search)
        return self._graphs[model]

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        with self._lock:
            graphs = self.graphs(model)
            function = (graphs.signatures | graphs.inspections)[signature]
            traced = function.get_concrete_function()  # type: ignore[attr-defined]
        return execute(traced, inputs)

    def pretokenizer(self, model: str, language: str) -> Pretokenizer:
        name = self.loaded.system.spec.modules[model].tokenizer
        return self.loaded.tokenizers.pretokenizer(name, language)

    def habits(self, model: str, language: str) -> Habits:
        return self.loaded.tokenizers.habits(language)

    def module(self, model: str) -> Any:
        return self.loaded.system.module(model)

    def together(self, count: int) -> Backend:
        if count not in self._ensembles:
            self._ensembles[count] = EnsembleBackend([self] * count)
        return self._ensembles[count]


class _EnsembleGraphs(DecoderGraphs):
    def __init__(self, members: Sequence[RunBackend], language: str) -> None:
        self._members = members
        self._decoders = [one.module(one.manifest.decoders[language]) for one in members]
        first = members[0]
        super().__init__(first.loaded, first.manifest.decoders[language], first.manifest.search)

    def source_inputs(self) -> dict[str, tf.TensorSpec]:
        specs = {}
        for index, member in enumerate(self._members):
            specs[f"states{index}"] = tf.TensorSpec([None, None, member.manifest.width])
            specs[f"lengths{index}"] = NUMBER
        return specs

    def receive(self, inputs: Tensors) -> Received:
        target, known = self.language(inputs, "target", inputs["lengths0"])
        readings = [
            DecoderInput(decoder, inputs[f"states{index}"], inputs[f"lengths{index}"])
            for index, decoder in enumerate(self._decoders)
        ]
        return Received(readings, target, ~known)


def _shared_targets(members: Sequence[RunBackend]) -> list[str]:
    first, targets, differing = members[0], list[str](), list[str]()
    for code, model in first.manifest.decoders.items():
        if all(code in member.manifest.decoders for member in members):
            symbols = first.loaded.tokenizers.of(model).symbols
            others = (one.loaded.tokenizers.of(one.manifest.decoders[code]) for one in members)
            same = all(np.array_equal(other.symbols, symbols) for other in others)
            (targets if same else differing).append(code)
    if not targets:
        raise TfnmtError(
            "The runs of an ensemble must share a target vocabulary, and these share none. Train "
            "them on the same text with the same `text` settings, or fine-tune them from one run."
        )
    if differing:
        log.warning("The runs' vocabularies differ for %s: left out.", ", ".join(differing))
    return targets


class EnsembleBackend(Backend):
    """Each member encodes for itself, and their decoders' probabilities are averaged.

    Its `states` and `lengths` are lists, with an array from each member. Alignments, embeddings
    and the search's settings are the first member's.
    """

    def __init__(self, members: Sequence[RunBackend]) -> None:
        self._members, first = members, members[0].manifest
        sources = [c for c in first.encoders if all(c in m.manifest.encoders for m in members)]
        if not sources:
            raise TfnmtError("The runs of an ensemble have no source language in common.")
        encoders = {code: f"encoder-{code}" for code in sources}
        decoders = {code: f"decoder-{code}" for code in _shared_targets(members)}
        self._languages = {name: code for code, name in [*encoders.items(), *decoders.items()]}
        features = {
            model: [
                feature
                for feature in first.features[self._own(members[0], model)]
                if all(one.manifest.has(self._own(one, model), feature) for one in members)
            ]
            for model in self._languages
        }
        self.manifest = first.model_copy(
            update={"encoders": encoders, "decoders": decoders, "features": features}
        )
        self._graphs: dict[str, _EnsembleGraphs] = {}
        self._lock = threading.Lock()

    def _own(self, member: RunBackend, model: str) -> str:
        """The member's name for one of the ensemble's models."""
        side = member.manifest.encoders if model.startswith("encoder") else member.manifest.decoders
        return side[self._languages[model]]

    def _encode(self, member: RunBackend, model: str, signature: str, inputs: Inputs) -> Arrays:
        own = self._own(member, model)
        prepare = member.pretokenizer(own, self._languages[model]).prepare
        return member.call(own, signature, {**inputs, "text": list(map(prepare, inputs["text"]))})

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        if model.startswith("encoder"):
            if signature == "pieces":
                return self._encode(self._members[0], model, signature, inputs)
            every = [self._encode(member, model, signature, inputs) for member in self._members]
            lists: Any = {name: [one[name] for one in every] for name in ("states", "lengths")}
            return every[0] | lists
        with self._lock:
            if model not in self._graphs:
                self._graphs[model] = _EnsembleGraphs(self._members, self._languages[model])
            traced = self._graphs[model].signatures[signature].get_concrete_function()  # type: ignore[attr-defined]
        flat = {key: inputs[key] for key in inputs.keys() - {"states", "lengths", "space"}}
        for name in ("states", "lengths"):
            flat |= {f"{name}{index}": value for index, value in enumerate(inputs[name])}
        return execute(traced, flat)

    def pretokenizer(self, model: str, language: str) -> Pretokenizer:
        if model.startswith("encoder"):
            return Unchanged()  # each member has its own
        return self._members[0].pretokenizer(self._own(self._members[0], model), language)

    def habits(self, model: str, language: str) -> Habits:
        return self._members[0].habits(self._own(self._members[0], model), language)
