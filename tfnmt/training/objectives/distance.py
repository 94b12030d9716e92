"""d(h(X), h(Y)): how far apart the vectors of parallel sentences are.

`x` and `y` are [batch, width]. `real` [batch] is 0 at filler rows, which count nowhere.
"""

import tensorflow as tf

from tfnmt.models.layers import MASKED
from tfnmt.training.data.tasks import Task
from tfnmt.training.objectives.forward import ForwardPass, LossTerm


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


class Distance(LossTerm, type_name="distance"):
    def applies_to(self, task: Task) -> bool:
        return bool(task.compared)

    def loss(self, forward: ForwardPass) -> dict[str, tf.Tensor]:
        objective, compared = forward.config.objective, forward.task.compared
        x, y = (forward.encoded[one].sentence_vectors for one in compared)
        if objective.distance == "contrastive":
            value = contrastive_distance(x, y, forward.real_rows, objective.temperature)
        elif objective.distance == "correlation":
            value = correlation_distance(x, y, forward.real_rows)
        else:
            value = maximum_distance(x, y, forward.real_rows)
        return {"~".join(forward.language(one.side) for one in compared): value}
