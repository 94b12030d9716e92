"""What TensorBoard shows: losses, validation figures, the profiler's trace, and quick probes."""

from collections import defaultdict
from contextlib import ExitStack
from statistics import fmean

import numpy as np

from tfnmt.corpus import Corpus
from tfnmt.languages import label
from tfnmt.probes.quick import QUICK_SENTENCES, quick_probes
from tfnmt.probes.sample import Sample
from tfnmt.training.callbacks.callback import Callback, Scores, Step, Training
from tfnmt.training.step.passes import code_figures

_PIXELS = 8  # for each piece, in a picture of attention


def _summary(steps: list[Step]) -> dict[str, float]:
    values = defaultdict(list)
    for losses in (losses for step in steps for losses in step.losses):
        for name, value in losses.items():
            values[name].append(value)
    scalars = {f"loss/{name}": sum(many) / len(many) for name, many in values.items()}
    seconds = sum(step.seconds for step in steps)
    scalars |= {
        "train/gradient_norm": fmean(step.gradient_norm for step in steps),
        "train/tokens_per_second": sum(step.tokens for step in steps) / seconds,
        "train/learning_rate": steps[-1].learning_rate,
    }
    if counts := [one for step in steps for one in step.code_counts]:
        scalars |= code_figures(np.sum(counts, 0))
    return scalars


class TensorBoard(Callback):
    def __init__(self) -> None:
        self._pending: list[Step] = []
        self._trace = ExitStack()

    def on_step_begin(self, training: Training) -> None:
        chosen, number = training.config.train.profile, training.step + 1
        if chosen and chosen[0] <= number <= chosen[-1]:
            self._trace.enter_context(training.board.tracing(number))

    def on_step_end(self, training: Training, step: Step) -> None:
        settings = training.config.train
        self._trace.close()
        if settings.profile and step.number == settings.profile[-1]:
            training.board.end_trace()
        self._pending.append(step)
        if step.number % settings.log_every == 0 or step.number == settings.steps:
            skipped = {"train/skipped_updates": training.progress.skipped}
            training.log(_summary(self._pending) | skipped)
            self._pending = []

    def on_validation(self, training: Training, scores: Scores) -> None:
        for name, figures in scores.figures.items():
            tab = "validation_loss" if name == "loss" else name
            training.log({f"{tab}/{label(way)}": value for way, value in figures.items()})
            training.log({f"{tab}/mean": scores.means[name]})
        for direction, lines in scores.samples.items():
            training.board.text(training.step, f"samples/{label(direction)}", lines)

    def on_train_end(self, training: Training) -> None:
        self._trace.close()


class Probes(Callback):
    def __init__(self, training: Training, corpora: list[Corpus]) -> None:
        self._sample = Sample.draw(corpora, training.engine.loaded.system.spec, QUICK_SENTENCES)

    def on_validation(self, training: Training, scores: Scores) -> None:
        found, board = quick_probes(training.engine, self._sample), training.board
        training.log({f"probe/{name}": value for name, value in found.accuracies.items()})
        for direction, alignment in found.alignments.items():
            pixels = alignment.weights.repeat(_PIXELS, 0).repeat(_PIXELS, 1)
            lines = ["Rows are the output. Columns:", " ".join(alignment.source_pieces)]
            if pixels.size:
                board.image(training.step, f"attention/{label(direction)}", pixels, lines)
        if found.labels:
            board.embeddings(found.embeddings, found.labels)
