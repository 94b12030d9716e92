"""What the gateway answers, apart from how requests reach it. These methods block."""

import math
import queue
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from tfnmt.engines.batching import Batcher, Work
from tfnmt.engines.engine import Engine, Query
from tfnmt.errors import NoRoute, TfnmtError, Unavailable
from tfnmt.formats.base import Document, Opening
from tfnmt.formats.glossaries import Glossaries
from tfnmt.formats.html import read_html
from tfnmt.formats.registry import open_document
from tfnmt.formats.text import read_text
from tfnmt.languages import choose, matches, spellings
from tfnmt.serving import messages
from tfnmt.serving.deployment import Deployment
from tfnmt.serving.downloads import Downloads
from tfnmt.serving.scheduling import Scheduler, Ticket
from tfnmt.serving.suggestions import Suggestions
from tfnmt.text.alignments import by_words
from tfnmt.text.cleaning import clean
from tfnmt.text.detection import NONE, detect, prose_of
from tfnmt.translation.drafting import draft
from tfnmt.translation.memory import Memory
from tfnmt.translation.pipeline import AUTO, Pipeline, Request
from tfnmt.translation.results import Candidate, Result, mean_score
from tfnmt.translation.routes import Routes

_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate's
_FIELDS_NAMED, _FLAGGED_NAMED, _LONGEST_NAME = 10, 50, 40


class Limits(NamedTuple):
    body: int  # bytes
    file: int  # bytes
    sentences: int  # in a request
    queue: int  # sentences


@contextmanager
def _as_the_clients_mistake() -> Iterator[None]:
    try:
        yield
    except TfnmtError as error:
        raise HTTPException(400, str(error)) from None


def _language(code: str, known: Collection[str], role: str) -> str:
    if not spellings(code, known):
        code = _ALIASES.get(code.lower(), code)
    if code and not matches(code, known):  # clients look for LibreTranslate's words
        listed = ", ".join(sorted(known))
        raise HTTPException(
            400, f"{code[:_LONGEST_NAME]} is not supported as a {role}. This model has: {listed}."
        )
    with _as_the_clients_mistake():
        return choose(code, known, role)


def _warnings(ask: messages.Request, cuts: Sequence[Sequence[str]]) -> list[str] | None:
    unknown = list(ask.model_extra or ())[:_FIELDS_NAMED]
    warnings = [
        f"The field {name[:_LONGEST_NAME]!a} is unknown, and was ignored." for name in unknown
    ]
    warnings += [f"Sentence {number}: {cut}." for number, own in enumerate(cuts, 1) for cut in own]
    return warnings or None


def _detection(language: str, probability: float) -> messages.Detection:
    return messages.Detection(confidence=round(100 * probability, 1), language=language)


def _aligned(candidate: Candidate, *, details: bool) -> messages.AlignedSentence:
    assert candidate.alignment
    alignment = by_words(candidate.alignment) if details else candidate.alignment
    sentence = messages.AlignedSentence(
        sourcePieces=alignment.source_pieces,
        targetPieces=alignment.target_pieces,
        weights=alignment.weights.astype(float).round(3).tolist(),
    )
    if details:
        sentence.text, sentence.flags = alignment.text, candidate.flags
        sentence.confidence = math.exp(mean_score([candidate]))
    return sentence


def _require_few(sentences: int, limits: Limits) -> None:
    if sentences > limits.sentences:
        raise HTTPException(
            413, f"A request may hold {limits.sentences} sentences. Send them in parts."
        )


class _SharedBatcher(Batcher):
    """One request's way to an engine that is in service, through the queue of all clients."""

    def __init__(self, engine: Engine, service: "Service", ticket: Ticket) -> None:
        super().__init__(engine)
        self._scheduler, self._limits, self._ticket = service.scheduler, service.limits, ticket

    def run(self, work: Work, queries: Sequence[Query], source: str) -> list[Any]:
        """A file takes no more of the queue than any request."""
        results, size = [], self._limits.sentences
        for part in (queries[start : start + size] for start in range(0, len(queries), size)):
            lengths = list(map(self.engine.estimated_length, part))
            try:
                results += self._scheduler.run(self._ticket, work, part, lengths, self.size)
            except queue.Full:
                raise HTTPException(
                    429, "The queue is full. Try again.", {"Retry-After": "1"}
                ) from None
        return results


