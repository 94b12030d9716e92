"""Telling a training that has gone wrong from one that is slow."""

import logging
import math
from collections import deque
from statistics import fmean

from tfnmt.config import TrainConfig
from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import FIGURES, Progress
from tfnmt.training.callbacks.callback import Step

log = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20
_WILD = 4  # times the loss of guessing
_TIME_TO_LEARN = 200  # steps
_SOME_BLEU = 10


class DivergenceCheck:
    def __init__(self, settings: TrainConfig, progress: Progress, symbols: int) -> None:
        self._settings, self._progress = settings, progress
        self._guessing = math.log(symbols)  # the loss of guessing evenly
        self._recent = deque[float](maxlen=MAX_SKIPPED_IN_A_ROW)
        self._unseen: list[Step] = []

    @property
    def _is_wild(self) -> bool:
        return bool(self._recent) and self._recent[-1] > _WILD * self._guessing

    @property
    def is_sound(self) -> bool:
        """Weights that keep giving bad gradients must displace no good checkpoint."""
        return self._progress.skipped_in_a_row < 2 and not self._is_wild

    def add(self, step: Step) -> None:
        self._unseen.append(step)

    def catch_up(self) -> None:
        """Look at the steps that were added, which waits for the device."""
        unseen, self._unseen = self._unseen, []
        for step in unseen:
            if math.isfinite(step.gradient_norm):
                self._progress.skipped_in_a_row = 0
            else:
                self._count_a_skip(step.number)
            self._check_the_loss(step)

    def _count_a_skip(self, step: int) -> None:
        progress = self._progress
        progress.skipped += 1
        progress.skipped_in_a_row += 1
        log.warning(
            "Step %d was skipped: its gradient is not finite (%d so far).",
            step,
            progress.skipped,
        )
        limit = 2 if step == self._settings.steps else MAX_SKIPPED_IN_A_ROW
        if progress.skipped_in_a_row >= limit:
            raise TfnmtError(
                f"Training diverged: {progress.skipped_in_a_row} gradients in a row were not "
                "finite. Earlier checkpoints are kept. Lower train.learning_rate."
            )

    def _check_the_loss(self, step: Step) -> None:
        """A loss may stay finite, and still be far worse than guessing."""
        terms = [
            value
            for losses in step.losses
            for name, value in losses.items()
            if name.startswith(("translation/", "reconstruction/"))
        ]
        recent, last = self._recent, step.number == self._settings.steps
        recent.append(fmean(terms) if terms else 0)
        stays_wild = len(recent) == recent.maxlen and min(recent) > _WILD * self._guessing
        learned_nothing = step.number >= _TIME_TO_LEARN and min(recent) > self._guessing
        if stays_wild or (last and (self._is_wild or learned_nothing)):
            raise TfnmtError(
                f"Training diverged: at step {step.number} a piece's loss is {recent[-1]:,.1f}, "
                f"where guessing gives {self._guessing:.1f}. Earlier checkpoints are kept. Lower "
                f"train.learning_rate, which is {self._settings.learning_rate:g}."
            )

    def conclude(self) -> None:
        progress, name = self._progress, FIGURES[self._settings.best_by]
        if not progress.merits:
            return
        best, scores = progress.best_step, list(progress.bleu.values())
        summary = (
            f"The best validation {name} is {progress.figures_at(best)[name]:.2f}, at step {best}."
        )
        if max(scores) > _SOME_BLEU and scores[-1] < max(scores) / 2:
            log.warning(
                "Training diverged: BLEU fell to %.2f. Lower train.learning_rate. %s",
                scores[-1],
                summary,
            )
        else:
            log.info("Finished. %s", summary)
