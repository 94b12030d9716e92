"""The two-softmax language classifier (Mullov §4.2.1)."""

import numpy as np
import tensorflow as tf

from tfnmt.probes.adam import minimize
from tfnmt.probes.vectors import Vectors

LINEAR = "linear"
ACTIVATIONS = {"relu": tf.nn.relu, "tanh": tf.tanh, "sigmoid": tf.sigmoid}
_HIDDEN, _EPOCHS, _RATE = 64, 50, 0.01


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
