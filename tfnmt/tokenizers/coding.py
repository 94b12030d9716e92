"""Ha et al.'s language coding. It works on ids, so no text can forge a code."""

import re
from collections.abc import Sequence

import numpy as np

from tfnmt.tokenizers import UNK

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


def language_coding(symbols: Sequence[str], counts: np.ndarray) -> np.ndarray:
    """Give each language its own id for a piece: `bank` becomes `@en@bank` and `@de@bank`.

    `counts` is [languages, pieces]. The result has that shape too, and holds the id that each
    language uses for each piece, or −1 where it never used it. Punctuation and bytes are not
    coded. The language that uses a piece most keeps the piece's own id, so no id is wasted.
    """
    coded = np.array(
        [any(map(str.isalnum, symbol)) and not _BYTE.fullmatch(symbol) for symbol in symbols]
    )
    coded[: UNK + 1] = False
    table = np.tile(np.arange(len(symbols), dtype=np.int32), (len(counts), 1))
    table[coded & (counts == 0)] = -1
    fresh = coded & (counts > 0) & (np.arange(len(counts))[:, None] != counts.argmax(0))
    table[fresh] = len(symbols) + np.arange(fresh.sum())
    return table
