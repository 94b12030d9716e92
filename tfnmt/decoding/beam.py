"""Beam search in graph mode. A beam of 1 is greedy search.

Width, length cap and stopping are per sentence, so a sentence's result does not depend on the
others in its batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfnmt.decoding.constraints import NEVER, Processor
from tfnmt.decoding.scorers import GROUP, Scorer
from tfnmt.models.arithmetic import shape_of
from tfnmt.models.interface import Nest

# The host must wait for a GPU to learn which sentences are done. So in a large batch, as a GPU
# gets them, it looks only every few steps. A sentence that is done meanwhile changes no more.
_ROWS_FOR_A_STEP_BETWEEN_LOOKS, _MOST_STEPS_BETWEEN_LOOKS = 32, 8


class Hypotheses(NamedTuple):
    """Best first. A slot that holds no hypothesis has the score −inf."""

    ids: tf.Tensor  # [batch, beam, time]; the end symbol from the end on
    attention: tf.Tensor  # [batch, beam, time, source time]
    lengths: tf.Tensor  # [batch, beam], the end symbol included
    scores: tf.Tensor  # [batch, beam]: summed log-probability


class _Open(NamedTuple):
    """The `n` sentences that are still searched. The others cost nothing."""

    rows: tf.Tensor  # [n]: their places in the batch
    beam: tf.Tensor  # [n]
    caps: tf.Tensor  # [n]
    barred: tf.Tensor  # [n, 1, symbols]: −inf where a symbol cannot extend a hypothesis, else 0
    memory: Nest
    cache: Nest
    processed: list[Nest]  # each processor's state
    previous: tf.Tensor  # [n, beam]; at first [n, 1], since there is one way to begin
    scores: tf.Tensor  # likewise
    finished: tf.Tensor  # [n, beam]: the best penalised scores of those that have ended


class _Trail(NamedTuple):
    """What is kept of a step: [n, beam, ...]. Hypotheses are put together at the end."""

    places: tf.Tensor  # [n]: position × batch + row
    previous: tf.Tensor  # each slot's last symbol
    attention: tf.Tensor
    ending: tf.Tensor  # its score if it ends here, else −inf
    origins: tf.Tensor  # for each slot of the next step, the slot that it extends


def _take(part: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
    return tf.gather(part, slots, batch_dims=1)


def _penalized(scores: tf.Tensor, lengths: tf.Tensor, length_penalty: float) -> tf.Tensor:
    return scores / tf.cast(lengths, tf.float32) ** length_penalty


def _top(x: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The places are int64, since a GPU sends int32 to the host to divide it."""
    values, places = tf.math.top_k(x, count)
    return values, tf.cast(places, tf.int64)


def _group_maxima(log_probs: tf.Tensor) -> tf.Tensor:
    rows, width, _ = shape_of(log_probs)
    return tf.reshape(tf.reduce_max(tf.reshape(log_probs, [-1, GROUP]), 1), [rows, width, -1])


