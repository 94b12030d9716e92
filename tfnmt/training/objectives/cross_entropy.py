"""The loss of a decoder's predictions."""

import tensorflow as tf

from tfnmt.models.arithmetic import Backward, matmul
from tfnmt.models.interface import OutputLayer

_LEAST_SHARE = 0.25  # of a vocabulary, in a sampled softmax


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


def sampled(
    output: OutputLayer, targets: tf.Tensor, count: int, seed: tf.Tensor
) -> tuple[OutputLayer, tf.Tensor]:
    """A layer of `count` or more symbols that stands for the whole one, and the targets' places.

    It has all of `targets`. Each of the others is drawn evenly, and counts for those left out, so
    the softmax's normaliser is right on average (Jean et al. 2015).
    """
    rows = output.bias.shape[0]
    present = tf.minimum(tf.math.unsorted_segment_sum(tf.ones_like(targets), targets, rows), 1)
    needed, present = tf.reduce_sum(present), tf.cast(present, tf.float32)
    count = tf.minimum(tf.maximum(max(count, int(_LEAST_SHARE * rows)), 2 * needed), rows)
    ranks = 2 * present + output.real + tf.random.stateless_uniform([rows], seed)
    chosen = tf.math.top_k(ranks, count, sorted=False).indices
    real, present = tf.gather(output.real, chosen), tf.gather(present, chosen)
    others, drawn = (tf.reduce_sum(x) - tf.cast(needed, tf.float32) for x in (output.real, real))
    weights = tf.where(present > 0, 1.0, tf.maximum(others, 1.0) / tf.maximum(drawn, 1.0))
    layer = OutputLayer(
        tf.gather(output.table, chosen),
        tf.gather(output.bias, chosen) + tf.math.log(weights),
        real * weights,
    )
    return layer, tf.gather(tf.scatter_nd(chosen[:, None], tf.range(count), [rows]), targets)
