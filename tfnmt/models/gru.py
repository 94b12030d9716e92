"""Nematus's bidirectional GRU encoder and conditional GRU decoder (Sennrich et al. 2017).

`docs/papers.md` has the equations. Whatever does not depend on the previous state (input
projections, attention keys, the readout) is computed for all positions outside the time loop.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.models.arithmetic import cast_beforehand, matmul, project, shape_of
from tfnmt.models.gru_cells import Cell, Maker, Projected
from tfnmt.models.interface import ContextEdit, Decoded, LayeredEncoder, Nest, Stepper, TableDecoder
from tfnmt.models.layers import (
    NO_DROPOUT,
    Dropout,
    add_weight,
    dropout_if,
    masked,
    mean_pool,
    padding_bias,
)

Initialization = Literal["glorot", "nematus"]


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


class GruEncoder(LayeredEncoder, type_name="gru"):
    """Its states have the width 2 × `state_dim`."""

    def __init__(
        self,
        vocabulary_size: int,
        embedding_dim: int = 128,
        state_dim: int = 128,
        layer_norm: bool = True,
        embedding_dropout: float = 0.0,
        hidden_dropout: float = 0.0,
        word_dropout: float = 0.0,
        initialization: Initialization = "glorot",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        make = Maker(np.random.default_rng(seed), initialization, layer_norm)
        self.embedding_dropout, self.hidden_dropout = embedding_dropout, hidden_dropout
        self.word_dropout = word_dropout
        self.embeddings = add_weight(self, "embeddings", make.table(vocabulary_size, embedding_dim))
        self.forward = Cell("forward", embedding_dim, state_dim, make)
        self.backward = Cell("backward", embedding_dim, state_dim, make)

    def layer_states(
        self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        dropout = dropout_if(training, self.seeds)
        x = _drop_words(tf.gather(self.embeddings, ids), self.word_dropout, dropout)
        forward = self._run(self.forward, x, dropout)
        backward = _reverse(self._run(self.backward, _reverse(x, lengths), dropout), lengths)
        return [tf.concat([forward, backward], -1)]

    def _run(self, cell: Cell, x: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        shape = [shape_of(x)[0], cell.size]
        keep = dropout.mask(shape, self.hidden_dropout)
        inputs = cell.read(_swap(_drop_units(x, self.embedding_dropout, dropout)))
        with cast_beforehand([cell.state_gates.kernel, cell.state_candidate.kernel]):
            states = tf.scan(lambda state, x: cell(x, state, keep=keep), inputs, tf.zeros(shape))
        return _swap(states)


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


class GruDecoder(TableDecoder, type_name="gru"):
    """`hidden_dim` is the width of the states that it reads."""

    def __init__(
        self,
        vocabulary_size: int,
        hidden_dim: int = 256,
        embedding_dim: int = 128,
        state_dim: int = 128,
        layer_norm: bool = True,
        tied_embeddings: bool = True,
        embedding_dropout: float = 0.0,
        hidden_dropout: float = 0.0,
        word_dropout: float = 0.0,
        initialization: Initialization = "glorot",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        make = Maker(np.random.default_rng(seed), initialization, layer_norm)
        output = None if tied_embeddings else make.table(vocabulary_size, embedding_dim)
        super().__init__(make.table(vocabulary_size, embedding_dim), output, **kwargs)
        self.width, self.state_dim = hidden_dim, state_dim
        self.embedding_dropout, self.hidden_dropout = embedding_dropout, hidden_dropout
        self.word_dropout = word_dropout
        self.initial = make.linear("initial", hidden_dim, state_dim)
        self.first = Cell("first", embedding_dim, state_dim, make)
        self.key = make.linear("attention.key", hidden_dim, hidden_dim)
        self.query = make.linear("attention.query", state_dim, hidden_dim, bias=False)
        self.energy = add_weight(self, "attention_energy", make.kernel(hidden_dim, 1))
        self.second = Cell("second", hidden_dim, state_dim, make, input_bias=False)
        self.from_state = make.linear("readout.state", state_dim, embedding_dim)
        self.from_previous = make.linear("readout.previous", embedding_dim, embedding_dim)
        self.from_context = make.linear("readout.context", hidden_dim, embedding_dim)

    def initial_state(self, states: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        """[batch, 1, state], from the mean annotation."""
        mean = mean_pool(states, lengths)[:, None]
        return tf.tanh(self.initial(_drop_units(mean, self.hidden_dropout, dropout)))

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
        hidden, embedding = self.hidden_dropout, self.embedding_dropout
        total = (
            self.from_state(_drop_units(state, hidden, dropout))
            + self.from_previous(_drop_units(previous, embedding, dropout))
            + self.from_context(_drop_units(context, hidden, dropout))
        )
        return _drop_units(tf.tanh(total), hidden, dropout)

    def teacher_forced(
        self,
        previous: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor,
        training: bool = False,
        edit: ContextEdit = tf.identity,
    ) -> Decoded:
        dropout = dropout_if(training, self.seeds)
        batch, source_time, _ = shape_of(states)
        embedded = self._embed(previous, tf.range(shape_of(previous)[1])[:, None])
        embedded = _drop_words(embedded, self.word_dropout, dropout)
        inputs = _swap(_drop_units(embedded, self.embedding_dropout, dropout))[:, :, None]
        memory = self._memory(states, lengths, dropout)
        sizes = (self.state_dim, self.state_dim, self.width, self.state_dim)
        keep = _Masks(*(dropout.mask([batch, 1, size], self.hidden_dropout) for size in sizes))
        before = (
            self.initial_state(states, lengths, dropout),
            tf.zeros([batch, 1, source_time]),
            tf.zeros([batch, 1, self.width]),
        )
        read, in_the_loop = self.first.read(inputs), (self.first, self.query, self.second)
        kernels = [one for layer in in_the_loop for one in layer.weights if one.name == "kernel"]
        with cast_beforehand([*kernels, self.energy, memory.annotations]):
            steps = tf.scan(
                lambda last, x: self.conditional_gru(x, last[0], memory, keep, edit), read, before
            )
        state, weights, contexts = (_swap(tf.squeeze(part, 2)) for part in steps)
        return Decoded(self.readout(state, embedded, contexts, dropout), weights, contexts)

    def start_search(
        self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor
    ) -> tuple[Nest, Nest]:
        state = tf.tile(self.initial_state(states, lengths, NO_DROPOUT), [1, beam, 1])
        return self._memory(states, lengths, NO_DROPOUT), state

    def make_stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Stepper:
        def step(
            previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
        ) -> tuple[Decoded, Nest]:
            embedded = self._embed(previous, position)
            x = self.first.read(embedded)
            state, weights, context = self.conditional_gru(x, cache, memory, _Masks(), edit)
            features = self.readout(state, embedded, context, NO_DROPOUT)
            return Decoded(features, weights, context), state

        return step

    def _embed(self, previous: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        """Nematus has no BOS: the first word follows the zero vector."""
        return tf.gather(self.embeddings, previous) * tf.cast(position > 0, tf.float32)

    def _memory(self, states: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> Memory:
        keys = self.key(_drop_units(states, self.hidden_dropout, dropout))
        return Memory(states, keys[:, None], padding_bias(lengths, states)[:, None])