def _translated(pipeline: Pipeline, documents: Sequence[Document]) -> list[list[Result]]:
    try:
        return pipeline.translate(documents)
    except NoRoute as error:  # from a language that was detected
        raise HTTPException(400, str(error)) from None


class Knowledge(NamedTuple):
    """What the operator has given the gateway beside its models."""

    memory: Memory | None = None
    glossaries: Glossaries | None = None
    suggestions: Suggestions | None = None


class Service:
    def __init__(
        self,
        deployments: Sequence[Deployment],
        scheduler: Scheduler,
        limits: Limits,
        knowledge: Knowledge,
    ) -> None:
        self.knowledge, self.is_stopping = knowledge, lambda: False
        self.deployments, self.scheduler, self.limits = deployments, scheduler, limits
        self.downloads = Downloads()

    @property
    def routes(self) -> Routes:
        return Routes([one.engine.manifest for one in self.deployments])

    def _batchers(self, ticket: Ticket) -> list[Batcher]:
        return [_SharedBatcher(one.engine, self, ticket) for one in self.deployments]

    def _pipeline(self, ticket: Ticket, request: Request, *, is_file: bool = False) -> Pipeline:
        """Takes LibreTranslate's codes too."""
        sources, known = self.routes.sources, self.routes.targets
        source = request.source or ""
        source = source if source.lower() == AUTO else _language(source, sources, "source")
        targets = dict.fromkeys(_language(code or "", known, "target") for code in request.targets)
        via = _language(request.via, known, "target") if request.via else None
        request = request._replace(
            source=source,
            targets=list(targets),
            via=via,
            memory=self.knowledge.memory,
            standing=self.knowledge.glossaries,
        )
        with _as_the_clients_mistake():
            if source.lower() == AUTO:
                detect("", tuple(sources))  # fails if none of them can be detected
            if is_file:
                return Pipeline(self._batchers(ticket), request)
            return Pipeline(
                self._batchers(ticket), request, partial(_require_few, limits=self.limits)
            )

    def _require_few_lines(self, texts: list[str]) -> None:
        """Lines are counted first, which is far quicker than splitting them."""
        lines = (len(list(filter(str.strip, text.splitlines()))) for text in texts)
        _require_few(sum(max(count, 1) for count in lines), self.limits)

    def translate(self, ticket: Ticket, ask: messages.TranslateRequest) -> messages.TranslateReply:
        if ask.format == "html":
            _require_few(len(ask.texts), self.limits)
        else:
            self._require_few_lines(ask.texts)
        n_best = max(ask.alternatives, 0) + 1
        request = Request(ask.source, [ask.target], ask.via, n_best=n_best, glossary=ask.glossary)
        pipeline = self._pipeline(ticket, request)
        documents = list(map(read_html if ask.format == "html" else read_text, ask.texts))
        found = [one for (one,) in _translated(pipeline, documents)]
        # Text that turns out to be in the wanted language already is given back.
        every = [
            [text]
            if not pipeline.source and one.source == one.target
            else [h.text for h in one.hypotheses]
            for text, one in zip(ask.texts, found, strict=True)
        ]
        fields: dict[str, list[Any]] = {"translatedText": [texts[0] for texts in every]}
        if n_best > 1:
            fields["alternatives"] = [list(dict.fromkeys(texts))[1:] for texts in every]
        if not pipeline.source:
            fields["detectedLanguage"] = [_detection(one.source, one.certainty) for one in found]
        if ask.details:
            sources = pipeline.routes.sources
            fields["confidence"] = [one.confidence for one in found]
            fields["flags"] = [one.flags(sources) for one in found]
            fields["origin"] = [one.origin for one in found]
        shaped: Any = {k: v[0] for k, v in fields.items()} if isinstance(ask.q, str) else fields
        warnings = _warnings(ask, [one.cuts for one in found])
        return messages.TranslateReply(**shaped, warnings=warnings)

    def translate_file(
        self, ticket: Ticket, ask: messages.FileRequest, address: str
    ) -> messages.FileReply:
        """`address` is that of the downloads."""
        request = Request(ask.source, [ask.target], ask.via, glossary=ask.glossary)
        pipeline = self._pipeline(ticket, request, is_file=True)
        name, target = PurePath((ask.file.filename or "").replace("\\", "/")), pipeline.targets[0]
        content = ask.file.file.read(self.limits.file + 1)
        if len(content) > self.limits.file:
            raise HTTPException(413, f"A file may hold {self.limits.file:,} bytes.")
        with _as_the_clients_mistake():
            opened = open_document(Opening(name.name, content, pipeline.source, target))
        try:
            written, summary = draft(pipeline, opened)
        except Unavailable:
            raise
        except TfnmtError as error:
            raise HTTPException(400, str(error)) from None
        if self.is_stopping():  # nobody could fetch the file
            raise HTTPException(503, "The gateway is stopping. Try again.", {"Retry-After": "1"})
        suffix = ".po" if name.suffix.lower() == ".pot" else name.suffix
        token = self.downloads.add(f"{name.stem}_{target}{suffix}", written)
        warnings = [
            *(_warnings(ask, []) or ()),
            *(f"Check {one}" for one in summary.flagged[:_FLAGGED_NAMED]),
        ]
        if more := summary.flagged[_FLAGGED_NAMED:]:
            warnings.append(f"{len(more)} more are flagged.")
        return messages.FileReply(translatedFileUrl=f"{address}/{token}", warnings=warnings or None)

    def suggest(self, ticket: Ticket, ask: messages.SuggestRequest) -> messages.SuggestReply:
        assert self.knowledge.suggestions  # or there is no such route
        pipeline = self._pipeline(ticket, Request(ask.source, [ask.target]))
        (source, _), (target,) = pipeline.language_of(read_text(ask.q)), pipeline.targets
        if source in (target, NONE):
            raise HTTPException(
                400, "A correction needs a source that is another of the model's languages."
            )
        with _as_the_clients_mistake():
            self.knowledge.suggestions.add(source, target, ask.q, ask.s)
        return messages.SuggestReply(warnings=_warnings(ask, []))

    def detect(self, ticket: Ticket, ask: messages.DetectRequest) -> list[messages.Detection]:
        """The likeliest language first, and any others that are not out of the question."""
        languages = tuple(self.routes.sources)
        with _as_the_clients_mistake():
            best, *others = detect(prose_of(" ".join(ask.texts)), languages)
        return [_detection(*one) for one in (best, *(one for one in others if one[1] >= 0.1))]

    def embed(self, ticket: Ticket, ask: messages.Ask) -> messages.EmbedReply:
        source = _language(ask.source, self.routes.sources, "source")
        batcher = self._batchers(ticket)[self.routes.reading(source)]
        _require_few(len(ask.texts), self.limits)
        results = batcher.embed([Query(clean(text)) for text in ask.texts], source)
        rows = [result.vector.tolist() for result in results]
        return messages.EmbedReply(
            embedding=rows[0] if isinstance(ask.q, str) else rows,
            warnings=_warnings(ask, [result.cuts for result in results]),
        )

    def align(self, ticket: Ticket, ask: messages.AlignRequest) -> messages.AlignReply:
        self._require_few_lines(ask.texts)
        request = Request(ask.source, ask.targets, glossary=ask.glossary, aligned=True)
        pipeline = self._pipeline(ticket, request)
        if ask.glossary and pipeline.targets[1:]:
            raise HTTPException(400, "A glossary serves one target.")
        (found,) = _translated(pipeline, [read_text(ask.q)])
        translations = [
            messages.Aligned(
                target=one.target,
                zeroShot=pipeline.routes.is_zero_shot(one.source, one.target),
                translatedText=one.hypotheses[0].text,
                origin=one.origin,
                nearMatches=[messages.NearMatch(**match._asdict()) for match in one.near_matches],
                sentences=[_aligned(best, details=ask.details) for best in one.candidates()],
            )
            for one in found
        ]
        warnings = _warnings(ask, [found[0].cuts])
        return messages.AlignReply(translations=translations, warnings=warnings)
