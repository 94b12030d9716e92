"""Several weights as one vector.

With one tensor for each module, a compiled pass takes any module of the right shape as an
argument, and a gradient is summed across replicas in one transfer.
"""

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from itertools import groupby, takewhile
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfnmt.config.schema import ARCHITECTURES
from tfnmt.config.specs import PRETRAINED, NewRows
from tfnmt.models.system import System, named_weights
from tfnmt.runs.checkpoints import LEFT
from tfnmt.training.step.low_rank import LowRank

Shape = tuple[int, ...]

_OF_AN_ATTENTION = re.compile(r"(.+\.)(query|key|value)/kernel")


def _last_name(path: str) -> str:
    return path.rpartition("/")[2].partition("#")[0]


def as_matrix(path: str, shape: Shape) -> Shape | None:
    """A hidden kernel's shape with its axes joined into two, as evenly as possible.

    None for an embedding table, a gain or a bias.
    """
    if not _last_name(path).endswith("kernel") or len(shape) < 2:
        return None
    cuts = [(math.prod(shape[:cut]), math.prod(shape[cut:])) for cut in range(1, len(shape))]
    return min(cuts, key=max)


class Stack(NamedTuple):
    """Equal matrices. `joined` of them in a row are orthogonalised as one."""

    groups: int
    joined: int
    inputs: int
    outputs: int

    @property
    def size(self) -> int:
        return math.prod(self)


def _joined(path: str, shapes: Mapping[str, Shape]) -> int:
    """An attention's queries, keys and values are one matrix, which takes half the arithmetic."""
    found = _OF_AN_ATTENTION.fullmatch(path)
    trio = [f"{found[1]}{name}/kernel" for name in ("query", "key", "value")] if found else []
    return len(trio) if {*map(shapes.get, trio)} == {shapes[path]} else 1


def decays(path: str, shape: Shape) -> bool:
    return len(shape) >= 2 and not _last_name(path).endswith("bias")


class Part(IntEnum):
    """Of a module's weights. Each is updated by itself, and may be tied to other modules'."""

    LAYERS = 0
    EMBEDDINGS = 1
    OUTPUT = 2


def part_of(path: str) -> Part:
    names = {"embeddings": Part.EMBEDDINGS, "output": Part.OUTPUT, "output_bias": Part.OUTPUT}
    return names.get(_last_name(path), Part.LAYERS)


