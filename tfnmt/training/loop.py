"""The training loop."""

import logging
import math
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import tensorflow as tf

from tfnmt.config import BOTTLENECK, DISCRIMINATOR, TrainConfig
from tfnmt.data.batches import Batches
from tfnmt.data.examples import Examples
from tfnmt.data.synthesis import Synthesis
from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import FIGURES, Checkpoint, Progress
from tfnmt.runs.folder import TENSORBOARD
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runs.resuming import is_finished
from tfnmt.training.callbacks.monitor import Monitor, Step
from tfnmt.training.callbacks.validation import Validation
from tfnmt.training.engine.codebook import quantization, update_codebook
from tfnmt.training.engine.devices import Devices
from tfnmt.training.engine.gradients import Gradients
from tfnmt.training.engine.optimizer import Optimizer, learning_rate
from tfnmt.training.signals import deferred_signals

log = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20
_WILD = 4  # times the loss of guessing
_TIME_TO_LEARN = 200  # steps
_SOME_BLEU = 10


@contextmanager
def _naming_the_key_to_lower(settings: TrainConfig) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise TfnmtError(
            f"Out of memory in a training step. Lower train.batch_tokens, which is "
            f"{settings.batch_tokens}, and raise train.accumulate to keep the size of an update."
        ) from error


