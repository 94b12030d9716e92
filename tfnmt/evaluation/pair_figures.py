"""Every figure of one pair of encoder and decoder."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial

from tfnmt.corpus.hashes import among, hashes_of
from tfnmt.evaluation.language_id import LanguageIdentifier
from tfnmt.evaluation.metrics import Metrics, shares_kept
from tfnmt.evaluation.models import EvaluatedModel
from tfnmt.evaluation.pairs import Pairs
from tfnmt.evaluation.results import PairResult
from tfnmt.evaluation.retrieval import retrieval_accuracy
from tfnmt.languages import Direction, label
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


def pivot_for(direction: Direction, trained: list[Direction]) -> str | None:
    """A language that both legs were trained through; of several, the best connected."""
    source, target = direction
    middles = [
        m for s, m in trained if s == source and (m, target) in trained and m not in direction
    ]
    return max(middles, key=lambda middle: sum(middle in pair for pair in trained), default=None)


class PairFigures:
    """Gathers the hypotheses in `outputs`, by file name. Pairs are tested against any `rival`."""

    def __init__(
        self,
        model: EvaluatedModel,
        rival: EvaluatedModel | None,
        text: dict[Direction, Pairs],
        *,
        raw: bool,
    ) -> None:
        self.outputs: dict[str, Sequence[str]] = {}
        self._model, self._synthetic = Translator(model.backend), model.synthetic
        self._metrics = Metrics(tokenized=model.backend.manifest.tokenized)
        self._seen = model.training_sentences()
        self._rival = Translator(rival.backend) if rival else None
        self._rival_options = {"beam": rival.beam, "raw": raw} if rival else {}
        # In many-way parallel text, a pivot's first leg and an autoencoding serve several pairs.
        translate = partial(self._model.translate, beam=model.beam, raw=raw)
        self._translate: Callable[..., list[str]] = cache(translate)
        self._embed = cache(self._model.embed)
        by_language: dict[str, set[str]] = {}
        for direction, pairs in text.items():
            # A reference that was left untranslated would teach that English is Japanese.
            translated = [pair for pair in pairs if pair[0] != pair[1]] or pairs
            for language, sentences in zip(direction, zip(*translated, strict=True), strict=True):
                by_language.setdefault(language, set()).update(sentences)
        self._identifier = LanguageIdentifier(by_language)

    def __call__(self, direction: Direction, pairs: Pairs) -> PairResult:
        source, target = direction
        sentences, references = zip(*pairs, strict=True)
        log.info("Translating %s: %d sentences.", label(direction), len(pairs))
        self._keep(direction, "reference", references)
        outputs = self._keep(direction, "direct", self._translate(sentences, source, target))
        bleu, bleu_signature = self._metrics.bleu(outputs, references, target)
        chrf, chrf_signature = self._metrics.chrf(outputs, references)
        spans_kept, tags_kept = shares_kept(sentences, outputs)
        result = PairResult(
            source=source,
            target=target,
            zero_shot=direction not in self._model.trained,
            synthetic=direction in self._synthetic,
            sentences=len(pairs),
            in_training=self._in_training(sentences, source),
            bleu=bleu,
            chrf=chrf,
            copy_bleu=self._metrics.bleu(sentences, references, target)[0],
            copy_chrf=self._metrics.chrf(sentences, references)[0],
            spans_kept=spans_kept,
            tags_kept=tags_kept,
            bleu_signature=bleu_signature,
            chrf_signature=chrf_signature,
            off_target=self._identifier.off_target_rate(outputs, target),
        )
        if result.zero_shot and (pivot := pivot_for(direction, self._model.trained)):
            halfway = tuple(self._translate(sentences, source, pivot))
            pivoted = self._keep(direction, "pivot", self._translate(halfway, pivot, target))
            result.pivot = pivot
            result.pivot_bleu = self._metrics.bleu(pivoted, references, target)[0]
        if source != target and target in self._model.sources:
            copies = self._keep(
                direction, "autoencoded", self._translate(references, target, target)
            )
            result.autoencoding_bleu = self._metrics.bleu(copies, references, target)[0]
            result.a_t_bleu = self._metrics.bleu(outputs, copies, target)[0]
            vectors = self._embed(sentences, source), self._embed(references, target)
            result.retrieval = retrieval_accuracy(*vectors, references)
        if self._rival and source in self._rival.sources and target in self._rival.targets:
            theirs = self._rival.translate(sentences, *direction, **self._rival_options)  # type: ignore[arg-type]
            result.against_bleu, result.p_value = self._metrics.paired_bootstrap(
                outputs, self._keep(direction, "against", theirs), references, target
            )
        return result

    def _in_training(self, sentences: Sequence[str], language: str) -> int | None:
        if self._seen is None:
            return None
        known = self._seen.get(language)
        return 0 if known is None else int(among(hashes_of(sentences), known).sum())

    def _keep(self, direction: Direction, kind: str, lines: Sequence[str]) -> Sequence[str]:
        self.outputs[f"{'_'.join(direction)}.{kind}"] = lines
        return lines
