"""The training loop."""

import logging
import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from tfnmt.config import BOTTLENECK, DISCRIMINATOR, TrainConfig
from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import Checkpoint, Progress
from tfnmt.runs.folder import TENSORBOARD
from tfnmt.runs.snapshot import Snapshot
from tfnmt.training.batches import Batches
from tfnmt.training.codebook import quantization, update_codebook
from tfnmt.training.devices import Devices
from tfnmt.training.examples import Examples
from tfnmt.training.gradients import Gradients
from tfnmt.training.monitor import Monitor, Step
from tfnmt.training.optimizer import Optimizer, learning_rate
from tfnmt.training.resuming import is_finished
from tfnmt.training.signals import deferred_signals
from tfnmt.training.synthesis import Synthesis
from tfnmt.training.validation import Validation

log = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20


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
        snapshot: Snapshot,
        examples: list[Examples],
        validation: Validation,
        devices: Devices,
        start: Checkpoint | None,
    ) -> None:
        config, system = snapshot.config, snapshot.system
        self._snapshot, self._validation, self._settings = snapshot, validation, config.train
        self._devices = devices
        self.progress = start.progress if start else Progress()
        modules = snapshot.run.record.modules
        modules += [DISCRIMINATOR] * bool(config.objective.adversary_weight)
        self._batches = Batches(examples, config, self.progress.drawn)
        self._synthesis = Synthesis(snapshot, examples)
        self._round: int | None = None  # that `_batches` belongs to
        self._gradients = Gradients(config, system, snapshot.lexicon, devices)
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
        events = self._snapshot.run.path / TENSORBOARD if self._devices.cluster.writes else None
        with deferred_signals() as stop, Monitor(events, settings, progress.step) as monitor:
            while not is_finished(settings, progress):
                self._follow_the_rounds()
                with monitor.profiled(progress.step + 1), _naming_the_key_to_lower(settings):
                    step = self.step()
                monitor.step(step)
                last = progress.step == settings.steps
                due = last or progress.step % settings.checkpoint_every == 0
                due |= self._synthesis.round_of(progress.step) == progress.step
                if last or progress.step % settings.validate_every == 0:
                    due |= self._validate(monitor)
                stopping = self._devices.total(len(stop))
                # Weights that keep giving bad gradients must displace no good checkpoint.
                if stopping or (due and progress.skipped_in_a_row < 2):
                    self._save()
                if stopping:
                    log.info("Saved step %d. The same command resumes from it.", progress.step)
                    stop.append(signal.SIGTERM)  # for the workers that got no signal themselves
                    return
        if progress.step < settings.steps:
            log.info("Stopping early: BLEU has not risen in %d validations.", progress.stalled)
        if progress.bleu:
            best = progress.best_step
            log.info(
                "Finished. The best validation BLEU is %.2f, at step %d.", progress.bleu[best], best
            )

    def _follow_the_rounds(self) -> None:
        """Change to a round's synthetic text, making it first if the round begins here."""
        step = self.progress.step
        start = self._synthesis.round_of(step)
        if start is None or start == self._round:
            return
        if self._devices.cluster.writes and (start == step or not self._synthesis.is_made(start)):
            self._snapshot.system.assign(self._optimizer.named_weights())
            self._synthesis.make(start)
        self._devices.total()
        self._batches = self._synthesis.batches(start, [] if start == step else self.progress.drawn)
        self._round = start

    def step(self) -> Step:
        """Accumulate, sum, clip, and update unless the gradient is not finite."""
        settings, progress, optimizer = self._settings, self.progress, self._optimizer
        record = self._snapshot.run.record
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
        mean = math.nan if self._devices.cluster.writes else 0
        if self._validation:
            self._snapshot.system.assign(self._optimizer.named_weights())
            scores = self._validation()
            monitor.validation(self.progress.step, scores)
            mean = scores.mean
        mean = self._devices.total(mean)
        if not math.isnan(mean):
            self.progress.bleu[self.progress.step] = mean
        return not math.isnan(mean)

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
            self._snapshot.run.checkpoints.save(state, self._settings.keep_checkpoints)
        self._devices.total()  # no worker leaves before the checkpoint is whole
