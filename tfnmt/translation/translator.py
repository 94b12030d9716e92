"""The `Translator` that `tfnmt.load` returns."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from tfnmt.config import MAX_BEAM
from tfnmt.corpus.lines import MAX_LINE_BYTES
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction, choose
from tfnmt.runtime import side_by_side
from tfnmt.text.cleaning import clean
from tfnmt.translation.backends import Backend
from tfnmt.translation.batch import Alignment, Batch, Hypothesis
from tfnmt.translation.inspection import Edit

log = logging.getLogger(__name__)

Result = TypeVar("Result")

BATCH_SIZE = 64
_WINDOW = 32  # batches that are read ahead, to sort them by length


class _Lines(NamedTuple):
    numbers: list[int]  # from 1, for warnings
    texts: list[str]


def _checked(sentences: Iterable[str]) -> Iterator[str]:
    if isinstance(sentences, str | bytes):
        raise TfnmtError("Expected a list of sentences, got one string. Put it in a list.")
    for number, sentence in enumerate(sentences, 1):
        if not isinstance(sentence, str):
            raise TfnmtError(f"Line {number} is {type(sentence).__name__}, not text.")
        try:
            size = len(sentence.encode())
        except UnicodeEncodeError:
            raise TfnmtError(f"Line {number} holds a lone surrogate, which is not text.") from None
        if size > MAX_LINE_BYTES:
            raise TfnmtError(f"Line {number} is longer than 1 MB. Give a sentence at a time.")
        yield clean(sentence)


def _in_batches(
    sentences: Iterable[str], batch_size: int, work: Callable[[_Lines], Iterable[Result]]
) -> Iterator[Result]:
    """Apply `work` to batches of like length, and give its results in the order of the input."""
    if batch_size < 1:
        raise TfnmtError(f"The batch size must be at least 1, not {batch_size}.")
    numbered = enumerate(_checked(sentences), 1)
    while window := dict(islice(numbered, batch_size * _WINDOW if batch_size > 1 else 1)):
        order = sorted(window, key=lambda number: len(window[number]))
        parts = (order[start : start + batch_size] for start in range(0, len(order), batch_size))
        batches = [_Lines(numbers, [window[number] for number in numbers]) for numbers in parts]
        results: dict[int, Result] = {}
        for lines, found in zip(batches, side_by_side(work, batches), strict=True):
            results.update(zip(lines.numbers, found, strict=True))
        yield from (results[number] for number in window)


class Translator:
    """Pairs any of a model's encoders with any of its decoders.

    Result i always answers sentence i, and a blank sentence gives a blank translation. A sentence
    that is cut to the model's length limit is named in a warning of the logger `tfnmt`.
    """

    def __init__(
        self, backend: Backend, *, warn: bool = True, edits: Mapping[Direction, Edit] | None = None
    ) -> None:
        self._backend, self._manifest, self._warn = backend, backend.manifest, warn
        self._edits = edits or {}

    @property
    def sources(self) -> list[str]:
        """The languages that have an encoder."""
        return list(self._manifest.encoders)

    @property
    def targets(self) -> list[str]:
        """The languages that have a decoder."""
        return list(self._manifest.decoders)

    @property
    def trained(self) -> list[Direction]:
        """The (source, target) pairs that were trained. All others are zero-shot."""
        return list(self._manifest.trained)

    def translate(
        self,
        sentences: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        via: str | None = None,
        beam: int | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> list[str]:
        """The best translation of each sentence; with `via`, through that language's text."""
        found = self.search(sentences, source, target, via=via, beam=beam, batch_size=batch_size)
        return [hypotheses[0].text for hypotheses in found]

    def translate_many(
        self,
        sentences: Iterable[str],
        source: str,
        targets: Iterable[str],
        *,
        batch_size: int = BATCH_SIZE,
    ) -> dict[str, list[str]]:
        """What `translate` gives for each of `targets`, from one encoding of each sentence."""
        first, beam = self._source(source), self._manifest.search.beam
        codes = {
            given: self._target(given)
            for given in ([targets] if isinstance(targets, str) else targets)
        }

        def work(lines: _Lines) -> Iterable[tuple[list[Hypothesis], ...]]:
            with self._batch(lines, first) as batch:
                found = [
                    batch.search(t, beam, 1, self._edits.get((first, t))) for t in codes.values()
                ]
            return zip(*found, strict=True)

        rows = list(self._in_batches(sentences, batch_size, work)) if codes else []
        return {given: [row[i][0].text for row in rows] for i, given in enumerate(codes)}

    def search(
        self,
        sentences: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        n_best: int = 1,
        via: str | None = None,
        beam: int | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> Iterator[list[Hypothesis]]:
        """Yield up to `n_best` hypotheses for each sentence, best first, reading as it goes."""
        first, last = self._source(source), self._target(target)
        pivot = None if via is None else self._source(self._target(via))
        width = max(self._manifest.search.beam, n_best) if beam is None else beam
        if not 1 <= n_best <= width <= MAX_BEAM:
            raise TfnmtError(
                f"Expected 1 ≤ n-best ≤ beam ≤ {MAX_BEAM}, got n-best {n_best} and beam {width}."
            )

        def work(lines: _Lines) -> list[list[Hypothesis]]:
            if pivot is not None:
                halfway = self._search(lines, first, pivot, width, 1)
                lines = lines._replace(texts=[hypotheses[0].text for hypotheses in halfway])
            return self._search(lines, pivot or first, last, width, n_best)

        return self._in_batches(sentences, batch_size, work)

    def align(
        self, sentences: Iterable[str], source: str, target: str, *, batch_size: int = BATCH_SIZE
    ) -> list[Alignment]:
        """The best translation of each sentence, with the decoder's attention at each piece."""
        first, last = self._source(source), self._target(target)

        def work(lines: _Lines) -> list[Alignment]:
            with self._batch(lines, first) as batch:
                return batch.align(last, self._edits.get((first, last)))

        return list(self._in_batches(sentences, batch_size, work))

    def score(
        self,
        sentences: Iterable[str],
        translations: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        batch_size: int = BATCH_SIZE,
    ) -> list[float]:
        """The natural-log probability of each translation, EOS included."""
        first, last = self._source(source), self._target(target)
        given, answers = list(_checked(sentences)), list(_checked(translations))
        if len(given) != len(answers):
            raise TfnmtError(f"Got {len(given)} sentences but {len(answers)} translations.")

        def work(lines: _Lines) -> list[float]:
            references = [answers[number - 1] for number in lines.numbers]
            with self._batch(lines, first) as batch:
                return batch.decode("score", last, references)["score"].tolist()

        return list(self._in_batches(given, batch_size, work))

    def embed(
        self, sentences: Iterable[str], language: str | None = None, *, batch_size: int = BATCH_SIZE
    ) -> np.ndarray:
        """[sentences, width]: the mean of each sentence's states. Zeros for a blank sentence."""
        code = self._source(language)

        def work(lines: _Lines) -> np.ndarray:
            with self._batch(lines, code) as batch:
                return batch.embed()

        rows = self._in_batches(sentences, batch_size, work)
        return np.array(list(rows), np.float32).reshape(-1, self._manifest.width)

    def _source(self, code: str | None) -> str:
        return choose(code, self.sources, "source")

    def _target(self, code: str | None) -> str:
        return choose(code, self.targets, "target")

    def _in_batches(
        self, sentences: Iterable[str], size: int, work: Callable[[_Lines], Iterable[Result]]
    ) -> Iterator[Result]:
        return _in_batches(sentences, min(size, self._backend.max_rows), work)

    @contextmanager
    def _batch(self, lines: _Lines, source: str) -> Iterator[Batch]:
        batch = Batch(self._backend, lines.texts, source)
        yield batch
        for what, rows in batch.cuts.items() if self._warn else ():
            numbers = ", ".join(map(str, sorted(lines.numbers[row] for row in rows)))
            log.warning("%s %s: %s.", "Lines" if rows[1:] else "Line", numbers, what)

    def _search(
        self, lines: _Lines, source: str, target: str, beam: int, n_best: int
    ) -> list[list[Hypothesis]]:
        with self._batch(lines, source) as batch:
            return batch.search(target, beam, n_best, self._edits.get((source, target)))
