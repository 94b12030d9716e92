"""Losses, validation figures and the profiler's trace, for TensorBoard."""

from collections import defaultdict
from contextlib import ExitStack
from statistics import fmean

import numpy as np

from tfnmt.languages import label
from tfnmt.training.callbacks.callback import Callback, Scores, Step, Training
from tfnmt.training.step.codebook import code_figures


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
