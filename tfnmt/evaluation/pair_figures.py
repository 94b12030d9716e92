"""A run or an export that is evaluated, and every figure of one of its pairs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path

from tfnmt.config import DataConfig, changed
from tfnmt.corpus import read_splits
from tfnmt.corpus.hashes import Hashes, among, hashes_of, read_seen, sentences_in
from tfnmt.engines.engine import Engine
from tfnmt.engines.opening import open_engine, open_run
from tfnmt.engines.run import RunEngine
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.info import export_info, run_info
from tfnmt.evaluation.metrics import Metrics, retrieval_accuracy, shares_kept
from tfnmt.evaluation.pairs import Pairs
from tfnmt.evaluation.results import PairResult
from tfnmt.importers.published import is_published, locate
from tfnmt.languages import Direction, label
from tfnmt.runs.card import Info
from tfnmt.runs.folder import Run, is_run
from tfnmt.text.detection import off_target_rate
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluatedModel:
    path: Path
    engine: Engine
    beam: int
    info: Info
    weights: str  # their hash
    is_run: bool = False  # and so keeps its figures

    @property
    def data(self) -> DataConfig:
        return self.info.data_config or DataConfig()

    @property
    def checkpoint(self) -> str:
        return self.info.checkpoint or f"of version {self.engine.manifest.number}"

    def training_sentences(self) -> Hashes | None:
        """As the run recorded them, or else from its corpora. None if those are gone."""
        if (seen := read_seen(self.path)) is not None:
            return seen
        try:
            train = read_splits(self.data, ["train"])["train"]
        except TfnmtError as error:
            log.info("The overlap with the training text is not known: %s", error)
            return None
        if not train:
            return None
        # Which rows the other filters took is not known, so the count may be too high.
        return {} if self.data.clean.overlap else sentences_in(train)


def evaluated_run(engine: RunEngine) -> EvaluatedModel:
    loaded, beam = engine.loaded, engine.manifest.search.beam
    info = run_info(loaded.run, loaded.checkpoint)
    return EvaluatedModel(loaded.run.path, engine, beam, info, loaded.weights, is_run=True)


def open_for_evaluation(
    model: str | PathLike[str],
    checkpoint: str | int,
    beam: int | None,
    length_penalty: float | None,
    ensemble: Sequence[str | PathLike[str]] = (),
) -> EvaluatedModel:
    path = locate(model)
    if ensemble:
        first = evaluated_run(open_run(path, checkpoint, beam, length_penalty))
        together = open_engine(path, checkpoint, length_penalty, ensemble=ensemble)
        return replace(first, engine=together, is_run=False)
    if is_published(model):  # on the engine that `translate` would use
        engine, info = (
            open_engine(model, None, length_penalty),
            run_info(Run.open(path), checkpoint),
        )
        search = changed(engine.manifest.search, beam=beam)
        return EvaluatedModel(path, engine, search.beam, info, info.space, is_run=True)
    if is_run(path):
        return evaluated_run(open_run(path, checkpoint, beam, length_penalty))
    engine = open_engine(path, None if checkpoint == "best" else checkpoint, length_penalty)
    info, search = export_info(engine.manifest), changed(engine.manifest.search, beam=beam)
    return EvaluatedModel(path, engine, search.beam, info, info.space)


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
        self._model, self._synthetic = Translator(model.engine), model.info.synthetic
        self._metrics = Metrics(tokenized=model.engine.manifest.tokenized)
        self._seen = model.training_sentences()
        self._rival = Translator(rival.engine) if rival else None
        self._rival_options = {"beam": rival.beam, "raw": raw} if rival else {}
        # In many-way parallel text, a pivot's first leg and an autoencoding serve several pairs.
        translate = partial(self._model.translate, beam=model.beam, raw=raw)
        self._translate: Callable[..., list[str]] = cache(translate)
        self._embed = cache(self._model.embed)
        self._languages = {code for direction in text for code in direction}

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
            off_target=off_target_rate(outputs, target, self._languages),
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
