"""How long an output may be, and what counts as a loop, for every engine. No TensorFlow."""

from collections.abc import Sequence
from typing import Any

from tfnmt.config import SearchConfig

_EXTRA_LENGTH = 10
# By the number of pieces in a run: how often it must come, in a row, to be a loop.
LOOPS = {1: 4} | dict.fromkeys(range(2, 8), 3) | dict.fromkeys(range(8, 13), 2)


def length_limit(source_length: Any, settings: SearchConfig) -> Any:
    """In pieces, as a float. `source_length` is a number, or a tensor of floats."""
    return source_length * settings.length_ratio // 1 + _EXTRA_LENGTH


def has_loop(pieces: Sequence[object]) -> bool:
    if len(pieces) - len(set(pieces)) < LOOPS[1] - 1:  # as in most sentences
        return False
    for period, times in LOOPS.items():
        run = 0
        for piece, earlier in zip(pieces[period:], pieces, strict=False):
            run = run + 1 if piece == earlier else 0
            if run == (times - 1) * period:
                return True
    return False
