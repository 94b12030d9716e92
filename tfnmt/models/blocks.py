"""The Transformer's blocks (Vaswani et al. 2017).

They compute what keras-nlp's do. They are our own because those return no context vectors, and
are slower in a search.

A block reads and writes a matrix, whose rows are a `grid` of [batch, n] positions. Reshaping
around each product would add a sixth to the ops of a search step.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import tensorflow as tf
from numpy.random import Generator

from tfnmt.config.transformer import Variant
from tfnmt.models.arithmetic import matmul, project, shape_of, spare_columns
from tfnmt.models.interface import ContextEdit, Decoded
from tfnmt.models.layers import NO_DROPOUT, Dropout, Layer, LayerNorm, Linear, glorot

Grid = list[int | tf.Tensor]  # [batch, n]

ACTIVATIONS = {
    "relu": tf.nn.relu,
    "swish": lambda x: x * tf.sigmoid(x),
    "gelu": tf.nn.gelu,
    "gelu_tanh": partial(tf.nn.gelu, approximate=True),
}


class BlockShape(NamedTuple):
    width: int
    heads: int
    inner: int
    dropout: float
    activation: str = "relu"
    normalize_first: bool = True
    variant: Variant = Variant()

    def norm(self, name: str) -> LayerNorm:
        return LayerNorm(name, self.width, self.variant.norm_epsilon, rms=self.variant.rms_norm)


@dataclass(frozen=True)
class Projection:
    """The weights of one product, laid out for it. A search makes them before its loop."""

    kernel: tf.Tensor
    bias: tf.Tensor | None
    size: int  # of its output; any further columns are spare

    @classmethod
    def of(cls, kernel: tf.Tensor, bias: tf.Tensor | None, spare_rows: int = 0) -> Self:
        size = kernel.shape[1]
        spare = spare_columns(size)
        if spare or spare_rows:
            kernel = tf.pad(kernel, [[0, spare_rows], [0, spare]])
            bias = None if bias is None else tf.pad(bias, [[0, spare]])
        return cls(kernel, bias, size)

    @property
    def spare(self) -> int:
        return self.kernel.shape[1] - self.size

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        product = project(x, self.kernel, self.bias)
        return tf.split(product, [self.size, self.spare], 1)[0] if self.spare else product


class Projections(NamedTuple):
    """A sublayer's."""

    first: Projection
    last: Projection
    gate: Projection | None = None  # multiplies the activation of `first`


class KeysValues(NamedTuple):
    keys: tf.Tensor  # [batch, heads, time, width / heads]
    values: tf.Tensor


def as_rows(x: tf.Tensor, width: int) -> tf.Tensor:
    return tf.reshape(x, [-1, width])


