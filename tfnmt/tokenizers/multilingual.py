"""Ha et al.'s two devices for a shared system: target forcing and language coding.

Both work on ids, never on text, so no sentence can forge a tag or a code.
"""

import re
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfnmt.tokenizers import UNK

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


def force_target(
    ids: tf.Tensor, lengths: tf.Tensor, tags: tf.Tensor, *, both_ends: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Put `tags` [batch] before `ids` [batch, time], and on request also before the closing EOS."""
    ids = tf.concat([tags[:, None], ids], 1)
    if not both_ends:
        return ids, lengths + 1
    ids = tf.pad(ids, [[0, 0], [0, 1]])  # padding is EOS
    return tf.where(tf.range(tf.shape(ids)[1]) == lengths[:, None], tags[:, None], ids), lengths + 2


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
