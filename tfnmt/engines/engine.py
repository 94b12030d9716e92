"""The one interface of every place where modules run."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfnmt.config.specs import Side
from tfnmt.engines.manifest import Manifest
from tfnmt.errors import TfnmtError
from tfnmt.runtime import gpus
from tfnmt.text.alignments import Alignment
from tfnmt.text.habits import Habits

WARM_UP_TEXT = "a b c"
_BYTES_IN_A_PIECE = 3
_ONLY_A_RUN = "Only a single run has Keras models and ids to give. Load the run."

Shortlists = dict[str, list[int]]  # by target: the ids that its text mostly needs


class Query(NamedTuple):
    """A sentence for an engine."""

    text: str
    owed: str = ""  # the reserved symbols in it, which a held search writes once each
    aligned: bool = False  # its outputs need their alignments
    translation: str = ""  # to be scored


class Search(NamedTuple):
    source: str
    targets: tuple[str, ...]
    beam: int
    n_best: int = 1
    held: bool = False  # to what each query owes, and out of loops
    gaps: bool = False  # unless it is held, a decoder that has them may write `UNKNOWN`
    shortlist: bool = False  # a decoder that has one keeps to it. Only with `gaps`, and unheld.


class Output(NamedTuple):
    """A hypothesis, as the decoder wrote it."""

    text: str
    score: float  # natural-log probability
    pieces: list[str]  # with the end symbol
    cuts: list[str]  # says what was cut short, if anything was
    alignment: Alignment | None = None


class Score(NamedTuple):
    value: float
    pieces: int
    cuts: list[str]


class Embedding(NamedTuple):
    vector: np.ndarray
    cuts: list[str]


class Engine(ABC):
    """A method takes one batch, and gives a result for each row; `Batcher` makes the batches.

    Languages are spelled as in the manifest. Several threads may call at once. A row's result does
    not depend on the other rows, but for rounding.
    """

    manifest: Manifest
    max_rows = sys.maxsize  # in a batch
    rows_on_a_cpu = 64  # in the fastest batch
    holds_to_spans = True  # if not, a held search only keeps other reserved symbols out
    gives_states = False

    @property
    def is_on_a_gpu(self) -> bool:
        return bool(gpus())

    @abstractmethod
    def search(self, queries: Sequence[Query], search: Search) -> list[list[list[Output]]]:
        """For each query and each target, the best outputs, best first."""

    @abstractmethod
    def score(self, queries: Sequence[Query], source: str, target: str) -> list[Score]:
        """Of each query's `translation`."""

    @abstractmethod
    def embed(self, queries: Sequence[Query], language: str) -> list[Embedding]:
        """The mean of each sentence's states."""

    @abstractmethod
    def habits(self, side: Side, language: str) -> Habits: ...

    def encode(self, queries: Sequence[Query], source: str, target: str) -> list[np.ndarray]:
        """Each sentence's states [pieces, width]. Only if it `gives_states`."""
        raise NotImplementedError

    def decode(self, rows: Sequence[Sequence[np.ndarray]], target: str, beam: int) -> list[str]:
        """A row has one sentence's states from each of some encoders. Only if it `gives_states`."""
        raise NotImplementedError

    def tokenize(
        self, queries: Sequence[Query], side: Side, source: str, target: str
    ) -> list[tuple[list[int], list[str]]]:
        """The ids that a module is called with, and their pieces."""
        raise TfnmtError(_ONLY_A_RUN)

    def keras_model(self, side: Side, language: str) -> Any:
        raise TfnmtError(_ONLY_A_RUN)

    def lengths(self, queries: Sequence[Query], source: str) -> list[int]:
        """In the encoder's pieces, if the engine can count those cheaply."""
        return list(map(self.estimated_length, queries))

    def estimated_length(self, query: Query) -> int:
        size = max(len(query.text.encode()), len(query.translation.encode()))
        return min(size // _BYTES_IN_A_PIECE, self.manifest.max_length) + 1

    def warm_up(self) -> None:  # noqa: B027
        """Do what makes a first call slow, and fail if a module is missing or damaged."""

    def cuts(self, *, too_long: Sequence[str] = (), stopped: Sequence[str] = ()) -> list[str]:
        """The messages for text in those languages that was cut, or that reached its limit."""
        most = self.manifest.max_length
        return [
            *(f"the {code} text was cut to {most} pieces" for code in too_long),
            *(f"the {code} translation was stopped at its length limit" for code in stopped),
        ]
