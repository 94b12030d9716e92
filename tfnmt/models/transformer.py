"""The Transformer's encoder and decoder (Vaswani et al. 2017)."""

from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.models.arithmetic import shape_of
from tfnmt.models.blocks import BlockShape, DecoderBlock, EncoderBlock, Grid, KeysValues, as_rows
from tfnmt.models.interface import ContextEdit, Decoded, LayeredEncoder, Nest, Stepper, TableDecoder
from tfnmt.models.layers import (
    MASKED,
    NO_DROPOUT,
    Dropout,
    LayerNorm,
    add_weight,
    dropout_if,
    padding_bias,
)

Activation = Literal["relu", "swish", "gelu"]
Sinusoids = Literal["interleaved", "marian"]


def sinusoids(time: int | tf.Tensor, width: int, order: Sinusoids) -> tf.Tensor:
    """The position encodings [time, width] of §3.5.

    Marian has all sines before all cosines, and its lowest frequency is exactly 1 / 10,000.
    """
    if order == "interleaved":
        pair, is_cosine = divmod(np.arange(width), 2)
        exponents = 2 * pair / width
    else:
        is_cosine, pair = divmod(np.arange(width), width // 2)
        exponents = pair / (width // 2 - 1)
    frequencies = (10_000.0**-exponents).astype(np.float32)
    angles = tf.range(time, dtype=tf.float32)[:, None] * frequencies
    return tf.where(is_cosine == 1, tf.cos(angles), tf.sin(angles))


def _embeddings(rng: np.random.Generator, rows: int, width: int) -> np.ndarray:
    return rng.normal(0, width**-0.5, (rows, width))


class TransformerEncoder(LayeredEncoder, type_name="transformer"):
    """Without `normalize_first`, each layer norm follows its sum, and there is no last one."""

    def __init__(
        self,
        vocabulary_size: int,
        hidden_dim: int = 128,
        num_layers: int = 3,
        num_heads: int = 4,
        intermediate_dim: int = 512,
        dropout: float = 0.0,
        activation: Activation = "relu",
        normalize_first: bool = True,
        positions: Sinusoids = "interleaved",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rng = np.random.default_rng(seed)
        shape = BlockShape(
            hidden_dim, num_heads, intermediate_dim, dropout, activation, normalize_first
        )
        self.hidden_dim, self.rate, self.positions = hidden_dim, dropout, positions
        table = _embeddings(rng, vocabulary_size, hidden_dim)
        self.embeddings = add_weight(self, "embeddings", table)
        self.blocks = [EncoderBlock(f"block{i}", shape, rng) for i in range(num_layers)]
        self.norm = LayerNorm("norm", hidden_dim) if normalize_first else None

    def layer_states(
        self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        dropout, width, grid = dropout_if(training, self.seeds), self.hidden_dim, shape_of(ids)
        x = tf.gather(self.embeddings, ids) * width**0.5 + sinusoids(grid[1], width, self.positions)
        x = dropout(as_rows(x, width), self.rate)
        bias, outputs = padding_bias(lengths, ids)[:, None, None], []
        for block in self.blocks:
            x = block(x, bias, grid=grid, dropout=dropout)
            outputs.append(x)
        if self.norm:
            outputs[-1] = self.norm(x)
        return [tf.reshape(rows, [*grid, width]) for rows in outputs]


class BeamCache(NamedTuple):
    """Keys and values stay where they were computed, so that reordering a beam moves none.

    Their time axis holds every hypothesis of every step, and `lineage` hides the unrelated ones.
    """

    pasts: list[KeysValues]  # for each block
    lineage: tf.Tensor  # [batch, beam, steps × beam]: 0 at a hypothesis's ancestors, else MASKED


class TransformerDecoder(TableDecoder, type_name="transformer"):
    """Its attention, its context vectors and `edit` are those of the last block.

    With `zero_start`, the first position reads zeros in place of a symbol's embedding.
    """

    def __init__(
        self,
        vocabulary_size: int,
        hidden_dim: int = 128,
        num_layers: int = 3,
        num_heads: int = 4,
        intermediate_dim: int = 512,
        dropout: float = 0.0,
        activation: Activation = "relu",
        normalize_first: bool = True,
        positions: Sinusoids = "interleaved",
        tied_embeddings: bool = True,
        zero_start: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        rng = np.random.default_rng(seed)
        table = _embeddings(rng, vocabulary_size, hidden_dim)
        output = None if tied_embeddings else _embeddings(rng, vocabulary_size, hidden_dim)
        super().__init__(table, output, **kwargs)
        shape = BlockShape(
            hidden_dim, num_heads, intermediate_dim, dropout, activation, normalize_first
        )
        self.hidden_dim, self.rate, self.positions = hidden_dim, dropout, positions
        self.zero_start = zero_start
        self.blocks = [DecoderBlock(f"block{i}", shape, rng) for i in range(num_layers)]
        self.norm = LayerNorm("norm", hidden_dim) if normalize_first else None

    def teacher_forced(
        self,
        previous: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor,
        training: bool = False,
        edit: ContextEdit = tf.identity,
    ) -> Decoded:
        dropout, grid = dropout_if(training, self.seeds), shape_of(previous)
        time = tf.range(grid[1])
        encodings = sinusoids(grid[1], self.hidden_dim, self.positions)
        x = dropout(self._embed(previous, time[:, None], encodings), self.rate)
        causal = tf.where(time > time[:, None], MASKED, 0.0)
        memory, fresh = self._memory(states, lengths), [(None, None)] * len(self.blocks)
        return self._stack(x, grid, memory, causal, fresh, dropout, edit)[0]

    def start_search(
        self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor
    ) -> tuple[Nest, Nest]:
        batch, attention = shape_of(states)[0], self.blocks[0].self_attention
        empty = tf.zeros([batch, attention.heads, 0, attention.depth])
        pasts = [KeysValues(empty, empty) for _ in self.blocks]
        return self._memory(states, lengths), BeamCache(pasts, tf.zeros([batch, beam, 0]))

    def make_stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Stepper:
        encodings = sinusoids(steps, self.hidden_dim, self.positions)
        projections = [block.projections() for block in self.blocks]

        def step(
            previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
        ) -> tuple[Decoded, Nest]:
            x = self._embed(previous, position, tf.gather(encodings, position))
            batch, beam = grid = shape_of(previous)
            itself = tf.one_hot(tf.tile(tf.range(beam)[None], [batch, 1]), beam, 0.0, MASKED)
            lineage = tf.concat([cache.lineage, itself], 2)
            known = list(zip(cache.pasts, projections, strict=True))
            decoded, pasts = self._stack(x, grid, memory, lineage[:, None], known, NO_DROPOUT, edit)
            return decoded, BeamCache(pasts, lineage)

        return step

    def reorder_cache(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return cache._replace(lineage=tf.gather(cache.lineage, origins, batch_dims=1))

    def _embed(self, previous: tf.Tensor, position: tf.Tensor, encodings: tf.Tensor) -> tf.Tensor:
        embedded = tf.gather(self.embeddings, previous) * self.hidden_dim**0.5
        if self.zero_start:
            embedded *= tf.cast(position > 0, tf.float32)
        return as_rows(embedded + encodings, self.hidden_dim)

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
        for block, source, (past, projections) in zip(self.blocks, sources, known, strict=True):
            change = edit if block is self.blocks[-1] else tf.identity
            decoded, past = block(
                x,
                source,
                bias,
                own_bias,
                past,
                projections=projections,
                grid=grid,
                dropout=dropout,
                edit=change,
            )
            x = decoded.features
            pasts.append(past)
        features = self.norm(x) if self.norm else x
        shape = [*grid, self.hidden_dim]
        return Decoded(
            tf.reshape(features, shape), decoded.attention, tf.reshape(decoded.contexts, shape)
        ), pasts
