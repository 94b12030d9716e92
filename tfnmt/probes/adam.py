"""Adam over batches of rows, in one graph."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

BATCH = 1000
_MIN_STEPS = 400  # a small sample gets more epochs, so that its probe is not merely undertrained


def minimize(
    loss: Callable[[tf.Tensor], tf.Tensor],
    variables: Sequence[tf.Variable],
    *,
    rows: int,
    epochs: int,
    rate: float,
) -> None:
    """`loss` takes the numbers of a batch's rows. The rate falls linearly to 0."""
    rng, size = np.random.default_rng(0), min(rows, BATCH)
    epochs = max(epochs, math.ceil(_MIN_STEPS / (rows // size)))
    order = [rng.permutation(rows)[: rows - rows % size] for _ in range(epochs)]
    batches = tf.constant(np.concatenate(order).reshape(-1, size), tf.int32)
    moments = [[tf.Variable(tf.zeros_like(one)) for _ in range(2)] for one in variables]

    def step(done: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            value = loss(batches[done])
        count = tf.cast(done + 1, tf.float32)
        for variable, gradient, (mean, square) in zip(
            variables, tape.gradient(value, variables), moments, strict=True
        ):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=0.9**count,
                beta2_power=0.999**count,
                lr=rate * (1 - (count - 1) / len(batches)),
                beta1=0.9,
                beta2=0.999,
                epsilon=1e-8,
                grad=gradient,
            )
        return [done + 1]

    def descend() -> list[tf.Tensor]:
        return tf.while_loop(lambda done: done < len(batches), step, [0])

    tf.function(descend, autograph=False).get_concrete_function()()
