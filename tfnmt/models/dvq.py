"""Decomposed vector quantisation (Kaiser et al. 2018; Escolano et al. §4.2).

A state is cut into slices, and each slice is replaced by the nearest vector in its own table. All
languages share the tables. They follow running means, not gradients.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import DvqConfig
from tfnmt.models.arithmetic import shape_of
from tfnmt.models.layers import MASKED, Layer, add_weight

# Shares of the mean count. A code below the first is dead, and starts again at the second.
_DEAD, _REVIVED = 0.03, 0.1


class Usage(NamedTuple):
    """What a batch tells of the tables. Each part is summed over replicas."""

    counts: tf.Tensor  # [tables, codes]
    sums: tf.Tensor  # [tables, codes, slice]: of the slices that chose each code
    samples: tf.Tensor  # [tables, codes, slice]: real slices, for dead codes to start from


class Dvq(Layer):
    def __init__(self, hidden_dim: int, num_tables: int, num_codes: int) -> None:
        super().__init__("bottleneck")
        self.width = hidden_dim
        # Every code is dead at first, so the first update fills the tables with real states.
        tables = np.zeros((num_tables, num_codes, hidden_dim // num_tables))
        self.tables = add_weight(self, "tables", tables, trainable=False)
        self.counts = add_weight(self, "counts", tables[:, :, 0], trainable=False)

    def _slices(self, states: tf.Tensor) -> tf.Tensor:
        """[tokens, tables, slice]"""
        return tf.reshape(states, [-1, self.tables.shape[0], self.tables.shape[2]])

    def _rows(self, codes: tf.Tensor) -> tf.Tensor:
        """Each code's place among all the tables' vectors."""
        return codes + tf.range(self.tables.shape[0]) * self.tables.shape[1]

    def codes(self, states: tf.Tensor) -> tf.Tensor:
        """[batch, time, tables]. The nearest e has the highest x·e − ½‖e‖², taken in float32."""
        tables = tf.convert_to_tensor(self.tables)
        slices = tf.pad(self._slices(states), [[0, 0], [0, 0], [0, 1]], constant_values=-0.5)
        vectors = tf.concat([tables, tf.reduce_sum(tables * tables, 2, keepdims=True)], 2)
        nearness = tf.matmul(tf.transpose(slices, [1, 0, 2]), vectors, transpose_b=True)
        codes = tf.transpose(tf.argmax(nearness, 2, tf.int32))
        return tf.reshape(codes, [*shape_of(states)[:2], tables.shape[0]])

    def vectors(self, codes: tf.Tensor) -> tf.Tensor:
        """[batch, time, width]"""
        chosen = tf.gather(tf.reshape(self.tables, [-1, self.tables.shape[2]]), self._rows(codes))
        return tf.reshape(chosen, [*shape_of(codes)[:2], self.width])

    def usage(self, states: tf.Tensor, codes: tf.Tensor, real: tf.Tensor, seed: tf.Tensor) -> Usage:
        """`real` [batch, time] is 0 at padding, which counts nowhere."""
        tables, size, depth = self.tables.shape
        slices, real = self._slices(states), tf.reshape(real, [-1])
        counted = tf.pad(slices, [[0, 0], [0, 0], [0, 1]], constant_values=1) * real[:, None, None]
        rows = self._rows(tf.reshape(codes, [-1, tables]))
        totals = tf.math.unsorted_segment_sum(counted, rows, tables * size)
        totals = tf.reshape(totals, [tables, size, depth + 1])
        drawn = tf.random.stateless_categorical((1 - real[None]) * MASKED, size, seed)[0]
        samples = tf.transpose(tf.gather(slices, drawn), [1, 0, 2])
        return Usage(totals[:, :, -1], totals[:, :, :-1], samples)


def straight_through(states: tf.Tensor, vectors: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """`share` of the way from `states` to `vectors`, with the gradient of `states`."""
    return states + share * tf.stop_gradient(vectors - states)


def running_means(
    config: DvqConfig, tables: tf.Tensor, counts: tf.Tensor, usage: Usage
) -> tuple[tf.Tensor, tf.Tensor]:
    """The next tables and counts. A code's running sum is its vector times its count."""
    old = config.decay * counts
    counts = old + (1 - config.decay) * usage.counts
    sums = old[..., None] * tables + (1 - config.decay) * usage.sums
    mean = tf.reduce_mean(counts, 1, keepdims=True)
    dead = counts <= _DEAD * mean
    return (
        tf.where(dead[..., None], usage.samples, tf.math.divide_no_nan(sums, counts[..., None])),
        tf.where(dead, _REVIVED * mean, counts),
    )


def perplexity(counts: np.ndarray) -> float:
    """The number of equally used codes that would have the same entropy; the mean over tables."""
    shares = counts / counts.sum(1, keepdims=True)
    return float(np.exp(-(shares * np.log(np.maximum(shares, 1e-30))).sum(1)).mean())
