"""BLEU on the validation text, while training."""

from functools import partial
from statistics import fmean
from typing import NamedTuple

from tfnmt.corpus import Corpus
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.metrics import Metrics
from tfnmt.evaluation.pairs import parallel_text
from tfnmt.languages import Direction
from tfnmt.probes.glimpse import GLIMPSED, Glimpse, glimpse
from tfnmt.probes.sample import Sample
from tfnmt.runs.snapshot import Snapshot
from tfnmt.translation.backends import RunBackend
from tfnmt.translation.translator import Translator

_SAMPLES = 3


class Scores(NamedTuple):
    bleu: dict[Direction, float]
    mean: float  # over trained directions, so that zero-shot pairs have no say in what is best
    samples: dict[Direction, list[str]]
    glimpse: Glimpse


class Validation:
    """Greedy translation of up to `train.valid_sentences` sentences in each direction."""

    def __init__(self, snapshot: Snapshot, corpora: list[Corpus]) -> None:
        config, record = snapshot.config, snapshot.run.record
        run = RunBackend(snapshot, config.search)
        self._translator = Translator(run, warn=False)
        self._glimpse = partial(glimpse, run, Sample.draw(corpora, record, GLIMPSED))
        self._metrics, self._raw = Metrics(config.text), not config.text.spans
        most = config.train.valid_sentences
        self._text = {
            direction: pairs[:: max(len(pairs) // most, 1)][:most]
            for direction, pairs in parallel_text(corpora, record).items()
        }
        # Reconstruction counts only in a system that does nothing else.
        across = {pair: text for pair, text in self._text.items() if pair[0] != pair[1]}
        self._text = across or self._text
        self._counted = [pair for pair in self._text if pair in record.trained] or list(self._text)
        if corpora and not self._text:
            raise TfnmtError(
                "data.valid has no text in a direction that this system can translate."
            )

    def __bool__(self) -> bool:
        return bool(self._text)

    def __call__(self) -> Scores:
        bleu, samples = {}, {}
        for direction, pairs in self._text.items():
            sources, references = zip(*pairs, strict=True)
            outputs = self._translator.translate(
                sources, *direction, beam=1, batch_size=128, raw=self._raw
            )
            bleu[direction] = self._metrics.bleu(outputs, references, direction[1])[0]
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
        mean = fmean(bleu[direction] for direction in self._counted)
        return Scores(bleu, mean, samples, self._glimpse())
