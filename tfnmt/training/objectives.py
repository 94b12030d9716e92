"""The terms of the loss.

Distances compare sentence vectors `x` and `y` [batch, width] of parallel sentences. `real`
[batch] is 0 at the filler rows that complete a batch, which count nowhere.
"""

import tensorflow as tf

from tfnmt.config import ObjectiveConfig
from tfnmt.models.arithmetic import Backward, matmul
from tfnmt.models.interface import OutputLayer
from tfnmt.models.layers import MASKED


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
    row, bias = (
        (1 - smoothing) * tf.gather(part, targets) + smoothing * tf.tensordot(even, part, 1)
        for part in (output.table, output.bias)
    )
    expected = tf.reduce_sum(features * row, -1) + bias
    return _log_normalizer(features, output.table, output.bias) - expected


def _mean_over_rows(x: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    return tf.tensordot(real, x, 1) / tf.maximum(tf.reduce_sum(real), 1.0)


def correlation_distance(x: tf.Tensor, y: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """1 − Pearson's r, taken per dimension across the batch and averaged (Escolano et al. §5)."""
    x, y = x - _mean_over_rows(x, real), y - _mean_over_rows(y, real)
    variances = _mean_over_rows(x * x, real) * _mean_over_rows(y * y, real)
    return 1 - tf.reduce_mean(_mean_over_rows(x * y, real) * tf.math.rsqrt(variances + 1e-12))


def maximum_distance(x: tf.Tensor, y: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """max |h(X) − h(Y)|, over sentences and dimensions (Escolano et al. §5)."""
    return tf.reduce_max(tf.abs(x - y) * real[:, None])


def contrastive_distance(
    x: tf.Tensor, y: tf.Tensor, real: tf.Tensor, temperature: float
) -> tf.Tensor:
    """Symmetric InfoNCE: each sentence must find its translation in the batch, by cosine."""
    x, y = tf.math.l2_normalize(x, -1), tf.math.l2_normalize(y, -1)
    similarity = tf.matmul(x, y, transpose_b=True) / temperature
    own = tf.reduce_sum(x * y, -1) / temperature
    rivals = (
        tf.reduce_logsumexp(scores + (1 - real) * MASKED, -1)
        for scores in (similarity, tf.transpose(similarity))
    )
    return _mean_over_rows(sum(rivals) / 2 - own, real)


def distance(config: ObjectiveConfig, x: tf.Tensor, y: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    if config.distance == "contrastive":
        return contrastive_distance(x, y, real, config.temperature)
    return {"correlation": correlation_distance, "maximum": maximum_distance}[config.distance](
        x, y, real
    )
