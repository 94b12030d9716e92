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
from tfnmt.data.batches import Batch
from tfnmt.data.tasks import translation
from tfnmt.models.system import System
from tfnmt.training.engine.cluster import Cluster
from tfnmt.training.engine.devices import Devices
from tfnmt.training.engine.layout import Layout
from tfnmt.training.engine.optimizer import update
from tfnmt.training.engine.passes import Inputs, Pass, Plan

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


def _write_program(path: Path, function: Any, *arguments: Any) -> None:
    compiled = tf.function(function, jit_compile=True, autograph=False)
    tensors = tf.nest.map_structure(tf.constant, arguments)
    text = compiled.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    path.write_bytes(gzip.compress(text.encode()))


def record(size: str, precision: str) -> None:
    config, folder = _config(size, precision), FOLDER / f"{size}-{precision}"
    folder.mkdir(parents=True)
    symbols, rows = config.text.vocabulary_size, config.train.batch_tokens // LENGTH
    system = System(config.model, symbols, seed=1)
    modules = [system.module("encoder-en"), system.module("decoder-de")]
    layouts = tuple(map(Layout.of, modules))
    decoding = translation(0, 1, config)
    encodings, decodings = ((0, (decoding.source,)),), ((1, (decoding,)),)
    plan = Plan(encodings, decodings, (decoding,), (), (), layouts, (0, 1), None, None)
    one_pass = Pass(plan, modules, config, Devices(config.train, Cluster()))

    ids = np.random.default_rng(0).integers(3, symbols, (2, rows, LENGTH), np.int32)
    lengths = np.full((2, rows), LENGTH, np.int32)
    weights = tuple(
        layout.join({variable.path: variable.numpy() for variable in module.weights})
        for layout, module in zip(layouts, modules, strict=True)
    )
    zeros, one = np.zeros(2, np.int32), np.float32(1)
    tokens, sizes = lengths.sum(1).astype(np.float32), zeros + symbols
    batch = Batch(ids, lengths, ids, lengths)
    inputs = Inputs(weights, batch, tokens, sizes, zeros, zeros, zeros, one, one)
    _write_program(folder / "pass.mlir.gz", one_pass.__call__, inputs)
    arguments = tf.nest.flatten(inputs)
    np.savez(folder / "batch.npz", *arguments[len(weights) :])
    if size == "tiny":  # small enough to travel, so the GPU's numbers can be checked
        np.savez(folder / "weights.npz", *weights)
        np.savez(folder / "expected.npz", *one_pass(tf.nest.map_structure(tf.constant, inputs))[0])
    for optimizer in ("adam", "muon"):
        train = _config(size, precision, optimizer).train
        for number, (layout, vector) in enumerate(zip(layouts, weights, strict=True)):
            rule, path = partial(update, train, layout), folder / f"{optimizer}-{number}.mlir.gz"
            _write_program(path, rule, (vector, vector, vector), vector, one, one)
    shape = config.model.transformer.model_dump() | {
        "width": config.model.width,
        "symbols": symbols,
        "rows": rows,
        "length": LENGTH,
        "precision": precision,
        "weights": [len(vector) for vector in weights],
    }
    (folder / "shape.json").write_text(json.dumps(shape))


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    for case in CASES:
        record(*case)
