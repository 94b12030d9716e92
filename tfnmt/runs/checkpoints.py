"""Checkpoints: one `.npz` file for each kept step, whole or absent."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from tfnmt.config import TrainConfig
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.runs.changes import Change

log = logging.getLogger(__name__)

Arrays = dict[str, dict[str, np.ndarray]]  # by module, then by name

FROZEN = "frozen.npz"
LEFT, RIGHT = ":left", ":right"  # end the names of the factors of a weight's low-rank change
FIGURES = {"bleu": "BLEU", "chrf": "chrF", "loss": "loss"}
_AS_GOOD = {"bleu": 0.5, "chrf": 0.5, "loss": 0.02}


class Progress(BaseModel):
    """Everything beside arrays that training needs to go on as if it had never stopped."""

    step: int = 0
    drawn: list[int] = []  # batches taken so far from each stream
    batch_tokens: int | None = None  # of those batches
    updates: dict[str, int] = {}  # by `module/part`; in a run of format 2, by module
    skipped: int = 0
    skipped_in_a_row: int = 0
    # On the validation text, by step. A run of format 2 has only BLEU.
    bleu: dict[int, float] = {}
    chrf: dict[int, float] = {}
    loss: dict[int, float] = {}
    best_by: str = "bleu"
    synthesis_start: int | None = None  # after it, the untrained pairs are taught
    callbacks: dict[str, dict[str, Any]] = {}  # the state of each
    has_frozen: bool = False  # some weights are in the file of frozen ones
    changes: dict[int, list[Change]] = {}  # from the parent, at each validation of a fine-tuning

    def updates_of(self, module: str, part: str) -> int:
        return self.updates.get(f"{module}/{part}", self.updates.get(module, 0))

    @property
    def merits(self) -> dict[int, float]:
        """The figure that chooses the best step, such that higher is better."""
        figures: dict[int, float] = getattr(self, self.best_by)
        return (
            {step: -value for step, value in figures.items()} if self.best_by == "loss" else figures
        )

    @property
    def best_step(self) -> int:
        """The later of equals. One that has taught the untrained pairs wins if it is as good."""
        merits = self.merits
        best = max(merits, key=lambda step: (merits[step], step), default=self.step)
        taught = [
            step
            for step, merit in merits.items()
            if self.synthesis_start is not None
            and step > self.synthesis_start
            and merit >= merits[best] - _AS_GOOD[self.best_by]
        ]
        return max(taught, key=lambda step: (merits[step], step), default=best)

    @property
    def stalled(self) -> int:
        """How many validations have passed since the last improvement."""
        scores = list(self.merits.values())
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0

    def is_finished(self, config: TrainConfig) -> bool:
        out_of_patience = config.patience is not None and self.stalled >= config.patience
        return self.step >= config.steps or out_of_patience

    def figures_at(self, step: int) -> dict[str, float]:
        every = {FIGURES[name]: getattr(self, name) for name in FIGURES}
        return {name: figures[step] for name, figures in every.items() if step in figures}


@dataclass
class Checkpoint:
    progress: Progress
    weights: Arrays
    optimizer: Arrays
    low_rank: Arrays = field(default_factory=dict)  # factors; a loaded `weights` has them merged


class DamagedCheckpoint(TfnmtError):
    pass


def space_of(weights: Mapping[str, Mapping[str, np.ndarray]]) -> str:
    """The name of the representation space that these weights define."""
    digest = hashlib.sha256()
    for module in sorted(weights):
        for path in sorted(weights[module]):
            digest.update(np.ascontiguousarray(weights[module][path]).reshape(-1).data)
    return digest.hexdigest()[:16]


def _mean(arrays: list[np.ndarray]) -> np.ndarray:
    """In double precision, so that frozen weights come out bit for bit."""
    if all(array is arrays[0] for array in arrays):
        return arrays[0]
    return np.asarray(np.mean(arrays, 0, np.float64), np.float32)


def _merged(weights: Arrays, low_rank: Arrays) -> Arrays:
    merged = {module: dict(values) for module, values in weights.items()}
    for module, factors in low_rank.items():
        for path in (path for path in weights[module] if path + LEFT in factors):
            merged[module][path] = factors[path + LEFT] @ factors[path + RIGHT]
            merged[module][path] += weights[module][path]
    return merged


def _write(path: Path, parts: Mapping[str, Arrays], **others: np.ndarray) -> None:
    """An array that two modules share is stored once. Its second place names the first."""
    arrays, first = {}, dict[int, str]()
    for part, modules in parts.items():
        for module, values in modules.items():
            for name, value in values.items():
                key = f"{part}/{module}/{name}"
                arrays[key] = (
                    value if first.setdefault(id(value), key) == key else np.array(first[id(value)])
                )
    path.parent.mkdir(exist_ok=True)
    with atomic_file(path) as file:
        np.savez(file, allow_pickle=False, **others, **arrays)


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            yield archive
    except Exception as error:  # a changed byte in a header can raise nearly anything
        raise DamagedCheckpoint(f"Cannot read {path}: {error}.") from None


def _part(archive: Mapping[str, np.ndarray], part: str) -> Arrays:
    found: Arrays = {}
    read = cache(archive.__getitem__)
    for key in archive:
        if key.startswith(f"{part}/"):
            _, module, name = key.split("/", 2)
            is_shared = read(key).dtype.kind == "U"
            found.setdefault(module, {})[name] = read(str(read(key)) if is_shared else key)
    read.cache_clear()
    return found


class Checkpoints:
    """Weights that never change in the run are stored once, beside the checkpoints."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._frozen: Arrays | None = None

    def path(self, step: int) -> Path:
        return self.folder / f"{step}.npz"

    def steps(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.npz") if path.stem.isdecimal())

    def save_frozen(self, weights: Arrays) -> None:
        _write(self.folder / FROZEN, {"weights": weights})

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        """Write `checkpoint`, then delete all but the newest `keep`, the best, and a parent's."""
        progress = checkpoint.progress
        parts = {part: getattr(checkpoint, part) for part in ("weights", "optimizer", "low_rank")}
        if checkpoint.low_rank:  # which is for models that are too large to hold twice
            with (self.folder / FROZEN).open("rb") as file:
                frozen = np.frombuffer(hashlib.file_digest(file, "sha256").digest(), np.uint8)
            digest = space_of(checkpoint.weights | checkpoint.low_rank | {FROZEN: {"": frozen}})
        else:
            digest = space_of(self._whole(checkpoint.weights, progress))
        self._frozen = None  # which training has in its modules
        described = {"progress": progress.model_dump_json(), "digest": digest}
        _write(self.path(progress.step), parts, **{k: np.array(v) for k, v in described.items()})
        for step in [step for step in self.steps() if step <= progress.step][:-keep]:
            if step != progress.best_step and (step or not progress.changes):
                self.path(step).unlink()

    def load(self, step: int, parts: tuple[str, ...] = ("weights", "optimizer")) -> Checkpoint:
        with _opened(self.path(step)) as archive:
            progress = Progress.model_validate_json(str(archive["progress"]))
            found = {part: _part(archive, part) for part in parts}
            low_rank = _part(archive, "low_rank") if "weights" in parts else {}
        weights = self._whole(found["weights"], progress) if "weights" in parts else {}
        if low_rank:
            self._frozen = None
        return Checkpoint(
            progress, _merged(weights, low_rank), found.get("optimizer", {}), low_rank
        )

    def _whole(self, weights: Arrays, progress: Progress) -> Arrays:
        frozen = self._frozen_weights() if progress.has_frozen else {}
        return weights | {module: own | weights.get(module, {}) for module, own in frozen.items()}

    def digest(self, name: str, weights: Arrays) -> str:
        """`space_of` the weights of that name, as it was stored with them if it was."""
        if name.isdecimal():
            with _opened(self.path(int(name))) as archive:
                if "digest" in archive:
                    return str(archive["digest"])
        return space_of(weights)

    def _frozen_weights(self) -> Arrays:
        if self._frozen is None:
            try:
                with _opened(self.folder / FROZEN) as archive:
                    self._frozen = _part(archive, "weights")
            except DamagedCheckpoint as error:  # an older checkpoint would not help
                raise TfnmtError(str(error)) from None
        return self._frozen

    def newest(self, parts: tuple[str, ...] = ("weights", "optimizer")) -> Checkpoint | None:
        """The newest checkpoint that can be read, or None if there has never been one."""
        steps = self.steps()
        for step in reversed(steps):
            try:
                return self.load(step, parts)
            except DamagedCheckpoint as error:
                if step == steps[0]:
                    raise
                log.warning("%s Using the checkpoint before it.", error)
        return None

    def weights(self, which: str | int, keep: int) -> tuple[str, Arrays]:
        """The name and weights of `best`, `last`, a step, or the last `keep`'s `average`."""
        which, steps = str(which), self.steps()
        if which.isdecimal() and int(which) in steps:
            return str(int(which)), self.load(int(which), ("weights",)).weights
        last = self.newest(("weights",))
        if last is None:
            raise TfnmtError(f"{self.folder.parent} has no checkpoint yet.")
        if which in ("best", "last"):
            # After a fall back to an older checkpoint, the best that it knew of may be gone.
            best = last.progress.best_step
            if which == "best" and best != last.progress.step and best in steps:
                return self.weights(best, keep)
            return str(last.progress.step), last.weights
        if which == "average":
            earlier = [step for step in steps if step <= last.progress.step][-keep:-1]
            every = [last.weights, *(self.load(step, ("weights",)).weights for step in earlier)]
            return "average", {
                module: {name: _mean([w[module][name] for w in every]) for name in values}
                for module, values in last.weights.items()
            }
        choices = ", ".join(["best", "last", "average", *map(str, steps)])
        raise TfnmtError(f"{self.folder.parent} has no checkpoint {which!r}. It has: {choices}.")
