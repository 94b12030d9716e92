"""Training text as ids, ready to be batched."""

import logging
from dataclasses import dataclass

import numpy as np

from tfnmt.config import Config
from tfnmt.corpus import Corpus
from tfnmt.errors import TfnmtError
from tfnmt.text.lexicon import Lexicon
from tfnmt.training.tasks import Task, tasks_of

log = logging.getLogger(__name__)


class Sentences:
    """The ids of one column of a corpus, end to end."""

    def __init__(self, ids: np.ndarray, counts: np.ndarray) -> None:
        self.ids, self.counts = ids, counts
        self._starts = np.cumsum(counts) - counts

    def padded(self, rows: np.ndarray, length: int) -> np.ndarray:
        """[rows, length]. Padding is EOS, so each sentence ends in one."""
        places = np.arange(length)
        ids = self.ids.take(self._starts[rows, None] + places, mode="clip")
        return np.where(places < self.counts[rows, None], ids, 0)


@dataclass(frozen=True)
class Examples:
    task: Task
    sides: list[Sentences]
    rows: np.ndarray  # those that are trained on

    @property
    def lengths(self) -> np.ndarray:
        """The length of each example's longer side, with its EOS."""
        return np.max([side.counts[self.rows] for side in self.sides], 0) + 1


def encode_corpus(corpus: Corpus, lexicon: Lexicon, config: Config) -> list[Examples]:
    tasks = list(tasks_of(corpus, config))
    used = dict.fromkeys(code for task in tasks for code in task.languages)
    columns = {code: Sentences(*lexicon.encode(code, corpus.columns[code])) for code in used}
    limit, examples = config.train.max_length, []
    for task in tasks:
        sides = [columns[code] for code in task.languages]
        counts = np.array([side.counts for side in sides])
        blank = counts.min(0) == 0
        long = ~blank & (counts.max(0) > limit)
        rows = np.flatnonzero(~blank & ~long)
        summary = (
            f"{'–'.join(task.languages)} in {corpus.name}: kept {len(rows)} of {len(corpus)}; "
            f"dropped {blank.sum()} with an empty side and {long.sum()} over train.max_length "
            f"({limit} pieces)."
        )
        if not len(rows):
            raise TfnmtError(f"Nothing is left to train on. {summary}")
        log.info("%s", summary)
        examples.append(Examples(task, sides, rows))
    return examples
