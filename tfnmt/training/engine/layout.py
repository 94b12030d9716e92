"""A module's weights as one vector.

With one tensor for each module, a compiled pass takes any module of the right shape as an
argument, and a gradient is summed across replicas in one transfer.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import keras
import numpy as np
import tensorflow as tf


def _is_matrix(path: str) -> bool:
    """A hidden matrix, as opposed to an embedding table, a gain or a bias."""
    return path.endswith("/kernel")


@dataclass(frozen=True)
class Layout:
    """Hidden matrices come first, with equal shapes side by side."""

    paths: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, module: keras.Layer) -> Self:
        order = sorted((not _is_matrix(v.path), tuple(v.shape), v.path) for v in module.weights)
        return cls(tuple(path for *_, path in order), tuple(shape for _, shape, _ in order))

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @property
    def matrix_stacks(self) -> list[tuple[int, ...]]:
        """The start of the vector, as shapes [matrices, inputs, outputs]."""
        shapes = [s for path, s in zip(self.paths, self.shapes, strict=True) if _is_matrix(path)]
        return [(shapes.count(shape), *shape) for shape in dict.fromkeys(shapes)]

    def join(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.concatenate([np.ravel(values[path]) for path in self.paths])

    def split(self, vector: tf.Tensor) -> dict[str, tf.Tensor]:
        parts = zip(self.paths, self.shapes, tf.split(vector, self.sizes), strict=True)
        return {path: tf.reshape(part, shape) for path, shape, part in parts}

    def arrays(self, vector: tf.Tensor) -> dict[str, np.ndarray]:
        return {path: value.numpy() for path, value in self.split(vector).items()}
