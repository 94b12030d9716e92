"""Stretches of a corpus whose sides do not belong together, found by the sentences' lengths.

Long sentences have long translations (Gale and Church 1993). Where that stops being so, and holds
again a few lines further on, one side has slipped.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

_BLOCK, _LEAST_ROWS = 64, 24
_OFFSETS = [sign * size for size in range(1, 21) for sign in (1, -1)]
_WEAK, _STRONG, _NONE = 0.35, 0.65, 0.15  # correlations
_UNRELATED_BLOCKS = 3
_LEAST_SPREAD = 0.08  # of log-lengths; sentences that are all of one length show nothing


class Slip(NamedTuple):
    start: int
    end: int
    offset: int | None  # row i of the first side goes with row i + offset; None if with no row near


def _correlations(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """For each block of `size` rows; 1 where the lengths hardly vary."""
    x, y = (side[: len(side) // size * size].reshape(-1, size) for side in (first, second))
    x, y = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
    spreads = x.std(1), y.std(1)
    varied = np.minimum(*spreads) > _LEAST_SPREAD
    return np.where(varied, (x * y).mean(1) / np.maximum(spreads[0] * spreads[1], 1e-9), 1)


def _exact_range(first: np.ndarray, second: np.ndarray, slip: Slip) -> Slip:
    """The rows, near those of `slip`, that its offset explains better than none."""
    start, end = max(slip.start - _BLOCK, 0), min(slip.end + 2 * _BLOCK, len(first))
    rows = np.arange(start, end)
    straight = first[rows] - second[rows]
    shifted = first[rows] - second.take(rows + (slip.offset or 0), mode="clip")
    usual = np.median(shifted[slip.start - start : slip.end - start])
    totals = np.concatenate([[0], np.cumsum(np.abs(straight - usual) - np.abs(shifted - usual))])
    last = int((totals - np.minimum.accumulate(totals)).argmax())
    return Slip(start + int(totals[: last + 1].argmin()), start + last, slip.offset)


def find_slips(first: np.ndarray, second: np.ndarray) -> list[Slip]:
    """`first` and `second` are the sides' lengths. Rows with a blank side are passed over."""
    filled = np.flatnonzero((first > 0) & (second > 0))
    if len(filled) < _LEAST_ROWS:
        return []
    x, y = (np.log(side[filled].astype(np.float32) + 5) for side in (first, second))
    size = min(_BLOCK, len(x))
    straight = _correlations(x, y, size)
    if straight.min() >= _WEAK:
        return []
    shifted = np.array([_correlations(x, np.roll(y, -offset), size) for offset in _OFFSETS])
    shifted[shifted == 1] = 0
    explained = (straight < _WEAK) & (shifted.max(0) > np.maximum(_STRONG, straight + 0.4))
    kinds = np.where(explained, np.take(_OFFSETS, shifted.argmax(0)), 0)
    slips, block = [], 0
    for (offset, weak), group in groupby(zip(kinds.tolist(), straight < _WEAK, strict=True)):
        count = len(list(group))
        slip = Slip(block * size, (block + count) * size, offset or None)
        if offset:
            slips.append(_exact_range(x, y, slip))
        elif weak and count >= _UNRELATED_BLOCKS and straight[block : block + count].mean() < _NONE:
            slips.append(slip._replace(end=len(x)) if len(x) - slip.end < size else slip)
        block += count
    return [
        Slip(int(filled[start]), int(filled[end - 1]) + 1, offset)
        for start, end, offset in slips
        if end > start
    ]
