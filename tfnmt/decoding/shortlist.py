"""A search that scores only some of the vocabulary. Each row has a list of its own."""

import tensorflow as tf

from tfnmt.config import MAX_BEAM, SearchConfig
from tfnmt.config.specs import TokenizerSpec
from tfnmt.decoding.beam import Hypotheses, beam_search
from tfnmt.decoding.scorers import GROUP, DecoderInput, Prediction
from tfnmt.models.arithmetic import project
from tfnmt.models.interface import Nest
from tfnmt.models.layers import MASKED

_END, _START, _FIRST_PIECE = 0, 1, 2  # places among a batch's symbols


class _Scorer:
    """It knows a symbol by its place in `symbols` [k]. `listed` [batch, k] has each row's."""

    def __init__(
        self, source: DecoderInput, size: int, symbols: tf.Tensor, listed: tf.Tensor
    ) -> None:
        self._source, self._symbols = source, symbols
        output = source.decoder.make_output_layer(size)
        self._matrix = tf.transpose(tf.gather(output.table, symbols))
        self._biases = tf.where(listed, tf.gather(output.bias, symbols), MASKED)[:, None]

    def start(self, beam: tf.Tensor, steps: tf.Tensor) -> tuple[Nest, Nest]:
        decoder, states, lengths, _ = self._source
        self._step = decoder.make_stepper(steps, tf.identity)
        memory, cache = decoder.start_search(states, tf.maximum(lengths, 1), beam)
        return (memory, self._biases), cache

    def score(
        self, previous: tf.Tensor, position: tf.Tensor, memory: Nest, cache: Nest
    ) -> Prediction:
        own, biases = memory
        decoded, cache = self._step(tf.gather(self._symbols, previous), position, own, cache)
        logits = project(decoded.features, self._matrix) + biases
        return Prediction(tf.nn.log_softmax(logits), decoded.attention, cache)

    def reorder(self, cache: Nest, origins: tf.Tensor) -> Nest:
        return self._source.decoder.reorder_cache(cache, origins)


def search_among(
    listed: tf.Tensor,
    source: DecoderInput,
    spec: TokenizerSpec,
    settings: SearchConfig,
    *,
    beam: tf.Tensor,
    caps: tf.Tensor,
) -> Hypotheses:
    """A row's probabilities are among the end symbol and those in `listed` [batch, vocabulary].

    The decoder must not be made to write anything first.
    """
    size = listed.shape[1]
    needed = tf.reduce_any(listed, 0) & (tf.range(size) != spec.end)
    pieces = tf.cast(tf.where(needed)[:, 0], tf.int32)
    # An odd number of groups, for the reason that `spare_columns` gives.
    filling = (GROUP - _FIRST_PIECE - tf.size(pieces)) % (2 * GROUP)
    symbols = tf.pad(tf.concat([[spec.end, spec.start], pieces], 0), [[0, filling]])
    own = tf.pad(tf.gather(listed, pieces, axis=1), [[0, 0], [_FIRST_PIECE, filling]])
    own |= tf.range(tf.size(symbols)) == _END
    found = beam_search(
        _Scorer(source, size, symbols, own),
        allowed=tf.ones_like(own),  # the others are never among the best
        beam=tf.clip_by_value(beam, 1, MAX_BEAM),
        caps=caps,
        length_penalty=settings.length_penalty,
        start=tf.fill(tf.shape(beam), _START),
        end=_END,
    )
    return found._replace(ids=tf.gather(symbols, found.ids))
