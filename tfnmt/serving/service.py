"""What the gateway answers, apart from how requests reach it."""

import asyncio
import queue
from contextlib import suppress
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from starlette.exceptions import HTTPException

from tfnmt.errors import TfnmtError
from tfnmt.languages import choose
from tfnmt.serving import messages
from tfnmt.serving.batching import Batcher
from tfnmt.serving.deployment import Deployment
from tfnmt.serving.paragraphs import Paragraphs
from tfnmt.serving.work import Aligning, Embedding, Result, Translating, Work
from tfnmt.text.cleaning import clean
from tfnmt.translation.batch import Alignment, Hypothesis


class Limits(NamedTuple):
    body: int  # bytes
    sentences: int  # in a request
    queue: int  # sentences


def _language(code: str, known: dict[str, str], role: str) -> str:
    try:
        return choose(code, known, role)
    except TfnmtError as error:
        advice = "Language detection is not offered. " * (code == "auto")
        raise HTTPException(400, f"{advice}{error}") from None


def _name(code: str) -> str:
    with suppress(ValueError, UnknownLocaleError):
        return Locale.parse(code, sep="-").english_name or code
    return code


def _warnings(results: list[Result]) -> list[str] | None:
    numbered = enumerate(results, 1)
    return [f"Sentence {number}: {cut}." for number, one in numbered for cut in one.cuts] or None


def _versions(text: Paragraphs, found: list[list[Hypothesis]], target: str, most: int) -> list[str]:
    """The k-th has each sentence's k-th hypothesis. Those that read the same are given once."""
    ranked = (iter([some[min(k, len(some) - 1)].text for some in found]) for k in range(most))
    return list(dict.fromkeys(text.joined(one, target) for one in ranked))


def _aligned(alignment: Alignment) -> messages.AlignedSentence:
    return messages.AlignedSentence(
        sourcePieces=alignment.source_pieces,
        targetPieces=alignment.target_pieces,
        weights=alignment.weights.astype(float).round(3).tolist(),
    )


class Service:
    def __init__(self, deployment: Deployment, batcher: Batcher, limits: Limits) -> None:
        self.deployment, self._batcher, self.limits = deployment, batcher, limits

    def _require_few(self, sentences: int) -> None:
        if sentences > self.limits.sentences:
            raise HTTPException(
                413, f"A request may hold {self.limits.sentences} sentences. Send them in parts."
            )

    async def _run(self, work: Work, sentences: list[str]) -> list[Result]:
        self._require_few(len(sentences))
        try:
            parts = self._batcher.submit(work, sentences)
        except queue.Full:
            raise HTTPException(
                429, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from None
        done = await asyncio.gather(*map(asyncio.wrap_future, parts))
        return [result for part in done for result in part]

    def _split(self, texts: list[str], source: str) -> list[Paragraphs]:
        """Lines are counted first, which is far quicker than splitting them."""
        self._require_few(sum(max(len(list(filter(str.strip, t.splitlines()))), 1) for t in texts))
        return [Paragraphs(text, source) for text in texts]

    def languages(self) -> list[messages.Language]:
        manifest = self.deployment.backend.manifest
        targets = {code: list(manifest.decoders) for code in manifest.encoders}
        return [
            messages.Language(
                code=code,
                name=_name(code),
                targets=targets.get(code, []),
                zeroShot=[t for t in targets.get(code, []) if (code, t) not in manifest.trained],
            )
            for code in sorted({*manifest.encoders, *manifest.decoders})
        ]

    async def translate(self, ask: messages.TranslateRequest) -> messages.TranslateReply:
        backend, most = self.deployment.backend, ask.alternatives + 1
        source = _language(ask.source, backend.manifest.encoders, "source")
        target = _language(ask.target, backend.manifest.decoders, "target")
        texts = self._split(ask.texts, source)
        sentences = [sentence for text in texts for sentence in text.sentences]
        results = await self._run(Translating(backend, source, target, most), sentences)
        found = (result.value for result in results)
        every = [_versions(t, [next(found) for _ in t.sentences], target, most) for t in texts]
        best, others = [one[0] for one in every], [one[1:] for one in every]
        single = isinstance(ask.q, str)
        return messages.TranslateReply(
            translatedText=best[0] if single else best,
            alternatives=(others[0] if single else others) if ask.alternatives else None,
            warnings=_warnings(results),
        )

    async def embed(self, ask: messages.Ask) -> messages.EmbedReply:
        backend = self.deployment.backend
        source = _language(ask.source, backend.manifest.encoders, "source")
        self._require_few(len(ask.texts))
        results = await self._run(Embedding(backend, source), list(map(clean, ask.texts)))
        rows = [result.value for result in results]
        return messages.EmbedReply(
            embedding=rows[0] if isinstance(ask.q, str) else rows, warnings=_warnings(results)
        )

    async def align(self, ask: messages.AlignRequest) -> messages.AlignReply:
        backend = self.deployment.backend
        source = _language(ask.source, backend.manifest.encoders, "source")
        codes = (_language(code, backend.manifest.decoders, "target") for code in ask.targets)
        targets = tuple(dict.fromkeys(codes))
        (text,) = self._split(ask.texts, source)
        self._require_few(len(text.sentences) * len(targets))
        results = await self._run(Aligning(backend, source, targets), text.sentences)
        translations = [
            messages.Aligned(
                target=target,
                zeroShot=(source, target) not in backend.manifest.trained,
                translatedText=text.joined((one.value[i].text for one in results), target),
                sentences=[_aligned(one.value[i]) for one in results],
            )
            for i, target in enumerate(targets)
        ]
        return messages.AlignReply(translations=translations, warnings=_warnings(results))
