"""Files and downloads to aligned sentences."""

from tfnmt.corpus.aligned import Corpus
from tfnmt.corpus.splits import Split, read_splits

__all__ = ["Corpus", "Split", "read_splits"]
