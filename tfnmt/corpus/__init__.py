"""Files and downloads to aligned sentences."""

from tfnmt.corpus.aligned import Corpus, Outline
from tfnmt.corpus.splits import Split, read_splits
