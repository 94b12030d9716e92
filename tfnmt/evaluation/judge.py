"""Every figure of one pair of encoder and decoder."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from tfnmt.evaluation.language_id import LanguageIdentifier
from tfnmt.evaluation.metrics import Metrics
from tfnmt.evaluation.pairs import Pairs
from tfnmt.evaluation.results import PairResult
from tfnmt.evaluation.retrieval import retrieval_accuracy
from tfnmt.languages import Direction, label
from tfnmt.storage import write_text
from tfnmt.translation.backends import RunBackend
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


def pivot_for(direction: Direction, trained: list[Direction]) -> str | None:
    """A language that both legs were trained through; of several, the best connected."""
    source, target = direction
    middles = [
        m for s, m in trained if s == source and (m, target) in trained and m not in direction
    ]
    return max(middles, key=lambda middle: sum(middle in pair for pair in trained), default=None)


class Judge:
    """Keeps the hypotheses in `folder`. `rival` is a run to test each pair's BLEU against."""

    def __init__(
        self,
        run: RunBackend,
        rival: Translator | None,
        text: dict[Direction, Pairs],
        folder: Path,
        *,
        raw: bool,
    ) -> None:
        snapshot = run.snapshot
        self._model, self._rival, self._folder = Translator(run), rival, folder
        self._metrics, self._raw = Metrics(snapshot.config.text), raw
        self._synthetic = snapshot.run.record.synthetic_at(snapshot.checkpoint)
        # In many-way parallel text, a pivot's first leg and an autoencoding serve several pairs.
        self._translate: Callable[..., list[str]] = cache(partial(self._model.translate, raw=raw))
        self._embed = cache(self._model.embed)
        by_language: dict[str, set[str]] = {}
        for direction, pairs in text.items():
            for language, sentences in zip(direction, zip(*pairs, strict=True), strict=True):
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
        result = PairResult(
            source=source,
            target=target,
            zero_shot=direction not in self._model.trained,
            synthetic=label(direction) in self._synthetic,
            sentences=len(pairs),
            bleu=bleu,
            chrf=chrf,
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
            theirs = self._keep(
                direction, "against", self._rival.translate(sentences, *direction, raw=self._raw)
            )
            result.against_bleu, result.p_value = self._metrics.paired_bootstrap(
                outputs, theirs, references, target
            )
        return result

    def _keep(self, direction: Direction, kind: str, lines: Sequence[str]) -> Sequence[str]:
        path = self._folder / f"{'_'.join(direction)}.{kind}.txt"
        write_text(path, "".join(f"{line}\n" for line in lines))
        return lines
