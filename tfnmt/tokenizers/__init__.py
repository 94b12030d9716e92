"""Sentences to ids and back."""

from tfnmt.text.symbols import RESERVED

# The vocabularies that we learn start with these, as Nematus's do.
EOS, BOS, UNK = 0, 1, 2
RESERVED_IDS = list(range(UNK + 1, UNK + 1 + len(RESERVED)))  # with `text.spans`
