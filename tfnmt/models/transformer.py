"""The Transformer (Vaswani et al. 2017), normalised before each sublayer.

The blocks compute what keras-nlp's do with `normalize_first=True`. They are our own because
those return no context vectors and keep their dropout state on the layer.

A block reads and writes a matrix, whose rows are a `grid` of [batch, n] positions. Reshaping
around each product would add a sixth to the ops of a search step.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.random import Generator

from tfnmt.config import ModelConfig
from tfnmt.models.arithmetic import matmul, project, shape_of
from tfnmt.models.interface import (
    ContextEdit,
    Decoded,
    Decoder,
    Encoded,
    Encoder,
    Nest,
    Step,
    shift_right,
)
from tfnmt.models.layers import (
    MASKED,
    NO_DROPOUT,
    Dropout,
    Layer,
    LayerNorm,
    Linear,
    glorot,
    padding_bias,
)

Grid = list[int | tf.Tensor]  # [batch, n]


class Fused(NamedTuple):
    """Linear layers side by side."""

    kernel: tf.Tensor
    bias: tf.Tensor


class KeysValues(NamedTuple):
    keys: tf.Tensor  # [batch, heads, time, width / heads]
    values: tf.Tensor


class BeamCache(NamedTuple):
    """Keys and values stay where they were computed, so that reordering a beam moves none.

    Their time axis holds every hypothesis of every step, and `lineage` hides the unrelated ones.
    """

    pasts: list[KeysValues]  # for each block
    lineage: tf.Tensor  # [batch, beam, steps × beam]: 0 at a hypothesis's ancestors, else MASKED


def _rows(x: tf.Tensor, width: int) -> tf.Tensor:
    return tf.reshape(x, [-1, width])


def dot_product_attention(
    queries: tf.Tensor, source: KeysValues, bias: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The attended values [batch, heads, n, width / heads] and weights [batch, heads, n, time]."""
    weights = tf.nn.softmax(matmul(queries, source.keys, transpose_b=True) + bias)
    return matmul(weights, source.values), weights


