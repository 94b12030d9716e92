"""The language discriminator that Mullov proposes (§6.1), trained by gradient reversal."""

import numpy as np
import tensorflow as tf

from tfnmt.models.layers import Layer, Linear, glorot


def reverse_gradient(x: tf.Tensor) -> tf.Tensor:
    """Ganin and Lempitsky 2015: `x`, with the opposite gradient."""
    return tf.stop_gradient(2 * x) - x


class Discriminator(Layer):
    """Learns to tell a state's language, while the encoders learn to hide it."""

    def __init__(self, hidden_dim: int, num_languages: int, seed: int | None = None) -> None:
        super().__init__("discriminator")
        rng = np.random.default_rng(seed)
        self.hidden = Linear("hidden", glorot(rng, hidden_dim, hidden_dim))
        self.out = Linear("out", glorot(rng, hidden_dim, num_languages))

    def call(self, states: tf.Tensor) -> tf.Tensor:
        """Log-probabilities [batch, time, languages]."""
        return tf.nn.log_softmax(self.out(tf.nn.relu(self.hidden(reverse_gradient(states)))))
