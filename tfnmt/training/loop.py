"""The training loop."""

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import tensorflow as tf

from tfnmt.config import TrainConfig
from tfnmt.config.defaults import precision_here
from tfnmt.config.specs import BOTTLENECK
from tfnmt.corpus import Corpus
from tfnmt.errors import TfnmtError
from tfnmt.runs.board import Board
from tfnmt.runs.checkpoints import FIGURES, Arrays, Checkpoint, Progress
from tfnmt.runs.folder import TENSORBOARD
from tfnmt.runs.loaded import LoadedRun
from tfnmt.training.callbacks import callbacks_of
from tfnmt.training.callbacks.callback import Step, Training
from tfnmt.training.callbacks.comparison import log_changes
from tfnmt.training.data.batches import Batches, Prefetcher
from tfnmt.training.data.tasks import Examples
from tfnmt.training.divergence import DivergenceCheck
from tfnmt.training.step.devices import Devices
from tfnmt.training.step.gradients import BatchResult, Gradients
from tfnmt.training.step.optimizer import Optimizer, start_alike, ties_of
from tfnmt.training.step.passes import quantization, update_codebook
from tfnmt.training.step.rules import learning_rate
from tfnmt.training.step.vectors import FlatWeights, Reading, Vector
from tfnmt.training.synthetic.rounds import Rounds
from tfnmt.training.tuning.pulling_back import pull_back

