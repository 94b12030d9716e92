"""Places in a translation, found by attention, for spans that the model did not write."""

import re
from bisect import bisect_left

import numpy as np

from tfnmt.text.segments import TOKEN

_STAND_IN = re.compile(r"[Xx]\d*|\d+")
_INSIDE = 0.4  # of a word's attention, on the words that a pair of tags encloses


class Placer:
    """Takes offsets in `source` and gives offsets in `output`.

    `attention` is [tokens of `output`, tokens of `source`]. The ranges in `taken` are other spans'.
    """

    def __init__(
        self, source: str, output: str, attention: np.ndarray, taken: list[tuple[int, int]]
    ) -> None:
        self._source = set(TOKEN.findall(source))
        self._starts = [token.start() for token in TOKEN.finditer(source)]
        self._tokens = list(TOKEN.finditer(output))
        attention = attention[: len(self._tokens)]
        self._attention = attention / np.maximum(attention.sum(1, keepdims=True), 1e-9)
        starts = {start for start, _ in taken}
        self._free = np.array([token.start() not in starts for token in self._tokens], bool)
        # Before the closing punctuation.
        self._end = len(output.rstrip(".!?:;。！？ "))

    def _index(self, offset: int) -> int:
        return bisect_left(self._starts, offset)

    def _best(self, index: int) -> int | None:
        """The output token that attends most to a source token."""
        if not 0 <= index < len(self._starts) or not self._attention[:, index].any():
            return None
        return int(self._attention[:, index].argmax())

    def before(self, offset: int) -> int:
        """Before the translation of the word that follows `offset`."""
        best = self._best(self._index(offset))
        return self._end if best is None else min(self._tokens[best].start(), self._end)

    def after(self, offset: int) -> int:
        """After the translation of the word that precedes `offset`."""
        best = self._best(self._index(offset) - 1)
        return self._end if best is None else self._tokens[best].end()

    def share(self, start: int, end: int, first: int, last: int) -> float:
        """Of the attention of the output from `first` to `last`, on `start` to `end`."""
        rows = [first <= token.start() < last for token in self._tokens]
        own = self._attention[rows, self._index(start) : self._index(end)]
        return float(own.sum() / max(len(own), 1))

    def around(self, start: int, end: int) -> tuple[int, int]:
        """The run of words that attends most to those from `start` to `end`."""
        if not self._tokens:
            return 0, 0
        shares = self._attention[:, self._index(start) : self._index(end)].sum(1)
        shares *= [
            1 if token[0][0].isalnum() else _INSIDE for token in self._tokens
        ]  # not a stop alone
        totals = np.concatenate([[0], np.cumsum(shares - _INSIDE)])
        gains = totals[1:] - np.minimum.accumulate(totals[:-1])
        last = int(gains.argmax())
        first = int(totals[: last + 1].argmin())
        return self._tokens[first].start(), self._tokens[last].end()

    def instead_of(self, offset: int, *, is_number: bool) -> tuple[int, int]:
        """A stand-in that the model has garbled or, if it `is_number`, spelled out; or a place."""
        index = self._index(offset)
        best = self._best(index)
        if best is not None and self._free[best] and self._tokens[best][0].isalnum():
            token = self._tokens[best]
            is_garbled = _STAND_IN.fullmatch(token[0]) and token[0] not in self._source
            if is_garbled or (
                is_number and token[0].isalpha() and self._attention[best].argmax() == index
            ):
                self._free[best] = False
                return token.span()
        place = self.before(offset)
        return place, place
