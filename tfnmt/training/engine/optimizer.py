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

from tfnmt.config import TrainConfig
from tfnmt.runs.checkpoints import Arrays, Checkpoint
from tfnmt.training.engine.devices import Devices
from tfnmt.training.engine.layout import Layout, decays
from tfnmt.training.engine.vectors import Vectors

State = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # weights, first moment, second moment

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
    state: State, gradient: tf.Tensor, count: tf.Tensor, rate: tf.Tensor, *constants: float
) -> State:
    (weights, first, second), (beta1, beta2, epsilon) = state, constants
    first = beta1 * first + (1 - beta1) * gradient
    second = beta2 * second + (1 - beta2) * tf.square(gradient)
    direction = first / (1 - beta1**count) / (tf.sqrt(second / (1 - beta2**count)) + epsilon)
    return weights - rate * direction, first, second


def _decayed(weights: tf.Tensor, layout: Layout, factor: tf.Tensor) -> tf.Tensor:
    """Matrices and embeddings shrink, apart from the gradient (Loshchilov and Hutter 2019)."""
    parts = zip(
        tf.split(weights, layout.sizes), map(decays, layout.paths, layout.shapes), strict=True
    )
    return tf.concat([part * factor if shrinks else part for part, shrinks in parts], 0)


def update(
    config: TrainConfig,
    layout: Layout,
    state: State,
    gradient: tf.Tensor,
    count: tf.Tensor,
    rate: tf.Tensor,
) -> State:
    """Adam. With `muon`, hidden matrices follow their orthogonalised Nesterov momentum instead."""
    beta1 = config.adam_beta1
    constants = beta1, config.adam_beta2, config.adam_epsilon
    weights, first, second = _adam(state, gradient, count, rate, *constants)
    if config.optimizer == "muon" and (stacks := layout.matrix_stacks):
        sizes = [math.prod(shape) for shape in stacks]
        end = sum(sizes)
        momenta = tf.split(beta1 * first[:end] + (1 - beta1) * gradient[:end], sizes)
        steps = [
            tf.reshape(orthogonalize(tf.reshape(momentum, shape)), [-1])
            * (rate * _ADAM_RMS * max(shape[1:]) ** 0.5)
            for momentum, shape in zip(momenta, stacks, strict=True)
        ]
        weights = tf.concat([state[0][:end] - tf.concat(steps, 0), weights[end:]], 0)
    if config.weight_decay:
        weights = _decayed(weights, layout, 1 - rate * config.weight_decay)
    if layout.paces:
        moves = zip(tf.split(weights - state[0], layout.sizes), layout.paces, strict=True)
        weights = state[0] + tf.concat([move * pace for move, pace in moves], 0)
    return weights, first, second


class Optimizer:
    """Holds the moments. The weights are the system's."""

    def __init__(
        self,
        config: TrainConfig,
        vectors: Vectors,
        names: list[str],
        devices: Devices,
        start: Checkpoint | None,
    ) -> None:
        self._learned = {name: vectors[name].learned for name in names if vectors[name].learned}
        self.updates = dict.fromkeys(self._learned, 0) | (start.progress.updates if start else {})
        self._moments: dict[str, list[tf.Tensor]] = {}
        self._programs: dict[Layout, Callable[..., State]] = {}
        for name, view in self._learned.items():
            layout, saved = view.layout, start.optimizer.get(name) if start else None
            self._moments[name] = [
                layout.join({path: saved[f"{moment}/{path}"] for path in layout.paths})
                if saved
                else tf.zeros(view.spec.shape)
                for moment in _MOMENTS
            ]
            rule = partial(update, config, layout)
            self._programs.setdefault(
                layout, tf.function(rule, jit_compile=devices.xla, autograph=False)
            )
        self._threads = ThreadPoolExecutor()

    def apply(self, gradients: dict[str, tf.Tensor], scale: float, rate: float) -> None:
        def move(name: str) -> None:
            view = self._learned[name]
            self.updates[name] += 1
            weights, *self._moments[name] = self._programs[view.layout](
                (view.read(), *self._moments[name]),
                gradients[name] * scale,
                np.array(self.updates[name], np.float32),
                np.array(rate, np.float32),
            )
            view.write(weights)

        list(self._threads.map(move, gradients))

    def named_moments(self) -> Arrays:
        return {
            name: {
                f"{moment}/{path}": value
                for moment, vector in zip(_MOMENTS, vectors, strict=True)
                for path, value in self._learned[name].layout.arrays(vector).items()
            }
            for name, vectors in self._moments.items()
        }