log = logging.getLogger(__name__)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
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
    """Every worker runs one in step with the others. The first has the callbacks, and decides."""

    def __init__(
        self,
        loaded: LoadedRun,
        examples: list[Examples],
        valid: list[Corpus],
        devices: Devices,
        start: Checkpoint | None,
    ) -> None:
        config, system = loaded.config, loaded.system
        self._loaded, self._settings, self._devices = loaded, config.train, devices
        self.progress = start.progress if start else Progress()
        self.progress.best_by = config.train.best_by
        sizes = [loaded.tokenizers.of(name).size for name in system.spec.decoders.values()]
        self._divergence = DivergenceCheck(config.train, self.progress, max(sizes))
        self._rounds = Rounds(loaded, examples)
        self._round: int | None = None  # that `_batches` belongs to
        if self._rounds.round_of(self.progress.step) is None:
            self._batches = self._resumed(Batches(examples, config))
        self._vectors = FlatWeights(system, config.train.low_rank, config.train.seed)
        self._learning = [name for name, one in system.spec.modules.items() if not one.frozen]
        self._low_ranks = {n: one for n in self._learning if (one := self._vectors[n].low_rank)}
        for name, factors in start.low_rank.items() if start else ():
            learned = self._vectors[name].learned
            learned.write(learned.layout.join(factors))
            self._low_ranks[name].take_as_merged()
        ties = ties_of(loaded.run.record, self._vectors)
        if not start:
            start_alike(ties, self._vectors)
        self._gradients = Gradients(config, system, self._vectors, loaded.tokenizers, devices)
        self._optimizer = Optimizer(
            config.train, self._vectors, self._learning, ties, start, xla=devices.xla
        )
        self._training = Training(loaded, self.progress, Board(None))
        if devices.cluster.writes:
            self._training.callbacks = callbacks_of(self._training, valid)

    def run(self) -> None:
        training, devices = self._training, self._devices
        self._announce()
        if devices.cluster.writes:
            training.board = Board(training.path / TENSORBOARD, self.progress.step)
        if devices.cluster.workers > 1:
            self._take_the_first_workers_weights()
        with deferred_signals() as signals, closing(training.board), ExitStack() as endings:
            for callback in training.callbacks:
                callback.on_train_begin(training)
                endings.callback(callback.on_train_end, training)
            while True:
                self._step_with_callbacks()
                interrupted = devices.total(len(signals))
                finished = training.stopped or self.progress.is_finished(self._settings)
                if finished or interrupted or self._is_due():
                    self._divergence.catch_up()
                    if devices.cluster.writes and (interrupted or self._divergence.is_sound):
                        self.save()
                # No worker leaves before the checkpoint is whole.
                if devices.total(finished) or interrupted:
                    break
            if interrupted:
                log.info("Saved step %d. The same command resumes from it.", self.progress.step)
                signals.append(signal.SIGTERM)  # for the workers that got no signal themselves
                return
        self._conclude()

    def _announce(self) -> None:
        weights = sum(sum(self._vectors[name].learned.layout.sizes) for name in self._learning)
        log.info(
            "Training %d modules with %s weights on %d replica(s)%s, in %s, from step %d to %d.",
            len(self._learning),
            f"{weights:,}",
            self._devices.replicas,
            ", compiled by XLA" if self._devices.xla else "",
            precision_here(self._loaded.config),
            self.progress.step,
            self._settings.steps,
        )

    def _conclude(self) -> None:
        progress, name = self.progress, FIGURES[self._settings.best_by]
        if self._training.stopped:
            log.info("A callback has stopped the training at step %d.", progress.step)
        elif progress.stalled and progress.step < self._settings.steps:
            log.info(
                "Stopping early: %s has not improved in %d validations.", name, progress.stalled
            )
        self._divergence.conclude()
        if progress.changes:
            log_changes(progress)

    def _take_the_first_workers_weights(self) -> None:
        for name in self._loaded.system.spec.modules:
            learned, fixed, low_rank = self._vectors[name]
            matrices = Vector(low_rank.matrices if low_rank else {}, {})
            for view in filter(None, (learned, fixed, matrices)):
                view.write(self._devices.from_the_first(view.read()))
            if low_rank:
                low_rank.take_as_merged()

    def _resumed(self, batches: Batches) -> Prefetcher:
        tokens = self.progress.batch_tokens or self._settings.batch_tokens
        batches.resume(self.progress.drawn, tokens)
        return Prefetcher(batches)

    def _follow_the_rounds(self) -> None:
        """Change to a round's synthetic text, making it first if the round begins here."""
        step = self.progress.step
        start = self._rounds.round_of(step)
        if start is None or start == self._round:
            return
        if self._devices.cluster.writes:
            self._rounds.make(start, self._training.engine, anew=start == step)
        self._devices.total()
        self.progress.synthesis_start = self._loaded.config.objective.synthesis_start
        batches, self._round = self._rounds.batches(start), start
        self._batches = Prefetcher(batches) if start == step else self._resumed(batches)

    def _step_with_callbacks(self) -> None:
        training = self._training
        self._follow_the_rounds()
        for callback in training.callbacks:
            callback.on_step_begin(training)
        with _naming_the_key_to_lower(self._settings):
            step = self.step()
        for callback in training.callbacks:
            callback.on_step_end(training, step)

    def step(self) -> Step:
        """Accumulate, sum, clip, and update unless the gradient is not finite."""
        settings, progress, began = self._settings, self.progress, time.perf_counter()
        share = quantization(self._loaded.run.record, progress.step)
        sums: dict[str, tf.Tensor] = {}
        results, weights = [], Reading(self._vectors)
        for part in range(settings.accumulate):
            index = progress.step * settings.accumulate + part + 1
            result = self._gradients(weights, *self._batches.draw(), index, share)
            for name, gradient in result.gradients.items():
                sums[name] = sums[name] + gradient if name in sums else gradient
            results.append(result._replace(gradients={}))
        progress.step += 1
        rate = learning_rate(settings, progress.step)
        norm = self._optimizer.apply(weights, sums, rate)
        if settings.pull_back and progress.step == settings.steps:
            pull_back(self._loaded.run, self._vectors, self._learning)
        for low_rank in self._low_ranks.values():
            low_rank.merge()
        step = Step(progress.step, rate, results, norm)
        self._follow_the_statistics(results, step)
        self._divergence.add(step)
        periods = settings.log_every, settings.validate_every, settings.steps
        if any(step.number % period == 0 for period in periods):
            self._divergence.catch_up()
        step.seconds = time.perf_counter() - began
        return step

    def _follow_the_statistics(self, results: list[BatchResult], step: Step) -> None:
        """Move the weights that no gradient moves: a batch norm's means, and the codebook."""
        has_any = any(result.statistics or result.usage for result in results)
        if not (has_any and math.isfinite(step.gradient_norm)):
            return
        for result in results:
            for name in result.statistics.keys() & self._learning:
                self._vectors[name].fixed.write(result.statistics[name])
        if BOTTLENECK in self._learning:
            usages = [usage for result in results for usage in result.usage]
            dvq = self._loaded.system.module(BOTTLENECK)
            update_codebook(dvq, self._loaded.config.model.dvq, usages)

    def _is_due(self) -> bool:
        step = self.progress.step
        validated, begins_a_round = step in self.progress.bleu, self._rounds.round_of(step)
        return validated or begins_a_round == step or step % self._settings.checkpoint_every == 0

    def save(self) -> None:
        progress, system = self.progress, self._loaded.system
        checkpoints, moments = self._loaded.run.checkpoints, {}
        if progress.step:  # before the first step there are only weights
            progress.drawn, progress.batch_tokens = self._batches.drawn, self._settings.batch_tokens
            progress.updates, moments = self._optimizer.updates, self._optimizer.named_moments()
        changing = {name: self._changing_weights(name) for name in self._learning}
        low_rank = {name: changing.pop(name) for name in self._low_ranks}
        if not progress.has_frozen:
            frozen: Arrays = {}
            for name in system.spec.modules:
                for path, value in system.arrays(name).items():
                    if path not in changing.get(name, ()):
                        frozen.setdefault(name, {})[path] = value
            if frozen:
                checkpoints.save_frozen(frozen)
                progress.has_frozen = True
            del frozen  # which may be large
        state = Checkpoint(progress, changing, moments, low_rank)
        checkpoints.save(state, self._settings.keep_checkpoints)

    def _changing_weights(self, name: str) -> dict[str, np.ndarray]:
        if self._loaded.system.spec.modules[name].learns == "all" and name not in self._low_ranks:
            return self._loaded.system.arrays(name)
        return {path: one.numpy() for path, one in self._vectors[name].learned.variables.items()}
