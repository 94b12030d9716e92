"""The faults of a corpus's rows, and the corpus without those rows."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress, islice
from typing import BinaryIO, NamedTuple

import numpy as np

from tfnmt.config import Config
from tfnmt.corpus import Corpus
from tfnmt.corpus.aligned import Row
from tfnmt.corpus.hashes import Hashes, among, hashes_of
from tfnmt.corpus.row_features import RowCheck, familiar_words
from tfnmt.corpus.slips import Slip, find_slips
from tfnmt.errors import TfnmtError
from tfnmt.languages import primary
from tfnmt.text.spans import without_tags

ROW_FAULTS = ("copies", "language", "numbers", "tags", "placeholders", "entities")

_SHORTEST_ODD = 20  # characters of the longer side, below which no ratio is odd
_ROWS_FOR_MARKUP, _TAGGED = 20_000, 0.02
_ROWS_FOR_WORDS = 5000  # whose languages vouch for those of the rest
log = logging.getLogger(__name__)

LIST_HEADER = b"filter\tfile\tline\tlanguages\ttext\n"


class _RowFaults(NamedTuple):
    blamed: dict[str, list[int]]  # the sides, by kind
    other_languages: dict[int, str]  # by side


def _faults_of(
    row: Row, codes: list[str], kinds: list[str], familiar: Mapping[str, frozenset[str]]
) -> _RowFaults | None:
    check = RowCheck(row, codes, familiar)
    blamed = {kind: sides for kind in kinds if (sides := list(getattr(check, kind)()))}
    if "copies" in blamed:  # which says more
        blamed.pop("language", None)
    others = check.other_languages if "language" in blamed else {}
    return _RowFaults(blamed, others) if blamed else None


class Faults:
    """Flags are [rows, sides]. Faults within a row are looked for in every `stride`-th row."""

    def __init__(self, corpus: Corpus, config: Config, held_out: Hashes, stride: int = 1) -> None:
        self.corpus, self.stride = corpus, stride
        self._config, self._held_out, self._codes = config, held_out, list(corpus.columns)
        self.wrong_languages = Counter[tuple[str, str]]()  # stated, and found
        self.swapped = 0  # rows in which each of two sides is in the other's language

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.stack([hashes_of(column) for column in self.corpus.columns.values()], 1)

    @cached_property
    def lengths(self) -> np.ndarray:
        """In characters, without tags."""
        columns = self.corpus.columns.values()
        return np.stack([np.fromiter(map(len, map(without_tags, c)), np.int32) for c in columns], 1)

    @cached_property
    def slips(self) -> dict[int, list[Slip]]:
        """Of each side against the first."""
        sides = range(1, len(self._codes))
        return {side: find_slips(self.lengths[:, 0], self.lengths[:, side]) for side in sides}

    def find(self, kinds: Collection[str]) -> dict[str, np.ndarray]:
        whole = {
            "slipped": self._slipped,
            "overlap": self._overlap,
            "duplicates": self._duplicates,
            "length_ratio": self._length_ratio,
        }
        found = self._within_rows([kind for kind in ROW_FAULTS if kind in kinds])
        return found | {kind: find() for kind, find in whole.items() if kind in kinds}

    def _none(self) -> np.ndarray:
        return np.zeros((len(self.corpus), len(self._codes)), bool)

    def _duplicates(self) -> np.ndarray:
        """Every row after the first of its text."""
        mixed = np.zeros(len(self.corpus), np.uint64)
        for side in self.hashes.T:
            mixed = mixed * np.uint64(0x9E3779B97F4A7C15) + side
        flags = self.hashes != 0
        flags[np.unique(mixed, return_index=True)[1]] = False
        return flags

    def _overlap(self) -> np.ndarray:
        """The whole row, since a translation of a test sentence gives it away too."""
        flags = self._none()
        for side, code in enumerate(self._codes):
            if code in self._held_out:
                flags[among(self.hashes[:, side], self._held_out[code])] = True
        return flags & (self.hashes != 0)

    def _slipped(self) -> np.ndarray:
        flags = self._none()
        for side, slips in self.slips.items():
            for slip in slips:
                flags[slip.start : slip.end, side] = True
        return flags

    def _length_ratio(self) -> np.ndarray:
        """Against the corpus's own usual ratio, which for Japanese and English is far from 1."""
        flags, first = self._none(), self.lengths[:, 0]
        for side in range(1, len(self._codes)):
            own = self.lengths[:, side]
            usable = (first > 0) & (own > 0)
            translated = usable & (self.hashes[:, 0] != self.hashes[:, side])
            if not translated.any():
                continue
            scaled = own / np.median(own[translated] / first[translated])
            longer, shorter = np.maximum(first, scaled), np.minimum(first, scaled)
            odd = longer > self._config.data.clean.max_length_ratio * shorter
            flags[:, side] = translated & odd & (longer >= _SHORTEST_ODD)
        return flags

    def _has_escapes_by_design(self) -> bool:
        rows = list(islice(next(iter(self.corpus.columns.values())), _ROWS_FOR_MARKUP))
        is_markup = sum("</" in row for row in rows) > _TAGGED * len(rows)
        return is_markup or self._config.text.tokenized

    def _within_rows(self, kinds: list[str]) -> dict[str, np.ndarray]:
        found = {kind: self._none() for kind in kinds}
        if "entities" in kinds and self._has_escapes_by_design():
            kinds = [kind for kind in kinds if kind != "entities"]
        if not kinds:
            return found
        familiar = self._familiar_words() if "language" in kinds else {}
        work = partial(_faults_of, codes=self._codes, kinds=kinds, familiar=familiar)
        for number, faults in enumerate(self.corpus.map_rows(work, "Rows checked", self.stride)):
            if faults:
                for kind, sides in faults.blamed.items():
                    found[kind][number * self.stride, sides] = True
                self._count_languages(faults.other_languages)
        return found

    def _familiar_words(self) -> dict[str, frozenset[str]]:
        """By language, from rows throughout the corpus. A small corpus is not worth it."""
        step = len(self.corpus) // _ROWS_FOR_WORDS
        if step < 4 * self.stride:
            return {}
        columns = self.corpus.columns.items()
        return {code: familiar_words(islice(one, 0, None, step), code) for code, one in columns}

    def _count_languages(self, others: dict[int, str]) -> None:
        pairs = {(primary(self._codes[side]), primary(other)) for side, other in others.items()}
        self.wrong_languages.update(pairs)
        self.swapped += any((other, stated) in pairs for stated, other in pairs)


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
