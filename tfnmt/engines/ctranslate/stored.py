"""A module in an export for CTranslate2: its description and its arrays. No TensorFlow."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from tfnmt.config.specs import ModuleSpec, TokenizerSpec
from tfnmt.files import atomic_file, read_record, reading, write_record
from tfnmt.text.habits import Habits

FORMAT = 1
DESCRIPTION, WEIGHTS, CUTTER = "module.json", "weights.npz", "sentencepiece.model"
POSITIONS = "positions"  # among the arrays

_SCALE = " scale"

Arrays = dict[str, np.ndarray]


class Description(BaseModel):
    format: int = FORMAT
    module: ModuleSpec
    tokenizer: TokenizerSpec
    symbols: list[str]  # by id
    unspeakable: list[int]  # that search must not choose
    habits: Habits


def _as_int8(path: str, array: np.ndarray) -> Arrays:
    """With a scale for each output, as CTranslate2 has it, so that it finds the same integers."""
    largest = np.abs(array).max(0 if path.endswith("kernel") else 1, keepdims=True)
    scale = (np.where(largest > 0, largest, 127) / 127).astype(np.float32)
    return {path: np.rint(array / scale).astype(np.int8), path + _SCALE: scale}


def write_module(folder: Path, description: Description, arrays: Arrays, *, int8: bool) -> None:
    stored = dict(arrays)
    for path, array in arrays.items():
        if int8 and array.ndim == 2 and path != POSITIONS:
            stored |= _as_int8(path, array)
    write_record(folder / DESCRIPTION, description)
    with atomic_file(folder / WEIGHTS) as file:
        np.savez(file, allow_pickle=False, **stored)


def read_description(folder: Path) -> Description:
    with reading(folder / DESCRIPTION):
        return read_record(folder / DESCRIPTION, Description, FORMAT)


def read_arrays(folder: Path) -> Arrays:
    """In float32."""
    with reading(folder / WEIGHTS), np.load(folder / WEIGHTS) as archive:
        stored = dict(archive)
    return {
        path: array * stored[path + _SCALE] if array.dtype == np.int8 else array
        for path, array in stored.items()
        if not path.endswith(_SCALE)
    }
