"""One module as the files that the CTranslate2 engine puts a pair together from."""

import shutil
from pathlib import Path

from tfnmt.engines.ctranslate import stored as converted
from tfnmt.engines.manifest import EXTRA_LENGTH
from tfnmt.engines.run import RunBackend
from tfnmt.errors import TfnmtError
from tfnmt.exporting.saved_model import copy_moses_files
from tfnmt.models.transformer import sinusoids
from tfnmt.runs.loaded import LoadedRun
from tfnmt.tokenizers.pieces import SENTENCEPIECE


def require_convertible(loaded: LoadedRun) -> None:
    system, obstacles = loaded.system.spec, []
    if loaded.config.model.shared:
        obstacles.append("it is a shared system")
    for name in system.translating:
        module = system.modules[name]
        if module.type != "transformer":
            obstacles.append(f"{name} is of the type {module.type}")
        elif module.bridge:
            obstacles.append(f"{name} has a bridge")
    if obstacles:
        raise TfnmtError(
            f"{loaded.run.path} cannot be converted for CTranslate2, which takes Transformers "
            f"for each language and nothing between them: {'; '.join(obstacles)}."
        )


def convert_module(backend: RunBackend, model: str, folder: Path) -> None:
    loaded, manifest = backend.loaded, backend.manifest
    module, tokenizer = loaded.system.spec.modules[model], loaded.tokenizers.of(model)
    arrays = loaded.system.arrays(model)
    for path in arrays:  # without the spare rows
        if path.endswith(("/embeddings", "/output", "/output_bias")):
            arrays[path] = arrays[path][: tokenizer.size]
    longest = (manifest.max_length + 2) * max(manifest.search.length_ratio, 1) + 2 * EXTRA_LENGTH
    positions = sinusoids(int(longest), manifest.width, module.options["positions"])
    description = converted.Description(
        module=module,
        tokenizer=tokenizer.spec,
        symbols=list(tokenizer.symbols),
        unspeakable=tokenizer.pieces.unspeakable.tolist(),
        habits=loaded.tokenizers.habits(module.languages[0]),
    )
    folder.mkdir(parents=True)
    arrays[converted.POSITIONS] = positions.numpy()
    converted.write_module(folder, description, arrays, int8=manifest.quantization == "int8")
    if tokenizer.spec.kind != "moses":
        source = loaded.tokenizers.folder / module.tokenizer / SENTENCEPIECE
        shutil.copy(source, folder / converted.CUTTER)
    copy_moses_files(backend, model, folder)
