"""What the search asks for the log-probabilities of the next symbol."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf

from tfnmt.models.arithmetic import project
from tfnmt.models.interface import ContextEdit, Decoded, Decoder, Nest
from tfnmt.models.layers import MASKED

GROUP = 64  # a scorer gives a multiple of this many symbols, which the search takes in groups


class Prediction(NamedTuple):
    log_probs: tf.Tensor  # [n, beam, symbols]
    attention: tf.Tensor  # [n, beam, source time]
    cache: Nest


class Scorer(Protocol):
    """Every tensor of the memory and of the cache has a row for each sentence."""

    def start(self, beam: tf.Tensor, steps: tf.Tensor) -> tuple[Nest, Nest]:
        """The memory and the first cache, for at most `steps` steps."""

    def score(
        self, previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
    ) -> Prediction:
        """`previous` [n, beam] has each hypothesis's last symbol."""

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        """The cache in which hypothesis j of sentence i goes on from `origins[i, j]`."""


class DecoderInput(NamedTuple):
    """A decoder, and the states that it reads."""

    decoder: Decoder
    states: tf.Tensor  # [batch, time, width]
    lengths: tf.Tensor  # [batch]; 0 for a blank source
    opening: tf.Tensor  # [batch, n]: the start symbol, and any symbols that are forced after it

    def previous(self, targets: tf.Tensor) -> tf.Tensor:
        """What the decoder reads in order to predict `targets` [batch, time]."""
        return tf.concat([self.opening, targets[:, :-1]], 1)

    def teacher_forced(self, targets: tf.Tensor, training: bool = False) -> Decoded:
        """What predicts each of `targets`."""
        lengths, forced = tf.maximum(self.lengths, 1), self.opening.shape[1] - 1
        decoded = self.decoder.teacher_forced(
            self.previous(targets), self.states, lengths, training
        )
        return Decoded(*(part[:, forced:] for part in decoded)) if forced else decoded


def opening_of(start: int, forced: tf.Tensor) -> tf.Tensor:
    """`forced` is [batch, n]: a decoder writes equally many symbols for each of its languages."""
    return tf.pad(forced, [[0, 0], [1, 0]], constant_values=start)


def _to_size(x: tf.Tensor, size: int, filler: float = 0.0) -> tf.Tensor:
    """Cut or pad the last axis."""
    padding = [[0, 0]] * (x.shape.rank - 1) + [[0, max(size - x.shape[-1], 0)]]
    return tf.pad(x[..., :size], padding, constant_values=filler)


class DecoderScorer:
    """One decoder, with a vocabulary of `size`."""

    def __init__(self, source: DecoderInput, size: int, edit: ContextEdit = tf.identity) -> None:
        self._source, self._edit, self._forced = source, edit, source.opening.shape[1] - 1
        output = source.decoder.make_output_layer(size)
        self._symbols = size + -size % GROUP
        self._output, self._matrix = output, None
        if output.table is not None and not output.is_large:
            self._bias = _to_size(output.bias, self._symbols, MASKED)
            self._matrix = _to_size(tf.transpose(output.table), self._symbols)

    def start(self, beam: tf.Tensor, steps: tf.Tensor) -> tuple[Nest, Nest]:
        decoder, states, lengths, opening = self._source
        self._step = decoder.make_stepper(steps + self._forced, self._edit)
        memory, cache = decoder.start_search(states, tf.maximum(lengths, 1), beam)
        for position in range(self._forced):
            previous = tf.tile(opening[:, position, None], [1, beam])
            _, cache = self._step(previous, tf.constant(position), memory, cache)
        return memory, cache

    def score(
        self, previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
    ) -> Prediction:
        decoded, cache = self._step(previous, position + self._forced, memory, cache)
        if self._matrix is None:
            logits = _to_size(self._output.logits(decoded.features), self._symbols, MASKED)
        else:
            logits = project(decoded.features, self._matrix, self._bias)
        return Prediction(tf.nn.log_softmax(logits), decoded.attention, cache)

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return self._source.decoder.reorder_cache(cache, origins)


def mean_probability(log_probs: Sequence[tf.Tensor], present: tf.Tensor) -> tf.Tensor:
    """The logarithm of the members' mean. `present` [batch, members] leaves out blank sources."""
    if len(log_probs) == 1:
        return log_probs[0]
    shares = tf.nn.log_softmax(tf.where(present, 0.0, MASKED))
    shape = [-1] + [1] * (log_probs[0].shape.rank - 1)
    weighted = [x + tf.reshape(shares[:, index], shape) for index, x in enumerate(log_probs)]
    return tf.reduce_logsumexp(tf.stack(weighted), 0)


def presence(sources: Sequence[DecoderInput]) -> tf.Tensor:
    return tf.stack([source.lengths > 0 for source in sources], 1)


class EnsembleScorer:
    """Averages the probabilities of decoders with one vocabulary. Its attention is the first's."""

    def __init__(self, sources: Sequence[DecoderInput], size: int) -> None:
        self._members = [DecoderScorer(source, size) for source in sources]
        self._present = presence(sources)

    def start(self, beam: tf.Tensor, steps: tf.Tensor) -> tuple[Nest, Nest]:
        memories, caches = zip(*(one.start(beam, steps) for one in self._members), strict=True)
        return (list(memories), self._present), list(caches)

    def score(
        self, previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
    ) -> Prediction:
        memories, present = memory
        every = [
            member.score(previous, position, *own)
            for member, *own in zip(self._members, memories, cache, strict=True)
        ]
        log_probs = mean_probability([one.log_probs for one in every], present)
        return Prediction(log_probs, every[0].attention, [one.cache for one in every])

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return [one.reorder(own, origins) for one, own in zip(self._members, cache, strict=True)]
