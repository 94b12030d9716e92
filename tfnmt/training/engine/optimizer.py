"""Adam and Muon on whole modules, and the learning rate's schedule.

Each module counts its own updates, so Adam's bias correction is right for a module that is
seldom used, and a step leaves the modules that it does not use alone.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import tensorflow as tf

from tfnmt.config import BOTTLENECK, TrainConfig
from tfnmt.models.system import System
from tfnmt.runs.checkpoints import Arrays, Checkpoint
from tfnmt.training.engine.devices import Devices
from tfnmt.training.engine.layout import Layout

Vectors = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # weights, first moment, second moment

_MOMENTS = ("first", "second")
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAM_RMS = 0.2  # the typical size of Adam's direction, which Muon's is scaled to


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


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """Bring the singular values of [count, m, n] near 1, as in Muon (Jordan et al. 2024)."""
    if matrices.shape[1] > matrices.shape[2]:
        return tf.linalg.matrix_transpose(orthogonalize(tf.linalg.matrix_transpose(matrices)))
    a, b, c = _NEWTON_SCHULZ
    x = tf.math.l2_normalize(matrices, [1, 2], epsilon=1e-20)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = tf.matmul(x, x, transpose_b=True)
        x = (a * tf.eye(x.shape[1]) + b * gram + c * gram @ gram) @ x
    return x


@tf.function(jit_compile=True, autograph=False)  # one sweep of memory, on any device
def _adam(
    vectors: Vectors, gradient: tf.Tensor, count: tf.Tensor, rate: tf.Tensor, *constants: float
) -> Vectors:
    (weights, first, second), (beta1, beta2, epsilon) = vectors, constants
    first = beta1 * first + (1 - beta1) * gradient
    second = beta2 * second + (1 - beta2) * tf.square(gradient)
    direction = first / (1 - beta1**count) / (tf.sqrt(second / (1 - beta2**count)) + epsilon)
    return weights - rate * direction, first, second


def _decayed(weights: tf.Tensor, layout: Layout, factor: tf.Tensor) -> tf.Tensor:
    """Matrices and embeddings shrink, apart from the gradient (Loshchilov and Hutter 2019)."""
    parts = zip(tf.split(weights, layout.sizes), layout.shapes, strict=True)
    return tf.concat([part * factor if len(shape) == 2 else part for part, shape in parts], 0)


def update(
    config: TrainConfig,
    layout: Layout,
    vectors: Vectors,
    gradient: tf.Tensor,
    count: tf.Tensor,
    rate: tf.Tensor,
) -> Vectors:
    """Adam. With `muon`, hidden matrices follow their orthogonalised Nesterov momentum instead."""
    beta1 = config.adam_beta1
    constants = beta1, config.adam_beta2, config.adam_epsilon
    weights, first, second = _adam(vectors, gradient, count, rate, *constants)
    if config.optimizer == "muon":
        stacks = layout.matrix_stacks
        sizes = [math.prod(shape) for shape in stacks]
        end = sum(sizes)
        momenta = tf.split(beta1 * first[:end] + (1 - beta1) * gradient[:end], sizes)
        steps = [
            tf.reshape(orthogonalize(tf.reshape(momentum, shape)), [-1])
            * (rate * _ADAM_RMS * max(shape[1:]) ** 0.5)
            for momentum, shape in zip(momenta, stacks, strict=True)
        ]
        weights = tf.concat([vectors[0][:end] - tf.concat(steps, 0), weights[end:]], 0)
    if config.weight_decay:
        weights = _decayed(weights, layout, 1 - rate * config.weight_decay)
    return weights, first, second


class Optimizer:
    """Holds the weights that are being trained, mirrored on every replica, and their moments."""

    def __init__(
        self,
        config: TrainConfig,
        system: System,
        names: list[str],
        devices: Devices,
        start: Checkpoint | None,
    ) -> None:
        self.layouts = {name: Layout.of(system.module(name)) for name in names}
        self.updates = dict.fromkeys(names, 0) | (start.progress.updates if start else {})
        self.weights: dict[str, tf.Variable] = {}
        self._moments: dict[str, list[tf.Tensor]] = {}
        self._programs: dict[Layout, Callable[..., Vectors]] = {}
        for name, layout in self.layouts.items():
            values = layout.join({v.path: v.numpy() for v in system.module(name).weights})
            with devices.strategy.scope():
                self.weights[name] = tf.Variable(values, name=name)
            if config.frozen(name) or name == BOTTLENECK:
                continue
            saved = start.optimizer.get(name) if start else None
            self._moments[name] = [
                tf.constant(layout.join({path: saved[f"{moment}/{path}"] for path in layout.paths}))
                if saved
                else tf.zeros_like(values)
                for moment in _MOMENTS
            ]
            rule = partial(update, config, layout)
            self._programs.setdefault(
                layout, tf.function(rule, jit_compile=devices.xla, autograph=False)
            )
        self._threads = ThreadPoolExecutor()

    def apply(self, gradients: dict[str, tf.Tensor], scale: float, rate: float) -> None:
        def updated(name: str) -> Vectors:
            return self._programs[self.layouts[name]](
                (self.weights[name].read_value(), *self._moments[name]),
                gradients[name] * scale,
                np.array(self.updates[name] + 1, np.float32),
                np.array(rate, np.float32),
            )

        for name, vectors in zip(gradients, self._threads.map(updated, gradients), strict=True):
            weights, *self._moments[name] = vectors
            self.weights[name].assign(weights)
            self.updates[name] += 1

    def named_weights(self) -> Arrays:
        return {name: layout.arrays(self.weights[name]) for name, layout in self.layouts.items()}

    def named_moments(self) -> Arrays:
        return {
            name: {
                f"{moment}/{path}": value
                for moment, vector in zip(_MOMENTS, vectors, strict=True)
                for path, value in self.layouts[name].arrays(vector).items()
            }
            for name, vectors in self._moments.items()
        }
