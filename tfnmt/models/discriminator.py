"""The language discriminator that Mullov proposes (§6.1), trained by gradient reversal."""

import tensorflow as tf
from numpy.random import Generator

from tfnmt.models.layers import Layer, Linear, glorot


def reverse_gradient(x: tf.Tensor) -> tf.Tensor:
    """Ganin and Lempitsky 2015: `x`, with the opposite gradient."""
    return tf.stop_gradient(2 * x) - x


class Discriminator(Layer):
    """Learns to tell a state's language, while the encoders learn to hide it."""

    def __init__(self, width: int, languages: int, rng: Generator) -> None:
        super().__init__("discriminator")
        self.hidden = Linear("hidden", glorot(rng, width, width))
        self.out = Linear("out", glorot(rng, width, languages))

    def call(self, states: tf.Tensor) -> tf.Tensor:
        """Log-probabilities [batch, time, languages]."""
        return tf.nn.log_softmax(self.out(tf.nn.relu(self.hidden(reverse_gradient(states)))))
