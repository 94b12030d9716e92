"""Another run's encoders."""

import shutil
from pathlib import Path

from tfnmt.config import Config
from tfnmt.config.specs import Provenance, SystemSpec
from tfnmt.errors import TfnmtError
from tfnmt.importers.encoders import ImportedEncoders, bridge_spec, unused_name
from tfnmt.models.system import named_weights
from tfnmt.runs.folder import VOCABULARIES, Run
from tfnmt.runs.loaded import LoadedRun
from tfnmt.text.habits import read_habits, write_habits


def _wanted(other: Run, config: Config, system: SystemSpec) -> list[str]:
    """Its encoders for those languages of the text that have none of their own in the system."""
    if other.config.model.shared:
        raise TfnmtError(
            f"{other.path} has a shared encoder, whose states depend on the target language. Only "
            "encoders of model.sharing: per_language can join another system."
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
