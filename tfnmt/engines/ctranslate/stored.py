"""What CTranslate2 is given of a module, and the files that hold it in an export."""

import shutil
import threading
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from pydantic import BaseModel

from tfnmt.config.specs import ModuleSpec, TokenizerSpec
from tfnmt.engines.engine import Shortlists
from tfnmt.engines.manifest import MOSES_ASSETS
from tfnmt.files import atomic_file, read_record, reading, write_record
from tfnmt.runs.migrations import frame_module_of_format_3
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.collection import Pretokenizer, Unchanged, load_moses
from tfnmt.tokenizers.vocabulary import CODING, SENTENCEPIECE, Vocabulary

FORMAT = 2
DESCRIPTION, WEIGHTS = "module.json", "weights.npz"
_SCALE = " scale"

Arrays = dict[str, np.ndarray]


class Module(Protocol):
    spec: ModuleSpec
    vocabulary: Vocabulary
    shortlists: Shortlists

    def habits(self, language: str) -> Habits: ...

    def pretokenizer(self, language: str) -> Pretokenizer: ...

    def arrays(self) -> Arrays:
        """In float32."""


class Description(BaseModel):
    format: int = FORMAT
    module: ModuleSpec
    tokenizer: TokenizerSpec
    pieces: list[str]  # by id
    habits: dict[str, Habits]  # by language
    shortlists: Shortlists = {}
    variables: list[str] = []  # of a SavedModel, in their order; blank for one that is no weight

    @classmethod
    def of(cls, module: Module) -> Self:
        origin = module.spec.provenance and module.spec.provenance.without_paths()
        return cls(
            module=module.spec.model_copy(update={"provenance": origin}),
            tokenizer=module.vocabulary.spec,
            pieces=module.vocabulary.pieces,
            habits={code: module.habits(code) for code in module.spec.languages},
            shortlists=module.shortlists,
        )


def _from_format_1(description: dict[str, Any]) -> None:
    frame_module_of_format_3(description["module"], description["tokenizer"])
    habits = description["habits"]
    description |= {"pieces": description["symbols"], "habits": {habits["language"]: habits}}


def read_description(folder: Path) -> Description:
    with reading(folder / DESCRIPTION):
        return read_record(folder / DESCRIPTION, Description, FORMAT, {1: _from_format_1})


def write_description(folder: Path, description: Description, files: Path) -> None:
    """With the tokenizer, whose `files` are in that folder."""
    folder.mkdir(parents=True, exist_ok=True)
    write_record(folder / DESCRIPTION, description)
    for name in (SENTENCEPIECE, CODING):
        if (files / name).exists():
            shutil.copy(files / name, folder)


def _as_int8(path: str, array: np.ndarray) -> Arrays:
    """With a scale for each output, as CTranslate2 has it, so that it finds the same integers."""
    largest = np.abs(array).max(0 if path.endswith("kernel") else 1, keepdims=True)
    scale = (np.where(largest > 0, largest, 127) / 127).astype(np.float32)
    return {path: np.rint(array / scale).astype(np.int8), path + _SCALE: scale}


def write_arrays(folder: Path, arrays: Arrays, *, int8: bool) -> None:
    stored = dict(arrays)
    for path, array in arrays.items():
        if int8 and array.ndim == 2 and path != "positions/table":
            stored |= _as_int8(path, array)
    with atomic_file(folder / WEIGHTS) as file:
        np.savez(file, allow_pickle=False, **stored)


class StoredModule:
    """Keeps the file of its arrays open, so that it goes on working if the export is moved."""

    def __init__(self, folder: Path) -> None:
        found = read_description(folder)
        self.spec, self._habits, self.shortlists = found.module, found.habits, found.shortlists
        self.vocabulary = Vocabulary(folder, found.tokenizer, found.pieces)
        self._path, self._lock = folder / WEIGHTS, threading.Lock()
        with reading(self._path):
            self._archive = np.load(self._path)

    def habits(self, language: str) -> Habits:
        return self._habits[language]

    def pretokenizer(self, language: str) -> Pretokenizer:
        is_moses = self.vocabulary.spec.kind == "moses"
        return load_moses(self._path.parent / MOSES_ASSETS / language) if is_moses else Unchanged()

    def arrays(self) -> Arrays:
        with self._lock, reading(self._path):
            stored = dict(self._archive)
        return {
            path: array * stored[path + _SCALE] if array.dtype == np.int8 else array
            for path, array in stored.items()
            if not path.endswith(_SCALE)
        }
