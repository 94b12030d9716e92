"""What a config may change when its run is resumed, or starts from another run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfnmt.config.defaults import Purpose
from tfnmt.config.loading import Settings, assign, resolve
from tfnmt.config.schema import Config
from tfnmt.config.section import flatten
from tfnmt.errors import TfnmtError

# These define the weights' meaning or the streams of batches. Corpora may move, but
# `text_digest` holds their content fixed.
_FIXED = (
    "model.",
    "text.",
    "objective.",
    "teacher.",
    "data.hold_out.",
    "data.temperature",
    "data.clean.",
    "train.seed",
    "train.buckets",
    "train.max_length",
    "train.optimizer",
    "train.tied",
    "train.freeze",
    "train.low_rank",
    "train.pull_back",
)
# A new language's modules may differ from the old ones in all but these.
_OF_THE_WHOLE_SYSTEM = (
    "model.width",
    "model.size",
    "model.sharing",
    "model.bottleneck",
    "model.dvq.",
    "text.max_length",
    "text.spans",
    "text.keep",
    "text.tokenize",
)


def _listed(keys: list[str], stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    return "; ".join(f"{key} is {stored.get(key)} there, not {wanted.get(key)}" for key in keys)


def resumed_config(
    run: Path, old: Config, before: Mapping[str, Any], now: Mapping[str, Any], new: Config
) -> Config:
    """The `old` config, with those changes that a run can take.

    `before` and `now` are what the user wrote. Only a difference there counts as a change, so a
    default that is new in this release never reaches an old run.
    """
    tree = old.model_dump(mode="json")
    stored, wanted = flatten(tree), flatten(new.model_dump(mode="json"))
    touched = {key.lower() for key in {*before, *now} if before.get(key, ...) != now.get(key, ...)}
    touched |= {"plugins", "data.train", "data.valid", "data.test"}  # paths depend on the config's

    def is_touched(key: str) -> bool:
        """`data.clean: true` stands for the keys under it."""
        return key.lower() in touched or key.lower().rpartition(".")[0] in touched

    changes = {
        key: wanted.get(key)
        for key in sorted({*stored, *wanted})
        if is_touched(key) and stored.get(key) != wanted.get(key)
    }
    if refused := [key for key in changes if key.startswith(_FIXED)]:
        raise TfnmtError(
            f"{run} holds a run with other settings: {_listed(refused, stored, wanted)}. Restore "
            "them, or train into a new folder."
        )
    assign(tree, changes)
    return Config.model_validate(tree)


def refuse_keys_of_fine_tuning(config: Config) -> None:
    for key in ("low_rank", "pull_back"):
        if getattr(config.train, key):
            raise TfnmtError(f"train.{key} is for fine-tuning, with --init-from. Leave it out.")


def inherited_config(
    parent: Path | str, stored: Mapping[str, Any], settings: Settings, purpose: Purpose
) -> Config:
    """The user's settings over those `stored`. What gives the weights their meaning must stay."""
    if purpose != "fine-tuning" and "train.freeze" in settings.given():
        raise TfnmtError("Adding to a system freezes all the old modules. Leave out train.freeze.")
    config = resolve(settings, stored)
    if purpose != "fine-tuning":
        refuse_keys_of_fine_tuning(config)
    if config.train.tied:
        raise TfnmtError("Only the modules of a new system can be tied. Leave out train.tied.")
    wanted = flatten(config.model_dump(mode="json"))

    def is_refused(key: str) -> bool:
        if purpose != "fine-tuning":
            return key.startswith(_OF_THE_WHOLE_SYSTEM)
        if key == "text.vocabulary_size":
            return wanted[key] < stored[key]
        return key.startswith(("model.", "text.")) and "dropout" not in key

    changed = (key for key in {**stored, **wanted} if stored.get(key) != wanted.get(key))
    if refused := list(filter(is_refused, changed)):
        listed = _listed(refused, stored, wanted)
        raise TfnmtError(f"The config does not fit {parent}: {listed}. Leave such keys out.")
    return config
