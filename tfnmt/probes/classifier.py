"""The language classifier (Mullov §4.2.1), and the few steps of Adam that fit it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfnmt.probes.collecting import Vectors

LINEAR = "linear"
ACTIVATIONS = {"relu": tf.nn.relu, "tanh": tf.tanh, "sigmoid": tf.sigmoid}
_HIDDEN, _EPOCHS, _RATE = 64, 50, 0.01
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


class LanguageClassifier(tf.Module):
    """Trained on the vectors that are not held out, each dimension standardised.

    `kind` is `LINEAR`, or the activation of one hidden layer.
    """

    def __init__(self, vectors: Vectors, kind: str) -> None:
        super().__init__()
        self._kind, self._languages = kind, np.union1d(vectors.source, vectors.target)
        seen, rng = vectors.only(~vectors.held), np.random.default_rng(0)
        self._mean, deviation = seen.values.mean(0), seen.values.std(0)
        self._scale = 1 / np.maximum(deviation, 1e-3 * deviation.max() + 1e-12)
        inputs, outputs = len(self._mean), 2 * len(self._languages)
        if kind != LINEAR:
            self.hidden = tf.Variable(
                rng.normal(0, inputs**-0.5, (inputs, _HIDDEN)), dtype="float32"
            )
            self.hidden_bias = tf.Variable(tf.zeros(_HIDDEN))
        self.kernel = tf.Variable(tf.zeros([inputs if kind == LINEAR else _HIDDEN, outputs]))
        self.bias = tf.Variable(tf.zeros(outputs))

        x = self._standardized(seen.values)
        labels = tf.constant(np.searchsorted(self._languages, [seen.source, seen.target]).T)

        def loss(rows: tf.Tensor) -> tf.Tensor:
            """The mean of the source's and the target's cross-entropies."""
            wanted = tf.one_hot(tf.gather(labels, rows), len(self._languages))
            log_probs = tf.nn.log_softmax(self.logits(tf.gather(x, rows)))
            return -tf.reduce_mean(wanted * log_probs) * len(self._languages)

        minimize(loss, self.trainable_variables, rows=len(x), epochs=_EPOCHS, rate=_RATE)

    def _standardized(self, values: np.ndarray) -> tf.Tensor:
        return tf.constant((values - self._mean) * self._scale, tf.float32)

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        """[n, 2, languages]: for the source, and for the target."""
        if self._kind != LINEAR:
            x = ACTIVATIONS[self._kind](tf.nn.bias_add(x @ self.hidden, self.hidden_bias))
        logits = tf.nn.bias_add(x @ self.kernel, self.bias)
        return tf.reshape(logits, [-1, 2, len(self._languages)])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """[2, n]: the codes of the sources and of the targets."""
        return self._languages[self.logits(self._standardized(values)).numpy().argmax(2).T]
