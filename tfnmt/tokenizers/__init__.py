"""Sentences to ids and back."""

# Every vocabulary starts with these, as Nematus's do. Padding is 0 too: masks come from lengths.
EOS, BOS, UNK = 0, 1, 2
