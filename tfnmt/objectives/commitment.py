"""What keeps states near their codes (van den Oord et al. 2017)."""

import tensorflow as tf

from tfnmt.objectives.forward import ForwardPass
from tfnmt.objectives.term import LossTerm


def commitment(states: tf.Tensor, vectors: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The squared distance from states to their codes, per dimension and summed over tokens."""
    return tf.reduce_sum(tf.reduce_mean(tf.square(states - tf.stop_gradient(vectors)), 2) * mask)


class Commitment(LossTerm, type_name="commitment"):
    """Per token, and averaged over the encodings that decoders read."""

    across_rows = False

    def loss(self, forward: ForwardPass) -> tf.Tensor:
        losses = []
        for one in forward.task.decoded_encodings:
            source = forward.encoded[one]
            total = commitment(source.states, forward.bottleneck.vectors(source.codes), source.mask)
            losses.append(forward.per_token(total, one.side))
        return tf.reduce_mean(losses)
