"""The `Translator` that `tfnmt.load` returns."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from tfnmt.config import MAX_BEAM
from tfnmt.corpus.lines import MAX_LINE_BYTES, clean
from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction, choose
from tfnmt.manifest import FOREIGN, TRUNCATED
from tfnmt.translation.backends import Arrays, Backend

log = logging.getLogger(__name__)

Result = TypeVar("Result")

BATCH_SIZE = 64
_WINDOW = 32  # batches that are read ahead, to sort them by length
_THREADS = 2


class Hypothesis(NamedTuple):
    text: str
    score: float  # natural-log probability, EOS included, with no length penalty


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


def _side_by_side(work: Callable[[_Lines], Result], batches: list[_Lines]) -> list[Result]:
    """A search is a chain of small ops, and one alone leaves much of the machine idle."""
    threads = ThreadPoolExecutor(_THREADS)
    try:
        return list(threads.map(work, batches))
    finally:
        threads.shutdown(cancel_futures=True)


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
        for lines, found in zip(batches, _side_by_side(work, batches), strict=True):
            results.update(zip(lines.numbers, found, strict=True))
        yield from (results[number] for number in window)


class Translator:
    """Pairs any of a model's encoders with any of its decoders.

    Result i always answers sentence i, and a blank sentence gives a blank translation. A sentence
    that is cut to the model's length limit is named in a warning of the logger `tfnmt`.
    """

    def __init__(self, backend: Backend, *, warn: bool = True) -> None:
        self._backend, self._manifest, self._warn = backend, backend.manifest, warn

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

        return _in_batches(sentences, batch_size, work)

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
            prepare = self._backend.pipeline(self._manifest.decoders[last], last).prepare
            text = [prepare(answers[number - 1]) for number in lines.numbers]
            outputs = self._decode("score", self._encode(lines, first, last), last, text=text)
            self._check(
                outputs, lines, f"the {last} text was cut to {self._manifest.max_length} pieces"
            )
            return outputs["score"].tolist()

        return list(_in_batches(given, batch_size, work))

    def embed(
        self, sentences: Iterable[str], language: str | None = None, *, batch_size: int = BATCH_SIZE
    ) -> np.ndarray:
        """[sentences, width]: the mean of each sentence's states. Zeros for a blank sentence."""
        code = self._source(language)
        rows = _in_batches(
            sentences, batch_size, lambda lines: self._encode(lines, code, code)["embedding"]
        )
        return np.array(list(rows), np.float32).reshape(-1, self._manifest.width)

    def _source(self, code: str | None) -> str:
        return choose(code, self.sources, "source")

    def _target(self, code: str | None) -> str:
        return choose(code, self.targets, "target")

    def _tags(self, rows: int, **languages: str) -> dict[str, list[str]]:
        shared = self._manifest.sharing == "shared"
        return {name: [code] * rows for name, code in languages.items() if shared}

    def _encode(self, lines: _Lines, source: str, target: str) -> Arrays:
        model = self._manifest.encoders[source]
        text = list(map(self._backend.pipeline(model, source).prepare, lines.texts))
        inputs = {"text": text, **self._tags(len(text), source=source, target=target)}
        outputs = self._backend.call(model, "serving_default", inputs)
        self._check(
            outputs, lines, f"the {source} text was cut to {self._manifest.max_length} pieces"
        )
        return outputs

    def _decode(self, signature: str, encoded: Arrays, target: str, **more: object) -> Arrays:
        inputs = {name: encoded[name] for name in ("states", "lengths", "space")}
        tags = self._tags(len(encoded["lengths"]), target=target)
        return self._backend.call(self._manifest.decoders[target], signature, inputs | tags | more)

    def _search(
        self, lines: _Lines, source: str, target: str, beam: int, n_best: int
    ) -> list[list[Hypothesis]]:
        encoded = self._encode(lines, source, target)
        outputs = self._decode("search", encoded, target, beam=[beam] * len(lines.texts))
        self._check(outputs, lines, f"the {target} translation was stopped at its length limit")
        restore = self._backend.pipeline(self._manifest.decoders[target], target).restore
        counts = np.clip(outputs["count"], 1, n_best)
        return [
            [Hypothesis(restore(texts[i].decode()), float(scores[i])) for i in range(count)]
            for texts, scores, count in zip(outputs["text"], outputs["score"], counts, strict=True)
        ]

    def _check(self, outputs: Arrays, lines: _Lines, truncation: str) -> None:
        statuses = [status.decode() for status in outputs["status"]]
        if FOREIGN in statuses:
            raise TfnmtError(
                "The encoder and the decoder belong to different representation spaces: they come "
                "from different runs or checkpoints. Export both from one."
            )
        cut = sorted(n for n, s in zip(lines.numbers, statuses, strict=True) if s == TRUNCATED)
        if cut and self._warn:
            log.warning(
                "%s %s: %s.", "Lines" if cut[1:] else "Line", ", ".join(map(str, cut)), truncation
            )
