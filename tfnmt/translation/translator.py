"""The `Translator` that `tfnmt.load` returns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np

from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Engine, Query
from tfnmt.errors import TfnmtError
from tfnmt.formats.glossaries import Terms
from tfnmt.formats.html import read_html
from tfnmt.formats.text import read_line
from tfnmt.languages import Direction
from tfnmt.runtime import collect_cycles_later
from tfnmt.text.alignments import Alignment, join_alignments
from tfnmt.text.detection import detect, prose_of
from tfnmt.translation.memory import Memory, Paths, memory_of
from tfnmt.translation.parts import Parts, checked, queries_of
from tfnmt.translation.pipeline import Pipeline, Request
from tfnmt.translation.results import Hypothesis, Result, Translation

log = logging.getLogger(__name__)

Format = Literal["text", "html"]

_WINDOW = 64  # batches that are read ahead, to sort them by length
_MOST_READ_AHEAD = 8192  # lines


class Translator(Parts):
    """Pairs any of a model's encoders with any of its decoders.

    Result i always answers line i, and a blank line gives a blank translation. A line that is cut
    short or left untranslated is named in a warning of the logger `tfnmt`.
    """

    def __init__(self, engine: Engine, *, warn: bool = True) -> None:
        super().__init__(engine)
        self._warn = warn
        collect_cycles_later()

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
        memory: Memory | Paths = (),
    ) -> list[str]:
        """The best translation of each line, which may hold several sentences.

        `source` may be `auto`. With `via`, the text goes through that language. With
        `format="html"`, a line is a fragment of HTML. `glossary` is a table's path, or a mapping
        from terms to their translations. What matches a regular expression in `keep` is left as
        it is. With `raw`, the model reads each line as it is, and its output is not touched.
        An exact match in `memory`, which is a `Memory` or its paths, comes before the model.
        """
        request = Request(
            source, [target], via, beam, 1, glossary, keep, raw, memory=memory_of(memory)
        )
        return [
            one.hypotheses[0].text for (one,) in self._lines(sentences, request, batch_size, format)
        ]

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
        memory: Memory | Paths = (),
    ) -> Iterator[list[Hypothesis]]:
        """Yield up to `n_best` hypotheses for each line, best first, reading as it goes.

        The k-th has each sentence's k-th. The other arguments are those of `translate`.
        """
        request = Request(
            source, [target], via, beam, n_best, glossary, keep, raw, memory=memory_of(memory)
        )
        return (one.hypotheses for (one,) in self._lines(sentences, request, batch_size, format))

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
        memory: Memory | Paths = (),
    ) -> Iterator[Translation]:
        """Yield each line's translation with its confidence and flags. See `search`."""
        request = Request(
            source, [target], via, beam, n_best, glossary, keep, raw, memory=memory_of(memory)
        )
        lines = self._lines(sentences, request, batch_size, format)
        return (one.details(self.sources) for (one,) in lines)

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
        lines = list(self._lines(sentences, Request(source, named), batch_size))
        return {
            name: [line[index].hypotheses[0].text for line in lines]
            for index, name in enumerate(named)
        }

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
        request = Request(source, [target], raw=raw, aligned=True)
        return [
            join_alignments(
                one.hypotheses[0].text, [c.alignment for c in one.candidates() if c.alignment]
            )
            for (one,) in self._lines(sentences, request, batch_size)
        ]

    def detect(self, texts: Iterable[str]) -> list[tuple[str, float]]:
        """The likeliest of `sources` for each text, with its probability; `und` if it is none."""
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
        direction = self._source(source), self._target(target)
        given, answers = queries_of(sentences), queries_of(translations)
        if len(given) != len(answers):
            raise TfnmtError(f"Got {len(given)} sentences but {len(answers)} translations.")
        queries = [Query(a.text, translation=b.text) for a, b in zip(given, answers, strict=True)]
        scores = Batcher(self._engine, batch_size).score(queries, *direction)
        self._warn_of([score.cuts for score in scores])
        return [score.value for score in scores]

    def embed(
        self,
        sentences: Iterable[str],
        language: str | None = None,
        *,
        batch_size: int | None = None,
    ) -> np.ndarray:
        """[sentences, width]: the mean of each sentence's states. Zeros for a blank sentence."""
        code = self._source(language)
        found = Batcher(self._engine, batch_size).embed(queries_of(sentences), code)
        self._warn_of([one.cuts for one in found])
        return np.array([one.vector for one in found], np.float32).reshape(-1, self._manifest.width)

    def _lines(
        self,
        lines: Iterable[str],
        request: Request,
        batch_size: int | None,
        format: Format = "text",
    ) -> Iterator[list[Result]]:
        """Checks its arguments at once, and reads `lines` only as results are asked for."""
        if format not in ("text", "html"):
            raise TfnmtError(f"The format must be text or html, not {format!r}.")
        if format == "html" and request.raw:
            raise TfnmtError("Raw translation takes no HTML.")
        batcher = Batcher(self._engine, batch_size)
        pipeline = Pipeline([batcher], request)
        documents = map(read_html if format == "html" else read_line, checked(lines))
        ahead = 1 if batch_size == 1 else min(batcher.size * _WINDOW, _MOST_READ_AHEAD)

        def translated() -> Iterator[list[Result]]:
            number = 1
            while window := list(islice(documents, ahead)):
                found = pipeline.translate(window)
                self._warn_of([line[0].cuts for line in found], number)
                yield from found
                number += len(window)

        return translated()

    def _warn_of(self, cuts: Sequence[Sequence[str]], first: int = 1) -> None:
        for what in dict.fromkeys(what for own in cuts for what in own) if self._warn else ():
            numbers = [str(number) for number, own in enumerate(cuts, first) if what in own]
            log.warning("%s %s: %s.", "Lines" if numbers[1:] else "Line", ", ".join(numbers), what)
