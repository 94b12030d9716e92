"""Small layers that both architectures use.

Layers create their weights at once, from a NumPy generator, so that a seed fixes a model without
touching any global state. A weight's Keras path is its name in checkpoints.
"""

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from tfnmt.models.arithmetic import by_rows, layer_norm, project, shape_of

# Finite, so that a row which is masked throughout gives no NaN.
MASKED = -1e9


class Layer(keras.Layer):
    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.built = True


def add_weight(
    layer: keras.Layer, name: str, value: np.ndarray, *, trainable: bool = True
) -> keras.Variable:
    initial = value.astype(np.float32)
    return layer.add_weight(
        name=name, shape=value.shape, initializer=lambda *_, **__: initial, trainable=trainable
    )


def glorot(rng: Generator, inputs: int, outputs: int) -> np.ndarray:
    limit = np.sqrt(6 / (inputs + outputs))
    return rng.uniform(-limit, limit, (inputs, outputs))


class Linear(Layer):
    def __init__(self, name: str, kernel: np.ndarray, *, bias: bool = True) -> None:
        super().__init__(name)
        self.kernel = add_weight(self, "kernel", kernel)
        self.bias = add_weight(self, "bias", np.zeros(kernel.shape[1])) if bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return project(x, self.kernel, self.bias)


class LayerNorm(Layer):
    def __init__(self, name: str, width: int) -> None:
        super().__init__(name)
        self.gain = add_weight(self, "gain", np.ones(width))
        self.bias = add_weight(self, "bias", np.zeros(width))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        gain, bias = tf.convert_to_tensor(self.gain), tf.convert_to_tensor(self.bias)
        return by_rows(lambda rows: layer_norm(rows, gain, bias), x)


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
