"""What may change when a run folder is trained again."""

import json
from typing import Any

from tfnmt.config import Config, Settings, TrainConfig
from tfnmt.config.loading import assign, flatten
from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import Progress
from tfnmt.runs.folder import Run

# These define the weights' meaning or the streams of batches. Corpora may move, but
# `text_digest` holds their content fixed.
_FIXED = (
    "model.",
    "text.",
    "objective.",
    "data.hold_out.",
    "data.temperature",
    "data.clean.",
    "train.seed",
    "train.buckets",
    "train.max_length",
    "train.optimizer",
    "train.tied",
    "train.freeze",
)
_FIXED_WHEN_IMPORTED = ("model.", "text.")


def is_finished(config: TrainConfig, progress: Progress) -> bool:
    out_of_patience = config.patience is not None and progress.stalled >= config.patience
    return progress.step >= config.steps or out_of_patience


def as_given(settings: Settings) -> dict[str, Any]:
    """The user's settings, as they will read back from JSON."""
    return json.loads(json.dumps(settings.given(), default=str))


def resumed_config(run: Run, settings: Settings, config: Config) -> Config:
    """The run's stored config, with those changes of the user's that a run can take.

    Only what the user writes differently counts as a change, so a default that is new in this
    release never reaches an old run.
    """
    before, now = run.record.given, as_given(settings)
    tree = run.config.model_dump(mode="json")
    stored, wanted = flatten(tree), flatten(config.model_dump(mode="json"))
    touched = {key.lower() for key in {*before, *now} if before.get(key, ...) != now.get(key, ...)}
    touched |= {"plugins", "data.train", "data.valid", "data.test"}  # paths depend on the config's

    def is_touched(key: str) -> bool:
        """`data.clean: true` stands for the keys under it."""
        return key.lower() in touched or key.lower().rpartition(".")[0] in touched

    imported = run.record.text_digest is None
    changes = {
        key: wanted.get(key)
        for key in sorted({*stored, *wanted})
        if is_touched(key) and stored.get(key) != wanted.get(key)
    }
    fixed = _FIXED_WHEN_IMPORTED if imported else _FIXED
    if refused := [key for key in changes if key.startswith(fixed)]:
        listed = "; ".join(
            f"{key} is {stored.get(key)} there, not {changes[key]}" for key in refused
        )
        raise TfnmtError(
            f"{run.path} holds a run with other settings: {listed}. Restore them, or train into "
            "a new folder."
        )
    assign(tree, changes)
    return Config.model_validate(tree)
