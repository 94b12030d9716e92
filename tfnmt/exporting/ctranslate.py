"""One module as the files that the CTranslate2 engine puts a pair together from."""

import shutil
from pathlib import Path

from tfnmt.decoding.limits import length_limit
from tfnmt.engines.ctranslate import stored
from tfnmt.engines.run import RunEngine
from tfnmt.errors import TfnmtError
from tfnmt.exporting.saved_model import copy_moses_files
from tfnmt.models.transformer import sinusoids
from tfnmt.runs.loaded import LoadedRun
from tfnmt.tokenizers.vocabulary import CODING, SENTENCEPIECE

_FRAMING = 32  # positions to spare, for the ids round a sentence


def require_convertible(loaded: LoadedRun) -> None:
    system, obstacles = loaded.system.spec, []
    for name in system.translating:
        module = system.modules[name]
        if module.type != "transformer":
            obstacles.append(f"{name} is of the type {module.type}")
        elif module.bridge:
            obstacles.append(f"{name} has a bridge")
    if obstacles:
        raise TfnmtError(
            f"{loaded.run.path} cannot be converted for CTranslate2, which takes Transformers "
            f"with nothing between them: {'; '.join(obstacles)}."
        )


def convert_module(engine: RunEngine, model: str, folder: Path) -> None:
    loaded, manifest = engine.loaded, engine.manifest
    module, tokenizer = loaded.system.spec.modules[model], loaded.tokenizers.of(model)
    arrays = loaded.system.arrays(model)
    for path in arrays:  # without the spare rows
        if path.endswith(("/embeddings", "/output", "/output_bias")):
            arrays[path] = arrays[path][: tokenizer.size]
    source = manifest.max_length + _FRAMING
    longest = max(source, length_limit(source, manifest.search) + _FRAMING)
    positions = sinusoids(int(longest), manifest.width, module.options["positions"])
    description = stored.Description(
        module=module,
        tokenizer=tokenizer.spec,
        pieces=tokenizer.pieces,
        habits={code: loaded.tokenizers.habits(code) for code in module.languages},
    )
    folder.mkdir(parents=True)
    arrays[stored.POSITIONS] = positions.numpy()
    stored.write_module(folder, description, arrays, int8=manifest.quantization == "int8")
    for name in (SENTENCEPIECE, CODING):
        if (file := loaded.tokenizers.folder / module.tokenizer / name).exists():
            shutil.copy(file, folder)
    copy_moses_files(engine, model, folder)
