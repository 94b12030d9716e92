"""`make rates`: the validation loss of short trainings, by size, optimiser and learning rate.

Usage: python -m experiments.rates [SIZE...]
"""

import sys
from pathlib import Path

from experiments.trainings import print_table, train
from tfnmt.runs.folder import Run

FOLDER = Path("build/rates")
CONFIG = Path("configs/multi30k-en-de.yaml")
STEPS = 150

RATES = {
    "tiny": {"muon": [0.005, 0.01, 0.02, 0.04], "adam": [0.0015, 0.003, 0.006, 0.012]},
    "small": {"muon": [0.003, 0.006, 0.012], "adam": [0.00075, 0.0015, 0.003, 0.006]},
}
_SHORT = {
    "text.spans": False,
    "text.vocabulary_size": 4000,  # one for all sizes, so that their losses compare
    "model.transformer.dropout": 0.0,
    "train.steps": STEPS,
    "train.batch_tokens": 1024,
    "train.lanes": 1,
    "train.valid_sentences": 200,
    "train.probes": False,
}


def loss_at(size: str, optimizer: str, rate: float) -> float:
    run = FOLDER / f"{size}-{optimizer}-{rate}"
    chosen = {"model.size": size, "train.optimizer": optimizer, "train.learning_rate": rate}
    train(CONFIG, run, _SHORT | chosen)
    return Run.open(run).checkpoints.load(STEPS, ()).progress.loss[STEPS]


def cells(row: tuple[str, str]) -> list[str]:
    size, optimizer = row
    losses = [f"{rate:g}: {loss_at(size, optimizer, rate):.2f}" for rate in RATES[size][optimizer]]
    return [f"`{size}`", optimizer.title(), "; ".join(losses)]


def main(sizes: list[str]) -> None:
    rows = [(size, optimizer) for size in sizes for optimizer in RATES[size]]
    print_table(["Size", "Optimiser", "Rate: loss"], cells, rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(RATES))
