"""Our ways of translating beside CTranslate2 alone, all on the same weights."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import sacrebleu

from benchmarks.markdown import print_heading, print_row
from benchmarks.task import WORK, emptied, multi30k, write_lines
from benchmarks.toolkits import worker
from benchmarks.turns import Contender, ratio, spread, take_turns
from tfnmt.corpus.lines import read_lines

ALONE, TENSORFLOW, FLOAT32, INT8 = "ctranslate2", "tensorflow", "engine-float32", "engine-int8"
_NAMES = {
    ALONE: "CTranslate2 alone, float32",
    TENSORFLOW: "tfnmt, TensorFlow",
    FLOAT32: "tfnmt, CTranslate2",
    INT8: "tfnmt, CTranslate2, int8",
}
_FORMATS = {
    TENSORFLOW: [],
    FLOAT32: ["--format=ctranslate2"],
    INT8: ["--format=ctranslate2", "--quantization=int8"],
}
_TFNMT = Path(sys.executable).with_name("tfnmt")
_CONFIG = Path(__file__).with_name("translating.yaml")


class Model(NamedTuple):
    """Trained for long enough to write sentences."""

    size: str
    steps: int
    batch_tokens: int
    sentences: int  # of the test set

    def trained(self) -> Path:
        """The run is kept, and an unfinished one goes on."""
        run = WORK.with_name("models") / f"{self.size}-{self.steps}"
        settings = {
            "model.size": self.size,
            "train.steps": self.steps,
            "train.batch_tokens": self.batch_tokens,
        }
        options = [f"--set={key}={value}" for key, value in settings.items()]
        subprocess.run([_TFNMT, "train", _CONFIG, "--run", run, *options], check=True)
        return run


MODELS = [
    Model("tiny", steps=1000, batch_tokens=1024, sentences=1000),
    Model("small", steps=400, batch_tokens=2048, sentences=1000),
    Model("base", steps=100, batch_tokens=1024, sentences=500),
]


class Exports:
    """A run in each format, and the first `sentences` of a split for them to translate."""

    def __init__(self, run: Path, sentences: int, split: str = "test") -> None:
        self._folder, text = emptied(WORK / f"translating-{run.name}"), multi30k(split)
        self._sources, self._references = text["en"][:sentences], text["de"][:sentences]
        write_lines(self._folder / "source.en", self._sources)
        for way, options in _FORMATS.items():
            self._tfnmt("export", run, "--out", self._folder / way, *options)

    def _tfnmt(self, *arguments: str | Path, text: str = "") -> None:
        with (self._folder / "log").open("a") as log:
            command = [_TFNMT, *arguments]
            subprocess.run(command, input=text.encode(), stdout=log, stderr=log, check=True)

    def race(self, passes: int) -> dict[str, Contender]:
        """A turn is one pass over the sentences."""
        contenders = {}
        for way in _NAMES:
            files = self._folder / "source.en", self._folder / f"{way}.de"
            if way == ALONE:
                command = worker("ctranslate", self._folder / FLOAT32, *files)
            else:
                command = worker("ours", "translator", self._folder / way, *files)
            contenders[way] = Contender(command, self._folder / "log")
        take_turns(list(contenders.values()), passes)
        return contenders

    def bleu(self, way: str) -> float:
        """Of its outputs in the race."""
        outputs = read_lines(self._folder / f"{way}.de")
        return sacrebleu.corpus_bleu(outputs, [self._references]).score

    def first_sentence(self, way: str) -> float:
        """The seconds that `tfnmt translate` takes with one line."""
        start = time.perf_counter()
        self._tfnmt("translate", self._folder / way, "--from=en", "--to=de", text=self._sources[0])
        return time.perf_counter() - start


def _compare(model: Model) -> None:
    exports = Exports(model.trained(), model.sentences)
    contenders = exports.race(passes=4)
    starts = [{way: exports.first_sentence(way) for way in _FORMATS} for _ in range(3)]
    print_heading(f"`{model.size}`", "Sentences/s", "Ratio", "BLEU", "First sentence", "Ratio")
    for way, contender in contenders.items():
        speed_ratio, start, start_ratio = "", "", ""
        if way != ALONE:
            speed_ratio = ratio(contender, contenders[ALONE])
            start = f"{statistics.median(one[way] for one in starts):.1f} s"
        if way in (FLOAT32, INT8):
            start_ratio = spread([one[way] / one[TENSORFLOW] for one in starts])
        speed, bleu = f"{contender.speed:,.0f}", f"{exports.bleu(way):.1f}"
        print_row(_NAMES[way], speed, speed_ratio, bleu, start, start_ratio)


def compare_translation() -> None:
    for model in MODELS:
        _compare(model)
