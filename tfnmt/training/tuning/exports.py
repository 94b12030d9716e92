"""An export as a run again, so that it can be fine-tuned."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tfnmt.config import Config, DataConfig, Settings, resolve
from tfnmt.config.defaults import IMPORTED
from tfnmt.config.specs import SHARED, SystemSpec
from tfnmt.engines.ctranslate.stored import Description, StoredModule, read_description
from tfnmt.engines.manifest import MOSES_ASSETS, SPEC_ASSETS, Manifest, folder_of, read_manifest
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.info import export_info
from tfnmt.files import reading
from tfnmt.languages import label
from tfnmt.runs.checkpoints import Checkpoint, Progress
from tfnmt.runs.folder import VOCABULARIES, Record, Run
from tfnmt.runtime import start_tensorflow
from tfnmt.text.habits import write_habits
from tfnmt.tokenizers.vocabulary import (
    CODING,
    CONTROLS,
    SENTENCEPIECE,
    write_foreign,
    write_piece_list,
)


def _variables(folder: Path, names: list[str]) -> dict[str, np.ndarray]:
    start_tensorflow(to_train=True)
    with reading(folder):
        saved = sys.modules["tensorflow"].train.load_checkpoint(str(folder / "variables/variables"))
        return {
            name: saved.get_tensor(f"weights/{number}/.ATTRIBUTES/VARIABLE_VALUE")
            for number, name in enumerate(names)
            if name
        }


def _unpack_tokenizer(found: Description, files: Path, folder: Path, vocabularies: Path) -> None:
    """`files` has the description's, and `folder` is the model's."""
    own = vocabularies / found.module.tokenizer
    own.mkdir(parents=True, exist_ok=True)
    for name in (name for name in (SENTENCEPIECE, CODING) if (files / name).exists()):
        shutil.copy(files / name, own)
    if found.tokenizer.kind == "moses":
        write_piece_list(own, [piece or None for piece in found.pieces[len(CONTROLS) :]])
        for code in found.module.languages:
            moses = vocabularies / code if found.module.tokenizer == SHARED else own
            shutil.copytree(folder / MOSES_ASSETS / code, moses, dirs_exist_ok=True)
    elif found.tokenizer.kind != "sentencepiece":
        write_foreign(own, found.pieces, None)
    for code, habits in found.habits.items():
        if habits.is_learned or not found.module.provenance:  # else they follow the vocabulary
            write_habits(vocabularies / code, habits)


def _config(manifest: Manifest, system: SystemSpec, data: DataConfig | None) -> Config:
    """The modules' specs say the rest."""
    tokenizers = system.tokenizers.values()
    framings = (module.framing for module in system.modules.values())
    text = {
        "kind": manifest.text,
        "max_length": manifest.max_length,
        "keep": manifest.keep,
        "tokenize": not manifest.tokenized,
        "spans": all(one.reserved for one in tokenizers) and not system.is_published,
        "language_coding": any(one.language_coding for one in tokenizers),
        "target_forcing": "both" if any(one.after for one in framings) else "start",
    }
    dropout = max(one.options.get("dropout", 0) for one in system.modules.values())
    transformer = {"heads": 1, "dropout": dropout}
    model = {"width": manifest.width, "sharing": manifest.sharing, "transformer": transformer}
    tree = {"text": text, "model": model, "search": manifest.search.model_dump()}
    config = resolve(Settings(tree, Path(), "the export"), IMPORTED)
    return config.model_copy(update={"data": data or DataConfig()})


def _unpack(export: Path, path: Path) -> None:
    manifest, weights = read_manifest(export), {}
    system = SystemSpec(
        width=manifest.width,
        encoders=manifest.encoders,
        decoders=manifest.decoders,
        unseen=manifest.unseen,
    )
    for name in manifest.models:
        folder = folder_of(export, manifest, name)
        files = folder if manifest.engine == "ctranslate2" else folder / SPEC_ASSETS
        if manifest.dvq_tables or not files.is_dir():
            cause = "has DVQ" if manifest.dvq_tables else "was made by an earlier release"
            raise TfnmtError(
                f"{export} {cause}, and so lacks what training needs. Fine-tune the run that it "
                "was exported from."
            )
        found = read_description(files)
        if found.variables:
            weights[name] = _variables(folder, found.variables)
        else:  # without any spare rows
            weights[name] = StoredModule(folder).arrays()
            rows = len(weights[name][f"{found.module.role}/embeddings"])
            found.module.options["vocabulary_size"] = rows
        system.modules[name] = found.module
        system.tokenizers[found.module.tokenizer] = found.tokenizer
        _unpack_tokenizer(found, files, folder, path / VOCABULARIES)
    card = export_info(manifest)
    record = Record(
        config=_config(manifest, system, card.data_config),
        given={},
        text_digest=None if system.is_published else "",
        system=system,
        trained=manifest.trained,
        data=card.data,
        lineage=card.lineage,
        teachers=card.teachers,
        synthetic=dict.fromkeys(map(label, card.synthetic), -1),
    )
    run = Run(path, record)
    run.checkpoints.save(Checkpoint(Progress(), weights, {}), keep=1)
    run.save()


@contextmanager
def as_a_run(export: Path) -> Iterator[Path]:
    """In a temporary folder. From an export in int8, the weights are the rounded ones."""
    with tempfile.TemporaryDirectory() as folder:
        _unpack(export, Path(folder))
        yield Path(folder)
