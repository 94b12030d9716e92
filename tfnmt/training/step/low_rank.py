"""Low-rank tuning (Hu et al. 2021): a matrix is the parent's plus `left @ right`, and those learn.

The model's variables always hold that sum, so the weights are in memory once, and whatever runs
the model needs to know nothing of the factors.
"""

import keras
import numpy as np
import tensorflow as tf

from tfnmt.models.arithmetic import Backward
from tfnmt.runs.checkpoints import LEFT, RIGHT


def _through(matrix: tf.Tensor, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """`matrix`, whose gradient goes to the factors that are in it."""

    @tf.custom_gradient
    def forward(left: tf.Tensor, right: tf.Tensor) -> tuple[tf.Tensor, Backward]:
        def backward(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            dense = tf.convert_to_tensor(upstream)
            return tf.matmul(dense, right, transpose_b=True), tf.matmul(left, dense, True)

        return tf.identity(matrix), backward

    return forward(left, right)


class LowRank:
    """Of one module. A step of Adam moves a change about as far as it would move the matrix."""

    def __init__(self, weights: dict[str, keras.Variable], rank: int, seed: list[int]) -> None:
        self.matrices = {path: one for path, one in weights.items() if len(one.shape) == 2}
        rng, first = np.random.default_rng(seed), {}
        for path, matrix in self.matrices.items():
            first[path + LEFT] = np.zeros((matrix.shape[0], rank))
            first[path + RIGHT] = rng.normal(0, rank**-0.5, (rank, matrix.shape[1]))
        self.factors = {path: keras.Variable(one, dtype="float32") for path, one in first.items()}
        self.take_as_merged()

    def values(self, factors: dict[str, tf.Tensor]) -> list[tuple[keras.Variable, tf.Tensor]]:
        """For a pass that differentiates by `factors`."""
        return [
            (
                one,
                _through(tf.stop_gradient(one.value), factors[path + LEFT], factors[path + RIGHT]),
            )
            for path, one in self.matrices.items()
        ]

    def take_as_merged(self) -> None:
        """Note that the matrices have the present factors in them."""
        self._merged = {path: tf.identity(one.value) for path, one in self.factors.items()}

    def merge(self) -> None:
        """After the factors have changed, put their new product in place of the old one."""
        for path, matrix in self.matrices.items():
            left = tf.concat([self.factors[path + LEFT].value, -self._merged[path + LEFT]], 1)
            right = tf.concat([self.factors[path + RIGHT].value, self._merged[path + RIGHT]], 0)
            matrix.value.assign_add(left @ right, read_value=False)
        self.take_as_merged()
