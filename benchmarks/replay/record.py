"""`make replay`: writes the XLA programs of a training step into `build/replay`, as StableHLO."""

import gzip
import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfnmt.config import Config, Settings, resolve
from tfnmt.config.modules import module_spec, tokenizer_spec
from tfnmt.config.specs import SystemSpec
from tfnmt.models.system import System
from tfnmt.tokenizers.framing import Frames
from tfnmt.training.data.batches import Batch
from tfnmt.training.data.tasks import Task, translation
from tfnmt.training.objectives.forward import Sides
from tfnmt.training.objectives.terms import terms_of
from tfnmt.training.step.passes import Inputs, Pass
from tfnmt.training.step.rules import Moments, update
from tfnmt.training.step.vectors import FlatWeights

FOLDER = Path("build/replay")
LENGTH = 32
CASES = [("tiny", "float32"), ("base", "float32"), ("base", "bfloat16")]


def _config(size: str, precision: str, optimizer: str = "muon") -> Config:
    tree = {
        "model": {"size": size},
        "objective": {"reconstruction": "none", "distance": "none"},
        "train": {"precision": precision, "optimizer": optimizer, "xla": True},
    }
    return resolve(Settings(tree, Path(), "replay"))


def _system_spec(config: Config) -> SystemSpec:
    symbols = config.text.vocabulary_size
    return SystemSpec(
        width=config.model.width,
        modules={
            "encoder-en": module_spec(config, "encoder", ["en"], "en", symbols),
            "decoder-de": module_spec(config, "decoder", ["de"], "de", symbols),
        },
        tokenizers=dict.fromkeys(["en", "de"], tokenizer_spec(config.text, [])),
        encoders={"en": "encoder-en"},
        decoders={"de": "decoder-de"},
    )


def _write_program(path: Path, function: Any, *arguments: Any) -> None:
    compiled = tf.function(function, jit_compile=True, autograph=False)
    tensors = tf.nest.map_structure(tf.constant, arguments)
    text = compiled.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    path.write_bytes(gzip.compress(text.encode()))


def record(size: str, precision: str) -> None:
    config, folder = _config(size, precision), FOLDER / f"{size}-{precision}"
    folder.mkdir(parents=True)
    symbols, rows = config.text.vocabulary_size, config.train.batch_tokens // LENGTH
    system = System(_system_spec(config), seed=1)
    modules = {name: FlatWeights(system)[name] for name in system.spec.modules}
    task = Task(("en", "de"), (translation(0, 1, names_the_target=False),), ())
    terms = [one for one in terms_of(config) if one.term.applies_to(task)]
    one_pass = Pass(system, config, task, terms, modules, parts=1, static_shapes=True)

    ids = np.random.default_rng(0).integers(3, symbols, (2, rows, LENGTH), np.int32)
    lengths = np.full((2, rows), LENGTH, np.int32)
    weights = tuple(module.learned.read().numpy() for module in modules.values())
    fixed = tuple(module.fixed.read().numpy() for module in modules.values())
    zeros, one, tokens = np.zeros(2, np.int32), np.float32(1), lengths.sum(1).astype(np.float32)
    batch = Batch(ids, lengths, ids, lengths, ids, lengths, features=())
    no_ids = np.zeros((4, 0), np.int32)
    sides = Sides(tokens, tokens, zeros + symbols, Frames(no_ids, no_ids), no_ids, zeros)
    inputs = Inputs(weights, fixed, batch, sides, zeros, one, one)
    _write_program(folder / "pass.mlir.gz", one_pass.__call__, inputs)
    arguments = [array for array in tf.nest.flatten(inputs) if array.size]  # XLA takes no empty one
    np.savez(folder / "batch.npz", *arguments[len(weights) :])
    if size == "tiny":  # small enough to travel, so the GPU's numbers can be checked
        np.savez(folder / "weights.npz", *weights)
        expected = one_pass(tf.nest.map_structure(tf.constant, inputs)).gradients
        np.savez(folder / "expected.npz", *expected.values())
    parts = [part for module in modules.values() for part in module.learned.parts.values()]
    for optimizer in ("adam", "muon"):
        train = _config(size, precision, optimizer).train
        for number, part in enumerate(parts):
            rule, vector = partial(update, train, part.layout), part.read().numpy()
            path, moments = folder / f"{optimizer}-{number}.mlir.gz", Moments(vector, vector, one)
            _write_program(path, rule, vector, moments, vector, one, one)
    shape = config.model.transformer.model_dump() | {
        "width": config.model.width,
        "symbols": symbols,
        "rows": rows,
        "length": LENGTH,
        "precision": precision,
        "weights": [len(vector) for vector in weights],
        "parts": [sum(part.layout.sizes) for part in parts],
    }
    (folder / "shape.json").write_text(json.dumps(shape))


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    for case in CASES:
        record(*case)
