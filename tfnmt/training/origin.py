"""What a run starts from: another run at one checkpoint, or an empty system."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tfnmt.config import Config, DataConfig, Settings, resolve
from tfnmt.config.changes import inherited_config, refuse_keys_of_fine_tuning
from tfnmt.config.defaults import Purpose, fine_tuning_data, inherited_defaults
from tfnmt.config.specs import Side, SystemSpec
from tfnmt.errors import TfnmtError
from tfnmt.runs.card import Ancestor
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import Parent, Record, Run, is_run
from tfnmt.training.tuning.parents_text import ParentsText


class StartFrom(NamedTuple):
    """What the user asked for."""

    path: Path
    checkpoint: str | int
    purpose: Purpose
    unpacked: Path | None = None  # a run that was made of `path`, if that is an export


@dataclass(frozen=True)
class Origin:
    """`run` has no modules if the system is new. An imported run is its own origin."""

    purpose: Purpose
    run: Run
    lineage: list[Ancestor]  # of the run that starts here
    weights: Arrays = field(default_factory=dict)
    parent: Parent | None = None
    defaults: dict[str, Any] = field(default_factory=dict)  # the dotted keys that it hands on

    @property
    def name(self) -> str:
        return self.parent.path if self.parent else str(self.run.path)

    @property
    def checkpoint(self) -> str:
        return self.parent.checkpoint if self.parent else "0"

    @property
    def system(self) -> SystemSpec:
        return self.run.record.system

    def published_module(self, side: Side, config: Config) -> str | None:
        """The imported one that a new module starts as a copy of, unless `config` has another."""
        if config.model != self.run.config.model or config.text.kind != "sentencepiece":
            return None
        modules = self.system.modules.items()
        imported = (
            name for name, one in modules if one.role == side and one.provenance and not one.bridge
        )
        return next(imported, None)


class Job(NamedTuple):
    """A run that is to begin."""

    config: Config
    given: dict[str, Any]  # what the user wrote
    origin: Origin
    teachers: Sequence[str | PathLike[str]]
    parents_text: ParentsText


def _check_additions(parent: Run, data: DataConfig) -> None:
    system = parent.record.system
    known = {code for code in system.languages if system.is_native(code)}
    has = f"{parent.path} has {', '.join(sorted(known))}"
    paired = {code for corpus in data.train if known & {*corpus.codes} for code in corpus.codes}
    for number, corpus in enumerate(data.train):
        codes, place = set(corpus.codes), f"data.train.{number} ({', '.join(corpus.codes)})"
        if all(map(system.has_own_encoder, codes)) and codes <= {*system.decoders}:
            raise TfnmtError(f"{place} brings no new language: {has} already.")
        # A new language's monolingual text is welcome beside its parallel text.
        if not codes & known and not (len(codes) == 1 and codes <= {*paired, *system.encoders}):
            raise TfnmtError(
                f"{place} has no language that the system knows: {has}. Monolingual text is "
                "enough only if a pretrained encoder reads it: see `tfnmt add-encoder`."
            )


def from_nothing(path: Path, config: Config) -> Origin:
    system = SystemSpec(width=config.model.width)
    empty = Record(config=config, given={}, text_digest=None, system=system, trained=[])
    return Origin("new system", Run(path, empty), [])


def resolve_start(path: Path, settings: Settings, start: StartFrom | None) -> tuple[Config, Origin]:
    """The config and the origin of a run in `path` that has not been trained yet."""
    if start is None and not (is_run(path) and Run.open(path).checkpoints.steps()):
        config = resolve(settings)
        refuse_keys_of_fine_tuning(config)
        return config, from_nothing(path, config)
    parent_path, checkpoint, purpose, unpacked = start or StartFrom(path, "best", "fine-tuning")
    run = Run.open(unpacked or parent_path)
    record, system = run.record, run.record.system
    if purpose != "fine-tuning" and record.config.model.shared:
        raise TfnmtError(
            f"{run.path} has one encoder and one decoder for all languages, so nothing "
            "can be added without changing them. It needs model.sharing: per_language."
        )
    stored = inherited_defaults(record.config, system, purpose, imported=record.is_untrained)
    if purpose == "fine-tuning":
        stored |= fine_tuning_data(settings.given())
    config = inherited_config(parent_path, stored, settings, purpose)
    if purpose == "adding languages":
        _check_additions(run, config.data)
    name, weights = run.weights(checkpoint)
    if start is None:
        return config, Origin(purpose, run, record.lineage, weights, defaults=stored)
    parent = Parent(
        path=str(parent_path.resolve()),
        checkpoint=name,
        space=system.space or run.checkpoints.digest(name, weights),
        modules=sorted(system.translating),
    )
    nearest = Ancestor(
        relation="fine-tuned from" if purpose == "fine-tuning" else "added to",
        path=parent.path,
        checkpoint=None if unpacked else name,
        data=record.data,
    )
    weights = {module: weights[module] for module in parent.modules}
    return config, Origin(purpose, run, [nearest, *record.lineage], weights, parent, stored)
