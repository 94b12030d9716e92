"""The base class of callbacks, and what they are told."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import plugins
from tfnmt.engines.run import RunEngine
from tfnmt.languages import Direction
from tfnmt.runs.board import Board
from tfnmt.runs.checkpoints import Progress
from tfnmt.runs.loaded import LoadedRun
from tfnmt.training.step.gradients import BatchResult
from tfnmt.translation.translator import Translator


class Step:
    """Reading its losses, its norm or its code counts waits for the device."""

    def __init__(
        self, number: int, learning_rate: float, results: list[BatchResult], norm: tf.Tensor
    ) -> None:
        self.number, self.learning_rate, self.seconds = number, learning_rate, 0.0
        self.tokens = sum(result.tokens for result in results)
        self._losses = [(result.loss_names, result.losses) for result in results]
        self._counts = [usage.counts for result in results for usage in result.usage]
        self._norm = norm

    @cached_property
    def losses(self) -> list[dict[str, float]]:
        """For each accumulated batch: each term, and `total`."""
        return [dict(zip(names, x.numpy().tolist(), strict=True)) for names, x in self._losses]

    @cached_property
    def gradient_norm(self) -> float:
        """Before clipping."""
        return float(self._norm)

    @property
    def code_counts(self) -> list[np.ndarray]:
        """For each batch, with a bottleneck."""
        return [counts.numpy() for counts in self._counts]


class Scores(NamedTuple):
    figures: dict[str, dict[Direction, float]]  # `bleu`, `chrf` and `loss`
    means: dict[str, float]  # over trained directions, so that zero-shot pairs have no say
    samples: dict[Direction, list[str]]


class Training:
    """The training in progress, as callbacks see it."""

    def __init__(self, loaded: LoadedRun, progress: Progress, board: Board) -> None:
        self.path, self.config = loaded.run.path, loaded.config
        self.progress, self.board = progress, board
        self.engine = RunEngine(loaded, loaded.config.search)
        system = loaded.system.spec  # an encoder that is being added is tried on all it reads
        self.engine.manifest.encoders = {
            code: system.trainee("encoder", code) or name for code, name in system.encoders.items()
        }
        self.model = Translator(self.engine, warn=False)  # always with the present weights
        self.callbacks: list[Callback] = []
        self.stopped = False

    @property
    def step(self) -> int:
        """The number of steps that are done."""
        return self.progress.step

    def log(self, scalars: dict[str, float]) -> None:
        """Show figures in TensorBoard, at this step."""
        self.board.scalars(self.step, scalars)

    def stop(self) -> None:
        """End after this step, with a checkpoint."""
        self.stopped = True


class Callback:
    """Subclass it, and write any of these methods. The constructor's arguments are its options.

    What it keeps in the dict `state` is stored with each checkpoint, as JSON, and is back before
    `on_train_begin`. Of several workers, only the first runs callbacks.
    """

    name: ClassVar[str]
    state: dict[str, Any]

    def __init_subclass__(cls, type_name: str = "") -> None:
        cls.name = type_name or cls.__name__
        if not cls.__module__.startswith("tfnmt."):  # ours are always there
            plugins.register("callback", cls.name, cls)

    def on_train_begin(self, training: Training) -> None:
        """Also when a run is resumed."""

    def on_step_begin(self, training: Training) -> None:
        pass

    def on_step_end(self, training: Training, step: Step) -> None:
        pass

    def on_validation(self, training: Training, scores: Scores) -> None:
        pass

    def on_train_end(self, training: Training) -> None:
        """Also after an interruption or an error."""
