"""BLEU, chrF and the loss on the validation text, while training."""

import logging
import math
from collections.abc import Sequence
from statistics import fmean

from tfnmt.corpus import Corpus
from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Engine, Query
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.metrics import Metrics, is_by_character
from tfnmt.evaluation.pairs import Pairs, parallel_text
from tfnmt.languages import Direction
from tfnmt.runs.checkpoints import Progress
from tfnmt.runs.folder import Record, Run
from tfnmt.training.callbacks.callback import Callback, Scores, Step, Training
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)

_SAMPLES = 3


def _counted(directions: list[Direction], record: Record) -> list[Direction]:
    """Those that choose the best checkpoint: the trained ones, if any of them can change."""
    learns = record.system.learns
    changing = [(s, t) for s, t in directions if learns("encoder", s) or learns("decoder", t)]
    trained = [one for one in directions if one in record.trained]
    if set(trained) & set(changing):
        return trained
    return [one for one in changing if record.has_text(one)] or changing or directions


def evenly(pairs: Pairs, most: int) -> Pairs:
    return pairs[:: max(len(pairs) // most, 1)][:most]


class Validation(Callback):
    """Greedy translation of up to `train.valid_sentences` sentences in each direction."""

    def __init__(self, run: Run, engine: Engine, corpora: list[Corpus]) -> None:
        config, self._engine = run.config, engine
        self._metrics = Metrics(tokenized=config.text.tokenized)
        # Without spans, a model of ours is meant for the papers' pipelines.
        self._raw = not (config.text.spans or run.record.system.is_published)
        most = config.train.valid_sentences
        self.text = {
            direction: evenly(pairs, most)
            for direction, pairs in parallel_text(corpora, engine.manifest).items()
        }
        # Reconstruction counts only in a system that does nothing else.
        across = {pair: text for pair, text in self.text.items() if pair[0] != pair[1]}
        self.text = across or self.text
        self._counted = _counted(list(self.text), run.record)
        if corpora and not self.text:
            raise TfnmtError(
                "data.valid has no text in a direction that this system can translate."
            )
        if not corpora:
            log.info("There is no validation text: no early stopping, and `best` is `last`.")
        kinds = {is_by_character(target) for _, target in self._counted}
        if len(kinds) > 1 and config.train.best_by == "bleu":
            log.warning(
                "The mean validation BLEU mixes BLEU by character with BLEU by word. "
                "`train.best_by: chrf` chooses the best checkpoint by one measure for all."
            )

    def _loss(self, direction: Direction, pairs: Pairs) -> float:
        """The cross-entropy of a target piece, without label smoothing."""
        queries = [Query(source, translation=reference) for source, reference in pairs]
        scores = Batcher(self._engine).score(queries, *direction)
        return -sum(one.value for one in scores) / sum(one.pieces for one in scores)

    def on_step_end(self, training: Training, step: Step) -> None:
        settings = training.config.train
        due = step.number % settings.validate_every == 0 or step.number == settings.steps
        if not (due and self.text):
            return
        scores = self.validate(training.progress)
        for callback in training.callbacks:
            callback.on_validation(training, scores)

    def validate(self, progress: Progress) -> Scores:
        """Also notes the means in `progress`."""
        scores = self._scores()
        for name, mean in scores.means.items():
            if math.isfinite(mean):
                getattr(progress, name)[progress.step] = mean
        return scores

    def translate(self, sources: Sequence[str], direction: Direction) -> list[str]:
        model = Translator(self._engine, warn=False)
        return model.translate(sources, *direction, beam=1, batch_size=128, raw=self._raw)

    def bleu(self, outputs: list[str], references: Sequence[str], direction: Direction) -> float:
        return self._metrics.bleu(outputs, references, direction[1])[0]

    def _scores(self) -> Scores:
        figures: dict[str, dict[Direction, float]] = {"bleu": {}, "chrf": {}, "loss": {}}
        samples = {}
        for direction, pairs in self.text.items():
            sources, references = zip(*pairs, strict=True)
            outputs = self.translate(sources, direction)
            figures["bleu"][direction] = self.bleu(outputs, references, direction)
            figures["chrf"][direction] = self._metrics.chrf(outputs, references)[0]
            figures["loss"][direction] = self._loss(direction, pairs)
            samples[direction] = [
                line
                for (source, reference), output in zip(pairs[:_SAMPLES], outputs, strict=False)
                for line in (
                    f"source:    {source}",
                    f"reference: {reference}",
                    f"output:    {output}",
                    "",
                )
            ]
        means = {name: fmean(own[way] for way in self._counted) for name, own in figures.items()}
        return Scores(figures, means, samples)
