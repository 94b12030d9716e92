"""`make objectives`: the objectives on Multi30k, at about equal training time.

Usage: python -m experiments.objectives [STEPS]. Prints a Markdown table of validation figures.
"""

import json
import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.texts import multi30k, write_lines
from experiments.maps import validation_sample
from experiments.trainings import Settings, print_table, tfnmt, train
from tfnmt.engines.inspection import STATES
from tfnmt.engines.opening import open_run
from tfnmt.probes.accuracy import Request, run_probe
from tfnmt.probes.classifier import LINEAR
from tfnmt.probes.collecting import Collector
from tfnmt.probes.probe import VECTORS

FOLDER = Path("build/objectives").resolve()
CONFIG = Path("configs/multi30k.yaml")
STEPS = 850  # of translation alone

_ALONE = {"objective.reconstruction": "none", "objective.distance": "none"}
_CORRELATION = {"objective.reconstruction": "copying", "objective.distance": "correlation"}
_DVQ = {"model.bottleneck": "dvq", "model.dvq.tables": 16}
_NO_SYNTHESIS = {"objective.back_translation": False}
_HALVES = [
    {"files": {code: f"{FOLDER}/{other}.{code}" for code in ("en", other)}}
    for other in ("de", "fr")
]
# Without validation text, the time is that of training alone.
_COMMON = {"data.valid": [], "text.spans": False, "train.lanes": 1}

# Each with the time that it takes for a step, relative to translation alone.
OBJECTIVES: dict[str, tuple[float, Settings]] = {
    "Translation alone": (1, _ALONE),
    "Denoising + contrastive": (1.15, _NO_SYNTHESIS),
    "The same + discriminator": (1.25, _NO_SYNTHESIS | {"objective.adversary_weight": 0.1}),
    "Denoising + contrastive + synthetic text (the default) †": (1.4, {}),
    "The default, on disjoint halves †": (1.4, {"data.train": _HALVES}),
    "The default, not tied †": (2, {"train.tied": False}),
    "Copying + correlation": (1.7, _CORRELATION),
    "Copying + maximum": (1.7, _CORRELATION | {"objective.distance": "maximum"}),
    "Copying + correlation + DVQ": (1.85, _CORRELATION | _DVQ),
}
COLUMNS = [
    "Objective", "Steps", "Time", "Trained", "de↔fr direct", "Pivot", "Ratio", "Retrieval", "Probe",
]  # fmt: skip


def write_halves() -> None:
    """en–de from the even lines and en–fr from the odd ones, so that they share no picture."""
    for half, other in enumerate(("de", "fr")):
        for code, lines in multi30k("train", ["en", other]).items():
            write_lines(FOLDER / f"{other}.{code}", lines[half::2])


def _source_probe(run: Path) -> str:
    """`tfnmt probe`'s linear classifier of the source: on the encoders' output, and on contexts."""
    engine = open_run(run, "last")
    collector = Collector(engine, validation_sample(engine, CONFIG), VECTORS)
    requests = [
        Request("", collector.layers()[STATES], LINEAR, "source"),
        Request("", collector.forced(), LINEAR, "fixed target"),
    ]
    found = (run_probe(one, shared=False, control=False).source.value for one in requests)
    return ", ".join(f"{value:.0%}" for value in found)


def cells(name: str, steps: int) -> list[str]:
    cost, settings = OBJECTIVES[name]
    run, steps = FOLDER / str(list(OBJECTIVES).index(name)), round(steps / cost)
    seconds = train(CONFIG, run, _COMMON | settings | {"train.steps": steps})
    results = json.loads(
        tfnmt(run, "evaluate", run, "--data", CONFIG, "--split=valid", "--beam=1", "--json")
    )
    untrained = [p for p in results["pairs"] if p["zero_shot"] and p["source"] != p["target"]]
    direct, pivot, retrieval = (
        fmean(pair[figure] for pair in untrained) for figure in ("bleu", "pivot_bleu", "retrieval")
    )
    scores = [f"{bleu:.1f}" for bleu in (results["trained_bleu"], direct, pivot)]
    shares = [f"{direct / pivot:.2f}", f"{retrieval:.0%}", _source_probe(run)]
    return [name, str(steps), f"{seconds:.0f} s", *scores, *shares]


def main(steps: int = STEPS) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_halves()
    print_table(COLUMNS, partial(cells, steps=steps), OBJECTIVES)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