@dataclass(frozen=True)
class Layout:
    """One part comes after another.

    In each, hidden kernels come first, with equal matrices side by side, and then the other weights
    that decay.
    """

    paths: tuple[str, ...]
    shapes: tuple[Shape, ...]
    paces: tuple[float, ...] = ()  # each weight's share of the learning rate, unless all are 1
    new_rows: NewRows | None = None

    @classmethod
    def of(
        cls,
        weights: Mapping[str, Any],
        paces: Mapping[str, float] | None = None,
        new_rows: NewRows | None = None,
    ) -> Self:
        shapes = {path: tuple(weight.shape) for path, weight in weights.items()}

        def place(path: str) -> tuple[Any, ...]:
            shape = shapes[path]
            matrix = as_matrix(path, shape)
            kind = matrix is None, not decays(path, shape), matrix or shape, _joined(path, shapes)
            return part_of(path), kind, path

        paths = tuple(sorted(shapes, key=place))
        every_pace = tuple(paces.get(path, 1.0) for path in paths) if paces else ()
        return cls(paths, tuple(shapes[path] for path in paths), every_pace, new_rows)

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @property
    def stretches(self) -> list[tuple[int, float]]:
        """The vector as stretches, each with its size and its share of the learning rate."""
        found, new = [], self.new_rows
        paces = self.paces or [1.0] * len(self.paths)
        for path, shape, size, pace in zip(self.paths, self.shapes, self.sizes, paces, strict=True):
            if new and part_of(path.removesuffix(LEFT)) != Part.LAYERS:
                first, end = (row * size // shape[0] for row in (new.first, new.end))
                found += [(first, pace), (end - first, new.pace), (size - end, pace)]
            else:
                found.append((size, pace))
        return found

    @property
    def matrix_stacks(self) -> list[Stack]:
        """The start of the vector."""
        shapes = dict(zip(self.paths, self.shapes, strict=True))
        counts = Counter(
            (_joined(path, shapes), *matrix)
            for path, shape in shapes.items()
            if (matrix := as_matrix(path, shape))
        )
        return [Stack(count // kind[0], *kind) for kind, count in counts.items()]

    @property
    def decaying(self) -> int:
        """How far the weights that decay reach, in the layout of one part."""
        first = takewhile(lambda one: decays(*one), zip(self.paths, self.shapes, strict=True))
        return sum(math.prod(shape) for _, shape in first)

    def join(self, values: Mapping[str, Any]) -> tf.Tensor:
        parts = [tf.reshape(tf.cast(values[path], tf.float32), [-1]) for path in self.paths]
        return tf.concat(parts, 0) if parts else tf.zeros([0])

    def split(self, vector: tf.Tensor) -> dict[str, tf.Tensor]:
        if not self.paths:
            return {}
        parts = zip(self.paths, self.shapes, tf.split(vector, self.sizes), strict=True)
        return {path: tf.reshape(part, shape) for path, shape, part in parts}

    def arrays(self, vector: tf.Tensor) -> dict[str, np.ndarray]:
        return {path: value.numpy() for path, value in self.split(vector).items()}


class Vector:
    """A view of some variables. It holds no values."""

    def __init__(
        self,
        variables: dict[str, keras.Variable],
        paces: dict[str, float],
        new_rows: NewRows | None = None,
    ) -> None:
        self.variables, self.layout = variables, Layout.of(variables, paces, new_rows)
        self.spec, self._paces = tf.TensorSpec([sum(self.layout.sizes)]), paces

    def __bool__(self) -> bool:
        return bool(self.variables)

    @cached_property
    def parts(self) -> dict[Part, "Vector"]:
        """Those that it has, in their order."""
        grouped = groupby(self.layout.paths, part_of)
        return {
            part: Vector(
                {path: self.variables[path] for path in paths}, self._paces, self.layout.new_rows
            )
            for part, paths in grouped
        }

    @cached_property
    def read(self) -> Any:
        def joined() -> tf.Tensor:
            return self.layout.join({path: one.value for path, one in self.variables.items()})

        return tf.function(joined, autograph=False).get_concrete_function()

    @cached_property
    def write(self) -> Any:
        def assign(vector: tf.Tensor) -> None:
            for path, value in self.layout.split(vector).items():
                variable = self.variables[path].value
                variable.assign(tf.cast(value, variable.dtype), read_value=False)

        return tf.function(assign, autograph=False).get_concrete_function(self.spec)


class ModuleWeights(NamedTuple):
    learned: Vector  # by gradients
    fixed: Vector  # frozen weights, and those that follow statistics
    low_rank: LowRank | None = None  # whose factors are `learned`, and its matrices in no vector

    def values(
        self, learned: tf.Tensor, fixed: tf.Tensor
    ) -> list[tuple[keras.Variable, tf.Tensor]]:
        """What each variable is to be in a pass."""
        values = self.learned.layout.split(learned) | self.fixed.layout.split(fixed)
        variables = self.learned.variables | self.fixed.variables
        matrices = self.low_rank.values(values) if self.low_rank else []
        return [*((variables[path], value) for path, value in values.items()), *matrices]


class FlatWeights(dict[str, ModuleWeights]):
    """By module. One that no task uses is never built."""

    def __init__(self, system: System, low_rank: int | None = None, seed: int = 0) -> None:
        self._system, self._low_rank, self._seed = system, low_rank, seed

    def __missing__(self, name: str) -> ModuleWeights:
        module, frozen = self._system.module(name), self._system.spec.modules[name].frozen
        trainable = set() if frozen else set(map(id, module.trainable_weights))
        weights, new_rows = named_weights(module), self._system.spec.modules[name].new_rows
        spec = self._system.spec.modules[name]
        if self._low_rank and spec.type in ARCHITECTURES and spec.learns == "all" and not frozen:
            low_rank = LowRank(weights, self._low_rank, [self._seed, zlib.crc32(name.encode())])
            others = {path: one for path, one in weights.items() if path not in low_rank.matrices}
            factors = Vector(low_rank.factors, {}, new_rows)
            self[name] = ModuleWeights(factors, Vector(others, {}), low_rank)
            return self[name]
        learned = {path: one for path, one in weights.items() if id(one) in trainable}
        fixed = {path: one for path, one in weights.items() if path not in learned}
        paces = {}
        if self._system.spec.modules[name].type == PRETRAINED:
            core = module.encoder
            backbone = set(map(id, core.weights))
            above = {id(one) for layer in core.learning_layers for one in layer.weights}
            # The layers below have given their features, and a pass needs none of their weights.
            fixed = {path: one for path, one in fixed.items() if id(one) not in backbone - above}
            paces = {path: core.pace for path, one in learned.items() if id(one) in above}
        self[name] = ModuleWeights(Vector(learned, paces, new_rows), Vector(fixed, {}))
        return self[name]


class Reading:
    """The weights before one update. Its batches and its optimiser share each module's vectors."""

    def __init__(self, vectors: FlatWeights) -> None:
        self.learned = cache(lambda name: vectors[name].learned.read())
        self._fixed = cache(lambda name: vectors[name].fixed.read())
        self._copies: dict[tuple[str, str], tuple[tf.Tensor, tf.Tensor]] = {}

    def on(self, device: str, name: str) -> tuple[tf.Tensor, tf.Tensor]:
        """The learned vector and the fixed one."""
        if (device, name) not in self._copies:
            learned, fixed = self.learned(name), self._fixed(name)
            with tf.device(device):
                self._copies[device, name] = tf.identity(learned), tf.identity(fixed)
        return self._copies[device, name]
