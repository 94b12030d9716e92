"""The weights that a run starts from, if some come from another run or from a backbone."""

from typing import NamedTuple

import numpy as np

from tfnmt.config.transformer import weight_shapes
from tfnmt.models.system import System, build_module, named_weights
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import Record
from tfnmt.tokenizers.growing import Spellings
from tfnmt.training.step.vectors import Part, part_of

_APART = 0.3  # of the size of an embedding
_LESS_LIKELY = 4  # in the output bias


class Respelled(NamedTuple):
    """An inherited module, whose weights a module with another vocabulary starts from."""

    module: str
    spellings: Spellings


def _symbol_axes(system: System, name: str) -> dict[str, int]:
    """The weights that have a row for each symbol are those that change with their number."""
    spec = system.spec.modules[name].model_copy(deep=True)
    if spec.type == "transformer" and not spec.bridge:  # which may be too large to build twice
        paths = weight_shapes("encoder" if spec.role == "encoder" else "decoder", spec.options)
        return {path: 0 for path in paths if part_of(path) != Part.LAYERS}
    spec.options["vocabulary_size"] += 1
    larger = named_weights(build_module(spec, system.spec.width, seed=0))
    return {
        path: axis
        for path, weight in named_weights(system.module(name)).items()
        for axis, size in enumerate(weight.shape)
        if size != larger[path].shape[axis]
    }


def _grown(
    fresh: System, name: str, old: dict[str, np.ndarray], spellings: Spellings
) -> dict[str, np.ndarray]:
    """A new symbol starts as the mean of the old ones that spelled it.

    All those that were unknown would then be the same, and a short training could not tell them
    apart. So each of them is moved in a direction of its own, and starts less likely to be written
    than the unknown piece.
    """
    values, unknown = dict(old), fresh.spec.tokenizer_of(name).unknown
    rows = fresh.spec.modules[name].options["vocabulary_size"]
    for path, axis in _symbol_axes(fresh, name).items():
        before = np.moveaxis(old[path], axis, 0)
        after = np.zeros((rows, *before.shape[1:]), np.float32)
        for row, ids in enumerate(spellings):
            after[row] = before[ids].mean(0)
            if ids != [unknown] or row == unknown:
                continue
            if before.ndim == 1:
                after[row] -= _LESS_LIKELY
            else:
                noise = np.random.default_rng(row).normal(size=before.shape[1:])
                after[row] += _APART * after[row].std() * noise
        values[path] = np.ascontiguousarray(np.moveaxis(after, 0, axis))
    return values


def _like_a_partner(
    fresh: System, name: str, inherited: Arrays, record: Record
) -> dict[str, np.ndarray]:
    """A new module starts as that of a language that it is paired with, but for its symbols."""
    spec, values = fresh.spec.modules[name], fresh.arrays(name)
    if spec.role not in ("encoder", "decoder"):
        return values
    serving, own = fresh.spec.serving(spec.role), _symbol_axes(fresh, name)
    partners = (code for pair in record.trained if {*pair} & {*spec.languages} for code in pair)
    shapes = {path: value.shape for path, value in values.items() if path not in own}
    for partner in (inherited.get(serving.get(code, ""), {}) for code in partners):
        common = {path: value for path, value in partner.items() if path not in own}
        if common and {path: value.shape for path, value in common.items()} == shapes:
            return values | common
    return values


def first_weights(
    record: Record, inherited: Arrays, grown: dict[str, Respelled], imported: Arrays
) -> Arrays:
    fresh, weights = System(record.system, record.config.train.seed), dict(inherited)
    for name in record.system.modules:
        if name in grown:
            weights[name] = _grown(
                fresh, name, inherited[grown[name].module], grown[name].spellings
            )
        elif name in imported:
            weights[name] = fresh.arrays(name) | imported[name]
        elif inherited and name not in inherited:
            weights[name] = _like_a_partner(fresh, name, inherited, record)
    return weights
