"""What the training loop, the search and the exporter know of an encoder and of a decoder."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.models.arithmetic import project
from tfnmt.models.layers import MASKED, NO_DROPOUT, Dropout, Layer
from tfnmt.tokenizers import BOS

Nest = Any  # tensors, in any nesting of lists and tuples
ContextEdit = Callable[[tf.Tensor], tf.Tensor]  # [..., width] to the same shape


class Encoded(NamedTuple):
    states: tf.Tensor  # [batch, time, width]; arbitrary at padding
    lengths: tf.Tensor  # [batch]
    layers: tuple[tf.Tensor, ...]  # every layer's states, lowest first


class Decoded(NamedTuple):
    """A decoder's output. `n` is time in a whole pass, and the beam in one step."""

    features: tf.Tensor  # [batch, n, features], for the output layer
    attention: tf.Tensor  # [batch, n, source time]
    contexts: tf.Tensor  # [batch, n, width]


# From `previous` [batch, beam], which is BOS at 0, `position`, the memory and the cache, to what
# predicts the symbol at `position`, and the next cache.
Step = Callable[[tf.Tensor, tf.Tensor, Nest, Nest], tuple[Decoded, Nest]]


class OutputLayer(NamedTuple):
    table: tf.Tensor  # [table size, features]
    bias: tf.Tensor  # [table size]; MASKED at spare rows
    real: tf.Tensor  # [table size]; 0 at spare rows

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        return project(features, self.table, self.bias, transpose=True)


class Encoder(Layer):
    def call(self, ids: tf.Tensor, lengths: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        """Encode `ids` [batch, time], whose `lengths` count the closing EOS."""
        raise NotImplementedError


class Decoder(Layer):
    """Sees nothing of the source but states and lengths.

    `edit` changes each context vector before the decoder uses it.
    """

    def __init__(self, name: str, embeddings: np.ndarray, output: np.ndarray | None) -> None:
        """`embeddings` and `output` are [table size, features]; without `output` they are tied."""
        super().__init__(name)
        self.embeddings = self.weight("embeddings", embeddings)
        self.output_embeddings = None if output is None else self.weight("output", output)
        self.output_bias = self.weight("output_bias", np.zeros(len(embeddings)))

    def call(
        self,
        targets: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        edit: ContextEdit = tf.identity,
    ) -> Decoded:
        """Teacher forcing: position t of the result predicts `targets`[:, t] from those before."""
        raise NotImplementedError

    def start(self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor) -> tuple[Nest, Nest]:
        """The memory and the first cache.

        Both are [batch, ...]. The memory is fixed, and common to a sentence's hypotheses. The
        cache may grow at each step along the axes that have size 0 at first.
        """
        raise NotImplementedError

    def stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Step:
        """For positions below `steps`. What all steps share is computed here, outside the loop."""
        raise NotImplementedError

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        """The cache in which hypothesis j of sentence i goes on from `origins`[i, j]."""
        raise NotImplementedError

    def output_layer(self, size: int | tf.Tensor) -> OutputLayer:
        """Tables are padded to one size; the rows from `size` on are masked."""
        table = self.embeddings if self.output_embeddings is None else self.output_embeddings
        real = tf.range(table.shape[0]) < size
        bias = tf.where(real, self.output_bias, MASKED)
        return OutputLayer(tf.convert_to_tensor(table), bias, tf.cast(real, tf.float32))


def shift_right(targets: tf.Tensor) -> tf.Tensor:
    return tf.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=BOS)
