"""`make bench-gpu`: one GPU beside the CPU. Prints Markdown, and fails if their results differ.

Usage: python -m benchmarks.gpu RUN [SIZE]. RUN translates en→de, and SIZE is that of the model that
is trained.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.markdown import print_heading, print_row

FOLDER = Path("build/bench/gpu")
CONFIG = Path("configs/multi30k-en-de.yaml")
STEPS, STEPS_COMPARED = 40, 5  # rounding errors grow with each update
BATCH_SIZES = (64, 512)
MOST_DEVIATION = 0.01  # a GPU may train in TensorFloat-32
LEAST_AGREEMENT = 0.98

CPU, GPU = {"CUDA_VISIBLE_DEVICES": "-1"}, dict[str, str]()
# What would otherwise follow the device, or be drawn at random.
_ALIKE = {
    "data.valid": [],
    "text.spans": False,
    "model.transformer.dropout": 0.0,
    "objective.sampled_symbols": None,
    "train.buckets": 8,
    "train.precision": "float32",
    "train.replicas": 1,
    "train.steps": STEPS,
}


def on(device: dict[str, str], *arguments: str | Path) -> Any:
    command = [sys.executable, "-m", "benchmarks.workers.device", *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | device))


def _row(name: str, cpu: float, gpu: float) -> None:
    print_row(name, f"{cpu:,.0f}", f"{gpu:,.0f}", f"{gpu / cpu:.1f}×")


def compare_training(size: str) -> float:
    """Gives the largest relative difference in the first steps' losses and gradient norms."""
    settings = json.dumps(_ALIKE | {"model.size": size})
    cpu, gpu = (
        on(device, "train", CONFIG, FOLDER / name, settings)
        for name, device in (("cpu", CPU), ("gpu", GPU))
    )
    _row(f"Training `{size}`, tokens/s", cpu["speed"], gpu["speed"])
    return max(
        abs(gpu[figure][step] / cpu[figure][step] - 1)
        for figure in ("losses", "norms")
        for step in range(STEPS_COMPARED)
    )


def compare_search(run: str, batch_size: int) -> float:
    """Gives the share of equal outputs."""
    cpu, gpu = (on(device, "translate", run, str(batch_size)) for device in (CPU, GPU))
    _row(f"Translating in batches of {batch_size}, sentences/s", cpu["speed"], gpu["speed"])
    return fmean(map(str.__eq__, cpu["outputs"], gpu["outputs"]))


def main(run: str, size: str = "tiny") -> None:
    if not on(GPU, "count"):
        raise SystemExit("TensorFlow finds no GPU. Install tfnmt's `gpu` extra into .venv.")
    shutil.rmtree(FOLDER, ignore_errors=True)
    print_heading("", "CPU", "GPU", "Ratio")
    agreement = min(compare_search(run, batch_size) for batch_size in BATCH_SIZES)
    deviation = compare_training(size)
    print(
        f"\n{agreement:.1%} of the translations are equal. In the first {STEPS_COMPARED} steps, "
        f"losses and gradient norms differ by at most {deviation:.3%}."
    )
    if not (agreement >= LEAST_AGREEMENT and deviation <= MOST_DEVIATION):
        raise SystemExit(f"The limits are {LEAST_AGREEMENT:.0%} and {MOST_DEVIATION:.0%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
