"""The `Translator` that `tfnmt.load` returns."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from tfnmt.errors import TfnmtError
from tfnmt.formats.glossaries import Terms
from tfnmt.formats.html import read_html
from tfnmt.formats.text import read_line
from tfnmt.languages import Direction, choose
from tfnmt.runtime import gpus
from tfnmt.text.cleaning import clean
from tfnmt.text.detection import detect, prose_of
from tfnmt.translation.alignments import Alignment, join_alignments
from tfnmt.translation.backends import Backend
from tfnmt.translation.doubts import Translation, details_of
from tfnmt.translation.edits import Edit
from tfnmt.translation.input import checked
from tfnmt.translation.parts import Parts
from tfnmt.translation.pipeline import Options, Pipeline, Translated
from tfnmt.translation.work import Embedding, Row, Runner, Scoring, Work, in_batches

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Format = Literal["text", "html"]

_BATCH_SIZE, _BATCH_SIZE_ON_A_GPU = 64, 256
_WINDOW = 32  # batches that are read ahead, to sort them by length
_MOST_READ_AHEAD = 8192  # lines


class Hypothesis(NamedTuple):
    text: str
    score: float  # natural-log probability, EOS included, with no length penalty


def _size(batch_size: int | None) -> int:
    """A GPU waits for the host at each step of a search, however many sentences the step has."""
    if batch_size is None:
        return _BATCH_SIZE_ON_A_GPU if gpus() else _BATCH_SIZE
    if batch_size < 1:
        raise TfnmtError(f"The batch size must be at least 1, not {batch_size}.")
    return batch_size


def _runner(batch_size: int | None) -> Runner:
    return partial(in_batches, size=_size(batch_size))


def _windows(items: Iterable[Item], batch_size: int | None) -> Iterator[tuple[int, list[Item]]]:
    """As many items as are read ahead, with the number of the first, from 1."""
    remaining, first = iter(items), 1
    size = 1 if batch_size == 1 else min(_size(batch_size) * _WINDOW, _MOST_READ_AHEAD)
    while window := list(islice(remaining, size)):
        yield first, window
        first += len(window)


class Translator(Parts):
    """Pairs any of a model's encoders with any of its decoders.

    Result i always answers line i, and a blank line gives a blank translation. A sentence that is
    cut to the model's length limit is named in a warning of the logger `tfnmt`.
    """

    def __init__(
        self, backend: Backend, *, warn: bool = True, edits: Mapping[Direction, Edit] | None = None
    ) -> None:
        super().__init__(backend)
        self._warn, self._edits = warn, edits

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
        batch_size: int | None = None,
        format: Format = "text",
        glossary: Terms | None = None,
        keep: Sequence[str] = (),
        raw: bool = False,
    ) -> list[str]:
        """The best translation of each line, which may hold several sentences.

        `source` may be `auto`. With `via`, the text goes through that language. With
        `format="html"`, a line is a fragment of HTML. `glossary` is a table's path, or a mapping
        from terms to their translations. What matches a regular expression in `keep` is left as
        it is. With `raw`, the model reads each line as it is, and its output is not touched.
        """
        options = Options(via, beam, 1, glossary, keep, raw)
        lines = self._lines(sentences, source, [target], options, batch_size, format)
        return [one.texts[0] for (one,) in lines]

    def search(
        self,
        sentences: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        n_best: int = 1,
        via: str | None = None,
        beam: int | None = None,
        batch_size: int | None = None,
        format: Format = "text",
        glossary: Terms | None = None,
        keep: Sequence[str] = (),
        raw: bool = False,
    ) -> Iterator[list[Hypothesis]]:
        """Yield up to `n_best` hypotheses for each line, best first, reading as it goes.

        The k-th has each sentence's k-th. The other arguments are those of `translate`.
        """
        options = Options(via, beam, n_best, glossary, keep, raw)
        return (
            [Hypothesis(text, one.outcome.score(rank)) for rank, text in enumerate(one.texts)]
            for (one,) in self._lines(sentences, source, [target], options, batch_size, format)
        )

    def translate_with_details(
        self,
        sentences: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        n_best: int = 1,
        via: str | None = None,
        beam: int | None = None,
        batch_size: int | None = None,
        format: Format = "text",
        glossary: Terms | None = None,
        keep: Sequence[str] = (),
        raw: bool = False,
    ) -> Iterator[Translation]:
        """Yield each line's translation with its confidence and flags. See `search`."""
        options = Options(via, beam, n_best, glossary, keep, raw)
        lines = self._lines(sentences, source, [target], options, batch_size, format)
        return (details_of(one, self.sources) for (one,) in lines)

    def translate_many(
        self,
        sentences: Iterable[str],
        source: str,
        targets: Iterable[str],
        *,
        batch_size: int | None = None,
    ) -> dict[str, list[str]]:
        """What `translate` gives for each of `targets`, from one encoding of each sentence."""
        named = list(dict.fromkeys([targets] if isinstance(targets, str) else targets))
        if not named:
            return {}
        lines = list(self._lines(sentences, source, named, Options(), batch_size))
        return {name: [line[index].texts[0] for line in lines] for index, name in enumerate(named)}

    def align(
        self,
        sentences: Iterable[str],
        source: str,
        target: str,
        *,
        batch_size: int | None = None,
        raw: bool = False,
    ) -> list[Alignment]:
        """The best translation of each line, with the decoder's attention at each piece."""
        options = Options(raw=raw, aligned=True)
        return [
            join_alignments(one.texts[0], [c.alignment for c in one.outcome.best if c.alignment])
            for (one,) in self._lines(sentences, source, [target], options, batch_size)
        ]

    def detect(self, texts: Iterable[str]) -> list[tuple[str, float]]:
        """The likeliest of `sources` for each text, with its probability."""
        return [detect(prose_of(text), tuple(self.sources))[0] for text in checked(texts)]

    def score(
        self,
        sentences: Iterable[str],
        translations: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        *,
        batch_size: int | None = None,
    ) -> list[float]:
        """The natural-log probability of each translation, EOS included. A line is one sentence."""
        first, last = choose(source, self.sources, "source"), choose(target, self.targets, "target")
        given, answers = list(checked(sentences)), list(checked(translations))
        if len(given) != len(answers):
            raise TfnmtError(f"Got {len(given)} sentences but {len(answers)} translations.")
        rows = (Row(clean(a), reference=clean(b)) for a, b in zip(given, answers, strict=True))
        return self._values(Scoring(self._backend, first, last), rows, batch_size)

    def embed(
        self,
        sentences: Iterable[str],
        language: str | None = None,
        *,
        batch_size: int | None = None,
    ) -> np.ndarray:
        """[sentences, width]: the mean of each sentence's states. Zeros for a blank sentence."""
        work = Embedding(self._backend, choose(language, self.sources, "source"))
        vectors = self._values(work, (Row(clean(line)) for line in checked(sentences)), batch_size)
        return np.array(vectors, np.float32).reshape(-1, self._manifest.width)

    def _pipeline(
        self,
        source: str | None,
        targets: Sequence[str | None],
        options: Options,
        batch_size: int | None = None,
    ) -> Pipeline:
        return Pipeline(self._backend, _runner(batch_size), source, targets, options, self._edits)

    def _lines(
        self,
        lines: Iterable[str],
        source: str | None,
        targets: Sequence[str | None],
        options: Options,
        batch_size: int | None,
        format: Format = "text",
    ) -> Iterator[list[Translated]]:
        """Checks its arguments at once, and reads `lines` only as results are asked for."""
        if format not in ("text", "html"):
            raise TfnmtError(f"The format must be text or html, not {format!r}.")
        if format == "html" and options.raw:
            raise TfnmtError("Raw translation takes no HTML.")
        pipeline = self._pipeline(source, targets, options, batch_size)
        documents = map(read_html if format == "html" else read_line, checked(lines))

        def translated() -> Iterator[list[Translated]]:
            for number, window in _windows(documents, batch_size):
                found = pipeline.translate(window)
                self._warn_of([line[0].outcome.cuts for line in found], number)
                yield from found

        return translated()

    def _values(self, work: Work, rows: Iterable[Row], batch_size: int | None) -> list[Any]:
        run, values = _runner(batch_size), []
        for number, window in _windows(rows, batch_size):
            results = run(work, window)
            self._warn_of([result.cuts for result in results], number)
            values += [result.value for result in results]
        return values

    def _warn_of(self, cuts: Sequence[Sequence[str]], first: int) -> None:
        for what in dict.fromkeys(what for own in cuts for what in own) if self._warn else ():
            numbers = [str(number) for number, own in enumerate(cuts, first) if what in own]
            log.warning("%s %s: %s.", "Lines" if numbers[1:] else "Line", ", ".join(numbers), what)
