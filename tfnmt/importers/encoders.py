"""Encoders that were trained elsewhere, on their way into a system."""

import shutil
from pathlib import Path
from typing import NamedTuple

from tfnmt.config import Config
from tfnmt.config.modules import bridge_spec
from tfnmt.config.specs import ModuleSpec, Provenance, SystemSpec, TokenizerSpec
from tfnmt.errors import TfnmtError
from tfnmt.models.system import named_weights
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import VOCABULARIES, Run
from tfnmt.runs.loaded import LoadedRun
from tfnmt.text.habits import read_habits, write_habits


class ImportedEncoders(NamedTuple):
    """The tokenizers' files are in the new run's folder already."""

    modules: dict[str, ModuleSpec]  # each with a bridge
    tokenizers: dict[str, TokenizerSpec]
    weights: Arrays  # of each module without its bridge


def unused_name(wanted: str, taken: set[str]) -> str:
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _wanted(other: Run, config: Config, system: SystemSpec) -> list[str]:
    """Its encoders for those languages of the text that have none of their own in the system."""
    if any(map(other.record.system.names_the_target, other.record.system.encoders)):
        raise TfnmtError(
            f"{other.path} has a shared encoder, whose states depend on the target language. Such "
            "an encoder cannot join another system."
        )
    offered = other.record.system.encoders
    lacking = [code for code in config.data.languages if not system.has_own_encoder(code)]
    if names := [offered[code] for code in lacking if code in offered]:
        return list(dict.fromkeys(names))
    raise TfnmtError(
        f"{other.path} has encoders for {', '.join(offered)}. data.train needs text in one of "
        "those languages that has no encoder in the system yet."
    )


def from_run(
    path: Path, config: Config, system: SystemSpec, vocabularies: Path
) -> ImportedEncoders:
    """At its best checkpoint. A new bridge takes the place of any that an encoder had."""
    run, imported = Run.open(path), ImportedEncoders({}, {}, {})
    wanted, loaded = _wanted(run, config, system), LoadedRun.load(run, "best")
    provenance = Provenance(
        source=str(path.resolve()), revision=f"step {loaded.checkpoint}", checksum=loaded.weights
    )
    for old in wanted:
        spec, module = run.record.system.modules[old], loaded.system.module(old)
        name = unused_name(old, set(system.modules))
        shutil.copytree(
            path / VOCABULARIES / spec.tokenizer, vocabularies / name, dirs_exist_ok=True
        )
        for code in spec.languages:
            habits = read_habits(path / VOCABULARIES / code)
            if habits and not system.is_native(code):
                write_habits(vocabularies / code, habits)
        changes = {
            "tokenizer": name,
            "bridge": bridge_spec(config),
            "learns": "bridge",
            "frozen": False,
            "provenance": spec.provenance or provenance,
        }
        imported.modules[name] = spec.model_copy(update=changes, deep=True)
        imported.tokenizers[name] = run.record.system.tokenizer_of(old)
        core = module.encoder if spec.bridge else module
        imported.weights[name] = {key: one.numpy() for key, one in named_weights(core).items()}
    return imported
