"""The loss of a decoder's predictions."""

import tensorflow as tf

from tfnmt.models.arithmetic import Backward, matmul
from tfnmt.models.interface import OutputLayer


@tf.custom_gradient
def _log_normalizer(
    features: tf.Tensor, table: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, Backward]:
    """log Σ exp(logits), with as few sweeps as possible over the step's largest tensor."""
    logits = tf.nn.bias_add(matmul(features, table, transpose_b=True), bias)
    probabilities = tf.nn.softmax(logits)

    def backward(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
        scale = upstream[:, None]
        return (
            scale * matmul(probabilities, table),
            matmul(probabilities, scale * features, transpose_a=True),
            tf.matmul(scale, probabilities, transpose_a=True)[0],
        )

    # Any symbol's logit and probability give the normaliser. The likeliest cannot underflow.
    return tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1)), backward


def cross_entropy(
    features: tf.Tensor, output: OutputLayer, targets: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """The loss [n] of `targets` [n], smoothed evenly over the real symbols.

    The expected logit is linear in the table, so it needs no [n, symbols] tensor.
    """
    even = output.real / tf.reduce_sum(output.real)
    if output.table is None:
        log_probs = tf.nn.log_softmax(output.logits(features))
        chosen = tf.gather(log_probs, targets, batch_dims=1)
        return -(1 - smoothing) * chosen - smoothing * tf.reduce_sum(log_probs * even, 1)
    row, bias = (
        (1 - smoothing) * tf.gather(part, targets) + smoothing * tf.tensordot(even, part, 1)
        for part in (output.table, output.bias)
    )
    expected = tf.reduce_sum(features * row, -1) + bias
    return _log_normalizer(features, output.table, output.bias) - expected
