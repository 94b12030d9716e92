"""Putting a module's framing round a batch of ids."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfnmt.config.specs import Framing

_NO_ID = -1


def _padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([[*row, *[_NO_ID] * (width - len(row))] for row in rows], np.int32)


class Frames(NamedTuple):
    """For each row, the ids before and after its pieces: [batch, width], padded with −1."""

    before: Any
    after: Any

    @classmethod
    def of(cls, frames: Sequence[tuple[Sequence[int], Sequence[int]]]) -> Self:
        return cls(*map(_padded, zip(*frames, strict=True)))

    def rows(self, indices: tf.Tensor) -> "Frames":
        return Frames(*(tf.gather(part, indices) for part in self))


def frames_for(framing: Framing, end: int, source: tf.Tensor, target: tf.Tensor) -> Frames:
    """`source` and `target` [batch] index `framing.languages`, and are 0 if it has none."""
    ways = [key.split("->") for key in (*framing.before, *framing.after)]
    sources, targets = (
        framing.languages if any(way[side] != "*" for way in ways) else ["*"] for side in (0, 1)
    )
    frames = Frames.of([framing.ids(*pair, end) for pair in product(sources, targets)])
    return frames.rows(source % len(sources) * len(targets) + target % len(targets))


def framed(ids: tf.Tensor, lengths: tf.Tensor, frames: Frames) -> tuple[tf.Tensor, tf.Tensor]:
    """`ids` [batch, time] are closed by the end symbol, which gives way. A length of 0 stays 0."""
    before, after = (tf.reduce_sum(tf.cast(x != _NO_ID, tf.int32), 1)[:, None] for x in frames)
    whole, pieces = tf.concat([frames.before, ids, frames.after], 1), lengths[:, None] - 1
    places = tf.range(tf.shape(whole)[1] - 1)
    first_piece = tf.shape(frames.before)[1]
    first_after = first_piece + tf.shape(ids)[1]
    sources = tf.where(
        places < before + pieces,
        tf.where(places < before, places, first_piece + places - before),
        first_after + tf.minimum(places - before - pieces, after - 1),  # its last id pads
    )
    total = (before + pieces + after)[:, 0]
    return tf.gather(whole, sources, batch_dims=1), tf.where(lengths > 0, total, 0)
