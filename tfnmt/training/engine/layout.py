"""Several weights as one vector.

With one tensor for each module, a compiled pass takes any module of the right shape as an
argument, and a gradient is summed across replicas in one transfer.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf

Shape = tuple[int, ...]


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


def decays(path: str, shape: Shape) -> bool:
    return len(shape) >= 2 and not _last_name(path).endswith("bias")


@dataclass(frozen=True)
class Layout:
    """Hidden kernels come first, with equal matrices side by side."""

    paths: tuple[str, ...]
    shapes: tuple[Shape, ...]
    paces: tuple[float, ...] = ()  # each weight's share of the learning rate, unless all are 1

    @classmethod
    def of(cls, weights: Mapping[str, Any], paces: Mapping[str, float] | None = None) -> Self:
        shapes = {path: tuple(weight.shape) for path, weight in weights.items()}

        def place(path: str) -> tuple[bool, Shape, str]:
            matrix = as_matrix(path, shapes[path])
            return matrix is None, matrix or shapes[path], path

        paths = tuple(sorted(shapes, key=place))
        every_pace = tuple(paces.get(path, 1.0) for path in paths) if paces else ()
        return cls(paths, tuple(shapes[path] for path in paths), every_pace)

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @property
    def matrix_stacks(self) -> list[Shape]:
        """The start of the vector, as shapes [matrices, inputs, outputs]."""
        matrices = list(filter(None, map(as_matrix, self.paths, self.shapes)))
        return [(matrices.count(shape), *shape) for shape in dict.fromkeys(matrices)]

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
