"""`python -m benchmarks.replay.play`: times what `make replay` wrote. Needs JAX and PyTorch.

It runs the XLA programs alone, without TensorFlow's dispatch or the making of batches.
"""

import gzip
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs memory too

import jax
import jax.extend
import numpy as np

from benchmarks.replay import pytorch

FOLDER = Path("build/replay")
WARM_UP, STEPS, ROUNDS = 3, 10, 5

Step = Callable[[], Any]


def _compile(path: Path) -> Any:
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    backend = jax.extend.backend.get_backend()
    text = gzip.decompress(path.read_bytes()).decode()
    return backend.compile_and_load(text, jax.devices()[:1], options)


def _arrays(path: Path) -> list[Any]:
    with np.load(path) as archive:
        return [jax.device_put(array) for array in archive.values()]


def _milliseconds(step: Step, wait: Callable[[Any], Any]) -> float:
    """For one step: the median over several rounds."""
    for _ in range(WARM_UP):
        wait(step())
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(STEPS):
            last = step()
        wait(last)
        rounds.append((time.perf_counter() - start) / STEPS * 1000)
    return statistics.median(rounds)


def _gradient_error(folder: Path, program: Any, batch: list[Any]) -> float:
    """‖found − expected‖ ÷ ‖expected‖, against TensorFlow on a CPU."""
    expected = np.concatenate(_arrays(folder / "expected.npz"))
    found = np.concatenate(program.execute([*_arrays(folder / "weights.npz"), *batch])[:2])
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def play(folder: Path) -> dict[str, float]:
    shape = json.loads((folder / "shape.json").read_bytes())
    rng = np.random.default_rng(0)
    weights = [jax.device_put(rng.normal(0, 0.02, n).astype(np.float32)) for n in shape["weights"]]
    batch, program = _arrays(folder / "batch.npz"), _compile(folder / "pass.mlir.gz")
    parts = [jax.device_put(rng.uniform(0, 0.02, n).astype(np.float32)) for n in shape["parts"]]
    count, rate = jax.device_put(np.float32(1)), jax.device_put(np.float32(1e-4))

    def whole_step(updates: list[Any]) -> Step:
        def step() -> Any:
            outputs = program.execute([*weights, *batch])
            return outputs, [
                update.execute([part, part, part, count, part, count, rate])
                for part, update in zip(parts, updates, strict=False)
            ]

        return step

    figures = {"pass_ms": _milliseconds(whole_step([]), jax.block_until_ready)}
    for name in ("adam", "muon"):
        updates = [_compile(path) for path in sorted(folder.glob(f"{name}-*.mlir.gz"))]
        figures[f"{name}_ms"] = _milliseconds(whole_step(updates), jax.block_until_ready)
    figures["pytorch_adam_ms"] = _milliseconds(pytorch.training_step(shape), pytorch.wait)
    if (folder / "expected.npz").exists():
        figures["gradient_error"] = _gradient_error(folder, program, batch)
    return figures


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print(f"Device: {jax.devices()[0].device_kind}")
    for case in sorted(FOLDER.iterdir()):
        print(case.name, json.dumps(play(case)), flush=True)
