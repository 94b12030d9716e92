"""`data.clean`: dropping the rows that have a fault, and keeping a list of them."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import BinaryIO

import numpy as np

from tfnmt.config import Config
from tfnmt.corpus import Corpus
from tfnmt.corpus.faults import Faults
from tfnmt.corpus.hashes import Hashes
from tfnmt.errors import TfnmtError

log = logging.getLogger(__name__)

LIST_HEADER = b"filter\tfile\tline\tlanguages\ttext\n"


def _write(listing: BinaryIO, corpus: Corpus, flags: np.ndarray, kinds: Sequence[str]) -> None:
    """`kinds` has one for each row with a flag."""
    codes, columns = list(corpus.columns), list(corpus.columns.values())
    flagged = compress(enumerate(corpus.rows()), np.asarray(flags.any(1)))
    for (number, row), kind in zip(flagged, kinds, strict=True):
        place = columns[flags[number].argmax()].place(number)
        cells = [kind, place.file, str(place.line), " ".join(compress(codes, flags[number])), *row]
        listing.write("\t".join(cell.replace("\t", " ") for cell in cells).encode() + b"\n")


def clean_corpus(
    corpus: Corpus, config: Config, held_out: Hashes, listing: BinaryIO | None = None
) -> tuple[Corpus, dict[str, int]]:
    """What remains, and the rows that each filter took; a row counts for the first that it fails.

    In a corpus of three or more languages, only the sides that are to blame are taken out.
    """
    filters = config.data.clean.filters
    if not filters:
        return corpus, {}
    faults = Faults(corpus, config, held_out)
    found = faults.find(filters)
    flags = np.any(list(found.values()), 0)
    first = np.argmax([found[kind].any(1) for kind in filters], 0)[flags.any(1)]
    kinds = [filters[index] for index in first]
    if listing:
        _write(listing, corpus, flags, kinds)
    remaining = ((faults.lengths > 0) & ~flags).sum(1)
    kept = ~flags.any(1) | (remaining >= min(2, len(corpus.columns)))
    counts = dict(Counter(kinds).most_common())
    listed = ", ".join(f"{kind} {count:,}" for kind, count in counts.items()) or "none"
    summary = f"data.clean took text from {len(kinds):,} of {len(corpus):,} rows of {corpus.name}"
    if not kept.any():
        raise TfnmtError(f"{summary} ({listed}), and nothing is left. `tfnmt check` shows why.")
    log.info("%s: %s.", summary, listed)
    return corpus.where(kept, blanked=flags), counts
