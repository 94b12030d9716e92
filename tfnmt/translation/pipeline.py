"""From documents to their translations: the one way for Python, the commands and the gateway."""

from collections.abc import Callable, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

from tfnmt.config import MAX_BEAM
from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Query, Search
from tfnmt.errors import NoRoute, TfnmtError
from tfnmt.formats.base import Document
from tfnmt.formats.glossaries import Glossaries, Terms
from tfnmt.languages import choose
from tfnmt.text import icu
from tfnmt.text.cleaning import clean
from tfnmt.text.detection import NONE, detect, prose_in
from tfnmt.text.glossary import Glossary
from tfnmt.text.habits import Habits
from tfnmt.text.passages import Passage
from tfnmt.text.readings import NO_GLOSSARY, Rules
from tfnmt.text.segments import Segment
from tfnmt.text.sentences import is_long
from tfnmt.text.spans import compile_patterns
from tfnmt.translation.memory import Memory
from tfnmt.translation.repairing import Candidates, Repairer
from tfnmt.translation.results import FALLBACK, Result, SegmentResult, ranked
from tfnmt.translation.routes import Leg, Routes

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
    memory: Memory | None = None
    standing: Glossaries | None = None  # a gateway's terms, which `glossary` overrides
    repairs: bool = True  # if not, a sentence that fails its checks stays untranslated, and flagged


