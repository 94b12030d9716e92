"""Nematus's bidirectional GRU encoder and conditional GRU decoder (Sennrich et al. 2017).

`docs/papers.md` has the equations. Whatever does not depend on the previous state (input
projections, attention keys, the readout) is computed for all positions outside the time loop.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.random import Generator

from tfnmt.config import GruConfig, ModelConfig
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
    NO_DROPOUT,
    Dropout,
    Layer,
    LayerNorm,
    Linear,
    glorot,
    masked,
    mean_pool,
    padding_bias,
)


def _normal(rng: Generator, *shape: int) -> np.ndarray:
    return rng.normal(0, 0.01, shape)


def _orthogonal(rng: Generator, size: int, blocks: int) -> np.ndarray:
    return np.hstack([np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(blocks)])


class NormalizedLinear(Linear):
    """N(x·W + b), where N is layer normalisation or the identity."""

    def __init__(
        self, name: str, kernel: np.ndarray, config: GruConfig, *, bias: bool = True
    ) -> None:
        super().__init__(name, kernel, bias=bias)
        self.norm = LayerNorm(f"{name}.norm", kernel.shape[1]) if config.layer_norm else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = super().call(x)
        return y if self.norm is None else self.norm(y)


class Projected(NamedTuple):
    """A cell's input, already multiplied into the gates and into the candidate."""

    gates: tf.Tensor  # [..., 2 × state], ordered reset, update
    candidate: tf.Tensor  # [..., state]


class Cell(Layer):
    """A GRU cell. Nematus's two kinds differ only in the side that has the biases."""

    def __init__(
        self, name: str, inputs: int, config: GruConfig, rng: Generator, *, input_bias: bool = True
    ) -> None:
        super().__init__(name)
        self.size = size = config.state
        self.input_gates, self.input_candidate = (
            NormalizedLinear(
                f"{name}.input_{part}", _normal(rng, inputs, n * size), config, bias=input_bias
            )
            for part, n in (("gates", 2), ("candidate", 1))
        )
        self.state_gates, self.state_candidate = (
            NormalizedLinear(
                f"{name}.state_{part}", _orthogonal(rng, size, n), config, bias=not input_bias
            )
            for part, n in (("gates", 2), ("candidate", 1))
        )

    def read(self, x: tf.Tensor) -> Projected:
        return Projected(self.input_gates(x), self.input_candidate(x))

    def call(self, x: Projected, state: tf.Tensor, keep: tf.Tensor | None = None) -> tf.Tensor:
        """The next state. The dropout mask `keep` spares the part that is carried over."""
        seen = masked(state, keep)
        reset, update = tf.split(tf.sigmoid(x.gates + self.state_gates(seen)), 2, axis=-1)
        candidate = tf.tanh(x.candidate + reset * self.state_candidate(seen))
        return candidate + update * (state - candidate)


def _drop_words(x: tf.Tensor, rate: float, dropout: Dropout) -> tf.Tensor:
    """Source and target dropout: whole embeddings of `x` [batch, time, size], place by place."""
    return masked(x, dropout.mask([*shape_of(x)[:2], 1], rate))


def _drop_units(x: tf.Tensor, rate: float, dropout: Dropout) -> tf.Tensor:
    """Embedding and hidden dropout: one mask for all positions of a sentence."""
    return masked(x, dropout.mask([shape_of(x)[0], 1, x.shape[-1]], rate))


def _swap(x: tf.Tensor) -> tf.Tensor:
    """[batch, time, size] to [time, batch, size], and back."""
    return tf.transpose(x, [1, 0, 2])


