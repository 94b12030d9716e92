"""The Transformer's encoder and decoder (Vaswani et al. 2017)."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config.transformer import Activation, Positions, Variant
from tfnmt.models.arithmetic import shape_of
from tfnmt.models.blocks import BlockShape, DecoderBlock, EncoderBlock, Grid, KeysValues, as_rows
from tfnmt.models.interface import ContextEdit, Decoded, LayeredEncoder, Nest, Stepper, TableDecoder
from tfnmt.models.layers import (
    MASKED,
    NO_DROPOUT,
    Dropout,
    add_weight,
    dropout_if,
    generator,
    padding_bias,
)
from tfnmt.models.positions import Positioning


def _embeddings(rng: np.random.Generator, rows: int, width: int) -> np.ndarray:
    return rng.normal(0, width**-0.5, (rows, width))


class TransformerEncoder(LayeredEncoder, type_name="transformer"):
    """Without `normalize_first`, each layer norm follows its sum, and there is no last one.

    `variant` says how a published model differs: `config.transformer.Variant` lists its keys.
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
        positions: Positions = "interleaved",
        seed: int | None = None,
        variant: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rng = generator(seed)
        own = Variant(**variant or {})
        shape = BlockShape(
            hidden_dim, num_heads, intermediate_dim, dropout, activation, normalize_first, own
        )
        self.hidden_dim, self.rate = hidden_dim, dropout
        self.embedding_scale = hidden_dim**0.5 if own.scale_embeddings else 1.0
        table = _embeddings(rng, vocabulary_size, hidden_dim)
        self.embeddings = add_weight(self, "embeddings", table)
        self.blocks = [EncoderBlock(f"block{i}", shape, rng) for i in range(num_layers)]
        self.norm = shape.norm("norm") if normalize_first else None
        self.embedding_norm = shape.norm("embedding_norm") if own.embedding_norm else None
        self.positions = Positioning(positions, shape, rng, causal=False)

    def layer_states(
        self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        dropout, width, grid = dropout_if(training, self.seeds), self.hidden_dim, shape_of(ids)
        x = tf.gather(self.embeddings, ids) * self.embedding_scale
        x = as_rows(x + self.positions.encodings(grid[1]), width)
        x = dropout(self.embedding_norm(x) if self.embedding_norm else x, self.rate)
        time, outputs = tf.range(grid[1]), []
        bias = self.positions.biased(padding_bias(lengths, ids)[:, None, None], time, time)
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
    places: tf.Tensor  # [batch, steps × beam]: the position of each key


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
        positions: Positions = "interleaved",
        tied_embeddings: bool = True,
        zero_start: bool = False,
        seed: int | None = None,
        variant: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        rng = generator(seed)
        table = _embeddings(rng, vocabulary_size, hidden_dim)
        output = None if tied_embeddings else _embeddings(rng, vocabulary_size, hidden_dim)
        super().__init__(table, output, **kwargs)
        own = Variant(**variant or {})
        shape = BlockShape(
            hidden_dim, num_heads, intermediate_dim, dropout, activation, normalize_first, own
        )
        self.hidden_dim, self.rate = hidden_dim, dropout
        self.embedding_scale = hidden_dim**0.5 if own.scale_embeddings else 1.0
        self.zero_start, self.scale_output = zero_start, own.scale_output
        self.blocks = [DecoderBlock(f"block{i}", shape, rng) for i in range(num_layers)]
        self.norm = shape.norm("norm") if normalize_first else None
        self.embedding_norm = shape.norm("embedding_norm") if own.embedding_norm else None
        self.positions = Positioning(positions, shape, rng, causal=True)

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
        encodings = self.positions.encodings(grid[1])
        x = dropout(self._embed(previous, time[:, None], encodings), self.rate)
        causal = self.positions.biased(tf.where(time > time[:, None], MASKED, 0.0), time, time)
        memory, fresh = self._memory(states, lengths), [(None, None)] * len(self.blocks)
        return self._stack(x, grid, memory, causal, fresh, dropout, edit)[0]

    def start_search(
        self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor
    ) -> tuple[Nest, Nest]:
        batch, attention = shape_of(states)[0], self.blocks[0].self_attention
        empty = tf.zeros([batch, attention.heads, 0, attention.depth])
        pasts = [KeysValues(empty, empty) for _ in self.blocks]
        cache = BeamCache(pasts, tf.zeros([batch, beam, 0]), tf.zeros([batch, 0], tf.int32))
        return self._memory(states, lengths), cache

    def make_stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Stepper:
        encodings = self.positions.encodings(steps)
        projections = [block.projections() for block in self.blocks]

        def step(
            previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
        ) -> tuple[Decoded, Nest]:
            x = self._embed(previous, position, tf.gather(encodings, position))
            batch, beam = grid = shape_of(previous)
            itself = tf.one_hot(tf.tile(tf.range(beam)[None], [batch, 1]), beam, 0.0, MASKED)
            lineage = tf.concat([cache.lineage, itself], 2)
            places, known = cache.places, list(zip(cache.pasts, projections, strict=True))
            bias = lineage[:, None]
            if self.positions.is_relative:
                places = tf.concat([places, tf.fill([batch, beam], position)], 1)
                bias = self.positions.biased(bias, position[None], places[0])
            decoded, pasts = self._stack(x, grid, memory, bias, known, NO_DROPOUT, edit)
            return decoded, BeamCache(pasts, lineage, places)

        return step

    def reorder_cache(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return cache._replace(lineage=tf.gather(cache.lineage, origins, batch_dims=1))

    def _embed(self, previous: tf.Tensor, position: tf.Tensor, encodings: tf.Tensor) -> tf.Tensor:
        embedded = tf.gather(self.embeddings, previous) * self.embedding_scale
        if self.zero_start:
            embedded *= tf.cast(position > 0, tf.float32)
        x = as_rows(embedded + encodings, self.hidden_dim)
        return self.embedding_norm(x) if self.embedding_norm else x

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
        if self.scale_output:
            features *= self.hidden_dim**-0.5
        shape = [*grid, self.hidden_dim]
        return Decoded(
            tf.reshape(features, shape), decoded.attention, tf.reshape(decoded.contexts, shape)
        ), pasts
