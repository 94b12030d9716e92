"""Sentences to ids and back."""

from tfnmt.text.symbols import RESERVED

# Every vocabulary starts with these, as Nematus's do. Padding is 0 too: masks come from lengths.
EOS, BOS, UNK = 0, 1, 2
RESERVED_IDS = list(range(UNK + 1, UNK + 1 + len(RESERVED)))  # with `text.spans`
