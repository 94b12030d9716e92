"""What training shows of itself: a progress bar or log lines, and TensorBoard."""

import logging
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from tfnmt.config import TrainConfig
from tfnmt.languages import label
from tfnmt.probes.quick import QuickProbes
from tfnmt.runs.board import Board
from tfnmt.training.callbacks.validation import Scores
from tfnmt.training.engine.codebook import code_figures

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 20
_PIXELS = 8  # for each piece, in a picture of attention


class Step(NamedTuple):
    number: int
    losses: list[dict[str, float]]  # for each accumulated batch
    tokens: int
    learning_rate: float
    gradient_norm: float  # before clipping
    skipped: int  # in the whole run
    code_counts: list[np.ndarray]  # for each batch, with a bottleneck


class Monitor:
    """Draws a bar on a terminal. Elsewhere it logs the same words now and then.

    Without a `folder` it writes no file.
    """

    def __init__(self, folder: Path | None, config: TrainConfig, start: int) -> None:
        self._config, self._board = config, Board(folder, start)
        console = Console(stderr=True)
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = Progress(*columns, console=console, disable=not console.is_terminal)
        self._task = self._bar.add_task("compiling", total=config.steps, completed=start)
        self._pending: list[Step] = []
        self._durations: deque[float] = deque(maxlen=200)
        self._last_step = self._last_summary = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        self._board.close()

    @contextmanager
    def profiled(self, step: int) -> Iterator[None]:
        """Around a step, which is traced if `train.profile` takes it in."""
        chosen = self._config.profile
        if not (chosen and chosen[0] <= step <= chosen[-1]):
            yield
            return
        with self._board.tracing(step):
            yield
        if step == chosen[-1]:
            self._board.end_trace()

    def step(self, step: Step) -> None:
        now = time.monotonic()
        self._durations.append(now - self._last_step)
        self._last_step = now
        self._pending.append(step)
        self._bar.update(self._task, completed=step.number)
        if step.number % self._config.log_every == 0 or step.number == self._config.steps:
            self._summarize(step, now)

    def _summarize(self, step: Step, now: float) -> None:
        values = defaultdict(list)
        for pending in self._pending:
            values["train/gradient_norm"].append(pending.gradient_norm)
            for losses in pending.losses:
                for name, value in losses.items():
                    values[f"loss/{name}"].append(value)
        scalars = {name: sum(many) / len(many) for name, many in values.items()}
        speed = sum(pending.tokens for pending in self._pending) / (now - self._last_summary)
        scalars |= {
            "train/tokens_per_second": speed,
            "train/learning_rate": step.learning_rate,
            "train/skipped_updates": step.skipped,
        }
        if counts := [one for pending in self._pending for one in pending.code_counts]:
            scalars |= code_figures(np.sum(counts, 0))
        self._board.scalars(step.number, scalars)
        self._pending, self._last_summary = [], now

        # The median leaves out the steps that compile.
        seconds = statistics.median(self._durations) * (self._config.steps - step.number)
        left = timedelta(seconds=round(seconds))
        status = f"loss {scalars['loss/total']:.2f}, {speed:,.0f} tokens/s, {left} left"
        self._bar.update(self._task, description=status)
        if now - self._last_line >= _SECONDS_BETWEEN_LINES:
            level = logging.INFO if self._bar.disable else logging.DEBUG  # for the run's log alone
            log.log(level, "Step %d/%d: %s", step.number, self._config.steps, status)
            self._last_line = now

    def validation(self, step: int, scores: Scores) -> None:
        for name, figures in scores.figures.items():
            tab = "validation_loss" if name == "loss" else name
            values = {label(way): value for way, value in figures.items()} | {
                "mean": scores.means[name]
            }
            self._board.scalars(step, {f"{tab}/{way}": value for way, value in values.items()})
        for direction, lines in scores.samples.items():
            self._board.text(step, f"samples/{label(direction)}", lines)
        self._show(step, scores.quick_probes)
        details = ", ".join(
            f"{label(way)} {value:.1f}" for way, value in scores.figures["bleu"].items()
        )
        bleu, chrf, loss = (scores.means[name] for name in ("bleu", "chrf", "loss"))
        log.info(
            "Step %d: validation BLEU %.2f (%s), chrF %.2f, loss %.3f",
            step,
            bleu,
            details,
            chrf,
            loss,
        )
        self._last_step = self._last_summary = time.monotonic()
        self._pending = []

    def _show(self, step: int, quick_probes: QuickProbes) -> None:
        self._board.scalars(
            step, {f"probe/{name}": x for name, x in quick_probes.accuracies.items()}
        )
        for direction, alignment in quick_probes.alignments.items():
            pixels = alignment.weights.repeat(_PIXELS, 0).repeat(_PIXELS, 1)
            lines = ["Rows are the output. Columns:", " ".join(alignment.source_pieces)]
            if pixels.size:
                self._board.image(step, f"attention/{label(direction)}", pixels, lines)
        if quick_probes.labels:
            self._board.embeddings(quick_probes.embeddings, quick_probes.labels)
