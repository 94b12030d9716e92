"""The Transformer (Vaswani et al. 2017), normalised before each sublayer.

The blocks compute what keras-nlp's do with `normalize_first=True`. They are our own because
those return no context vectors and keep their dropout state on the layer.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.random import Generator

from tfnmt.config import ModelConfig
from tfnmt.models.interface import (
    ContextEdit,
    Decoded,
    Decoder,
    Encoded,
    Encoder,
    Nest,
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
    shape_of,
)


class KeysValues(NamedTuple):
    keys: tf.Tensor  # [..., heads, time, width / heads]
    values: tf.Tensor


def scaled_dot_product_attention(
    queries: tf.Tensor, source: KeysValues, bias: tf.Tensor | float
) -> tuple[tf.Tensor, tf.Tensor]:
    """The attended values [..., heads, n, width / heads] and weights [..., heads, n, time]."""
    scores = tf.matmul(queries * queries.shape[-1] ** -0.5, source.keys, transpose_b=True)
    weights = tf.nn.softmax(scores + bias)
    return tf.matmul(weights, source.values), weights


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

    def split(self, x: tf.Tensor) -> tf.Tensor:
        """[batch, n, width] to [batch, heads, n, depth]."""
        return tf.transpose(tf.reshape(x, [*shape_of(x)[:2], self.heads, self.depth]), [0, 2, 1, 3])

    def keys_values(self, x: tf.Tensor) -> KeysValues:
        return KeysValues(self.split(self.key(x)), self.split(self.value(x)))

    def call(
        self, x: tf.Tensor, source: KeysValues, bias: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Attend from normalised `x` [batch, n, width]. Gives the output, and the weights."""
        attended, weights = scaled_dot_product_attention(self.split(self.query(x)), source, bias)
        return self.out(tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), shape_of(x))), weights

    def to_self(self, x: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
        x = self.norm(x)
        return self(x, self.keys_values(x), bias)[0]

    def to_past(self, x: tf.Tensor, past: KeysValues) -> tuple[tf.Tensor, KeysValues]:
        """One step of causal self-attention for `x` [batch, beam, width], and the longer past."""
        x = self.norm(x)
        shape = [*shape_of(x)[:2], self.heads, 1, self.depth]
        past = KeysValues(
            tf.concat([past.keys, tf.reshape(self.key(x), shape)], -2),
            tf.concat([past.values, tf.reshape(self.value(x), shape)], -2),
        )
        attended, _ = scaled_dot_product_attention(tf.reshape(self.query(x), shape), past, 0.0)
        return self.out(tf.reshape(attended, shape_of(x))), past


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

    def call(self, x: tf.Tensor, bias: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        x += dropout(self.self_attention.to_self(x, bias), self.rate)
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
        past: KeysValues | None = None,
        dropout: Dropout = NO_DROPOUT,
        edit: ContextEdit = tf.identity,
    ) -> tuple[Decoded, KeysValues | None]:
        """A whole target [batch, time, width] or, given `past`, one step [batch, beam, width]."""
        if past is None:
            time = tf.range(shape_of(x)[1])
            attended = self.self_attention.to_self(x, tf.where(time > time[:, None], MASKED, 0.0))
        else:
            attended, past = self.self_attention.to_past(x, past)
        x += dropout(attended, self.rate)
        contexts, weights = self.cross_attention(self.cross_attention.norm(x), source, bias)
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

    def call(self, embedded: tf.Tensor, step: tf.Tensor | None = None) -> tf.Tensor:
        """`embedded` is [batch, time, width] or, all at position `step`, [batch, beam, width]."""
        time, start = (shape_of(embedded)[1], 0) if step is None else (1, step)
        sinusoids = self.sinusoids(tf.zeros([1, time, self.width]), start_index=start)
        return embedded * self.width**0.5 + sinusoids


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
        layers = []
        for block in self.blocks:
            x = block(x, bias, dropout=dropout)
            layers.append(x)
        states = self.norm(x)
        return Encoded(states, lengths, (*layers[:-1], states))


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
        no_cache = [None] * len(self.blocks)
        return self._stack(x, self._memory(states, lengths), no_cache, dropout, edit)[0]

    def start(self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor) -> tuple[Nest, Nest]:
        attention = self.blocks[0].self_attention
        empty = tf.zeros([shape_of(states)[0], beam, attention.heads, 0, attention.depth])
        return self._memory(states, lengths), [KeysValues(empty, empty) for _ in self.blocks]

    def step(
        self,
        previous: tf.Tensor,
        position: tf.Tensor,
        memory: Nest,
        cache: Nest,
        edit: ContextEdit = tf.identity,
    ) -> tuple[Decoded, Nest]:
        x = self.positions(tf.gather(self.embeddings, previous), step=position)
        return self._stack(x, memory, cache, NO_DROPOUT, edit)

    def _memory(self, states: tf.Tensor, lengths: tf.Tensor) -> Nest:
        sources = [block.cross_attention.keys_values(states) for block in self.blocks]
        return sources, padding_bias(lengths, states)[:, None, None]

    def _stack(
        self, x: tf.Tensor, memory: Nest, cache: Nest, dropout: Dropout, edit: ContextEdit
    ) -> tuple[Decoded, Nest]:
        sources, bias = memory
        longer = []
        for block, source, past in zip(self.blocks, sources, cache, strict=True):
            change = edit if block is self.blocks[-1] else tf.identity
            decoded, past = block(x, source, bias, past=past, dropout=dropout, edit=change)
            x = decoded.features
            longer.append(past)
        return decoded._replace(features=self.norm(x)), longer
