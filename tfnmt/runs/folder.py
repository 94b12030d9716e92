"""A run's record, and where its files are."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from tfnmt.config import Config
from tfnmt.config.specs import SystemSpec
from tfnmt.errors import TfnmtError
from tfnmt.files import read_record, write_record
from tfnmt.languages import Direction
from tfnmt.runs.card import Ancestor, TaughtBy, TrainedOn
from tfnmt.runs.checkpoints import Arrays, Checkpoints
from tfnmt.runs.migrations import MIGRATIONS

FORMAT = 4
RECORD = "run.json"
MANIFEST = "manifest.json"  # which an export has instead
VOCABULARIES = "vocabularies"
CHECKPOINTS = "checkpoints"
EVALUATIONS = "evaluations"
PROBES = "probes"
CACHE = "cache"
SYNTHETIC = "synthetic"
COMPARISON = "comparison.json"
DROPPED = "dropped.tsv"
TENSORBOARD = "tensorboard"
WRITTEN_BY_TRAINING = (VOCABULARIES, CHECKPOINTS, CACHE, SYNTHETIC)
_MARKER = f"{VOCABULARIES}/.tfnmt"  # tells an interrupted start from a user's folder


class Parent(BaseModel):
    """The run whose weights another one started from."""

    path: str
    checkpoint: str
    space: str
    modules: list[str]


class SyntheticText(BaseModel):
    """Sides that another model adds to a corpus before training, by translating its `pivot`."""

    corpus: int | None  # None for text that is rehearsed, which is in no corpus of the config
    pivot: str
    targets: list[str] = []
    directions: list[Direction] = []  # that they are there to train
    apart: bool = False  # they and the pivot form a corpus of their own
    teacher: str = ""  # in the names of its files; blank in a run of format 3


class Record(BaseModel):
    """`run.json`. A key that it lacks has its default, so a new one needs no new format."""

    format: int = FORMAT
    config: Config  # every setting, resolved
    given: dict[str, Any]  # what the user wrote, as dotted keys: shows what a later call changes
    text_digest: str | None  # of the training text; None until an imported model is trained
    system: SystemSpec
    trained: list[Direction]  # with (x, x) where x is reconstructed
    parent: Parent | None = None
    is_compared: bool = False  # with its parent, as a fine-tuning is
    synthetic_text: list[SyntheticText] = []
    teachers: list[TaughtBy] = []  # also those of its parent
    data: list[TrainedOn] = []
    lineage: list[Ancestor] = []  # the nearest first
    synthetic: dict[str, int] = {}  # direction to the step after which it sees synthetic text

    @property
    def is_untrained(self) -> bool:
        """As an imported model is."""
        return self.text_digest is None

    def has_text(self, direction: Direction) -> bool:
        """Real text, here or in a parent, or text that another model has translated."""
        plans = (one for one in self.synthetic_text if one.corpus is not None)
        return direction in self.trained or any(direction in one.directions for one in plans)

    def synthetic_at(self, checkpoint: str) -> list[str]:
        """The directions that were trained on synthetic text by that checkpoint."""
        step = int(checkpoint) if checkpoint.isdecimal() else math.inf
        return [direction for direction, start in self.synthetic.items() if step > start]


@dataclass(frozen=True)
class Run:
    path: Path
    record: Record

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        path = Path(path)
        if not is_run(path):
            problem = f"it has no {RECORD}" if path.exists() else "it does not exist"
            raise TfnmtError(f"{path} is not a run folder: {problem}.")
        return cls(path, read_record(path / RECORD, Record, FORMAT, MIGRATIONS))

    def save(self) -> None:
        write_record(self.path / RECORD, self.record)

    @property
    def config(self) -> Config:
        return self.record.config

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path / CHECKPOINTS)

    def weights(self, checkpoint: str | int) -> tuple[str, Arrays]:
        """The checkpoint's own name, and its weights."""
        return self.checkpoints.weights(checkpoint, self.config.train.keep_checkpoints)


def is_run(path: Path) -> bool:
    return (path / RECORD).is_file()


def require_model(path: Path, checkpoint: str | int | None = None) -> None:
    """That `path` is a run, or an export for which no checkpoint is asked."""
    if is_run(path):
        return
    if not (path / MANIFEST).is_file():
        problem = f"it has no {RECORD} or {MANIFEST}" if path.exists() else "it does not exist"
        raise TfnmtError(f"{path} is neither a run nor an export: {problem}.")
    if checkpoint is not None:
        raise TfnmtError(
            f"{path} is an export: its checkpoint was fixed when it was made. Use the run, or "
            "export it again."
        )


def require_room(path: Path) -> None:
    """That a run in `path` would overwrite nothing. Other files may be there."""
    names = [RECORD, MANIFEST, CHECKPOINTS, EVALUATIONS]
    if not (path / _MARKER).exists():
        names += [VOCABULARIES, CACHE, SYNTHETIC]
    if taken := [name for name in names if (path / name).exists()]:
        raise TfnmtError(
            f"{path} already holds {', '.join(taken)}. Choose a new folder for the run."
        )


def claim(path: Path) -> None:
    """Start a run in `path`."""
    require_room(path)
    (path / VOCABULARIES).mkdir(parents=True, exist_ok=True)
    (path / _MARKER).touch()
