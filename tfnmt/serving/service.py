"""What the gateway answers, apart from how requests reach it. These methods block."""

import queue
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from tfnmt.errors import TfnmtError
from tfnmt.formats.html import read_html
from tfnmt.formats.registry import open_document
from tfnmt.formats.text import read_text
from tfnmt.languages import choose, matches, spellings
from tfnmt.serving import messages
from tfnmt.serving.batching import Batcher, Ticket
from tfnmt.serving.deployment import Deployment
from tfnmt.serving.downloads import Downloads
from tfnmt.text.cleaning import clean
from tfnmt.text.detection import detect, prose_of
from tfnmt.translation.alignments import by_words
from tfnmt.translation.doubts import flags_of, flags_of_sentence
from tfnmt.translation.pipeline import AUTO, Options, Pipeline
from tfnmt.translation.work import Candidate, Embedding, Result, Row, Work

_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate's
_FIELDS_NAMED, _LONGEST_NAME = 10, 40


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
        sentence.text, sentence.flags = alignment.text, flags_of_sentence(candidate)
        sentence.confidence = candidate.confidence
    return sentence


class Service:
    def __init__(self, deployment: Deployment, batcher: Batcher, limits: Limits) -> None:
        self.deployment, self.batcher, self.limits = deployment, batcher, limits
        self.downloads = Downloads()

    def _require_few(self, sentences: int) -> None:
        if sentences > self.limits.sentences:
            raise HTTPException(
                413, f"A request may hold {self.limits.sentences} sentences. Send them in parts."
            )

    def _require_few_lines(self, texts: list[str]) -> None:
        """Lines are counted first, which is far quicker than splitting them."""
        self._require_few(sum(max(len(list(filter(str.strip, t.splitlines()))), 1) for t in texts))

    def _run(self, ticket: Ticket, work: Work, rows: Sequence[Row]) -> list[Result]:
        self._require_few(len(rows) * len(getattr(work, "targets", [None])))
        try:
            return self.batcher.run(ticket, work, rows)
        except queue.Full:
            raise HTTPException(
                429, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from None

    def _run_in_parts(self, ticket: Ticket, work: Work, rows: Sequence[Row]) -> list[Result]:
        """A file takes no more of the queue than any request."""
        size = self.limits.sentences
        parts = (rows[start : start + size] for start in range(0, len(rows), size))
        return [result for part in parts for result in self._run(ticket, work, part)]

    def _pipeline(self, run: Any, source: str, targets: list[str], options: Options) -> Pipeline:
        backend = self.deployment.backend
        encoders, decoders = backend.manifest.encoders, backend.manifest.decoders
        source = source if source.lower() == AUTO else _language(source, encoders, "source")
        targets = list(dict.fromkeys(_language(code, decoders, "target") for code in targets))
        via = _language(options.via, decoders, "target") if options.via else None
        with _as_the_clients_mistake():
            if source.lower() == AUTO:
                detect("", tuple(encoders))  # fails if none of them can be detected
            return Pipeline(backend, run, source, targets, options._replace(via=via))

    def translate(self, ticket: Ticket, ask: messages.TranslateRequest) -> messages.TranslateReply:
        if ask.format == "html":
            self._require_few(len(ask.texts))
        else:
            self._require_few_lines(ask.texts)
        options = Options(ask.via, n_best=ask.alternatives + 1, glossary=ask.glossary)
        pipeline = self._pipeline(partial(self._run, ticket), ask.source, [ask.target], options)
        documents = list(map(read_html if ask.format == "html" else read_text, ask.texts))
        found = [one for (one,) in pipeline.translate(documents)]
        # Text that turns out to be in the wanted language already is given back.
        every = [
            [text] if not pipeline.source and one.source == one.target else one.texts
            for text, one in zip(ask.texts, found, strict=True)
        ]
        fields: dict[str, list[Any]] = {"translatedText": [texts[0] for texts in every]}
        if ask.alternatives:
            fields["alternatives"] = [list(dict.fromkeys(texts))[1:] for texts in every]
        if not pipeline.source:
            fields["detectedLanguage"] = [_detection(one.source, one.certainty) for one in found]
        if ask.details:
            sources = list(self.deployment.backend.manifest.encoders)
            fields["confidence"] = [one.outcome.confidence for one in found]
            fields["flags"] = [flags_of(one, sources) for one in found]
        shaped: Any = {k: v[0] for k, v in fields.items()} if isinstance(ask.q, str) else fields
        warnings = _warnings(ask, [one.outcome.cuts for one in found])
        return messages.TranslateReply(**shaped, warnings=warnings)

    def translate_file(
        self, ticket: Ticket, ask: messages.FileRequest, address: str
    ) -> messages.FileReply:
        """`address` is that of the downloads."""
        options = Options(ask.via, glossary=ask.glossary)
        run = partial(self._run_in_parts, ticket)
        pipeline = self._pipeline(run, ask.source, [ask.target], options)
        name, target = PurePath((ask.file.filename or "").replace("\\", "/")), pipeline.targets[0]
        content = ask.file.file.read(self.limits.file + 1)
        if len(content) > self.limits.file:
            raise HTTPException(413, f"A file may hold {self.limits.file:,} bytes.")
        with _as_the_clients_mistake():
            opened = open_document(name.name, content, pipeline.source, target)
        ((translated,),) = pipeline.translate([opened.document])
        with _as_the_clients_mistake():
            written = opened.write(translated.outcome.versions[0])
        suffix = ".po" if name.suffix.lower() == ".pot" else name.suffix
        token = self.downloads.add(f"{name.stem}_{target}{suffix}", written)
        warnings = [
            *(_warnings(ask, []) or ()),
            *(f"Somewhere, {cut}." for cut in translated.outcome.cuts),
        ]
        return messages.FileReply(translatedFileUrl=f"{address}/{token}", warnings=warnings or None)

    def detect(self, ticket: Ticket, ask: messages.DetectRequest) -> list[messages.Detection]:
        """The likeliest language first, and any others that are not out of the question."""
        languages = tuple(self.deployment.backend.manifest.encoders)
        with _as_the_clients_mistake():
            best, *others = detect(prose_of(" ".join(ask.texts)), languages)
        return [_detection(*one) for one in (best, *(one for one in others if one[1] >= 0.1))]

    def embed(self, ticket: Ticket, ask: messages.Ask) -> messages.EmbedReply:
        backend = self.deployment.backend
        source = _language(ask.source, backend.manifest.encoders, "source")
        self._require_few(len(ask.texts))
        texts = [Row(clean(text)) for text in ask.texts]
        results = self._run(ticket, Embedding(backend, source), texts)
        rows = [result.value.tolist() for result in results]
        return messages.EmbedReply(
            embedding=rows[0] if isinstance(ask.q, str) else rows,
            warnings=_warnings(ask, [result.cuts for result in results]),
        )

    def align(self, ticket: Ticket, ask: messages.AlignRequest) -> messages.AlignReply:
        self._require_few_lines(ask.texts)
        trained = self.deployment.backend.manifest.trained
        options = Options(glossary=ask.glossary, aligned=True)
        pipeline = self._pipeline(partial(self._run, ticket), ask.source, ask.targets, options)
        if ask.glossary and pipeline.targets[1:]:
            raise HTTPException(400, "A glossary serves one target.")
        (found,) = pipeline.translate([read_text(ask.q)])
        translations = [
            messages.Aligned(
                target=one.target,
                zeroShot=(one.source, one.target) not in trained,
                translatedText=one.texts[0],
                sentences=[_aligned(best, details=ask.details) for best in one.outcome.best],
            )
            for one in found
        ]
        warnings = _warnings(ask, [found[0].outcome.cuts])
        return messages.AlignReply(translations=translations, warnings=warnings)
