"""`make escolano`: the tables of Escolano et al. 2018, on 200,000 pairs of Europarl.

Usage: python -m experiments.escolano [SYSTEM...]. Prints Markdown tables, and draws a map for each
system. If it is stopped, the same command goes on from the last checkpoint.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from benchmarks.markdown import print_heading, print_row
from experiments.maps import draw_map, validation_sample
from experiments.trainings import Settings, set_options, tfnmt
from tfnmt.config import read_settings, resolve
from tfnmt.engines.inspection import STATES
from tfnmt.engines.opening import open_run
from tfnmt.engines.run import RunEngine
from tfnmt.evaluation.evaluate import evaluate_model
from tfnmt.evaluation.metrics import unit_rows
from tfnmt.evaluation.pair_figures import evaluated_run
from tfnmt.evaluation.results import PairResult
from tfnmt.files import read_if_whole, write_record
from tfnmt.probes.accuracy import Request, run_probe
from tfnmt.probes.classifier import LINEAR
from tfnmt.probes.collecting import Collector
from tfnmt.probes.probe import VECTORS
from tfnmt.probes.sample import Sample
from tfnmt.reporting.exhibits import NEIGHBORS
from tfnmt.runtime import cores
from tfnmt.translation.translator import Translator

FOLDER = Path("build/escolano").resolve()
CONFIGS = Path("configs/escolano2018")
PAIRS = 200_000


class System(NamedTuple):
    title: str
    config: str
    has_our_objective: bool = False  # in place of the config's


SYSTEMS = {
    "transformer": System("Transformer", "transformer"),
    "transformer-dvq": System("Transformer + DVQ", "transformer-dvq"),
    "correlation": System("Universal + correlation", "correlation"),
    "maximum": System("Universal + maximum", "maximum"),
    "correlation-dvq": System("Universal + DVQ + correlation", "correlation-dvq"),
    "maximum-dvq": System("Universal + DVQ + maximum", "maximum-dvq"),
    "ours": System("Our default objective", "correlation", has_our_objective=True),
}
_OUR_OBJECTIVE = {"objective": {}, "train.tied": True}
# The steps make less than one pass over the text, so dropout would have nothing to prevent.
_TRAINING = {
    "model.transformer.dropout": 0,
    "train.optimizer": "muon",
    "train.learning_rate": 0.01,
    "train.schedule": "linear",
    "train.steps": 3000,
    "train.batch_tokens": 1024,
    "train.checkpoint_every": 250,
    "train.validate_every": 1500,
    "train.probes": False,
}


class Figures(BaseModel):
    pairs: list[PairResult]  # into French, and into English
    probes: list[float]  # of the source language: a linear one, and one with a hidden layer
    own_neighbors: float


def _europarl() -> Settings:
    data = resolve(read_settings("configs/europarl.yaml")).data
    splits = data.model_dump(mode="json", include={"train", "valid", "test"}, exclude_unset=True)
    return {"data": splits, "data.train.0.limit": PAIRS}


def train(system: System, run: Path) -> None:
    objective = _OUR_OBJECTIVE if system.has_our_objective else {}
    options = set_options(_europarl() | _TRAINING | objective)
    tfnmt(run, "train", CONFIGS / f"{system.config}.yaml", "--run", run, *options, threads=cores())


def own_neighbors(engine: RunEngine, sample: Sample) -> float:
    """The share of a sentence's nearest others that are in its language. UMAP draws from these."""
    model = Translator(engine, warn=False)
    parts = [model.embed(list(sample.texts(code).values()), code) for code in sample.languages]
    languages = np.repeat(sample.languages, list(map(len, parts)))
    vectors = unit_rows(np.concatenate(parts))
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = np.argsort(-cosines, 1)[:, :NEIGHBORS]
    return float(np.mean(languages[nearest] == languages[:, None]))


def measure(system: System, run: Path) -> Figures:
    engine = open_run(run, "last", beam=1)
    evaluation = evaluate_model(evaluated_run(engine), "test", None, raw=True, reuse=True)
    pairs = {(pair.source, pair.target): pair for pair in evaluation.pairs}
    sample = validation_sample(engine)
    states = Collector(engine, sample, VECTORS).layers()[STATES]
    requests = (Request("", states, kind, "source") for kind in (LINEAR, "relu"))
    draw_map(engine, sample, run.with_suffix(".png"), system.title, inches=(4, 4))
    return Figures(
        pairs=[pairs["en", "fr"], pairs["fr", "en"]],
        probes=[run_probe(one, shared=False, control=False).source.value for one in requests],
        own_neighbors=own_neighbors(engine, sample),
    )


def figures_of(name: str) -> Figures:
    run, kept = FOLDER / name, FOLDER / f"{name}.json"
    if not (figures := read_if_whole(kept, Figures)):
        print(f"{SYSTEMS[name].title}: see {run}.log.", file=sys.stderr)
        train(SYSTEMS[name], run)
        figures = measure(SYSTEMS[name], run)
        write_record(kept, figures)
    return figures


def print_tables(systems: dict[str, Figures]) -> None:
    print_heading("System", "en→fr", "fr→en", "Autoencoding: fr, en", "A-T: fr, en")
    for title, (into_french, into_english) in ((t, one.pairs) for t, one in systems.items()):
        print_row(
            title,
            f"{into_french.bleu:.1f}",
            f"{into_english.bleu:.1f}",
            f"{into_french.autoencoding_bleu:.1f}, {into_english.autoencoding_bleu:.1f}",
            f"{into_french.a_t_bleu:.1f}, {into_english.a_t_bleu:.1f}",
        )
    print_heading("System", "Linear probe", "Hidden layer", "Own neighbours", "Retrieval")
    for title, figures in systems.items():
        retrieval = np.mean([pair.retrieval for pair in figures.pairs])
        shares = [*figures.probes, figures.own_neighbors, retrieval]
        print_row(title, *(f"{share:.1%}" for share in shares))


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SYSTEMS):
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}. The systems: {', '.join(SYSTEMS)}.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    print_tables({SYSTEMS[name].title: figures_of(name) for name in names})


if __name__ == "__main__":
    main(sys.argv[1:] or list(SYSTEMS))
