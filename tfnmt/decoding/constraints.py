"""Processors, which change a step's log-probabilities by what each hypothesis has said so far."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfnmt.decoding.limits import LOOPS
from tfnmt.models.arithmetic import shape_of
from tfnmt.models.interface import Nest
from tfnmt.text.symbols import SPAN_COUNT, TAG_COUNT

NEVER = float("-inf")

# For each period, the run of equal symbols that is one short of a loop.
_ONE_SHORT = [(times - 1) * period - 1 for period, times in LOOPS.items()]
_PAID = -1
# A decoder that wants to end too soon would ramble. It writes what it owes instead, at this cost.
_COST_OF_FORGETTING = 3.0


class Processor(Protocol):
    """Every tensor of its state is [n, beam, ...]. The search reorders them."""

    def start(self, beam: tf.Tensor) -> Nest: ...

    def process(self, state: Nest, log_probs: tf.Tensor, room: tf.Tensor) -> tf.Tensor:
        """`room` [n] counts the symbols that may still be written, this one included."""

    def advance(self, state: Nest, symbols: tf.Tensor) -> Nest:
        """The state after `symbols` [n, beam]."""


def _with_values(log_probs: tf.Tensor, symbols: np.ndarray, values: tf.Tensor) -> tf.Tensor:
    """Put `values` [n, beam, k] at `symbols` [k]. A scatter would take longer than the model."""
    count = symbols.max() + 1
    head, tail = tf.split(log_probs, [count, -1], 2)
    sources = np.arange(count)
    sources[symbols] = count + np.arange(len(symbols))
    return tf.concat([tf.gather(tf.concat([head, values], 2), sources, axis=2), tail], 2)


class _History(NamedTuple):
    recent: tf.Tensor  # [n, beam, periods]: the last symbols, newest first
    runs: tf.Tensor  # for each period: how many symbols in a row equalled the one a period before


class NoLoops:
    """Bars the piece that would complete a loop. `unused` is a symbol that is never written."""

    def __init__(self, batch: tf.Tensor, unused: int) -> None:
        self._batch, self._unused = batch, unused

    def start(self, beam: tf.Tensor) -> _History:
        shape = [self._batch, beam, len(LOOPS)]
        return _History(tf.fill(shape, self._unused), tf.zeros(shape, tf.int32))

    def process(self, state: _History, log_probs: tf.Tensor, room: tf.Tensor) -> tf.Tensor:
        """Without a branch, for which the host would wait for the device."""
        rows, slots, periods = shape_of(state.recent)
        starts = tf.range(tf.cast(rows * slots, tf.int64))[:, None] * log_probs.shape[-1]
        places = starts + tf.cast(tf.reshape(state.recent, [-1, periods]), tf.int64)
        bars = tf.reshape(tf.where(state.runs >= _ONE_SHORT, NEVER, 0.0), [-1])
        flat = tf.reshape(log_probs, [-1])
        barred = tf.tensor_scatter_nd_add(flat, tf.reshape(places, [-1, 1]), bars)
        return tf.reshape(barred, shape_of(log_probs))

    def advance(self, state: _History, symbols: tf.Tensor) -> _History:
        newest = symbols[:, :, None]
        runs = tf.where(state.recent == newest, state.runs + 1, 0)
        return _History(tf.concat([newest, state.recent[:, :, :-1]], 2), runs)


class _Debts(NamedTuple):
    """Sets of tags are the bits of a number."""

    within: tf.Tensor  # [n, beam, reserved]: the tags that must be open at each symbol, or _PAID
    open_tags: tf.Tensor  # [n, beam, 1]


class Owed:
    """Each reserved symbol of the source is written once, inside the same tags, and no other is.

    `ids` are those of the reserved symbols. `source` [batch, time] has ids of the same vocabulary;
    only the reserved ones count. A tag without its partner is not owed.
    """

    def __init__(self, ids: Sequence[int], end: int, source: tf.Tensor) -> None:
        self._ids, self._with_end = np.array(ids, np.int32), np.array([*ids, end], np.int32)
        bits = 2 ** np.arange(TAG_COUNT, dtype=np.int32)
        self._change = np.concatenate([np.zeros(SPAN_COUNT, np.int32), bits, -bits])
        absent = tf.shape(source)[1]
        times = tf.where(source[:, :, None] == self._ids, tf.range(absent)[:, None], absent)
        first = tf.minimum(tf.reduce_min(times, 1), absent)
        spans, opens, closes = tf.split(first, [SPAN_COUNT, TAG_COUNT, TAG_COUNT], 1)
        paired = (opens < closes) & (closes < absent)
        inside = (opens[:, None] < first[:, :, None]) & (first[:, :, None] <= closes[:, None])
        within = tf.reduce_sum(tf.where(inside & paired[:, None], bits, 0), 2)
        owed = tf.concat([spans < absent, paired, paired], 1)
        self._within = tf.where(owed, within, _PAID)
        self.counts = tf.reduce_sum(tf.cast(owed, tf.int32), 1)
        self._total = tf.shape(tf.where(owed))[0]  # on the host, so that no step waits for it

    def allow(self, allowed: tf.Tensor) -> tf.Tensor:
        """Add the reserved symbols to `allowed` [batch, symbols], in the rows that owe some."""
        return allowed | ((self.counts[:, None] > 0) & np.isin(range(allowed.shape[1]), self._ids))

    def start(self, beam: tf.Tensor) -> _Debts:
        within = tf.tile(self._within[:, None], [1, beam, 1])
        return _Debts(within, tf.zeros_like(within[:, :, :1]))

    def process(self, state: _Debts, log_probs: tf.Tensor, room: tf.Tensor) -> tf.Tensor:
        return tf.cond(
            self._total > 0, lambda: self._held(state, log_probs, room), lambda: log_probs
        )

    def _held(self, state: _Debts, log_probs: tf.Tensor, room: tf.Tensor) -> tf.Tensor:
        here = state.within == state.open_tags
        last_here = tf.reduce_sum(tf.cast(here, tf.int32), 2, keepdims=True) == 1
        possible = here & (last_here | (self._change >= 0))  # a tag closes after all it encloses
        owing = tf.reduce_sum(tf.cast(state.within != _PAID, tf.int32), 2, keepdims=True)
        own, end = tf.split(tf.gather(log_probs, self._with_end, axis=2), [len(self._ids), 1], 2)
        own = tf.where(possible, tf.maximum(own, end - _COST_OF_FORGETTING), NEVER)
        values = tf.concat([own, tf.where(owing > 0, NEVER, end)], 2)
        others = log_probs + tf.where(owing >= room[:, None, None], NEVER, 0.0)
        return _with_values(others, self._with_end, values)

    def advance(self, state: _Debts, symbols: tf.Tensor) -> _Debts:
        return tf.cond(self._total > 0, lambda: self._paid(state, symbols), lambda: state)

    def _paid(self, state: _Debts, symbols: tf.Tensor) -> _Debts:
        written = symbols[:, :, None] == self._ids
        change = tf.reduce_sum(tf.where(written, self._change, 0), 2, keepdims=True)
        return _Debts(tf.where(written, _PAID, state.within), state.open_tags + change)
