"""Adam, Muon and the learning rate's schedule, as functions of one vector of weights."""

import math
from typing import NamedTuple

import tensorflow as tf

from tfnmt.config import TrainConfig
from tfnmt.training.step.vectors import Layout, Stack

# Each step's polynomial ax + bx³ + cx⁵ is applied to the singular values, and is the nearest to 1
# on the range that the one before leaves (Amsel et al. 2025). Together they take all from 0.015 to
# 1 to within 0.17 of 1.
_POLYNOMIALS = [(7.8251, -22.1987, 16.0329), (3.3874, -2.4923, 0.4948), (2.3835, -1.7173, 0.4118)]
_ADAM_RMS = 0.2  # the typical size of Adam's direction, which Muon's is scaled to
_ACROSS = [0, 2, 1, 3]  # swaps a stack's joined matrices with their inputs


class Moments(NamedTuple):
    first: tf.Tensor
    second: tf.Tensor
    count: tf.Tensor  # of updates


def learning_rate(config: TrainConfig, step: int) -> float:
    """The rate at `step`, counted from 1."""
    warmup = config.warmup_steps
    if step <= warmup:
        return config.learning_rate * step / warmup
    if config.schedule == "linear":
        return config.learning_rate * (config.steps + 1 - step) / (config.steps + 1 - warmup)
    if config.schedule == "inverse_sqrt":
        return config.learning_rate * math.sqrt(max(warmup, 1) / step)
    return config.learning_rate


def _polynomial(gram: tf.Tensor, a: float, b: float, c: float) -> tf.Tensor:
    return a * tf.eye(gram.shape[1]) + b * gram + c * (gram @ gram)


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """Bring the singular values of [count, m, n] near 1, by Newton and Schulz's iteration.

    An oblong matrix takes all steps on its small Gram matrix, and is then multiplied once.
    """
    _, rows, columns = matrices.shape
    tall, oblong = rows > columns, max(rows, columns) >= 2 * min(rows, columns)
    together = len(_POLYNOMIALS) if oblong else 1
    x = tf.math.l2_normalize(matrices, [1, 2], epsilon=1e-20)
    for start in range(0, len(_POLYNOMIALS), together):
        first, *later = _POLYNOMIALS[start : start + together]
        gram = tf.matmul(x, x, transpose_a=tall, transpose_b=not tall)
        product = factor = _polynomial(gram, *first)
        for coefficients in later:
            gram = factor @ gram @ factor
            factor = _polynomial(gram, *coefficients)
            product @= factor
        x = x @ product if tall else product @ x
    return x


def _directions(stack: Stack, momentum: tf.Tensor) -> tf.Tensor:
    groups, joined, inputs, outputs = stack
    matrices = tf.reshape(momentum, stack)
    if joined > 1:  # or values, whose gradients are the largest, would take most of the update
        matrices = tf.math.l2_normalize(matrices, [2, 3], epsilon=1e-20)
    side_by_side = tf.reshape(tf.transpose(matrices, _ACROSS), [groups, inputs, joined * outputs])
    apart = tf.reshape(orthogonalize(side_by_side), [groups, inputs, joined, outputs])
    size = _ADAM_RMS * max(inputs, joined * outputs) ** 0.5
    return size * tf.reshape(tf.transpose(apart, _ACROSS), [-1])


def _muon_direction(layout: Layout, momentum: tf.Tensor) -> tf.Tensor:
    stacks = layout.matrix_stacks
    parts = tf.split(momentum, [stack.size for stack in stacks])
    return tf.concat(list(map(_directions, stacks, parts)), 0)


def uses_muon(config: TrainConfig, layout: Layout) -> bool:
    return config.optimizer == "muon" and bool(layout.matrix_stacks)


def update(
    config: TrainConfig,
    layout: Layout,
    weights: tf.Tensor,
    moments: Moments,
    gradient: tf.Tensor,
    scale: tf.Tensor,
    rate: tf.Tensor,
) -> tuple[tf.Tensor, Moments]:
    """Adam. With `muon`, hidden matrices follow their orthogonalised Nesterov momentum instead.

    The gradient is multiplied by `scale`. A `scale` of 0 changes nothing, whatever the gradient.
    """
    beta1, beta2, end = config.adam_beta1, config.adam_beta2, 0
    if uses_muon(config, layout):
        end = sum(stack.size for stack in layout.matrix_stacks)

    @tf.function(jit_compile=True, autograph=False)  # one sweep of memory, on any device
    def averaged(old: Moments, gradient: tf.Tensor, scale: tf.Tensor) -> tuple[Moments, tf.Tensor]:
        gradient *= scale
        new = Moments(
            beta1 * old.first + (1 - beta1) * gradient,
            beta2 * old.second + (1 - beta2) * tf.square(gradient),
            old.count + 1,
        )
        nesterov = beta1 * new.first[:end] + (1 - beta1) * gradient[:end]
        return Moments(*(tf.where(scale > 0, *two) for two in zip(new, old, strict=True))), nesterov

    @tf.function(jit_compile=True, autograph=False)
    def moved(
        weights: tf.Tensor, now: Moments, muon: tf.Tensor, scale: tf.Tensor, rate: tf.Tensor
    ) -> tf.Tensor:
        size = tf.sqrt(now.second[end:] / (1 - beta2**now.count)) + config.adam_epsilon
        adam = now.first[end:] / (1 - beta1**now.count) / size
        new = weights - rate * tf.concat([muon, adam], 0)
        if config.weight_decay:  # apart from the gradient (Loshchilov and Hutter 2019)
            shrinks = tf.range(new.shape[0]) < layout.decaying
            new *= tf.where(shrinks, 1 - rate * config.weight_decay, 1.0)
        sizes, paces = zip(*layout.stretches, strict=True)
        if {*paces} != {1}:
            moves = zip(tf.split(new - weights, sizes), paces, strict=True)
            new = weights + tf.concat([move * pace for move, pace in moves], 0)
        return tf.where(scale > 0, new, weights)

    moments, momentum = averaged(moments, gradient, scale)
    muon = _muon_direction(layout, momentum) if end else momentum
    return moved(weights, moments, muon, scale, rate), moments


def clipping(config: TrainConfig, gradients: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """The norm of the mean over an update's batches, and the `scale` for their summed gradients."""
    norm = tf.linalg.global_norm(gradients) / config.accumulate
    shrinking = tf.minimum(config.clip_norm / norm, 1.0) if config.clip_norm else 1.0
    return norm, tf.where(tf.math.is_finite(norm), shrinking / config.accumulate, 0.0)