def _passages(batcher: Batcher, segments: Sequence[Segment], rules: Rules) -> list[Passage]:
    """A text has no more pieces than bytes, so only few sentences need to be measured."""
    passages, most = [Passage(one, rules) for one in segments], batcher.engine.manifest.max_length
    every = (reading.text for passage in passages for reading in passage.readings)
    texts = list({text for text in every if len(text.encode()) >= most})
    lengths = batcher.map(batcher.engine.lengths, list(map(Query, texts)), rules.source.language)
    to_cut = {text: most * 3 // 4 for text, n in zip(texts, lengths, strict=True) if n > most}
    return [passage.with_cuts(to_cut) for passage in passages]


def _translated(repairer: Repairer, passages: Sequence[Passage]) -> list[list[list[Candidates]]]:
    """By passage, sentence and target."""
    found = iter(repairer.translate([reading for one in passages for reading in one.readings]))
    return [list(islice(found, len(passage.readings))) for passage in passages]


def _fallbacks(sentences: list[list[Candidates]]) -> list[bool]:
    return [any(FALLBACK in best.flags for best, *_ in by_target) for by_target in sentences]


def _again_in_clauses(
    repairer: Repairer, passages: list[Passage], found: list[list[list[Candidates]]]
) -> None:
    """A good model that has lost a number of a long sentence has mostly dropped its clause."""
    cut = {}
    for row, (passage, own) in enumerate(zip(passages, found, strict=True)):
        failed = (one.text for one in compress(passage.readings, _fallbacks(own)))
        if to_cut := {text: len(text.encode()) * 2 // 3 for text in failed if is_long(text)}:
            cut[row] = passage.with_cuts(to_cut)
    for row, again in zip(cut, _translated(repairer, list(cut.values())), strict=True):
        if sum(_fallbacks(again)) < sum(_fallbacks(found[row])):
            passages[row], found[row] = cut[row], again


def _joined(passage: Passage, sentences: list[Candidates], target: Habits) -> SegmentResult:
    versions = [
        passage.joined([ranked(some, rank).sentence for some in sentences], target)
        for rank in range(max(map(len, sentences), default=1))
    ]
    return SegmentResult(versions, sentences)


class Pipeline:
    """Checks the request at once. `source` is None if it is to be detected.

    There is a batcher for each model. `admit` is told how many sentences are to be translated, and
    may refuse them.
    """

    def __init__(
        self,
        batchers: Sequence[Batcher],
        request: Request,
        admit: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._batchers, self._request, self._admit = batchers, request, admit
        self.routes = routes = Routes([batcher.engine.manifest for batcher in batchers])
        source, n_best, beam = request.source, request.n_best, request.beam
        detecting = source is not None and source.lower() == AUTO
        self.source = None if detecting else choose(source, routes.sources, "source")
        self.targets = tuple(choose(code, routes.targets, "target") for code in request.targets)
        self._via = request.via and choose(
            choose(request.via, routes.targets, "target"), routes.sources, "source"
        )
        if not 1 <= n_best <= (beam := self._beam(0)) <= MAX_BEAM:
            raise TfnmtError(
                f"Expected 1 ≤ n-best ≤ beam ≤ {MAX_BEAM}, got n-best {n_best} and beam {beam}."
            )
        if request.raw and (request.glossary or request.keep):
            raise TfnmtError("Raw translation takes no glossary and no patterns to keep.")
        self._patterns = compile_patterns(request.keep)
        self._glossaries = Glossaries(request.glossary) if request.glossary else None
        if self.source:
            self._glossary(self.source, self.targets[0])
            for target in self.targets:
                self._legs(self.source, target)

    def with_request(self, **changes: Any) -> "Pipeline":
        return Pipeline(self._batchers, self._request._replace(**changes), self._admit)

    @property
    def memory(self) -> Memory:
        return self._request.memory or Memory()

    def _beam(self, model: int) -> int:
        own, request = self.routes.manifests[model].search.beam, self._request
        return max(own, request.n_best) if request.beam is None else request.beam

    def _legs(self, source: str, target: str) -> list[Leg]:
        if source == NONE:
            return []
        if (legs := self.routes.legs(source, target, self._via)) is None:
            through = (
                f"through {self._via}" if self._via else "directly or through another language"
            )
            raise NoRoute(f"These models cannot translate from {source} to {target}, {through}.")
        return legs

    def translate(self, documents: Sequence[Document]) -> list[list[Result]]:
        """For each document, its translation into each target."""
        languages = [self.language_of(document) for document in documents]
        by_source: dict[str, list[Segment]] = {}
        for document, (source, _) in zip(documents, languages, strict=True):
            by_source.setdefault(source, []).extend(document.segments)
        found = {source: iter(self._from(source, some)) for source, some in by_source.items()}
        results = []
        for document, (source, certainty) in zip(documents, languages, strict=True):
            own = list(islice(found[source], len(document.segments)))
            results.append(
                [
                    Result(
                        document,
                        source,
                        certainty,
                        target,
                        [each[index] for each in own],
                        self._request.memory,
                    )
                    for index, target in enumerate(self.targets)
                ]
            )
        return results

    def language_of(self, document: Document) -> tuple[str, float]:
        if self.source:
            return self.source, 1.0
        return detect(prose_in(document.segments), tuple(self.routes.sources))[0]

    def _glossary(self, source: str, target: str) -> Glossary:
        standing = self._request.standing
        under = standing.between(source, target, optional=True) if standing else NO_GLOSSARY
        if self._glossaries is None:
            return under
        return self._glossaries.between(source, target, optional=self.source is None).over(under)

    def _from(self, source: str, segments: Sequence[Segment]) -> list[list[SegmentResult]]:
        """For each segment, a result for each target: the memory's, or else a model's."""
        if not (self._request.memory or self._request.standing) or source == NONE:
            return self._by_models(source, segments, self.targets)
        memory, by_target = self.memory, []
        for target in self.targets:
            known = [memory.exact(segment, (source, target)) for segment in segments]
            others = [segment for segment, one in zip(segments, known, strict=True) if one is None]
            made = iter(self._by_models(source, others, (target,)))
            by_target.append(
                [
                    next(made)[0] if one is None else SegmentResult([one], [], (), True)
                    for one in known
                ]
            )
        return list(map(list, zip(*by_target, strict=True)))

    def _by_models(
        self, source: str, segments: Sequence[Segment], wanted: Sequence[str]
    ) -> list[list[SegmentResult]]:
        """Targets of one model share their encoding."""
        legs = {target: self._legs(source, target) for target in wanted}
        has_choices = not self._request.raw and any(icu.has_choice(one.text) for one in segments)
        groups: dict[object, list[str]] = {}
        for target, route in legs.items():
            way = *route[:-1], *(leg.model for leg in route[-1:])
            groups.setdefault(target if has_choices else way, []).append(target)
        found: dict[str, list[SegmentResult]] = {}
        for targets in groups.values():
            own = [icu.lay_out(one, targets[0]) for one in segments] if has_choices else segments
            results = self._along(legs[targets[0]], own, tuple(targets))
            for row, (given, laid_out) in enumerate(zip(segments, own, strict=True)):
                if laid_out is not given:
                    (one,) = results[row]
                    results[row] = [
                        one._replace(versions=list(map(icu.with_apostrophes, one.versions)))
                    ]
            found |= {code: [row[i] for row in results] for i, code in enumerate(targets)}
        return [[found[target][row] for target in wanted] for row in range(len(segments))]

    def _along(
        self, legs: list[Leg], segments: Sequence[Segment], targets: tuple[str, ...]
    ) -> list[list[SegmentResult]]:
        if not legs:
            return [[SegmentResult([segment], [])] * len(targets) for segment in segments]
        glossary, n_best = self._glossary(legs[0].source, targets[0]), self._request.n_best
        if not legs[1:]:
            return self._directly(legs[0], segments, targets, n_best, glossary)
        # Terms are spans on the way, so they get the final target's translation.
        halfway = self._directly(legs[0], segments, (legs[0].target,), 1, glossary, hold_terms=True)
        second = [one.versions[0] for (one,) in halfway]
        ends = self._directly(legs[1], second, targets, n_best, NO_GLOSSARY)
        return [
            [last._replace(to_pivot=[best for best, *_ in first.sentences]) for last in lasts]
            for (first,), lasts in zip(halfway, ends, strict=True)
        ]

    def _directly(
        self,
        leg: Leg,
        segments: Sequence[Segment],
        targets: tuple[str, ...],
        n_best: int,
        glossary: Glossary,
        *,
        hold_terms: bool = False,
    ) -> list[list[SegmentResult]]:
        batcher, manifest = self._batchers[leg.model], self.routes.manifests[leg.model]
        search = Search(leg.source, targets, self._beam(leg.model), n_best)
        repairer = Repairer(
            batcher, search, aligned=self._request.aligned, repairs=self._request.repairs
        )
        if self._request.raw:
            rows = repairer.raw([clean(one.render()) for one in segments])
            return [
                [SegmentResult([c.sentence for c in own], [own]) for own in row] for row in rows
            ]
        rules = Rules(
            batcher.engine.habits("encoder", leg.source),
            reserved=manifest.has_symbols(leg.source, targets),
            patterns=self._patterns + compile_patterns(manifest.keep),
            glossary=glossary,
            hold_terms=hold_terms,
        )
        passages = _passages(batcher, segments, rules)
        self._admit(sum(len(passage.readings) for passage in passages) * len(targets))
        found = _translated(repairer, passages)
        if self._request.repairs and not rules.source.is_learned:
            _again_in_clauses(repairer, passages, found)
        habits = [batcher.engine.habits("decoder", code) for code in targets]
        return [
            [_joined(passage, [each[i] for each in own], one) for i, one in enumerate(habits)]
            for passage, own in zip(passages, found, strict=True)
        ]