class Attention(Layer):
    def __init__(self, name: str, config: ModelConfig, rng: Generator) -> None:
        super().__init__(name)
        self.heads, self.width = config.transformer.heads, config.width
        self.depth = self.width // self.heads
        self.norm = LayerNorm(f"{name}.norm", self.width)
        self.query, self.key, self.value, self.out = (
            Linear(f"{name}.{part}", glorot(rng, self.width, self.width) * gain)
            for part, gain in (("query", 0.7), ("key", 0.7), ("value", 0.7), ("out", 1.0))
        )

    def _fused(self, *layers: Linear) -> Fused:
        """Keys come scaled by 1 / √depth."""
        parts = [
            [w * self.depth**-0.5 if layer is self.key else w for w in (layer.kernel, layer.bias)]
            for layer in layers
        ]
        return Fused(*(tf.concat(list(column), -1) for column in zip(*parts, strict=True)))

    def projections(self) -> Fused:
        """Queries, keys and values, for `to_self`."""
        return self._fused(self.query, self.key, self.value)

    def _heads(self, x: tf.Tensor, grid: Grid, layers: Fused) -> list[tf.Tensor]:
        """Each layer's projection [batch, heads, n, depth] of `x`, all in one product."""
        count = layers.bias.shape[0] // self.width
        apart = tf.reshape(project(x, *layers), [*grid, count, self.heads, self.depth])
        return tf.unstack(tf.transpose(apart, [2, 0, 3, 1, 4]))

    def _attend(
        self, queries: tf.Tensor, source: KeysValues, bias: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        attended, weights = dot_product_attention(queries, source, bias)
        return self.out(_rows(tf.transpose(attended, [0, 2, 1, 3]), self.width)), weights

    def keys_values(self, states: tf.Tensor) -> KeysValues:
        layers = self._fused(self.key, self.value)
        return KeysValues(*self._heads(_rows(states, self.width), shape_of(states)[:2], layers))

    def to_source(
        self, x: tf.Tensor, grid: Grid, source: KeysValues, bias: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Gives the output, and the weights."""
        queries = tf.reshape(self.query(self.norm(x)), [*grid, self.heads, self.depth])
        return self._attend(tf.transpose(queries, [0, 2, 1, 3]), source, bias)

    def to_self(
        self,
        x: tf.Tensor,
        grid: Grid,
        bias: tf.Tensor,
        past: KeysValues | None = None,
        projections: Fused | None = None,
    ) -> tuple[tf.Tensor, KeysValues]:
        """Attend to `past` followed by `x` itself. Gives the output, and those keys and values."""
        queries, *own = self._heads(self.norm(x), grid, projections or self.projections())
        if past is not None:
            own = [tf.concat(pair, 2) for pair in zip(past, own, strict=True)]
        return self._attend(queries, KeysValues(*own), bias)[0], KeysValues(*own)


class FeedForward(Layer):
    def __init__(self, name: str, config: ModelConfig, rng: Generator) -> None:
        super().__init__(name)
        width, inner = config.width, config.transformer.feed_forward
        self.norm = LayerNorm(f"{name}.norm", width)
        self.inner = Linear(f"{name}.inner", glorot(rng, width, inner))
        self.out = Linear(f"{name}.out", glorot(rng, inner, width))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.out(tf.nn.relu(self.inner(self.norm(x))))


class EncoderBlock(Layer):
    def __init__(self, name: str, config: ModelConfig, rng: Generator) -> None:
        super().__init__(name)
        self.rate = config.transformer.dropout
        self.self_attention = Attention(f"{name}.self_attention", config, rng)
        self.feed_forward = FeedForward(f"{name}.feed_forward", config, rng)

    def call(
        self, x: tf.Tensor, bias: tf.Tensor, *, grid: Grid, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        x += dropout(self.self_attention.to_self(x, grid, bias)[0], self.rate)
        return x + dropout(self.feed_forward(x), self.rate)


class DecoderBlock(Layer):
    def __init__(self, name: str, config: ModelConfig, rng: Generator) -> None:
        super().__init__(name)
        self.rate = config.transformer.dropout
        self.self_attention = Attention(f"{name}.self_attention", config, rng)
        self.cross_attention = Attention(f"{name}.cross_attention", config, rng)
        self.feed_forward = FeedForward(f"{name}.feed_forward", config, rng)

    def call(
        self,
        x: tf.Tensor,
        source: KeysValues,
        bias: tf.Tensor,
        own_bias: tf.Tensor,
        past: KeysValues | None = None,
        projections: Fused | None = None,
        *,
        grid: Grid,
        dropout: Dropout = NO_DROPOUT,
        edit: ContextEdit = tf.identity,
    ) -> tuple[Decoded, KeysValues]:
        """A whole target [batch, time] or, given `past`, one step [batch, beam]."""
        attended, past = self.self_attention.to_self(x, grid, own_bias, past, projections)
        x += dropout(attended, self.rate)
        contexts, weights = self.cross_attention.to_source(x, grid, source, bias)
        contexts = edit(contexts)
        x += dropout(contexts, self.rate)
        x += dropout(self.feed_forward(x), self.rate)
        return Decoded(x, tf.reduce_mean(weights, 1), contexts), past


class Positions(Layer):
    """Scales embeddings and adds keras-nlp's sinusoids."""

    def __init__(self, width: int) -> None:
        import keras_nlp  # takes seconds, which GRUs and exports need not pay

        super().__init__("positions")
        self.width = width
        self.sinusoids = keras_nlp.layers.SinePositionEncoding(dtype="float32")

    def table(self, time: int | tf.Tensor) -> tf.Tensor:
        """[time, width]"""
        return self.sinusoids(tf.zeros([1, time, self.width]))[0]

    def call(self, embedded: tf.Tensor, sinusoids: tf.Tensor | None = None) -> tf.Tensor:
        """Rows, from [batch, time, width] or, with one position's `sinusoids`, from a beam."""
        if sinusoids is None:
            sinusoids = self.table(shape_of(embedded)[1])
        return _rows(embedded * self.width**0.5 + sinusoids, self.width)


def _embeddings(rng: Generator, rows: int, width: int) -> np.ndarray:
    return rng.normal(0, width**-0.5, (rows, width))


class TransformerEncoder(Encoder):
    def __init__(self, config: ModelConfig, rows: int, rng: Generator) -> None:
        super().__init__("encoder")
        self.rate = config.transformer.dropout
        self.embeddings = self.weight("embeddings", _embeddings(rng, rows, config.width))
        self.positions = Positions(config.width)
        self.blocks = [
            EncoderBlock(f"block{i}", config, rng) for i in range(config.transformer.encoder_layers)
        ]
        self.norm = LayerNorm("norm", config.width)

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        x = dropout(self.positions(tf.gather(self.embeddings, ids)), self.rate)
        bias = padding_bias(lengths, ids)[:, None, None]
        grid, outputs = shape_of(ids), []
        for block in self.blocks:
            x = block(x, bias, grid=grid, dropout=dropout)
            outputs.append(x)
        layers = [tf.reshape(x, [*grid, x.shape[1]]) for x in (*outputs[:-1], self.norm(x))]
        return Encoded(layers[-1], lengths, tuple(layers))


class TransformerDecoder(Decoder):
    """Its attention, its context vectors and `edit` are those of the last block."""

    def __init__(self, config: ModelConfig, rows: int, rng: Generator) -> None:
        super().__init__("decoder", _embeddings(rng, rows, config.width), output=None)
        self.rate = config.transformer.dropout
        self.positions = Positions(config.width)
        self.blocks = [
            DecoderBlock(f"block{i}", config, rng) for i in range(config.transformer.decoder_layers)
        ]
        self.norm = LayerNorm("norm", config.width)

    def call(
        self,
        targets: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        edit: ContextEdit = tf.identity,
    ) -> Decoded:
        x = dropout(self.positions(tf.gather(self.embeddings, shift_right(targets))), self.rate)
        grid = shape_of(targets)
        time = tf.range(grid[1])
        causal = tf.where(time > time[:, None], MASKED, 0.0)
        memory, fresh = self._memory(states, lengths), [(None, None)] * len(self.blocks)
        return self._stack(x, grid, memory, causal, fresh, dropout, edit)[0]

    def start(self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor) -> tuple[Nest, Nest]:
        batch, attention = shape_of(states)[0], self.blocks[0].self_attention
        empty = tf.zeros([batch, attention.heads, 0, attention.depth])
        cache = BeamCache(
            [KeysValues(empty, empty) for _ in self.blocks], tf.zeros([batch, beam, 0])
        )
        return self._memory(states, lengths), cache

    def stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Step:
        sinusoids = self.positions.table(steps)
        projections = [block.self_attention.projections() for block in self.blocks]

        def step(
            previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
        ) -> tuple[Decoded, Nest]:
            x = self.positions(tf.gather(self.embeddings, previous), tf.gather(sinusoids, position))
            batch, beam = grid = shape_of(previous)
            itself = tf.one_hot(tf.tile(tf.range(beam)[None], [batch, 1]), beam, 0.0, MASKED)
            lineage = tf.concat([cache.lineage, itself], 2)
            known = list(zip(cache.pasts, projections, strict=True))
            decoded, pasts = self._stack(x, grid, memory, lineage[:, None], known, NO_DROPOUT, edit)
            return decoded, BeamCache(pasts, lineage)

        return step

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return cache._replace(lineage=tf.gather(cache.lineage, origins, batch_dims=1))

    def _memory(self, states: tf.Tensor, lengths: tf.Tensor) -> Nest:
        sources = [block.cross_attention.keys_values(states) for block in self.blocks]
        return sources, padding_bias(lengths, states)[:, None, None]

    def _stack(
        self,
        x: tf.Tensor,
        grid: Grid,
        memory: Nest,
        own_bias: tf.Tensor,
        known: Nest,
        dropout: Dropout,
        edit: ContextEdit,
    ) -> tuple[Decoded, Nest]:
        """`known` has each block's `past` and `projections`."""
        sources, bias = memory
        pasts = []
        for block, source, own in zip(self.blocks, sources, known, strict=True):
            change = edit if block is self.blocks[-1] else tf.identity
            decoded, past = block(
                x, source, bias, own_bias, *own, grid=grid, dropout=dropout, edit=change
            )
            x = decoded.features
            pasts.append(past)
        features, contexts = (
            tf.reshape(rows, [*grid, x.shape[1]]) for rows in (self.norm(x), decoded.contexts)
        )
        return Decoded(features, decoded.attention, contexts), pasts
