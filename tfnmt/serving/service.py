"""What the gateway answers, apart from how requests reach it."""

import asyncio
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from tfnmt.documents.html import read_html
from tfnmt.documents.parts import read_text
from tfnmt.errors import TfnmtError
from tfnmt.languages import choose, name_of
from tfnmt.serving import messages
from tfnmt.serving.batching import Batcher
from tfnmt.serving.deployment import Deployment
from tfnmt.text.cleaning import clean
from tfnmt.translation.alignments import Alignment
from tfnmt.translation.pipeline import Options, Pipeline
from tfnmt.translation.work import Embedding, Result, Row, Work


class Limits(NamedTuple):
    body: int  # bytes
    sentences: int  # in a request
    queue: int  # sentences


def _language(code: str, known: dict[str, str], role: str) -> str:
    try:
        return choose(code, known, role)
    except TfnmtError as error:
        raise HTTPException(400, str(error)) from None


def _warnings(cuts: Sequence[Sequence[str]]) -> list[str] | None:
    numbered = enumerate(cuts, 1)
    return [f"Sentence {number}: {cut}." for number, own in numbered for cut in own] or None


def _aligned(alignment: Alignment) -> messages.AlignedSentence:
    return messages.AlignedSentence(
        sourcePieces=alignment.source_pieces,
        targetPieces=alignment.target_pieces,
        weights=alignment.weights.astype(float).round(3).tolist(),
    )


class Service:
    def __init__(self, deployment: Deployment, batcher: Batcher, limits: Limits) -> None:
        self.deployment, self._batcher, self.limits = deployment, batcher, limits
        self._threads = ThreadPoolExecutor(
            limits.queue + 256
        )  # each waits for one request's batches

    def _require_few(self, sentences: int) -> None:
        if sentences > self.limits.sentences:
            raise HTTPException(
                413, f"A request may hold {self.limits.sentences} sentences. Send them in parts."
            )

    def _run(self, work: Work, rows: Sequence[Row]) -> list[Result]:
        self._require_few(len(rows) * len(getattr(work, "targets", [None])))
        try:
            parts = self._batcher.submit(work, rows)
        except queue.Full:
            raise HTTPException(
                429, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from None
        return [result for part in parts for result in part.result()]

    async def _in_a_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(self._threads.submit(function, *arguments))

    def _pipeline(self, ask: messages.Ask, targets: Sequence[str], options: Options) -> Pipeline:
        """Lines are counted first, which is far quicker than splitting them."""
        self._require_few(
            sum(max(len(list(filter(str.strip, t.splitlines()))), 1) for t in ask.texts)
        )
        try:
            return Pipeline(self.deployment.backend, self._run, ask.source, targets, options)
        except TfnmtError as error:
            raise HTTPException(400, str(error)) from None

    def languages(self) -> list[messages.Language]:
        manifest = self.deployment.backend.manifest
        targets = {code: list(manifest.decoders) for code in manifest.encoders}
        return [
            messages.Language(
                code=code,
                name=name_of(code),
                targets=targets.get(code, []),
                zeroShot=[t for t in targets.get(code, []) if (code, t) not in manifest.trained],
            )
            for code in sorted({*manifest.encoders, *manifest.decoders})
        ]

    async def translate(self, ask: messages.TranslateRequest) -> messages.TranslateReply:
        pipeline = self._pipeline(ask, [ask.target], Options(n_best=ask.alternatives + 1))
        documents = list(map(read_html if ask.format == "html" else read_text, ask.texts))
        found = await self._in_a_thread(pipeline.translate, documents)
        every = [list(dict.fromkeys(one.texts)) for (one,) in found]
        best, others = [one[0] for one in every], [one[1:] for one in every]
        single = isinstance(ask.q, str)
        return messages.TranslateReply(
            translatedText=best[0] if single else best,
            alternatives=(others[0] if single else others) if ask.alternatives else None,
            warnings=_warnings([one.outcome.cuts for (one,) in found]),
        )

    async def embed(self, ask: messages.Ask) -> messages.EmbedReply:
        backend = self.deployment.backend
        source = _language(ask.source, backend.manifest.encoders, "source")
        self._require_few(len(ask.texts))
        texts = [Row(clean(text)) for text in ask.texts]
        results = await self._in_a_thread(self._run, Embedding(backend, source), texts)
        rows = [result.value.tolist() for result in results]
        return messages.EmbedReply(
            embedding=rows[0] if isinstance(ask.q, str) else rows,
            warnings=_warnings([result.cuts for result in results]),
        )

    async def align(self, ask: messages.AlignRequest) -> messages.AlignReply:
        manifest = self.deployment.backend.manifest
        targets = dict.fromkeys(
            _language(code, manifest.decoders, "target") for code in ask.targets
        )
        pipeline = self._pipeline(ask, list(targets), Options(aligned=True))
        (found,) = await self._in_a_thread(pipeline.translate, [read_text(ask.q)])
        translations = [
            messages.Aligned(
                target=one.target,
                zeroShot=(one.source, one.target) not in manifest.trained,
                translatedText=one.texts[0],
                sentences=[_aligned(best.alignment) for best in one.outcome.best],
            )
            for one in found
        ]
        return messages.AlignReply(
            translations=translations, warnings=_warnings([found[0].outcome.cuts])
        )
