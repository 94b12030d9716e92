"""Starting a run from another run's vocabularies and weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from tfnmt.config import Config, Settings, resolve
from tfnmt.config.loading import flatten
from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import Arrays, space_of
from tfnmt.runs.folder import Parent, Run, is_run

_SECTIONS = {"model", "text", "search"}


class Origin(NamedTuple):
    """What the user asked a new run to start from."""

    path: Path
    checkpoint: str | int


@dataclass(frozen=True)
class Inheritance:
    run: Run
    parent: Parent
    weights: Arrays

    @classmethod
    def of(cls, origin: Origin) -> Self:
        run = Run.open(origin.path)
        name, weights = run.checkpoints.weights(
            origin.checkpoint, run.config.train.keep_checkpoints
        )
        parent = Parent(
            path=str(run.path.resolve()),
            checkpoint=name,
            space=space_of(weights),
            modules=sorted(weights),
        )
        return cls(run, parent, weights)


def inherited_config(path: Path, origin: Origin, settings: Settings) -> Config:
    """The user's settings over the parent's. Whatever gives the weights their meaning must stay.

    Once the run in `path` has a checkpoint, it no longer needs its parent.
    """
    if path.resolve().is_relative_to(origin.path.resolve()):
        raise TfnmtError(f"The new run needs a folder outside {origin.path}, which stays as it is.")
    started = is_run(path) and Run.open(path).checkpoints.steps()
    parent = Run.open(path if started else origin.path)
    if started and getattr(parent.record.parent, "path", None) != str(origin.path.resolve()):
        raise TfnmtError(f"{path} holds a run that did not start from {origin.path}.")
    stored = flatten(parent.config.model_dump(mode="json", include=_SECTIONS))
    config = resolve(settings, stored)
    wanted = flatten(config.model_dump(mode="json"))
    fixed = (key for key in stored if key.startswith(("model.", "text.")) and "dropout" not in key)
    if changed := [key for key in fixed if wanted.get(key) != stored[key]]:
        listed = "; ".join(
            f"{key} is {stored[key]} there, not {wanted.get(key)}" for key in changed
        )
        raise TfnmtError(f"The config does not fit {parent.path}: {listed}. Leave such keys out.")
    return config
