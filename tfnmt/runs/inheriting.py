"""Starting a run from another run's vocabularies and weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from tfnmt.config import Config, DataConfig, Settings, resolve
from tfnmt.config.extensions import PretrainedConfig
from tfnmt.config.loading import flatten
from tfnmt.errors import TfnmtError
from tfnmt.runs.checkpoints import Arrays, space_of
from tfnmt.runs.folder import Parent, Run, is_run

_SECTIONS = {"model", "text", "search"}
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


Adding = Literal["languages", "encoder"]


class Origin(NamedTuple):
    """What the user asked a new run to start from."""

    path: Path
    checkpoint: str | int
    adding: Adding | None = None  # with all else frozen


@dataclass(frozen=True)
class Inheritance:
    run: Run
    parent: Parent
    weights: Arrays
    adding: Adding | None

    @classmethod
    def of(cls, origin: Origin) -> Self:
        run = Run.open(origin.path)
        name, weights = run.checkpoints.weights(
            origin.checkpoint, run.config.train.keep_checkpoints
        )
        parent = Parent(
            path=str(run.path.resolve()),
            checkpoint=name,
            space=run.record.system.space or space_of(weights),
            modules=sorted(run.record.system.translating),
        )
        return cls(run, parent, {name: weights[name] for name in parent.modules}, origin.adding)


def _trained_a_bridge_alone(run: Run) -> bool:
    modules = run.record.system.modules.values()
    return all(module.frozen or module.learns != "all" for module in modules)


def _settings_for_adding(parent: Run, settings: Settings, adding: Adding) -> dict[str, Any]:
    if parent.config.model.shared:
        raise TfnmtError(
            f"{parent.path} has one encoder and one decoder for all languages, so nothing "
            "can be added without changing them. It needs model.sharing: per_language."
        )
    if "train.freeze" in settings.given():
        raise TfnmtError("Adding to a system freezes all the old modules. Leave out train.freeze.")
    system, kept = parent.record.system, dict[str, Any]()
    if adding == "encoder":  # without reconstruction, a bridge does better on unseen languages
        kept["objective"] = {"reconstruction": "none"}
        kept["model"] = {"pretrained": PretrainedConfig().model_dump()}
    elif not _trained_a_bridge_alone(parent):
        own = {"synthesis_start", "synthesis_every", "synthesis_share", "reconstruction_share"}
        kept["objective"] = parent.config.objective.model_dump(exclude=own)
    return flatten(kept) | {"train.freeze": system.translating}


def _check_additions(parent: Run, data: DataConfig) -> None:
    system = parent.record.system
    known = {code for code in system.languages if system.is_native(code)}
    has = f"{parent.path} has {', '.join(sorted(known))}"
    paired = {code for corpus in data.train if known & {*corpus.codes} for code in corpus.codes}
    for number, corpus in enumerate(data.train):
        codes, place = set(corpus.codes), f"data.train.{number} ({', '.join(corpus.codes)})"
        if codes <= known:
            raise TfnmtError(f"{place} brings no new language: {has} already.")
        # A new language's monolingual text is welcome beside its parallel text.
        if not codes & known and not (len(codes) == 1 and codes <= {*paired, *system.encoders}):
            raise TfnmtError(
                f"{place} has no language that the system knows: {has}. Monolingual text is "
                "enough only if a pretrained encoder reads it: see `tfnmt add-encoder`."
            )


def _is_refused(key: str, stored: dict[str, Any], wanted: dict[str, Any], origin: Origin) -> bool:
    if stored.get(key) == wanted.get(key):
        return False
    if origin.adding:
        return key.startswith(_OF_THE_WHOLE_SYSTEM)
    if key == "text.vocabulary_size":
        return wanted[key] < stored[key]
    return key.startswith(("model.", "text.")) and "dropout" not in key


def inherited_config(path: Path, origin: Origin, settings: Settings) -> Config:
    """The user's settings over the parent's. Whatever gives the weights their meaning must stay.

    Once the run in `path` has a checkpoint, it no longer needs its parent.
    """
    if path.resolve() == origin.path.resolve():
        raise TfnmtError(f"The new run needs a folder of its own: {origin.path} stays as it is.")
    started = is_run(path) and Run.open(path).checkpoints.steps()
    parent = Run.open(path if started else origin.path)
    if started and getattr(parent.record.parent, "path", None) != str(origin.path.resolve()):
        raise TfnmtError(f"{path} holds a run that did not start from {origin.path}.")
    stored = flatten(parent.config.model_dump(mode="json", include=_SECTIONS))
    stored["train.tied"] = False  # which would overwrite one module's weights with another's
    if origin.adding:
        stored |= _settings_for_adding(parent, settings, origin.adding)
    stored["objective.sampled_symbols"] = None  # its noise could undo what the parent has learned
    config = resolve(settings, stored)
    if origin.adding == "languages" and not started:
        _check_additions(parent, config.data)
    wanted = flatten(config.model_dump(mode="json"))
    if config.train.tied:
        raise TfnmtError("Only the modules of a new system can be tied. Leave out train.tied.")
    if changed := [key for key in {**stored, **wanted} if _is_refused(key, stored, wanted, origin)]:
        listed = "; ".join(
            f"{key} is {stored.get(key)} there, not {wanted.get(key)}" for key in changed
        )
        raise TfnmtError(f"The config does not fit {parent.path}: {listed}. Leave such keys out.")
    return config
