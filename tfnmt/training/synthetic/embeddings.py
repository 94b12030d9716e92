"""A student's first embeddings, from a published teacher.

In those a word is already near its translations, which a short training would learn only for the
commonest words.
"""

import logging
from collections.abc import Sequence

import numpy as np

from tfnmt.config.specs import ModuleSpec
from tfnmt.evaluation.metrics import unit_rows
from tfnmt.importers.published import Model, locate, name_of_model
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import VOCABULARIES, Run, is_run
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.growing import spelling_of
from tfnmt.tokenizers.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_NOISE = 0.3  # sets apart the pieces that the teacher spells alike


def _respelled(table: np.ndarray, old: Vocabulary, new: Vocabulary) -> np.ndarray:
    """A row for each `new` piece, from the `old` ones that spell it. A longer one counts more.

    A row is 0 for a byte, and for a symbol that the teacher cannot read.
    """
    rows = np.zeros((new.size, table.shape[1]), np.float32)
    for piece, row in new.ids.items():
        ids = spelling_of(piece, old)
        if old.spec.unknown not in ids and not piece.startswith("<0x"):
            rows[row] = np.array([len(old.pieces[index]) for index in ids]) @ unit_rows(table[ids])
    rows[new.spec.end] = table[old.spec.end]
    return unit_rows(rows)


def _narrowed(tables: dict[str, np.ndarray], width: int) -> dict[str, np.ndarray]:
    """By the principal components of all together, so that the languages stay in one space."""
    every = np.concatenate([table[table.any(1)] for table in tables.values()])
    mean = every.mean(0)
    largest = np.linalg.eigh(np.cov(every.T, ddof=0))[1][:, ::-1][:, :width]
    largest = np.pad(largest, [(0, 0), (0, width - largest.shape[1])])
    return {
        name: unit_rows((table - mean) @ largest) * table.any(1, keepdims=True)
        for name, table in tables.items()
    }


def _first_table(module: ModuleSpec, taught: np.ndarray, seed: int) -> np.ndarray:
    """Its rows are as long as those of a random one."""
    rng = np.random.default_rng([seed, *module.tokenizer.encode()])
    table = _NOISE * unit_rows(
        rng.normal(size=(module.options["vocabulary_size"], taught.shape[1]))
    )
    table[: len(taught)] += taught
    return unit_rows(table).astype(np.float32)


def _is_published(model: Model) -> bool:
    path = locate(model)
    return is_run(path) and Run.open(path).record.system.is_published


def _embeddings_of(teacher: Run) -> tuple[np.ndarray, Vocabulary]:
    """Of its published encoder. Others may have been added beside that."""
    system = teacher.record.system
    name = next(
        name
        for name, module in system.modules.items()
        if module.role == "encoder" and module.provenance and not module.bridge
    )
    vocabulary = Tokenizers(teacher.path / VOCABULARIES, system).of(name)
    return teacher.weights("best")[1][name]["encoder/embeddings"], vocabulary


def taught_embeddings(run: Run, tokenizers: Tokenizers, teachers: Sequence[Model]) -> Arrays:
    """For a new system's per-language Transformers, from the first teacher that is published."""
    system, config = run.record.system, run.config
    modules = {
        name: module
        for name, module in system.modules.items()
        if module.type == "transformer" and not module.provenance
    }
    teacher = next(filter(_is_published, teachers), None)
    if not (teacher and modules and config.text.kind == "sentencepiece") or config.model.shared:
        return {}
    log.info("The embeddings start from those of %s.", name_of_model(teacher))
    table, old = _embeddings_of(Run.open(locate(teacher)))
    names = sorted({module.tokenizer for module in modules.values()})
    respelled = {name: _respelled(table, old, tokenizers[name]) for name in names}
    taught, seed = _narrowed(respelled, system.width), config.train.seed
    return {
        name: {f"{module.role}/embeddings": _first_table(module, taught[module.tokenizer], seed)}
        for name, module in modules.items()
    }
