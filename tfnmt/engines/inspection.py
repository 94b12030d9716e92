"""The graphs that only runs have: to look inside modules, to edit them, and to average them."""

from collections.abc import Iterable, Sequence

import tensorflow as tf

from tfnmt.config import SearchConfig
from tfnmt.decoding.scorers import DecoderInput
from tfnmt.engines.engine import Shortlists
from tfnmt.engines.graphs import (
    NUMBER,
    TEXT,
    DecoderGraphs,
    EncoderGraphs,
    Received,
    Tensors,
    signature,
    without_padding,
)
from tfnmt.models.arithmetic import project
from tfnmt.runs.loaded import LoadedRun

STATES = "encoder output"  # what a decoder reads: the top layer, or DVQ's vectors for it
_LAYER = "layer "


def layer_names(outputs: Iterable[str]) -> list[str]:
    """Among the outputs of `layers`, lowest first."""
    lower = [name for name in outputs if name.startswith(_LAYER)]
    return [*sorted(lower, key=lambda name: int(name.removeprefix(_LAYER))), STATES]


class InspectedEncoder(EncoderGraphs):
    def __init__(self, loaded: LoadedRun, name: str) -> None:
        super().__init__(loaded, name)
        self.inspections = {
            "layers": signature(self._layers, **self.inputs),
            "tokens": signature(self._tokens, **self.inputs),
        }

    def _layers(self, inputs: Tensors) -> Tensors:
        found, _ = self._represent(inputs)
        layers = found.layers if found.codes is None else [*found.layers, found.states]
        names = [*(f"{_LAYER}{number}" for number in range(1, len(layers))), STATES]
        masked = [without_padding(states, found.lengths) for states in layers]
        return dict(zip(names, masked, strict=True)) | {"lengths": found.lengths}

    def _tokens(self, inputs: Tensors) -> Tensors:
        ids, lengths, _ = self._framed(inputs)
        return {"ids": ids, "lengths": lengths, "pieces": self.tokenizer.spell(ids)}


class InspectedDecoder(DecoderGraphs):
    def __init__(
        self, loaded: LoadedRun, name: str, settings: SearchConfig, shortlists: Shortlists
    ) -> None:
        super().__init__(loaded, name, settings, shortlists)
        width = self.system.spec.width
        affine = {"matrix": tf.TensorSpec([width, width]), "shift": tf.TensorSpec([width])}
        self.inspections = {
            "tokens": signature(self._tokens, text=TEXT, **self.language_inputs("target")),
            "free": signature(self._free, **self.inputs),
            "forced": signature(self._forced, **self.inputs, text=TEXT),
            "edited_search": signature(self._edited, **self.inputs, **affine, beam=NUMBER),
            "edited_constrained": signature(
                self._edited, **self.inputs, **affine, beam=NUMBER, owed=TEXT
            ),
        }

    def _tokens(self, inputs: Tensors) -> Tensors:
        """As the module reads them: after the start symbol."""
        target, _ = self.language(inputs, "target", inputs["text"])
        ids, lengths, _ = self.ids(inputs["text"], target)
        opening = self.opening(target)
        ids, lengths = tf.concat([opening, ids[:, :-1]], 1), lengths + opening.shape[1] - 1
        return {"ids": ids, "lengths": lengths, "pieces": self.tokenizer.spell(ids)}

    def _contexts(self, received: Received, ids: tf.Tensor) -> tf.Tensor:
        return received.sources[0].teacher_forced(ids).contexts

    def _free(self, inputs: Tensors) -> Tensors:
        """Forcing the search's own output gives the contexts that the search had."""
        received = self.receive(inputs)
        found, _ = self._beam_search(received, tf.ones_like(received.lengths))
        contexts = self._contexts(received, found.ids[:, 0])
        return {"contexts": contexts, "lengths": found.lengths[:, 0]}

    def _forced(self, inputs: Tensors) -> Tensors:
        received = self.receive(inputs)
        ids, sizes, _ = self.ids(inputs["text"], received.target)
        return {"contexts": self._contexts(received, ids), "lengths": sizes}

    def _edited(self, inputs: Tensors) -> Tensors:
        return self._search(inputs, lambda x: project(x, inputs["matrix"], inputs["shift"]))


class EnsembleDecoder(DecoderGraphs):
    """Averages the decoders of `runs`. The n-th reads `states<n>` and `lengths<n>`."""

    def __init__(self, runs: Sequence[LoadedRun], language: str, settings: SearchConfig) -> None:
        self._widths = [run.system.spec.width for run in runs]
        self._decoders = [run.system.module(run.system.spec.decoders[language]) for run in runs]
        super().__init__(runs[0], runs[0].system.spec.decoders[language], settings, {})

    def source_inputs(self) -> dict[str, tf.TensorSpec]:
        specs: dict[str, tf.TensorSpec] = {}
        for index, width in enumerate(self._widths):
            specs |= {
                f"states{index}": tf.TensorSpec([None, None, width]),
                f"lengths{index}": NUMBER,
            }
        return specs

    def receive(self, inputs: Tensors) -> Received:
        target, known = self.language(inputs, "target", inputs["lengths0"])
        sources = [
            DecoderInput(one, inputs[f"states{i}"], inputs[f"lengths{i}"], self.opening(target))
            for i, one in enumerate(self._decoders)
        ]
        return Received(sources, target, ~known)
