"""Graphs that look inside a run's modules, or change their vectors. Exports do not have them."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfnmt.config import SearchConfig
from tfnmt.models.arithmetic import project
from tfnmt.models.interface import Decoder, Encoder
from tfnmt.translation.graphs import (
    DecoderGraphs,
    EncoderGraphs,
    Setting,
    Tensors,
    signature,
    without_padding,
)

STATES = "encoder output"  # what a decoder reads: the top layer, or DVQ's vectors for it
_LAYER = "layer "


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


def layer_names(outputs: Iterable[str]) -> list[str]:
    """Among the outputs of `layers`, lowest first."""
    lower = [name for name in outputs if name.startswith(_LAYER)]
    return [*sorted(lower, key=lambda name: int(name.removeprefix(_LAYER))), STATES]


class InspectedEncoder(EncoderGraphs):
    def __init__(self, encoder: Encoder, setting: Setting) -> None:
        super().__init__(encoder, setting)
        self.inspections = {"layers": signature(self._layers, **self.inputs)}

    def _layers(self, inputs: Tensors) -> Tensors:
        ids, lengths, _ = self._read(inputs)
        layers = list(self.module(ids, lengths).layers)
        if self.bottleneck:
            layers.append(self.bottleneck.vectors(self.bottleneck.codes(layers[-1])))
        names = [*(f"{_LAYER}{number}" for number in range(1, len(layers))), STATES]
        found = {name: without_padding(x, lengths) for name, x in zip(names, layers, strict=True)}
        return found | {"lengths": lengths}


class InspectedDecoder(DecoderGraphs):
    def __init__(self, decoder: Decoder, setting: Setting, search: SearchConfig) -> None:
        super().__init__(decoder, setting, search)
        width = self.config.model.width
        affine = {"matrix": tf.TensorSpec([width, width]), "shift": tf.TensorSpec([width])}
        self.inspections = {
            "free": signature(self._free, **self.inputs),
            "forced": signature(self._forced, **self.inputs, text=self.TEXT),
            "edited_search": signature(self._edited, **self.inputs, **affine, beam=self.NUMBER),
            "edited_constrained": signature(
                self._edited, **self.inputs, **affine, beam=self.NUMBER, owed=self.TEXT
            ),
        }

    def _free(self, inputs: Tensors) -> Tensors:
        """Forcing the search's own output gives the contexts that the search had."""
        states, lengths, target, _ = self._receive(inputs)
        found, _ = self._beam_search(states, lengths, target, tf.ones_like(lengths))
        contexts = self.module(found.ids[:, 0], states, tf.maximum(lengths, 1)).contexts
        return {"contexts": contexts, "lengths": found.lengths[:, 0]}

    def _forced(self, inputs: Tensors) -> Tensors:
        states, lengths, target, _ = self._receive(inputs)
        ids, sizes, _ = self.ids(inputs["text"], target)
        contexts = self.module(ids, states, tf.maximum(lengths, 1)).contexts
        return {"contexts": contexts, "lengths": sizes}

    def _edited(self, inputs: Tensors) -> Tensors:
        return self._search(inputs, lambda x: project(x, inputs["matrix"], inputs["shift"]))
