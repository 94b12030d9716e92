"""The training, validation and test corpora that a `data` section describes."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np

from tfnmt.config import CorpusConfig, DataConfig
from tfnmt.config.defaults import CORRECTIONS
from tfnmt.corpus.aligned import Column, Corpus, Row
from tfnmt.corpus.datasets import read_dataset
from tfnmt.corpus.hashes import hashes_of
from tfnmt.corpus.reading import read_files
from tfnmt.errors import TfnmtError

log = logging.getLogger(__name__)

Split = Literal["train", "valid", "test"]
LabelledText = tuple[str, str]  # language, text
Count = int | Literal["auto"]

_MOST_HELD_OUT = 300


def read_corpora(config: CorpusConfig, split: Split) -> list[Corpus]:
    if config.dataset:
        corpora = read_dataset(config.dataset, config, config.split or split)
    else:
        name = ", ".join(map(str, config.files.values())) or str(config.file)
        corpora = [Corpus(name, read_files(config), config.pairs())]
    if config.limit:
        corpora = [corpus.where([True] * min(config.limit, len(corpus))) for corpus in corpora]
    for corpus in corpora:
        for code, column in corpus.columns.items():
            if not any(column):
                raise TfnmtError(f"There is no {code} text in {corpus.name}.")
    return [replace(corpus, weight=config.weight) for corpus in corpora]


def read_splits(data: DataConfig, wanted: Sequence[Split]) -> dict[Split, list[Corpus]]:
    """The corpora of each wanted split, with `data.hold_out` applied."""

    def listed(split: Split) -> list[Corpus]:
        return [corpus for config in getattr(data, split) for corpus in read_corpora(config, split)]

    splits = {split: listed(split) for split in wanted}
    counts: dict[Split, Count] = {"test": data.hold_out.test, "valid": data.hold_out.valid}
    if "train" in wanted or any(counts[split] for split in wanted):
        train = splits.get("train") or listed("train")
        for split, count in counts.items():
            if count:
                train, held = hold_out(train, count, data.hold_out.commonest)
                splits[split] = splits.get(split, []) + held
        splits["train"] = train
    return {split: splits[split] for split in wanted}


def _sentences(corpus: Corpus, row: Row) -> list[LabelledText]:
    return list(zip(corpus.columns, row, strict=True))


def _common(corpora: list[Corpus], most: int) -> set[LabelledText]:
    """The sentences that some corpus has more often."""
    common = set()
    for code, column in (item for corpus in corpora for item in corpus.columns.items()):
        _, places, counts = np.unique(hashes_of(column), return_inverse=True, return_counts=True)
        common |= {(code, text) for text in compress(column, counts[places] > most)}
    return common


def _lowest_hashes(corpus: Corpus, count: int, common: set[LabelledText]) -> list[tuple[int, Row]]:
    lowest: dict[bytes, tuple[int, Row]] = {}
    for number, row in enumerate(corpus.rows()):
        if all(row) and common.isdisjoint(_sentences(corpus, row)):
            digest = hashlib.sha256(repr(sorted(_sentences(corpus, row))).encode()).digest()
            lowest[digest] = number, row
        if len(lowest) > 2 * count:
            lowest = dict(sorted(lowest.items())[:count])
    return [lowest[digest] for digest in sorted(lowest)[:count]]


def _rows_of(corpus: Corpus, rows: list[tuple[int, Row]]) -> Corpus:
    columns = {code: Column() for code in corpus.columns}
    for number, row in rows:
        for code, sentence in zip(columns, row, strict=True):
            columns[code].append(sentence, corpus.columns[code].place(number))
    return replace(corpus, columns=columns)


def _rows_to_take(corpus: Corpus, count: Count) -> int:
    """`auto` is a tenth, unless the corpus is so small that it may be corrections."""
    if not corpus.directions or (count == "auto" and len(corpus) < CORRECTIONS):
        return 0
    return min(len(corpus) // 10, _MOST_HELD_OUT) if count == "auto" else count


def hold_out(
    corpora: list[Corpus], count: Count, commonest: int | None = None
) -> tuple[list[Corpus], list[Corpus]]:
    """Take `count` rows from each parallel corpus. Returns what remains, and what was taken.

    A sentence that is taken leaves every corpus, whatever it is paired with there. So one
    that occurs over `commonest` times, such as "Cancel", is never taken. Rows are
    chosen by a hash of their text, so neither a seed nor the order of lines changes the choice.
    """
    counts = [_rows_to_take(corpus, count) for corpus in corpora]
    if not any(counts):
        return corpora, []
    common = _common(corpora, commonest) if commonest else set()
    held = [
        _rows_of(corpus, _lowest_hashes(corpus, own, common))
        for corpus, own in zip(corpora, counts, strict=True)
        if own
    ]
    if count == "auto":
        held = list(filter(len, held))
    taken = {one for corpus in held for row in corpus.rows() for one in _sentences(corpus, row)}
    remaining = [
        corpus.where([taken.isdisjoint(_sentences(corpus, row)) for row in corpus.rows()])
        for corpus in corpora
    ]
    for corpus in remaining:
        if not len(corpus):
            raise TfnmtError(f"data.hold_out leaves nothing of {corpus.name} to train on.")
    taken_rows = sum(map(len, held))
    overlapping = sum(map(len, corpora)) - sum(map(len, remaining)) - taken_rows
    log.info(
        "Held out %d rows, and removed %d that share a sentence with them.", taken_rows, overlapping
    )
    return remaining, held
