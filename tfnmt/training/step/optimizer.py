"""Updating whole modules, and keeping their moments.

Each part of a module counts its own updates, so Adam's bias correction is right for one that is
seldom used. A step moves only the modules that it uses, and the parts that are tied to theirs.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import TrainConfig
from tfnmt.config.schema import ARCHITECTURES
from tfnmt.runs.checkpoints import Arrays, Checkpoint, Progress
from tfnmt.runs.folder import Record
from tfnmt.runtime import cores
from tfnmt.training.step.rules import Moments, clipping, update, uses_muon
from tfnmt.training.step.vectors import FlatWeights, Layout, Part, Reading, Vector

_STORED = ("first", "second")
Ties = dict[tuple[str, Part], list[str]]  # for a module's part, all the modules that have it alike


class _Group(NamedTuple):
    """A part, and the modules in which it moves as one."""

    part: Part
    names: tuple[str, ...]


def ties_of(record: Record, vectors: FlatWeights) -> Ties:
    """Alike encoders tie their layers, and so do decoders. One vocabulary ties its embeddings."""
    if not record.config.train.tied:
        return {}
    groups: dict[tuple[Part, object], list[str]] = {}
    for name, module in sorted(record.system.modules.items()):
        if module.type in ARCHITECTURES and module.learns == "all" and not module.frozen:
            parts = vectors[name].learned.parts
            layers = module.role, parts[Part.LAYERS].layout
            embeddings = module.tokenizer, parts[Part.EMBEDDINGS].layout.shapes
            groups.setdefault((Part.LAYERS, layers), []).append(name)
            groups.setdefault((Part.EMBEDDINGS, embeddings), []).append(name)
    return {(name, part): group for (part, _), group in groups.items() for name in group}


def start_alike(ties: Ties, vectors: FlatWeights) -> None:
    for (name, part), (first, *_) in ties.items():
        if name != first:
            vectors[name].learned.parts[part].write(vectors[first].learned.parts[part].read())


def _moments_of(view: Vector, saved: dict[str, np.ndarray] | None, updates: int) -> Moments:
    first, second = (
        view.layout.join({path: saved[f"{moment}/{path}"] for path in view.layout.paths})
        if saved
        else tf.zeros(view.spec.shape)
        for moment in _STORED
    )
    return Moments(first, second, tf.constant(float(updates)))


class Optimizer:
    """The weights are the system's."""

    def __init__(
        self,
        config: TrainConfig,
        vectors: FlatWeights,
        names: list[str],
        ties: Ties,
        start: Checkpoint | None,
        *,
        xla: bool,
    ) -> None:
        self._config, self._ties, self._xla = config, ties, xla
        self._parts = {name: vectors[name].learned.parts for name in names if vectors[name].learned}
        saved, progress = (start.optimizer, start.progress) if start else ({}, Progress())
        self._moments = {
            (name, part): _moments_of(view, saved.get(name), progress.updates_of(name, part.name))
            for name, parts in self._parts.items()
            for part, view in parts.items()
        }
        self._programs: dict[Layout, Callable[..., tuple[tf.Tensor, Moments]]] = {}
        self._clipping = tf.function(partial(clipping, config), autograph=False)
        self._threads = ThreadPoolExecutor(cores())

    @property
    def updates(self) -> dict[str, int]:
        """By `module/PART`."""
        return {f"{name}/{part.name}": int(m.count) for (name, part), m in self._moments.items()}

    def _program(self, layout: Layout) -> Callable[..., tuple[tf.Tensor, Moments]]:
        if layout not in self._programs:
            # On a CPU, XLA's matrix products are slower than oneDNN's.
            whole = self._xla or not uses_muon(self._config, layout)
            rule = tf.function(
                partial(update, self._config, layout), jit_compile=whole, autograph=False
            )
            vector, number = tf.TensorSpec([sum(layout.sizes)]), tf.TensorSpec([])
            moments = Moments(vector, vector, number)
            self._programs[layout] = rule.get_concrete_function(
                vector, moments, vector, number, number
            )
        return self._programs[layout]

    def _by_part(self, name: str, vector: tf.Tensor) -> dict[Part, tf.Tensor]:
        sizes = [view.spec.shape[0] for view in self._parts[name].values()]
        return dict(zip(self._parts[name], tf.split(vector, sizes), strict=True))

    def apply(self, before: Reading, gradients: dict[str, tf.Tensor], rate: float) -> tf.Tensor:
        """Clip the summed gradients and follow them, if their norm is finite. Gives the norm."""
        norm, scale = self._clipping(list(gradients.values()))
        pieces: dict[_Group, list[tf.Tensor]] = {}
        starts: dict[_Group, tf.Tensor] = {}
        for name, gradient in gradients.items():
            weights = self._by_part(name, before.learned(name))
            for part, piece in self._by_part(name, gradient).items():
                group = _Group(part, tuple(self._ties.get((name, part), [name])))
                pieces.setdefault(group, []).append(piece)
                starts[group] = weights[part]

        def move(program: Callable[..., Any], group: _Group) -> None:
            part, names = group
            gradient, moments = tf.add_n(pieces[group]), self._moments[names[0], part]
            weights, moments = program(starts[group], moments, gradient, scale, tf.constant(rate))
            for name in names:
                self._parts[name][part].write(weights)
                self._moments[name, part] = moments

        moves = []
        for group in sorted(pieces):  # the layers take longest, and come first
            program = self._program(self._parts[group.names[0]][group.part].layout)
            moves.append(self._threads.submit(move, program, group))
        for one in moves:
            one.result()
        return norm

    def named_moments(self) -> Arrays:
        found: Arrays = {name: {} for name in self._parts}
        for (name, part), moments in self._moments.items():
            for moment in _STORED:
                arrays = self._parts[name][part].layout.arrays(getattr(moments, moment))
                found[name] |= {f"{moment}/{path}": value for path, value in arrays.items()}
        return found