def dot_product_attention(
    queries: tf.Tensor, source: KeysValues, bias: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The attended values [batch, heads, n, width / heads] and weights [batch, heads, n, time]."""
    weights = tf.nn.softmax(matmul(queries, source.keys, transpose_b=True) + bias)
    return matmul(weights, source.values), weights


class Sublayer(Layer):
    """Has a residual connection round it, and a layer norm before it or after the sum."""

    def __init__(self, name: str, shape: BlockShape) -> None:
        super().__init__(name)
        self.rate, self.normalize_first = shape.dropout, shape.normalize_first
        self.norm = shape.norm(f"{name}.norm")

    def entering(self, x: tf.Tensor) -> tf.Tensor:
        return self.norm(x) if self.normalize_first else x

    def leaving(self, x: tf.Tensor, output: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        total = x + dropout(output, self.rate)
        return total if self.normalize_first else self.norm(total)


class Attention(Sublayer):
    def __init__(self, name: str, shape: BlockShape, rng: Generator) -> None:
        super().__init__(name, shape)
        self.heads, self.width, variant = shape.heads, shape.width, shape.variant
        self.depth = variant.head_dim or self.width // self.heads
        self.inner = inner = self.heads * self.depth
        self.key_scale = self.depth**-0.5 if variant.scale_attention else 1.0
        self.query, self.key, self.value = (
            Linear(f"{name}.{part}", glorot(rng, self.width, inner, 0.7), bias=variant.biases)
            for part in ("query", "key", "value")
        )
        self.out = Linear(f"{name}.out", glorot(rng, inner, self.width), bias=variant.biases)

    def _fused(self, *layers: Linear) -> Projection:
        """Side by side. Keys come scaled."""

        def joined(weights: list[tf.Tensor]) -> tf.Tensor:
            pairs = zip(layers, weights, strict=True)
            return tf.concat([w * self.key_scale if one is self.key else w for one, w in pairs], -1)

        bias = None if self.out.bias is None else joined([layer.bias for layer in layers])
        return Projection.of(joined([layer.kernel for layer in layers]), bias)

    def projections_to_self(self) -> Projections:
        return Projections(self._fused(self.query, self.key, self.value), self._fused(self.out))

    def projections_to_source(self) -> Projections:
        return Projections(self._fused(self.query), self._fused(self.out))

    def _heads(self, x: tf.Tensor, grid: Grid, layers: Projection) -> list[tf.Tensor]:
        """Each layer's projection [batch, heads, n, depth] of `x`, all in one product."""
        apart = tf.reshape(layers(x), [*grid, layers.size // self.inner, self.heads, self.depth])
        return tf.unstack(tf.transpose(apart, [2, 0, 3, 1, 4]))

    def _attend(
        self, queries: tf.Tensor, source: KeysValues, bias: tf.Tensor, out: Projection
    ) -> tuple[tf.Tensor, tf.Tensor]:
        attended, weights = dot_product_attention(queries, source, bias)
        return out(as_rows(tf.transpose(attended, [0, 2, 1, 3]), self.inner)), weights

    def keys_values(self, states: tf.Tensor) -> KeysValues:
        layers = self._fused(self.key, self.value)
        return KeysValues(*self._heads(as_rows(states, self.width), shape_of(states)[:2], layers))

    def to_source(
        self, x: tf.Tensor, grid: Grid, source: KeysValues, bias: tf.Tensor, weights: Projections
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Gives the output, and the attention."""
        queries = tf.reshape(weights.first(self.entering(x)), [*grid, self.heads, self.depth])
        return self._attend(tf.transpose(queries, [0, 2, 1, 3]), source, bias, weights.last)

    def to_self(
        self,
        x: tf.Tensor,
        grid: Grid,
        bias: tf.Tensor,
        weights: Projections,
        past: KeysValues | None = None,
    ) -> tuple[tf.Tensor, KeysValues]:
        """Attend to `past` followed by `x` itself. Gives the output, and those keys and values."""
        queries, *own = self._heads(self.entering(x), grid, weights.first)
        if past is not None:
            own = [tf.concat(pair, 2) for pair in zip(past, own, strict=True)]
        return self._attend(queries, KeysValues(*own), bias, weights.last)[0], KeysValues(*own)


class FeedForward(Sublayer):
    def __init__(self, name: str, shape: BlockShape, rng: Generator) -> None:
        super().__init__(name, shape)
        self.activation = shape.activation
        width, inner, bias = shape.width, shape.inner, shape.variant.biases
        self.inner = Linear(f"{name}.inner", glorot(rng, width, inner), bias=bias)
        self.out = Linear(f"{name}.out", glorot(rng, inner, width), bias=bias)
        self.gate = None
        if shape.variant.gated:
            self.gate = Linear(f"{name}.gate", glorot(rng, width, inner), bias=bias)

    def projections(self) -> Projections:
        """Spare columns stay in the hidden layer, where they meet rows of zeros."""

        def whole(layer: Linear) -> Projection:
            padded = Projection.of(layer.kernel, layer.bias)
            return replace(padded, size=padded.size + padded.spare)

        inner = whole(self.inner)
        out = Projection.of(self.out.kernel, self.out.bias, inner.size - self.out.kernel.shape[0])
        return Projections(inner, out, whole(self.gate) if self.gate else None)

    def transform(self, x: tf.Tensor, weights: Projections, dropout: Dropout) -> tf.Tensor:
        entered = self.entering(x)
        hidden = ACTIVATIONS[self.activation](weights.first(entered))
        if weights.gate:
            hidden *= weights.gate(entered)
        return self.leaving(x, weights.last(hidden), dropout)


class EncoderBlock(Layer):
    def __init__(self, name: str, shape: BlockShape, rng: Generator) -> None:
        super().__init__(name)
        self.self_attention = Attention(f"{name}.self_attention", shape, rng)
        self.feed_forward = FeedForward(f"{name}.feed_forward", shape, rng)

    def call(
        self, x: tf.Tensor, bias: tf.Tensor, *, grid: Grid, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        attention, feed_forward = self.self_attention, self.feed_forward
        attended, _ = attention.to_self(x, grid, bias, attention.projections_to_self())
        x = attention.leaving(x, attended, dropout)
        return feed_forward.transform(x, feed_forward.projections(), dropout)


class DecoderBlock(Layer):
    def __init__(self, name: str, shape: BlockShape, rng: Generator) -> None:
        super().__init__(name)
        self.self_attention = Attention(f"{name}.self_attention", shape, rng)
        self.cross_attention = Attention(f"{name}.cross_attention", shape, rng)
        self.feed_forward = FeedForward(f"{name}.feed_forward", shape, rng)

    def projections(self) -> list[Projections]:
        """Of each sublayer."""
        return [
            self.self_attention.projections_to_self(),
            self.cross_attention.projections_to_source(),
            self.feed_forward.projections(),
        ]

    def call(
        self,
        x: tf.Tensor,
        source: KeysValues,
        bias: tf.Tensor,
        own_bias: tf.Tensor,
        past: KeysValues | None = None,
        *,
        projections: list[Projections] | None = None,
        grid: Grid,
        dropout: Dropout = NO_DROPOUT,
        edit: ContextEdit = tf.identity,
    ) -> tuple[Decoded, KeysValues]:
        """A whole target [batch, time] or, given `past`, one step [batch, beam]."""
        to_self, to_source, forward = projections or self.projections()
        attended, past = self.self_attention.to_self(x, grid, own_bias, to_self, past)
        x = self.self_attention.leaving(x, attended, dropout)
        contexts, weights = self.cross_attention.to_source(x, grid, source, bias, to_source)
        contexts = edit(contexts)
        x = self.cross_attention.leaving(x, contexts, dropout)
        x = self.feed_forward.transform(x, forward, dropout)
        return Decoded(x, tf.reduce_mean(weights, 1), contexts), past
