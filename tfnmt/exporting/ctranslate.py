"""One module as the files that the CTranslate2 engine puts a pair together from."""

import shutil
from pathlib import Path

from tfnmt.engines.ctranslate import stored
from tfnmt.tokenizers.vocabulary import CODING, SENTENCEPIECE


def convert_module(module: stored.Module, files: Path, folder: Path, *, int8: bool) -> None:
    """`files` are its tokenizer's."""
    origin = module.spec.provenance and module.spec.provenance.without_paths()
    description = stored.Description(
        module=module.spec.model_copy(update={"provenance": origin}),
        tokenizer=module.vocabulary.spec,
        pieces=module.vocabulary.pieces,
        habits={code: module.habits(code) for code in module.spec.languages},
    )
    folder.mkdir(parents=True)
    stored.write_module(folder, description, module.arrays(), int8=int8)
    for name in (SENTENCEPIECE, CODING):
        if (files / name).exists():
            shutil.copy(files / name, folder)