def _reverse(x: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.reverse_sequence(x, lengths, seq_axis=1, batch_axis=0)


class GruEncoder(Encoder):
    def __init__(self, config: ModelConfig, rows: int, rng: Generator) -> None:
        super().__init__("encoder")
        self.settings = gru = config.gru
        self.embeddings = self.weight("embeddings", _normal(rng, rows, gru.embedding))
        self.forward = Cell("forward", gru.embedding, gru, rng)
        self.backward = Cell("backward", gru.embedding, gru, rng)
        # Brings the annotations to the width and the scale of a Transformer's states.
        self.adapter = []
        if config.architectures != {"gru"} or config.width != 2 * gru.state:
            self.adapter = [
                Linear("projection", glorot(rng, 2 * gru.state, config.width)),
                LayerNorm("norm", config.width),
            ]

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        x = _drop_words(tf.gather(self.embeddings, ids), self.settings.dropout_source, dropout)
        forward = self._run(self.forward, x, dropout)
        backward = _reverse(self._run(self.backward, _reverse(x, lengths), dropout), lengths)
        states = annotations = tf.concat([forward, backward], -1)
        for layer in self.adapter:
            states = layer(states)
        return Encoded(states, lengths, (annotations, states) if self.adapter else (states,))

    def _run(self, cell: Cell, x: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        shape = [shape_of(x)[0], cell.size]
        keep = dropout.mask(shape, self.settings.dropout_hidden)
        inputs = cell.read(_swap(_drop_units(x, self.settings.dropout_embedding, dropout)))
        return _swap(tf.scan(lambda state, x: cell(x, state, keep=keep), inputs, tf.zeros(shape)))


class Memory(NamedTuple):
    annotations: tf.Tensor  # [batch, time, width]
    keys: tf.Tensor  # [batch, 1, time, width]
    bias: tf.Tensor  # [batch, 1, time]


class _Masks(NamedTuple):
    """Hidden dropout inside the time loop: each [batch, 1, size], or None."""

    first_state: tf.Tensor | None = None
    query: tf.Tensor | None = None
    context: tf.Tensor | None = None
    second_state: tf.Tensor | None = None


class GruDecoder(Decoder):
    def __init__(self, config: ModelConfig, rows: int, rng: Generator) -> None:
        gru, width = config.gru, config.width
        output = None if gru.tied_embeddings else _normal(rng, rows, gru.embedding)
        super().__init__("decoder", _normal(rng, rows, gru.embedding), output)
        self.settings, self.width = gru, width
        self.initial = NormalizedLinear("initial", _normal(rng, width, gru.state), gru)
        self.first = Cell("first", gru.embedding, gru, rng)
        self.key = NormalizedLinear("attention.key", _normal(rng, width, width), gru)
        self.query = NormalizedLinear(
            "attention.query", _normal(rng, gru.state, width), gru, bias=False
        )
        self.energy = self.weight("attention_energy", _normal(rng, width, 1))
        self.second = Cell("second", width, gru, rng, input_bias=False)
        self.from_state, self.from_previous, self.from_context = (
            NormalizedLinear(f"readout.{part}", _normal(rng, size, gru.embedding), gru)
            for part, size in (
                ("state", gru.state),
                ("previous", gru.embedding),
                ("context", width),
            )
        )

    def initial_state(self, states: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        """[batch, 1, state], from the mean annotation."""
        mean = mean_pool(states, lengths)[:, None]
        return tf.tanh(self.initial(_drop_units(mean, self.settings.dropout_hidden, dropout)))

    def attend(self, state: tf.Tensor, memory: Memory) -> tuple[tf.Tensor, tf.Tensor]:
        """Context vectors [batch, n, width] and weights [batch, n, time] for `n` states."""
        hidden = tf.tanh(memory.keys + self.query(state)[:, :, None])
        weights = tf.nn.softmax(tf.squeeze(project(hidden, self.energy), -1) + memory.bias)
        return matmul(weights, memory.annotations), weights

    def conditional_gru(
        self, x: Projected, state: tf.Tensor, memory: Memory, keep: _Masks, edit: ContextEdit
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One transition: the new state, the attention weights and the context vector."""
        state = self.first(x, state, keep=keep.first_state)
        context, weights = self.attend(masked(state, keep.query), memory)
        context = edit(context)
        x = self.second.read(masked(context, keep.context))
        return self.second(x, state, keep=keep.second_state), weights, context

    def readout(
        self, state: tf.Tensor, previous: tf.Tensor, context: tf.Tensor, dropout: Dropout
    ) -> tf.Tensor:
        hidden, embedding = self.settings.dropout_hidden, self.settings.dropout_embedding
        total = (
            self.from_state(_drop_units(state, hidden, dropout))
            + self.from_previous(_drop_units(previous, embedding, dropout))
            + self.from_context(_drop_units(context, hidden, dropout))
        )
        return _drop_units(tf.tanh(total), hidden, dropout)

    def call(
        self,
        targets: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        edit: ContextEdit = tf.identity,
    ) -> Decoded:
        gru = self.settings
        batch, source_time, _ = shape_of(states)
        previous = self._embed(shift_right(targets), tf.range(shape_of(targets)[1])[:, None])
        previous = _drop_words(previous, gru.dropout_target, dropout)
        inputs = _swap(_drop_units(previous, gru.dropout_embedding, dropout))[:, :, None]
        memory = self._memory(states, lengths, dropout)
        sizes = (gru.state, gru.state, self.width, gru.state)
        keep = _Masks(*(dropout.mask([batch, 1, size], gru.dropout_hidden) for size in sizes))
        before = (
            self.initial_state(states, lengths, dropout),
            tf.zeros([batch, 1, source_time]),
            tf.zeros([batch, 1, self.width]),
        )
        steps = tf.scan(
            lambda last, x: self.conditional_gru(x, last[0], memory, keep, edit),
            self.first.read(inputs),
            before,
        )
        state, weights, contexts = (_swap(tf.squeeze(part, 2)) for part in steps)
        return Decoded(self.readout(state, previous, contexts, dropout), weights, contexts)

    def start(self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor) -> tuple[Nest, Nest]:
        state = tf.tile(self.initial_state(states, lengths, NO_DROPOUT), [1, beam, 1])
        return self._memory(states, lengths, NO_DROPOUT), state

    def stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Step:
        def step(
            previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
        ) -> tuple[Decoded, Nest]:
            embedded = self._embed(previous, position)
            x = self.first.read(embedded)
            state, weights, context = self.conditional_gru(x, cache, memory, _Masks(), edit)
            features = self.readout(state, embedded, context, NO_DROPOUT)
            return Decoded(features, weights, context), state

        return step

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return tf.gather(cache, origins, batch_dims=1)

    def _embed(self, previous: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        """Nematus has no BOS: the first word follows the zero vector."""
        return tf.gather(self.embeddings, previous) * tf.cast(position > 0, tf.float32)

    def _memory(self, states: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> Memory:
        keys = self.key(_drop_units(states, self.settings.dropout_hidden, dropout))
        return Memory(states, keys[:, None], padding_bias(lengths, states)[:, None])
