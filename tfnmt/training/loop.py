"""The training loop."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import Checkpoint, Progress
from tfnmt.runs.snapshot import Snapshot
from tfnmt.training.batches import Batches
from tfnmt.training.devices import use_xla
from tfnmt.training.examples import Examples
from tfnmt.training.gradients import Gradients
from tfnmt.training.monitor import Monitor, Step
from tfnmt.training.optimizer import Optimizer, learning_rate
from tfnmt.training.resuming import is_finished
from tfnmt.training.validation import Validation

log = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note Ctrl-C or SIGTERM, and raise it again afterwards. A second one acts at once."""
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    # A shell has its background jobs ignore Ctrl-C, and they should go on doing so.
    handlers = {n: signal.getsignal(n) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in handlers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])


class Trainer:
    def __init__(
        self,
        snapshot: Snapshot,
        examples: list[Examples],
        validation: Validation,
        strategy: tf.distribute.Strategy,
        start: Checkpoint | None,
    ) -> None:
        config, system = snapshot.config, snapshot.system
        self._snapshot, self._validation, self._settings = snapshot, validation, config.train
        self.progress = start.progress if start else Progress()
        xla = use_xla(config)
        modules = snapshot.manifest(config.search).models
        self._batches = Batches(examples, config, self.progress.drawn)
        self._gradients = Gradients(config, system, snapshot.lexicon, strategy, xla=xla)
        self._optimizer = Optimizer(config.train, system, modules, strategy, start, xla=xla)
        log.info(
            "Training %d modules with %s weights on %d replica(s)%s, from step %d to %d.",
            len(modules),
            f"{sum(system.module(name).count_params() for name in modules):,}",
            strategy.num_replicas_in_sync,
            ", compiled by XLA" if xla else "",
            self.progress.step,
            config.train.steps,
        )

    def run(self) -> None:
        settings, progress = self._settings, self.progress
        with (
            _deferred_signals() as stop,
            Monitor(self._snapshot.run.path / "tensorboard", settings, progress.step) as monitor,
        ):
            while not is_finished(settings, progress):
                monitor.step(self.step())
                last = progress.step == settings.steps
                validate = bool(self._validation) and (
                    last or progress.step % settings.validate_every == 0
                )
                if validate:
                    self._snapshot.system.assign(self._optimizer.named_weights())
                    scores = self._validation()
                    progress.bleu[progress.step] = scores.mean
                    monitor.validation(progress.step, scores)
                stopping = bool(stop)
                due = last or validate or progress.step % settings.checkpoint_every == 0
                # Weights that keep giving bad gradients must displace no good checkpoint.
                if stopping or (due and progress.skipped_in_a_row < 2):
                    self._save()
                if stopping:
                    log.info("Saved step %d. The same command resumes from it.", progress.step)
                    return
        if progress.step < settings.steps:
            log.info("Stopping early: BLEU has not risen in %d validations.", progress.stalled)
        if progress.bleu:
            best = progress.best_step
            log.info(
                "Finished. The best validation BLEU is %.2f, at step %d.", progress.bleu[best], best
            )

    def step(self) -> Step:
        """Accumulate, sum, clip, and update unless the gradient is not finite."""
        settings, progress = self._settings, self.progress
        sums: dict[str, tf.Tensor] = {}
        results = []
        for _ in range(settings.accumulate):
            task, batch = self._batches.draw()
            result = self._gradients(task, batch, self._optimizer.weights, sum(self._batches.drawn))
            for name, gradient in result.gradients.items():
                sums[name] = sums[name] + gradient if name in sums else gradient
            results.append((result.losses, result.tokens))
        progress.step += 1
        rate = learning_rate(settings, progress.step)
        norm = float(tf.linalg.global_norm(list(sums.values()))) / settings.accumulate
        if math.isfinite(norm):
            limit = settings.clip_norm or math.inf
            clipping = limit / norm if norm > limit else 1.0
            self._optimizer.apply(sums, clipping / settings.accumulate, rate)
            progress.skipped_in_a_row = 0
        else:
            self._skip()
        tokens = sum(count for _, count in results)
        return Step(
            progress.step, [losses for losses, _ in results], tokens, rate, norm, progress.skipped
        )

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
        checkpoint = Checkpoint(self.progress, optimizer.named_weights(), optimizer.named_moments())
        self._snapshot.run.checkpoints.save(checkpoint, self._settings.keep_checkpoints)
