"""Text of the kind that the parent was trained on, if its corpora can still be read."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tfnmt.config import DataConfig
from tfnmt.corpus import Corpus, read_splits
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import Run, is_run
from tfnmt.tokenizers.learning import distinct_sample

log = logging.getLogger(__name__)

_MOST_SENTENCES = 20_000  # in a language, of one run


class ParentsText(NamedTuple):
    samples: list[dict[str, list[str]]]  # of each earlier run's training text, by language
    valid: list[Corpus]


def _earlier_data(parent: Run) -> Iterator[DataConfig]:
    """A parent that was itself fine-tuned has most of its skill from earlier runs."""
    yield parent.config.data
    for ancestor in parent.record.lineage:
        path = Path(ancestor.path)  # an export's card has only the last name of each
        if ancestor.relation != "imported from" and path.is_absolute() and is_run(path):
            yield Run.open(path).config.data


def _sample(corpora: list[Corpus]) -> dict[str, list[str]]:
    return {
        code: distinct_sample(
            (sentence for one in corpora for sentence in one.columns.get(code, ())), _MOST_SENTENCES
        )
        for code in {code for corpus in corpora for code in corpus.columns}
    }


def read_parents_text(parent: Run) -> ParentsText:
    text = ParentsText([], [])
    for data in (data for data in _earlier_data(parent) if data.train):
        try:
            splits = read_splits(data, ("train", "valid"))
        except TfnmtError as error:
            log.warning("Text that the parent was trained on cannot be rehearsed. %s", error)
            continue
        text.samples.append(_sample(splits["train"]))
        text.valid.extend(splits["valid"])
    return text
