"""`make objectives`: the objectives on Multi30k, at about equal training time.

Usage: python -m benchmarks.objectives [STEPS]. Prints a Markdown table of validation figures.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from tfnmt.config import CorpusConfig
from tfnmt.corpus.splits import read_corpora
from tfnmt.evaluation.pairs import held_out_text
from tfnmt.probes.accuracy import Request, run_probe
from tfnmt.probes.classifier import LINEAR
from tfnmt.probes.collecting import Collector
from tfnmt.probes.command import SENTENCES, VECTORS
from tfnmt.probes.sample import Sample
from tfnmt.storage import write_text
from tfnmt.translation.inspection import STATES
from tfnmt.translation.loading import open_run

FOLDER = Path("build/objectives").resolve()
CONFIG = Path("configs/multi30k.yaml")
STEPS = 750

_ALONE = {"objective.reconstruction": "none", "objective.distance": "none"}
_PAPER = {"objective.reconstruction": "copying"}
_DVQ = {"model.bottleneck": "dvq", "model.dvq.tables": 16}
_NO_SYNTHESIS = {"objective.back_translation": False}
_HALVES = [
    {"files": {code: f"{FOLDER}/{other}.{code}" for code in ("en", other)}}
    for other in ("de", "fr")
]

# Each with the time that it takes for a step, relative to the default's without synthesis.
OBJECTIVES: dict[str, tuple[float, dict[str, Any]]] = {
    "Translation alone": (0.75, _ALONE),
    "Copying + correlation": (1, _PAPER | {"objective.distance": "correlation"}),
    "Copying + maximum": (1, _PAPER | {"objective.distance": "maximum"}),
    "Copying + correlation + DVQ": (1.1, _PAPER | _DVQ | {"objective.distance": "correlation"}),
    "Copying + maximum + DVQ": (1.1, _PAPER | _DVQ | {"objective.distance": "maximum"}),
    "Denoising + contrastive": (1, _NO_SYNTHESIS),
    "The same + discriminator": (1.1, _NO_SYNTHESIS | {"objective.adversary_weight": 0.1}),
    "Denoising + contrastive + back-translation †": (1.2, {"objective.forward_translation": False}),
    "The same + forward translation (the default) †": (1.2, {}),
    "The default, on disjoint halves †": (1.2, {"data.train": _HALVES}),
}


def write_halves() -> None:
    """en–de from the even lines and en–fr from the odd ones, so that they share no picture."""
    for half, other in enumerate(("de", "fr")):
        (corpus,) = read_corpora(CorpusConfig(dataset="multi30k", languages=["en", other]), "train")
        for code, column in corpus.columns.items():
            lines = list(column)[half::2]
            write_text(FOLDER / f"{other}.{code}", "".join(f"{line}\n" for line in lines))


def _tfnmt(*arguments: str | Path) -> bytes:
    command = [Path(sys.executable).with_name("tfnmt"), *arguments]
    with (FOLDER / "log").open("a") as log:
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=log, check=True).stdout


def _source_probe(run: Path) -> str:
    """`tfnmt probe`'s linear classifier of the source: on the encoders' output, and on contexts."""
    backend = open_run(run, "last", None, None)
    _, corpora = held_out_text(backend.loaded.config.data, "valid", CONFIG, prefer="valid")
    sample = Sample.draw(corpora, backend.loaded.system.spec, SENTENCES)
    collector = Collector(backend, sample, VECTORS)
    requests = [
        Request("", collector.layers()[STATES], LINEAR, "source"),
        Request("", collector.forced(), LINEAR, "fixed target"),
    ]
    found = (run_probe(one, shared=False, control=False).source.value for one in requests)
    return ", ".join(f"{value:.0%}" for value in found)


def compare(name: str, run: Path, steps: int, settings: dict[str, Any]) -> None:
    # Without validation text, the time is that of training alone.
    settings = settings | {"train.steps": steps, "data.valid": []}
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    start = time.perf_counter()
    _tfnmt("train", CONFIG, "--run", run, *options)
    seconds = time.perf_counter() - start
    results = json.loads(
        _tfnmt("evaluate", run, "--data", CONFIG, "--split=valid", "--beam=1", "--json")
    )
    untrained = [p for p in results["pairs"] if p["zero_shot"] and p["source"] != p["target"]]
    direct, pivot, retrieval = (
        fmean(pair[figure] for pair in untrained) for figure in ("bleu", "pivot_bleu", "retrieval")
    )
    print(
        f"| {name} | {steps} | {seconds:.0f} s | {results['trained_bleu']:.1f} | {direct:.1f} | "
        f"{pivot:.1f} | {direct / pivot:.2f} | {retrieval:.0%} | {_source_probe(run)} |",
        flush=True,
    )


def main(steps: int = STEPS) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    write_halves()
    print(
        "| Objective | Steps | Time | Trained | de↔fr direct | Pivot | Ratio | Retrieval | Probe |"
    )
    print("|---" * 9 + "|")
    for number, (name, (cost, settings)) in enumerate(OBJECTIVES.items()):
        compare(name, FOLDER / str(number), round(steps / cost), settings)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
