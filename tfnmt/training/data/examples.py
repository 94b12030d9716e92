"""The rows of a corpus that each task is trained on."""

import logging
from dataclasses import dataclass

import numpy as np

from tfnmt.corpus import Outline
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import Record
from tfnmt.training.data.sentences import Text
from tfnmt.training.data.tasks import Task, tasks_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    task: Task
    sides: list[Text]
    rows: np.ndarray  # those that are trained on
    weight: float = 1.0  # of its corpus

    @property
    def lengths(self) -> np.ndarray:
        """The length of each example's longer side, with its end symbol."""
        return np.max([side.counts[self.rows] for side in self.sides], 0) + 1


def examples_of(corpus: Outline, columns: dict[str, Text], record: Record) -> list[Examples]:
    limit, examples = record.config.train.max_length, []
    for task in tasks_of(corpus, record.config, record.system.learns):
        sides = [columns[code] for code in task.languages]
        counts = np.array([side.counts for side in sides])
        blank = counts.min(0) == 0
        long = ~blank & (counts.max(0) > limit)
        real, usable = len(blank) - corpus.made_up, ~blank & ~long
        # A made-up row must not make the longest bucket longer.
        rows = np.flatnonzero(
            usable & (counts.max(0) <= counts[:, :real][:, usable[:real]].max(initial=0))
        )
        kept = int(np.searchsorted(rows, real))
        summary = (
            f"{'–'.join(task.languages)} in {corpus.name}: kept {kept} of {real}; dropped "
            f"{blank[:real].sum()} with an empty side and {long[:real].sum()} over "
            f"train.max_length ({limit} pieces)."
        )
        if corpus.made_up:
            summary += f" Made up {len(rows) - kept} more, to teach spans and fragments."
        if not kept:
            raise TfnmtError(f"Nothing is left to train on. {summary}")
        log.info("%s", summary)
        examples.append(Examples(task, sides, rows, corpus.weight))
    return examples
