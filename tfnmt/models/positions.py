"""How a Transformer is told where each piece stands."""

import tensorflow as tf
from numpy.random import Generator

from tfnmt.config.transformer import Positions, relative_buckets, waves
from tfnmt.models.blocks import BlockShape
from tfnmt.models.layers import Layer, add_weight


class Positioning(Layer):
    """By `encodings` that are added to the embeddings, or by a `bias` in every self-attention."""

    def __init__(self, kind: Positions, shape: BlockShape, rng: Generator, *, causal: bool) -> None:
        super().__init__("positions")
        self.kind, self.width, self.variant, self.causal = kind, shape.width, shape.variant, causal
        self.is_relative = kind == "relative"
        if kind in ("learned", "relative"):
            size = shape.variant.position_rows, shape.heads if self.is_relative else shape.width
            self.table = add_weight(self, "table", rng.normal(0, 0.02, size))

    def encodings(self, time: int | tf.Tensor) -> tf.Tensor:
        """[time, width]. Places past the last learned one share its encoding."""
        if self.is_relative:
            return tf.zeros([time, self.width])
        if self.kind == "learned":
            return tf.gather(self.table, tf.minimum(tf.range(time), self.table.shape[0] - 1))
        first, frequencies, is_cosine = waves(self.width, self.kind)
        angles = (tf.range(time, dtype=tf.float32)[:, None] + first) * frequencies
        return tf.where(is_cosine, tf.cos(angles), tf.sin(angles))

    def biased(self, bias: tf.Tensor, queries: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """`bias` [..., heads or 1, queries, keys], and the relative one between those places."""
        if not self.is_relative:
            return bias
        furthest = self.variant.max_distance
        offsets = tf.clip_by_value(keys - queries[:, None], -furthest, furthest) + furthest
        buckets = tf.gather(relative_buckets(self.variant, causal=self.causal), offsets)
        return bias + tf.gather(tf.transpose(self.table), buckets, axis=1)