class Trainer:
    """Every worker runs one in step with the others. Only the first has validation text."""

    def __init__(
        self,
        loaded: LoadedRun,
        examples: list[Examples],
        validation: Validation,
        devices: Devices,
        start: Checkpoint | None,
    ) -> None:
        config, system = loaded.config, loaded.system
        self._loaded, self._validation, self._settings = loaded, validation, config.train
        self._devices = devices
        self.progress = start.progress if start else Progress()
        self.progress.best_by = config.train.best_by
        # The loss of guessing evenly among the symbols.
        self._guessing = math.log(loaded.run.record.table_size)
        self._recent_losses = deque[float](maxlen=MAX_SKIPPED_IN_A_ROW)
        modules = loaded.run.record.modules
        modules += [DISCRIMINATOR] * bool(config.objective.adversary_weight)
        self._batches = Batches(examples, config, self.progress.drawn)
        self._synthesis = Synthesis(loaded, examples)
        self._round: int | None = None  # that `_batches` belongs to
        self._gradients = Gradients(config, system, loaded.tokenizers, devices)
        self._optimizer = Optimizer(config.train, system, modules, devices, start)
        trained = [name for name in modules if not config.train.frozen(name)]
        log.info(
            "Training %d modules with %s weights on %d replica(s)%s, from step %d to %d.",
            len(trained),
            f"{sum(system.module(name).count_params() for name in trained):,}",
            devices.replicas,
            ", compiled by XLA" if devices.xla else "",
            self.progress.step,
            config.train.steps,
        )

    def run(self) -> None:
        settings, progress = self._settings, self.progress
        events = self._loaded.run.path / TENSORBOARD if self._devices.cluster.writes else None
        with deferred_signals() as stop, Monitor(events, settings, progress.step) as monitor:
            while not is_finished(settings, progress):
                self._follow_the_rounds()
                with monitor.profiled(progress.step + 1), _naming_the_key_to_lower(settings):
                    step = self.step()
                monitor.step(step)
                self._watch_the_loss(step)
                last = progress.step == settings.steps
                due = last or progress.step % settings.checkpoint_every == 0
                due |= self._synthesis.round_of(progress.step) == progress.step
                if last or progress.step % settings.validate_every == 0:
                    due |= self._validate(monitor)
                stopping = self._devices.total(len(stop))
                # Weights that keep giving bad gradients must displace no good checkpoint.
                if stopping or (due and progress.skipped_in_a_row < 2 and not self._is_wild()):
                    self._save()
                if stopping:
                    log.info("Saved step %d. The same command resumes from it.", progress.step)
                    stop.append(signal.SIGTERM)  # for the workers that got no signal themselves
                    return
        self._conclude()

    def _conclude(self) -> None:
        progress, name = self.progress, FIGURES[self._settings.best_by]
        if progress.step < self._settings.steps:
            log.info(
                "Stopping early: %s has not improved in %d validations.", name, progress.stalled
            )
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

    def _is_wild(self) -> bool:
        return bool(self._recent_losses) and self._recent_losses[-1] > _WILD * self._guessing

    def _watch_the_loss(self, step: Step) -> None:
        """A loss may stay finite, and still be far worse than guessing."""
        terms = [
            value
            for losses in step.losses
            for name, value in losses.items()
            if name.startswith(("translation/", "reconstruction/"))
        ]
        recent, last = self._recent_losses, step.number == self._settings.steps
        recent.append(fmean(terms) if terms else 0)
        full = len(recent) == recent.maxlen
        wild = (full and min(recent) > _WILD * self._guessing) or (last and self._is_wild())
        if wild or (last and step.number >= _TIME_TO_LEARN and min(recent) > self._guessing):
            raise TfnmtError(
                f"Training diverged: at step {step.number} a piece's loss is {recent[-1]:,.1f}, "
                f"where guessing gives {self._guessing:.1f}. Earlier checkpoints are kept. Lower "
                f"train.learning_rate, which is {self._settings.learning_rate:g}."
            )

    def _follow_the_rounds(self) -> None:
        """Change to a round's synthetic text, making it first if the round begins here."""
        step = self.progress.step
        start = self._synthesis.round_of(step)
        if start is None or start == self._round:
            return
        if self._devices.cluster.writes and (start == step or not self._synthesis.is_made(start)):
            self._loaded.system.assign(self._optimizer.named_weights())
            self._synthesis.make(start)
        self._devices.total()
        self._batches = self._synthesis.batches(start, [] if start == step else self.progress.drawn)
        self._round = start

    def step(self) -> Step:
        """Accumulate, sum, clip, and update unless the gradient is not finite."""
        settings, progress, optimizer = self._settings, self.progress, self._optimizer
        record = self._loaded.run.record
        sums: dict[str, tf.Tensor] = {}
        results = []
        for part in range(settings.accumulate):
            index = progress.step * settings.accumulate + part + 1
            result = self._gradients(
                *self._batches.draw(), optimizer.weights, index, quantization(record, progress.step)
            )
            for name, gradient in result.gradients.items():
                sums[name] = sums[name] + gradient if name in sums else gradient
            results.append(result._replace(gradients={}))
        progress.step += 1
        rate = learning_rate(settings, progress.step)
        norm = float(tf.linalg.global_norm(list(sums.values()))) / settings.accumulate
        usages = [usage for result in results for usage in result.usage]
        if math.isfinite(norm):
            limit = settings.clip_norm or math.inf
            clipping = limit / norm if norm > limit else 1.0
            optimizer.apply(sums, clipping / settings.accumulate, rate)
            if usages:
                layout, weights = optimizer.layouts[BOTTLENECK], optimizer.weights[BOTTLENECK]
                update_codebook(record, layout, weights, usages)
            progress.skipped_in_a_row = 0
        else:
            self._skip()
        return Step(
            progress.step,
            [result.losses for result in results],
            sum(result.tokens for result in results),
            rate,
            norm,
            progress.skipped,
            [usage.counts.numpy() for usage in usages],
        )

    def _validate(self, monitor: Monitor) -> bool:
        """False if there is no validation text."""
        means = dict.fromkeys(FIGURES, math.nan if self._devices.cluster.writes else 0.0)
        if self._validation:
            self._loaded.system.assign(self._optimizer.named_weights())
            scores = self._validation()
            monitor.validation(self.progress.step, scores)
            means = scores.means
        means = {name: self._devices.total(means[name]) for name in FIGURES}
        if math.isnan(means["bleu"]):
            return False
        for name, mean in means.items():
            if math.isfinite(mean):
                getattr(self.progress, name)[self.progress.step] = mean
        return True

    def _skip(self) -> None:
        progress = self.progress
        progress.skipped += 1
        progress.skipped_in_a_row += 1
        log.warning(
            "Step %d was skipped: its gradient is not finite (%d so far).",
            progress.step,
            progress.skipped,
        )
        limit = 2 if progress.step == self._settings.steps else MAX_SKIPPED_IN_A_ROW
        if progress.skipped_in_a_row >= limit:
            raise TfnmtError(
                f"Training diverged: {progress.skipped_in_a_row} gradients in a row were not "
                "finite. Earlier checkpoints are kept. Lower train.learning_rate."
            )

    def _save(self) -> None:
        optimizer = self._optimizer
        self.progress.drawn, self.progress.updates = self._batches.drawn, optimizer.updates
        if self._devices.cluster.writes:
            state = Checkpoint(self.progress, optimizer.named_weights(), optimizer.named_moments())
            self._loaded.run.checkpoints.save(state, self._settings.keep_checkpoints)
        self._devices.total()  # no worker leaves before the checkpoint is whole
