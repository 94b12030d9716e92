"""What training shows of itself on standard error."""

import logging
import statistics
import time
from collections import deque
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from tfnmt.languages import label
from tfnmt.training.callbacks.callback import Callback, Scores, Step, Training

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 20
_STEPS_FOR_AN_ESTIMATE = 15


class ProgressBar(Callback):
    """Draws a bar on a terminal. Elsewhere it logs the same words now and then."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        description = TextColumn("{task.description}", markup=False)
        columns = BarColumn(), MofNCompleteColumn(), description
        self._bar = Progress(*columns, console=console, disable=not console.is_terminal)
        self._recent: deque[Step] = deque(maxlen=200)
        self._last_line = time.monotonic()

    def on_train_begin(self, training: Training) -> None:
        steps = training.config.train.steps
        self._task = self._bar.add_task("compiling", total=steps, completed=training.step)
        self._bar.start()

    def on_step_end(self, training: Training, step: Step) -> None:
        settings = training.config.train
        self._recent.append(step)
        self._bar.update(self._task, completed=step.number)
        if len(self._recent) == _STEPS_FOR_AN_ESTIMATE and step.number < settings.steps:
            left = self._time_for(settings.steps - step.number)
            log.info("Training will take about %s, and longer by its validations.", left)
        if step.number % settings.log_every and step.number != settings.steps:
            return
        status = self._status(settings.log_every, settings.steps - step.number)
        self._bar.update(self._task, description=status)
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            level = logging.INFO if self._bar.disable else logging.DEBUG  # for the run's log alone
            log.log(level, "Step %d/%d: %s", step.number, settings.steps, status)
            self._last_line = time.monotonic()

    def _status(self, last: int, remaining: int) -> str:
        steps = list(self._recent)[-last:]
        loss = statistics.fmean(losses["total"] for step in steps for losses in step.losses)
        speed = sum(step.tokens for step in steps) / sum(step.seconds for step in steps)
        return f"loss {loss:.2f}, {speed:,.0f} tokens/s, {self._time_for(remaining)} left"

    def _time_for(self, steps: int) -> timedelta:
        """The median leaves out the steps that compile."""
        return timedelta(seconds=round(statistics.median(s.seconds for s in self._recent) * steps))

    def on_validation(self, training: Training, scores: Scores) -> None:
        details = ", ".join(f"{label(way)} {x:.1f}" for way, x in scores.figures["bleu"].items())
        log.info(
            "Step %d: validation BLEU %.2f (%s), chrF %.2f, loss %.3f",
            training.step,
            scores.means["bleu"],
            details,
            scores.means["chrf"],
            scores.means["loss"],
        )

    def on_train_end(self, training: Training) -> None:
        if not self._bar.disable:
            self._bar.stop()
