"""Beam search in graph mode. A beam of 1 is greedy search.

Width, length cap and stopping are per sentence, so a sentence's result does not depend on the
others in its batch.
"""

from typing import NamedTuple

import tensorflow as tf

from tfnmt.models.interface import ContextEdit, Decoder, Nest
from tfnmt.text import BOS, EOS

NEVER = float("-inf")


class Hypotheses(NamedTuple):
    """Best first. A slot that holds no hypothesis has the score −inf."""

    ids: tf.Tensor  # [batch, beam, time]; EOS from the end on
    attention: tf.Tensor  # [batch, beam, time, source time]
    lengths: tf.Tensor  # [batch, beam], EOS included
    scores: tf.Tensor  # [batch, beam]: summed log-probability


class _Loop(NamedTuple):
    position: tf.Tensor
    previous: tf.Tensor  # [batch, beam]
    alive: Hypotheses
    cache: Nest
    finished: Hypotheses
    done: tf.Tensor  # [batch]


def penalized(hypotheses: Hypotheses, length_penalty: float) -> tf.Tensor:
    """What hypotheses are ranked by: score / length ** penalty."""
    return (
        hypotheses.scores / tf.cast(tf.maximum(hypotheses.lengths, 1), tf.float32) ** length_penalty
    )


def _take(nest: Nest, slots: tf.Tensor) -> Nest:
    return tf.nest.map_structure(lambda part: tf.gather(part, slots, batch_dims=1), nest)


def _only(hypotheses: Hypotheses, keep: tf.Tensor) -> Hypotheses:
    return hypotheses._replace(scores=tf.where(keep, hypotheses.scores, NEVER))


def _extend(hypotheses: Hypotheses, symbols: tf.Tensor, attention: tf.Tensor) -> Hypotheses:
    return hypotheses._replace(
        ids=tf.concat([hypotheses.ids, symbols[:, :, None]], 2),
        attention=tf.concat([hypotheses.attention, attention[:, :, None]], 2),
    )


def _best_candidates(
    alive: Hypotheses, log_probs: tf.Tensor, attention: tf.Tensor
) -> tuple[Hypotheses, tf.Tensor]:
    """The best extensions, and the slot that each came from.

    Twice the beam, so that a full beam remains even if every hypothesis could end here.
    """
    batch, width = tf.unstack(tf.shape(alive.scores))
    symbols = log_probs.shape[-1]
    totals = tf.reshape(alive.scores[:, :, None] + log_probs, [batch, width * symbols])
    scores, places = tf.math.top_k(totals, 2 * width)
    origins = places // symbols
    parents = _take(alive, origins)
    extended = _extend(parents, places % symbols, _take(attention, origins))
    return extended._replace(lengths=parents.lengths + 1, scores=scores), origins


def _merge(finished: Hypotheses, ending: Hypotheses, length_penalty: float) -> Hypotheses:
    """The best of both, as many as `finished` has slots."""
    nothing = tf.zeros(tf.concat([tf.shape(finished.scores), tf.shape(ending.attention)[3:]], 0))
    padded = _extend(finished, tf.zeros_like(finished.lengths), nothing)
    both = tf.nest.map_structure(lambda old, new: tf.concat([old, new], 1), padded, ending)
    return _take(both, tf.math.top_k(penalized(both, length_penalty), tf.shape(nothing)[1]).indices)


def _loose_shape(part: tf.Tensor) -> tf.TensorShape:
    """The shape of a cache entry at any step."""
    return tf.TensorShape([None, None, *(size or None for size in part.shape[2:])])


def beam_search(
    decoder: Decoder,
    states: tf.Tensor,
    lengths: tf.Tensor,
    *,
    allowed: tf.Tensor,
    beam: tf.Tensor,
    caps: tf.Tensor,
    length_penalty: float,
    edit: ContextEdit = tf.identity,
) -> Hypotheses:
    """Search with `beam` [batch] hypotheses for outputs of 1 to `caps` [batch] symbols and EOS.

    `allowed` [batch, vocabulary size] limits the choice, and leaves the probabilities as they are.
    A sentence is done when it has a full beam of finished hypotheses, and none that is alive
    ranks above the worst of them.
    """
    batch, source_time, size = tf.shape(states)[0], tf.shape(states)[1], allowed.shape[1]
    width = tf.reduce_max(beam)
    in_beam = tf.range(width) < beam[:, None]
    is_eos = tf.range(size) == EOS
    output = decoder.output_layer(size)
    memory, cache = decoder.start(states, lengths, width)

    def step(loop: _Loop) -> tuple[_Loop]:
        decoded, cache = decoder.step(loop.previous, loop.position, memory, loop.cache, edit)
        choices = tf.where(
            (loop.position >= caps)[:, None], is_eos, allowed & (~is_eos | (loop.position > 0))
        )
        log_probs = tf.nn.log_softmax(output.logits(decoded.features))[:, :, :size]
        log_probs += tf.where(choices, 0.0, NEVER)[:, None]
        candidates, origins = _best_candidates(loop.alive, log_probs, decoded.attention)
        ends = candidates.ids[:, :, -1] == EOS

        may_end = ends & (tf.range(2 * width) < beam[:, None]) & ~loop.done[:, None]
        finished = _only(_merge(loop.finished, _only(candidates, may_end), length_penalty), in_beam)
        going = _only(candidates, ~ends)
        slots = tf.math.top_k(going.scores, width).indices
        alive = _only(_take(going, slots), in_beam)

        worst = tf.gather(penalized(finished, length_penalty), beam - 1, batch_dims=1)
        done = (
            loop.done | (penalized(alive, length_penalty)[:, 0] <= worst) | (loop.position >= caps)
        )
        cache = _take(cache, _take(origins, slots))
        return (_Loop(loop.position + 1, alive.ids[:, :, -1], alive, cache, finished, done),)

    empty = Hypotheses(
        tf.zeros([batch, width, 0], tf.int32),
        tf.zeros([batch, width, 0, source_time]),
        tf.zeros([batch, width], tf.int32),
        tf.zeros([batch, width]),
    )
    first = _Loop(
        position=tf.constant(0),
        previous=tf.fill([batch, width], BOS),
        alive=_only(empty, tf.range(width) == 0),
        cache=cache,
        finished=_only(empty, False),
        done=tf.zeros([batch], tf.bool),
    )
    shapes = tf.nest.map_structure(lambda part: tf.TensorShape([None] * part.shape.rank), first)
    shapes = shapes._replace(cache=tf.nest.map_structure(_loose_shape, cache))
    (last,) = tf.while_loop(lambda loop: ~tf.reduce_all(loop.done), step, (first,), (shapes,))
    return last.finished
