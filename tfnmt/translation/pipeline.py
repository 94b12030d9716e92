"""From documents to their translations: the one way for Python, the commands and the gateway."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from tfnmt.config import MAX_BEAM
from tfnmt.decoding.limits import has_loop
from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Output, Query, Search
from tfnmt.errors import TfnmtError
from tfnmt.formats.base import Document
from tfnmt.formats.glossaries import Glossaries, Terms
from tfnmt.languages import choose
from tfnmt.text.alignments import Alignment, word_attention
from tfnmt.text.cleaning import clean
from tfnmt.text.detection import detect, prose_in
from tfnmt.text.glossary import Glossary
from tfnmt.text.passages import NO_GLOSSARY, Passage, Rules, Sentence
from tfnmt.text.segments import TOKEN, Segment
from tfnmt.text.spans import compile_patterns
from tfnmt.translation.results import CUT, FALLBACK, LOOP, Candidate, Result, SegmentResult, ranked

AUTO = "auto"


class Request(NamedTuple):
    """As `Translator.translate` describes these. A glossary serves one target."""

    source: str | None
    targets: Sequence[str | None]
    via: str | None = None
    beam: int | None = None
    n_best: int = 1
    glossary: Terms | None = None
    keep: Sequence[str] = ()
    raw: bool = False
    aligned: bool = False  # each candidate gets its attention


def _flags(output: Output, source: str) -> list[str]:
    loops = has_loop(output.pieces) and not (has_loop(source) or has_loop(TOKEN.findall(source)))
    return [CUT] * bool(output.cuts) + [LOOP] * loops


def _as_written(output: Output, source: str) -> Candidate:
    text, score, pieces, cuts, alignment = output
    return Candidate(
        Segment.of([text]), score, len(pieces), _flags(output, source), cuts, alignment
    )


class Pipeline:
    """Checks the request at once. `source` is None if it is to be detected."""

    def __init__(self, batcher: Batcher, request: Request) -> None:
        self._batcher, self._engine, self._request = batcher, batcher.engine, request
        manifest, source, n_best = batcher.engine.manifest, request.source, request.n_best
        detecting = source is not None and source.lower() == AUTO
        self.source = None if detecting else choose(source, manifest.encoders, "source")
        self.targets = tuple(choose(code, manifest.decoders, "target") for code in request.targets)
        self._via = request.via and choose(
            choose(request.via, manifest.decoders, "target"), manifest.encoders, "source"
        )
        self._beam = max(manifest.search.beam, n_best) if request.beam is None else request.beam
        if not 1 <= n_best <= self._beam <= MAX_BEAM:
            raise TfnmtError(
                f"Expected 1 ≤ n-best ≤ beam ≤ {MAX_BEAM}, "
                f"got n-best {n_best} and beam {self._beam}."
            )
        if request.raw and (request.glossary or request.keep):
            raise TfnmtError("Raw translation takes no glossary and no patterns to keep.")
        self._patterns = compile_patterns(request.keep) + compile_patterns(manifest.keep)
        self._glossaries = Glossaries(request.glossary) if request.glossary else None
        if self.source:
            self._glossary(self.source)

    def translate(self, documents: Sequence[Document]) -> list[list[Result]]:
        """For each document, its translation into each target."""
        languages = [self._language_of(document) for document in documents]
        by_source: dict[str, list[Segment]] = {}
        for document, (source, _) in zip(documents, languages, strict=True):
            by_source.setdefault(source, []).extend(document.segments)
        found = {source: iter(self._from(source, some)) for source, some in by_source.items()}
        results = []
        for document, (source, certainty) in zip(documents, languages, strict=True):
            own = list(islice(found[source], len(document.segments)))
            results.append(
                [
                    Result(document, source, certainty, target, [each[index] for each in own])
                    for index, target in enumerate(self.targets)
                ]
            )
        return results

    def _language_of(self, document: Document) -> tuple[str, float]:
        if self.source:
            return self.source, 1.0
        return detect(prose_in(document.segments), tuple(self._engine.manifest.encoders))[0]

    def _glossary(self, source: str) -> Glossary:
        if self._glossaries is None:
            return NO_GLOSSARY
        return self._glossaries.between(source, self.targets[0], detected=self.source is None)

    def _from(self, source: str, segments: Sequence[Segment]) -> list[list[SegmentResult]]:
        """For each segment, a result for each target."""
        search = Search(source, self.targets, self._beam, self._request.n_best)
        if not self._via:
            return self._directly(segments, search, self._glossary(source))
        # Spans stay spans on the way, so a term gets the final target's translation.
        to_pivot = search._replace(targets=(self._via,), n_best=1)
        halfway = [one for (one,) in self._directly(segments, to_pivot, self._glossary(source))]
        second = [one.versions[0] for one in halfway]
        ends = self._directly(second, search._replace(source=self._via), NO_GLOSSARY)
        return [
            [last._replace(to_pivot=[best for best, *_ in first.sentences]) for last in lasts]
            for first, lasts in zip(halfway, ends, strict=True)
        ]

    def _directly(
        self, segments: Sequence[Segment], search: Search, glossary: Glossary
    ) -> list[list[SegmentResult]]:
        if self._request.raw:
            return self._raw(segments, search)
        rules = self._rules(search, glossary)
        passages = [Passage(segment, rules) for segment in segments]
        queries = [
            Query(sentence.text, sentence.owed, self._request.aligned or sentence.needs_attention)
            for passage in passages
            for sentence in passage.sentences
        ]
        found, results = iter(self._batcher.search(queries, search._replace(held=True))), []
        for passage in passages:
            own = list(islice(found, len(passage.sentences)))
            results.append(
                [
                    self._joined(passage, [each[index] for each in own], target)
                    for index, target in enumerate(search.targets)
                ]
            )
        return results

    def _raw(self, segments: Sequence[Segment], search: Search) -> list[list[SegmentResult]]:
        queries = [Query(clean(one.render()), aligned=self._request.aligned) for one in segments]
        results = []
        for query, by_target in zip(queries, self._batcher.search(queries, search), strict=True):
            every = ([_as_written(one, query.text) for one in outputs] for outputs in by_target)
            results.append([SegmentResult([one.sentence for one in own], [own]) for own in every])
        return results

    def _rules(self, search: Search, glossary: Glossary) -> Rules:
        alphabets = (self._engine.habits("decoder", code).alphabet for code in search.targets)
        return Rules(
            self._engine.habits("encoder", search.source),
            reserved=self._engine.manifest.has_symbols(search.source, search.targets),
            writable=frozenset.intersection(*alphabets),
            patterns=self._patterns,
            glossary=glossary,
        )

    def _joined(self, passage: Passage, found: list[list[Output]], target: str) -> SegmentResult:
        sentences = [
            [self._restored(sentence, output, target) for output in outputs]
            for sentence, outputs in zip(passage.sentences, found, strict=True)
        ]
        versions = [
            passage.joined([ranked(some, rank).sentence for some in sentences], target)
            for rank in range(max(map(len, sentences), default=1))
        ]
        return SegmentResult(versions, sentences)

    def _restored(self, sentence: Sentence, output: Output, target: str) -> Candidate:
        alignment, habits = output.alignment, self._engine.habits("decoder", target)
        attention = word_attention(alignment, sentence.text) if alignment else None
        restored, by_fallback = sentence.restore(output.text, attention, habits)
        if alignment and self._request.aligned:
            source, pieces = (list(map(sentence.spelled, side)) for side in alignment[1:3])
            alignment = Alignment(restored.render(), source, pieces, alignment.weights)
        flags = _flags(output, sentence.text) + [FALLBACK] * by_fallback
        return Candidate(restored, output.score, len(output.pieces), flags, output.cuts, alignment)
