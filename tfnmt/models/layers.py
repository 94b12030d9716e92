"""Small layers that both architectures use.

Layers create their weights at once, from a NumPy generator, so that a seed fixes a model without
touching any global state. A weight's Keras path is its name in checkpoints.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from tfnmt.models.arithmetic import by_rows, layer_norm, project, rms_norm, shape_of

# Finite, so that a row which is masked throughout gives no NaN.
MASKED = -1e9

_stored = ContextVar[dict[str, np.ndarray] | None]("stored weights", default=None)


class Layer(keras.Layer):
    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.built = True


@contextmanager
def taking_from(stored: dict[str, np.ndarray]) -> Iterator[None]:
    """Layers that are made in here take their weights out of `stored`, by path, and draw none."""
    token = _stored.set(stored)
    try:
        yield
    finally:
        _stored.reset(token)


class _NoDraws:
    """Gives shapes that take no time and no memory."""

    def normal(self, _: float, __: float, shape: tuple[int, ...]) -> np.ndarray:
        return np.broadcast_to(np.float32(0), shape)

    uniform = normal


def generator(seed: int | None) -> Any:
    return np.random.default_rng(seed) if _stored.get() is None else _NoDraws()


def add_weight(
    layer: keras.Layer, name: str, value: np.ndarray, *, trainable: bool = True
) -> keras.Variable:
    stored, path = _stored.get() or {}, f"{layer.name}/{name}"
    if path in stored and stored[path].shape == value.shape:
        value = stored.pop(path)
    initial = value.astype(np.float32, copy=False)
    return layer.add_weight(
        name=name, shape=value.shape, initializer=lambda *_, **__: initial, trainable=trainable
    )


def glorot(rng: Generator, inputs: int, outputs: int, gain: float = 1.0) -> np.ndarray:
    limit = gain * np.sqrt(6 / (inputs + outputs))
    return rng.uniform(-limit, limit, (inputs, outputs))


class Linear(Layer):
    def __init__(self, name: str, kernel: np.ndarray, *, bias: bool = True) -> None:
        super().__init__(name)
        self.kernel = add_weight(self, "kernel", kernel)
        self.bias = add_weight(self, "bias", np.zeros(kernel.shape[1])) if bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return project(x, self.kernel, self.bias)


class LayerNorm(Layer):
    def __init__(self, name: str, width: int, epsilon: float = 1e-5, *, rms: bool = False) -> None:
        super().__init__(name)
        self.epsilon = epsilon
        self.gain = add_weight(self, "gain", np.ones(width))
        self.bias = None if rms else add_weight(self, "bias", np.zeros(width))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        gain = tf.convert_to_tensor(self.gain)
        if self.bias is None:
            return by_rows(lambda rows: rms_norm(rows, gain, self.epsilon), x)
        bias = tf.convert_to_tensor(self.bias)
        return by_rows(lambda rows: layer_norm(rows, gain, bias, self.epsilon), x)


class Dropout:
    """Masks that depend on `seed` alone, which makes resuming exact. Without a seed, no dropout.

    One instance serves one traced pass, and each use in it gets a stream of its own.
    """

    def __init__(self, seed: tf.Tensor | None = None) -> None:
        self._seed = seed
        self._uses = 0

    def mask(self, shape: list[int | tf.Tensor], rate: float) -> tf.Tensor | None:
        """Zeros at the given rate and 1 / (1 − rate) elsewhere; None if nothing is dropped."""
        if self._seed is None or not rate:
            return None
        self._uses += 1
        # Random bits are dear, so a unit gets one byte. A further byte rounds the threshold up or
        # down, which keeps the expected rate exact.
        count = tf.reduce_prod(shape)
        words = tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=[count // 4 + 1],
            key=tf.reshape(tf.bitcast(tf.cast(self._seed, tf.int32), tf.uint64), [1]),
            counter=tf.constant([0, self._uses], tf.uint64),
            alg=tf.random.Algorithm.PHILOX.value,
            dtype=tf.uint32,
        )
        draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1])
        threshold = tf.floor(rate * 256 + tf.cast(draws[-1], tf.float32) / 256)
        kept = tf.cast(tf.reshape(draws[:count], shape), tf.float32) >= threshold
        return tf.cast(kept, tf.float32) * (1 / (1 - rate))

    def __call__(self, x: tf.Tensor, rate: float) -> tf.Tensor:
        return masked(x, self.mask(shape_of(x), rate))


NO_DROPOUT = Dropout()


def dropout_if(training: bool, seeds: keras.random.SeedGenerator) -> Dropout:
    return Dropout(seeds.next()) if training else NO_DROPOUT


def masked(x: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    return x if mask is None else x * mask


def real_tokens(lengths: tf.Tensor, padded: tf.Tensor) -> tf.Tensor:
    """[batch, time]: 1 at the tokens of `padded` [batch, time, ...], 0 at its padding."""
    return tf.sequence_mask(lengths, shape_of(padded)[1], tf.float32)


def padding_bias(lengths: tf.Tensor, padded: tf.Tensor) -> tf.Tensor:
    """[batch, time]: added to attention scores, it hides the padding."""
    return (1 - real_tokens(lengths, padded)) * MASKED


def mean_pool(states: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """[batch, width]: the mean of `states` over real tokens; zero for a row that has none."""
    total = tf.reduce_sum(states * real_tokens(lengths, states)[..., None], 1)
    return total / tf.cast(tf.maximum(lengths, 1), tf.float32)[:, None]