def _best_extensions(
    scores: tf.Tensor, log_probs: tf.Tensor, barred: tf.Tensor, head: tf.Tensor, width: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The totals, origins and symbols [n, width] of the best `scores` + `log_probs` + `barred`.

    `top_k` is slow on long rows. The k best lie in the k groups that have the highest maxima. Only
    the first `head` groups have barred symbols, so the others need no sweep to add them.
    """
    rows, slots = tf.unstack(tf.shape(scores))
    groups = shape_of(log_probs)[-1] // GROUP
    first = log_probs[:, :, : head * GROUP] + barred[:, :, : head * GROUP]
    maxima = tf.concat([_group_maxima(first), _group_maxima(log_probs)[:, :, head:]], 2)
    _, chosen = _top(
        tf.reshape(maxima + scores[:, :, None], [rows, -1]), tf.minimum(width, slots * groups)
    )
    groups = tf.cast(groups, tf.int64)
    members = _take(tf.reshape(log_probs, [rows, -1, GROUP]), chosen)
    members += _take(tf.reshape(barred, [rows, -1, GROUP]), chosen % groups)
    members += _take(scores, chosen // groups)[:, :, None]
    totals, places = _top(tf.reshape(members, [rows, -1]), width)
    group = _take(chosen, places // GROUP)
    origins, symbols = group // groups, group % groups * GROUP + places % GROUP
    return totals, tf.cast(origins, tf.int32), tf.cast(symbols, tf.int32)


def _trace_back(steps: _Trail, beam: tf.Tensor, length_penalty: float, end: int) -> Hypotheses:
    """The best hypotheses that ended anywhere in `steps`, whose parts are [time, batch, ...]."""
    time, batch, width = tf.unstack(tf.shape(steps.ending), 3)

    def by_sentence(part: tf.Tensor) -> tf.Tensor:
        swapped = tf.transpose(part, [1, 0, *range(2, part.shape.rank)])
        return tf.reshape(swapped, tf.concat([[batch, time * width], tf.shape(part)[3:]], 0))

    ending = by_sentence(steps.ending)
    ranks = _penalized(ending, tf.range(time * width) // width + 1, length_penalty)
    places = tf.math.top_k(ranks, width).indices
    lengths, last = places // width + 1, places % width

    def before(slots: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        return tf.where(position + 1 < lengths, _take(steps.origins[position], slots), last)

    slots = tf.transpose(tf.scan(before, tf.range(time), last, reverse=True), [1, 2, 0])
    trails = tf.range(time) * width + slots
    ids = tf.pad(_take(by_sentence(steps.previous), trails)[:, :, 1:], [[0, 0], [0, 0], [0, 1]])
    return Hypotheses(
        tf.where(tf.sequence_mask(lengths - 1, time), ids, end),
        _take(by_sentence(steps.attention), trails),
        lengths,
        tf.where(tf.range(width) < beam[:, None], _take(ending, places), NEVER),
    )


def _loose_shape(part: tf.Tensor) -> tf.TensorShape:
    """A part of `_Open` at any step: it loses rows, and grows where it is empty at first."""
    return tf.TensorShape([None, *(size or None for size in part.shape[1:])])


def beam_search(
    scorer: Scorer,
    *,
    allowed: tf.Tensor,
    beam: tf.Tensor,
    caps: tf.Tensor,
    length_penalty: float,
    start: tf.Tensor,
    end: int,
    processors: Sequence[Processor] = (),
) -> Hypotheses:
    """Search with `beam` [batch] hypotheses for outputs of 1 to `caps` [batch] symbols and `end`.

    `start` [batch] is what the first step reads.
    `allowed` [batch, vocabulary size] limits the choice, and leaves the probabilities as they are.
    A hypothesis ends if that is among the `beam` best extensions. A sentence is done when it has a
    full beam of finished hypotheses, and none that is alive ranks above the worst of them.
    """
    batch, size, width = tf.shape(beam)[0], shape_of(allowed)[1], tf.reduce_max(beam)
    period = tf.clip_by_value(batch // _ROWS_FOR_A_STEP_BETWEEN_LOOKS, 1, _MOST_STEPS_BETWEEN_LOOKS)
    extending = allowed & (tf.range(size) != end)
    head = tf.reduce_max(tf.where(tf.reduce_all(extending, 0), 0, tf.range(size))) // GROUP + 1
    extending = tf.pad(extending, [[0, 0], [0, -size % GROUP]])

    def advance(position: tf.Tensor, now: _Open) -> tuple[_Open, _Trail, tf.Tensor]:
        log_probs, attention, cache = scorer.score(now.previous, position, now.memory, now.cache)
        for processor, state in zip(processors, now.processed, strict=True):
            log_probs = processor.process(state, log_probs, now.caps - position)
        capped = (position >= now.caps)[:, None]
        ending = tf.where(capped | (position > 0), now.scores + log_probs[:, :, end], NEVER)
        scores, origins, symbols = _best_extensions(now.scores, log_probs, now.barred, head, width)
        scores = tf.where(~capped & (tf.range(width) < now.beam[:, None]), scores, NEVER)
        bar = _take(tf.math.top_k(tf.concat([scores, ending], 1), width).values, now.beam - 1)
        ending = tf.where(ending >= bar[:, None], ending, NEVER)

        ranks = tf.concat([now.finished, _penalized(ending, position + 1, length_penalty)], 1)
        finished = tf.math.top_k(ranks, width).values
        going = _penalized(scores[:, 0], position + 1, length_penalty) > _take(
            finished, now.beam - 1
        )
        scores = tf.where(going[:, None], scores, NEVER)
        inherited = tf.nest.map_structure(lambda part: _take(part, origins), now.processed)
        later = now._replace(
            cache=scorer.reorder(cache, origins),
            processed=[
                processor.advance(state, symbols)
                for processor, state in zip(processors, inherited, strict=True)
            ],
            previous=tf.where(scores > NEVER, symbols, end),
            scores=scores,
            finished=finished,
        )
        places = position * batch + now.rows
        empty = [[0, 0], [0, width - tf.shape(ending)[1]]]
        trail = _Trail(
            places,
            tf.pad(now.previous, empty),
            tf.pad(attention, [*empty, [0, 0]]),
            tf.pad(ending, empty, constant_values=NEVER),
            origins,
        )
        return later, trail, going

    def step(position: tf.Tensor, now: _Open, kept: _Trail) -> tuple[tf.Tensor, _Open, _Trail]:
        later, new, going = advance(position, now)
        kept = _Trail(*(array.write(position, part) for array, part in zip(kept, new, strict=True)))
        looks = (position + 1) % period == 0
        return position + 1, _without_the_done(later, going, looks), kept

    one = tf.minimum(width, 1)  # a tensor, so that the loop does not take its shapes for fixed
    first = _Open(
        tf.range(batch),
        beam,
        caps,
        tf.where(extending, 0.0, NEVER)[:, None],
        *scorer.start(one, tf.reduce_max(caps) + period),
        processed=[processor.start(one) for processor in processors],
        previous=tf.zeros([batch, one], tf.int32) + tf.reshape(start, [-1, 1]),
        scores=tf.zeros([batch, one]),
        finished=tf.fill([batch, width], NEVER),
    )
    kinds = _Trail((tf.int32, 1), (tf.int32, 2), (tf.float32, 3), (tf.float32, 2), (tf.int32, 2))
    empty = _Trail(
        *(
            tf.TensorArray(
                dtype, 0, dynamic_size=True, element_shape=[None] * rank, infer_shape=False
            )
            for dtype, rank in kinds
        )
    )
    anything = _Trail(*[tf.TensorShape(None)] * len(empty))
    time, _, kept = tf.while_loop(
        lambda position, now, kept: tf.size(now.rows) > 0,
        step,
        (tf.constant(0), first, empty),
        (tf.TensorShape([]), tf.nest.map_structure(_loose_shape, first), anything),
    )
    steps = _spread(_Trail(*(array.concat() for array in kept)), time, batch)
    return _trace_back(steps, beam, length_penalty, end)


def _spread(steps: _Trail, time: tf.Tensor, batch: tf.Tensor) -> _Trail:
    """From one step's rows after another's, to [time, batch, ...]."""
    count = tf.size(steps.places)
    absent = tf.fill([time * batch], count)
    rows = tf.tensor_scatter_nd_update(absent, steps.places[:, None], tf.range(count))

    def whole(part: tf.Tensor, blank: float) -> tf.Tensor:
        one_more = [[0, 1]] + [[0, 0]] * (part.shape.rank - 1)
        padded = tf.pad(part, one_more, constant_values=blank)
        return tf.gather(padded, tf.reshape(rows, [time, batch]))

    blanks = _Trail(places=0, previous=0, attention=0.0, ending=NEVER, origins=0)
    return _Trail(*(whole(part, blank) for part, blank in zip(steps, blanks, strict=True)))


def _without_the_done(sentences: _Open, going: tf.Tensor, looks: tf.Tensor) -> _Open:
    """Only `tf.where` waits for the device: the host has all sizes."""
    count = tf.size(going, tf.int64)
    places = tf.cond(looks, lambda: tf.where(going)[:, 0], lambda: tf.range(count))
    return tf.cond(
        tf.size(places) < tf.size(going),
        lambda: tf.nest.map_structure(lambda part: tf.gather(part, places), sentences),
        lambda: sentences,
    )
