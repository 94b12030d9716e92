"""What the search asks for the log-probabilities of the next symbol."""

from typing import NamedTuple, Protocol

import tensorflow as tf

from tfnmt.models.arithmetic import project
from tfnmt.models.interface import ContextEdit, Decoder, Nest
from tfnmt.models.layers import MASKED

GROUP = 64  # a scorer gives a multiple of this many symbols, which the search takes in groups


class Scores(NamedTuple):
    log_probs: tf.Tensor  # [n, beam, symbols]
    attention: tf.Tensor  # [n, beam, source time]
    cache: Nest


class Scorer(Protocol):
    """Every tensor of the memory and of the cache has a row for each sentence."""

    def start(self, beam: tf.Tensor, steps: tf.Tensor) -> tuple[Nest, Nest]:
        """The memory and the first cache, for at most `steps` steps."""

    def score(self, previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest) -> Scores:
        """`previous` [n, beam] has each hypothesis's last symbol."""

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        """The cache in which hypothesis j of sentence i goes on from `origins`[i, j]."""


class DecoderScorer:
    """One decoder, with a vocabulary of `size`, that reads `states` [batch, time, width]."""

    def __init__(
        self,
        decoder: Decoder,
        size: int,
        states: tf.Tensor,
        lengths: tf.Tensor,
        edit: ContextEdit = tf.identity,
    ) -> None:
        self._decoder, self._states, self._lengths, self._edit = decoder, states, lengths, edit
        output = decoder.output_layer(size)
        whole = size + -size % GROUP
        extra = [0, whole - min(whole, output.table.shape[0])]
        self._matrix = tf.transpose(tf.pad(output.table[:whole], [extra, [0, 0]]))
        self._bias = tf.pad(output.bias[:whole], [extra], constant_values=MASKED)

    def start(self, beam: tf.Tensor, steps: tf.Tensor) -> tuple[Nest, Nest]:
        self._step = self._decoder.stepper(steps, self._edit)
        return self._decoder.start(self._states, self._lengths, beam)

    def score(self, previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest) -> Scores:
        decoded, cache = self._step(previous, position, memory, cache)
        logits = project(decoded.features, self._matrix, self._bias)
        return Scores(tf.nn.log_softmax(logits), decoded.attention, cache)

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return self._decoder.reorder(cache, origins)
