"""Small systems and corpora for tests. All sample text in the tests is model-written."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from tfnmt.cli.phrasebook import phrasebook
from tfnmt.config import Settings, resolve
from tfnmt.config.loading import assign
from tfnmt.corpus.aligned import Column, Corpus
from tfnmt.runs.checkpoints import Checkpoints

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real data in ../shared")

PHRASES = phrasebook()
UNSEEN = PHRASES[-20:]
MARKUP = '</bdi><img src=x onerror="document.title=1"><script>document.title=1</script> &amp;'

SMALL = {
    "text.vocabulary_size": 400,
    "text.merges": 300,
    "model.width": 32,
    "model.transformer.encoder_layers": 1,
    "model.transformer.decoder_layers": 1,
    "model.transformer.heads": 2,
    "model.transformer.feed_forward": 32,
    "model.gru.embedding": 24,
    "model.gru.state": 16,
    "train.steps": 2,
    "train.batch_tokens": 256,
    "train.buckets": 1,
    "train.xla": False,
}
TRANSLATION_ONLY = {"objective.reconstruction": "none", "objective.distance": "none"}


def tree_of(settings):
    tree = {}
    assign(tree, settings)
    return tree


def small_config(settings=None):
    return resolve(Settings(tree_of(SMALL | (settings or {})), Path(), "test"))


def write_lines(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_corpus(folder, name, languages, phrases):
    folder.mkdir(parents=True, exist_ok=True)
    for code in languages:
        write_lines(folder / f"{name}.{code}", [getattr(phrase, code) for phrase in phrases])
    return {"files": {code: f"{name}.{code}" for code in languages}}


def write_config(folder, settings):
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(tree_of(SMALL | settings), sort_keys=False))
    return path


def through_english(folder):
    """en–de and en–fr to train on, and all three languages to test on."""
    return {
        "data.train": [
            write_corpus(folder, "a", ["en", "de"], PHRASES[:1000]),
            write_corpus(folder, "b", ["en", "fr"], PHRASES[1000:2000]),
        ],
        "data.test": [write_corpus(folder, "test", ["en", "de", "fr"], UNSEEN)],
    }


def one_way(folder):
    """en→de alone: the cheapest system to train."""
    corpus = write_corpus(folder, "a", ["en", "de"], PHRASES[:300]) | {"directions": ["en-de"]}
    return TRANSLATION_ONLY | {"data.train": [corpus]}


def randomize(module, seed=0, scale=0.3):
    """Gains of 1 and biases of 0 would hide mistakes."""
    rng = np.random.default_rng(seed)
    for variable in module.weights:
        variable.assign(rng.normal(variable.path.endswith("gain"), scale, variable.shape))
    return module


def log_softmax(x):
    x = x - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def python(*arguments, stdin="", **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, **options)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def text_of(corpus):
    return {code: list(column) for code, column in corpus.columns.items()}


def corpus_of(text, directions, name="test"):
    return Corpus(name, {code: Column(lines) for code, lines in text.items()}, list(directions))


def newest(run):
    return Checkpoints(run / "checkpoints").newest()


def updates_of(run):
    """For each module, how often its parts were updated."""
    found = {}
    for part, count in newest(run).progress.updates.items():
        found.setdefault(part.partition("/")[0], set()).add(count)
    return found
