"""What our own encoders and decoders have in common. They create their weights at once."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfnmt.models.interface import Decoder, Encoder, OutputLayer
from tfnmt.models.layers import add_weight


def whole_lengths(padded: tf.Tensor) -> tf.Tensor:
    return tf.fill(tf.shape(padded)[:1], tf.shape(padded)[1])


class LayeredEncoder(Encoder):
    """A subclass writes `layer_states`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "encoder", "dtype": "float32"} | kwargs)
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def call(
        self, ids: tf.Tensor, lengths: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        """States [batch, time, hidden_dim]. Without `lengths`, nothing in `ids` is padding."""
        lengths = whole_lengths(ids) if lengths is None else tf.cast(lengths, tf.int32)
        return self.layer_states(ids, lengths, training)[-1]


class TableDecoder(Decoder):
    """A subclass writes `teacher_forced`, whose features meet a table of symbols.

    `embeddings` and `output` are [vocabulary size, features]; without `output` they are tied.
    """

    def __init__(self, embeddings: np.ndarray, output: np.ndarray | None, **kwargs: Any) -> None:
        super().__init__(**{"name": "decoder", "dtype": "float32"} | kwargs)
        self.seeds = keras.random.SeedGenerator()
        self.embeddings = add_weight(self, "embeddings", embeddings)
        self.output_embeddings = None if output is None else add_weight(self, "output", output)
        self.output_bias = add_weight(self, "output_bias", np.zeros(len(embeddings)))
        self.built = True

    def call(
        self,
        previous: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        """Logits [batch, time, vocabulary_size] for the symbol after each of `previous`."""
        lengths = whole_lengths(states) if lengths is None else tf.cast(lengths, tf.int32)
        features = self.teacher_forced(previous, states, lengths, training).features
        return self.make_output_layer(self.output_bias.shape[0]).logits(features)

    def make_output_layer(self, size: int | tf.Tensor) -> OutputLayer:
        table = self.embeddings if self.output_embeddings is None else self.output_embeddings
        return OutputLayer.masked(tf.convert_to_tensor(table), self.output_bias, size)
