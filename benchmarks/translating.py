"""Our ways of translating beside CTranslate2 alone, all on the same weights."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import sacrebleu
from sacrebleu.metrics import BLEUScore

from benchmarks.markdown import print_heading, print_row
from benchmarks.task import WORK, emptied
from benchmarks.texts import multi30k, write_lines
from benchmarks.toolkits import worker
from benchmarks.turns import Contender, ratio, spread, take_turns
from benchmarks.workers.reports import BEAM
from tfnmt.formats.lines import read_lines

TENSORFLOW, FLOAT32, INT8 = "tensorflow", "float32", "int8"
_FORMATS = {
    TENSORFLOW: [],
    FLOAT32: ["--format=ctranslate2", "--quantization=float32"],
    INT8: ["--format=ctranslate2"],
}
_TFNMT = Path(sys.executable).with_name("tfnmt")
_CONFIG = Path(__file__).with_name("translating.yaml")


class Way(NamedTuple):
    name: str
    export: str
    peer: "Way | None" = None  # a way that has none is CTranslate2 alone
    beam: int | None = BEAM
    raw: bool = False


_ALONE = Way("CTranslate2 alone, float32", FLOAT32)
_ALONE_IN_INT8 = Way("CTranslate2 alone, int8", INT8)
WAYS = {
    "tensorflow": Way("tfnmt, TensorFlow", TENSORFLOW, _ALONE),
    "tensorflow_raw": Way("tfnmt, TensorFlow, raw", TENSORFLOW, _ALONE, raw=True),
    "float32": Way("tfnmt, CTranslate2, float32", FLOAT32, _ALONE),
    "int8": Way("tfnmt, CTranslate2, int8", INT8, _ALONE_IN_INT8),
    "defaults": Way("tfnmt, CTranslate2, defaults", INT8, _ALONE_IN_INT8, beam=None),
}


class Model(NamedTuple):
    """Trained for long enough to write sentences."""

    size: str
    steps: int
    batch_tokens: int
    sentences: int  # of the test set
    passes: int  # over them; the first is not timed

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


MODELS = {
    "tiny": Model("tiny", steps=1000, batch_tokens=1024, sentences=1000, passes=8),
    "small": Model("small", steps=400, batch_tokens=2048, sentences=1000, passes=4),
}


class Exports:
    """A model in the formats that `ways` and their peers need, and sentences to translate."""

    def __init__(self, model: Model, ways: Iterable[Way]) -> None:
        run, text = model.trained(), multi30k("test")
        self._folder = emptied(WORK / f"translating-{run.name}")
        self._ways = list(dict.fromkeys(one for way in ways for one in (way.peer or way, way)))
        self._passes = model.passes
        self._sources, self._references = (text[code][: model.sentences] for code in ("en", "de"))
        write_lines(self._folder / "source.en", self._sources)
        for export in dict.fromkeys(way.export for way in self._ways):
            self._tfnmt("export", run, "--out", self._folder / export, *_FORMATS[export])

    def _tfnmt(self, *arguments: str | Path, text: str = "") -> None:
        with (self._folder / "log").open("a") as log:
            command = [_TFNMT, *arguments]
            subprocess.run(command, input=text.encode(), stdout=log, stderr=log, check=True)

    def _outputs(self, way: Way) -> Path:
        return self._folder / f"{way.name}.de"

    def race(self) -> dict[Way, Contender]:
        """A turn is one pass over the sentences."""
        contenders = {}
        for way in self._ways:
            files = self._folder / way.export, self._folder / "source.en", self._outputs(way)
            if not way.peer:
                command = worker("ctranslate", *files)
            else:
                options = json.dumps({"beam": way.beam, "raw": way.raw})
                command = worker("ours", "translator", *files, options)
            contenders[way] = Contender(command, self._folder / "log")
        take_turns(list(contenders.values()), self._passes)
        return contenders

    def bleu(self, way: Way) -> BLEUScore:
        """Of its outputs in the race."""
        return sacrebleu.corpus_bleu(read_lines(self._outputs(way)), [self._references])

    def first_sentence(self, export: str) -> tuple[float, float]:
        """The seconds of `tfnmt translate` with one line, and those ÷ importing TensorFlow's."""
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import tensorflow"], check=True, capture_output=True)
        imported, folder = time.perf_counter(), self._folder / export
        self._tfnmt("translate", folder, "--from=en", "--to=de", text=self._sources[0])
        seconds = time.perf_counter() - imported
        return seconds, seconds / (imported - start)


def _compare(model: Model) -> None:
    exports = Exports(model, WAYS.values())
    contenders = exports.race()
    print_heading(f"`{model.size}`", "Sentences/s", "÷ CTranslate2 alone", "BLEU", "Words")
    for way, contender in contenders.items():
        compared = ratio(contender, contenders[way.peer]) if way.peer else ""
        bleu = exports.bleu(way)
        quality = f"{bleu.score:.1f}", f"{bleu.sys_len:,}"
        print_row(way.name, f"{contender.speed:,.0f}", compared, *quality)
    print_heading("First sentence", "Time", "÷ importing TensorFlow")
    for export in (TENSORFLOW, INT8):
        seconds, shares = zip(*(exports.first_sentence(export) for _ in range(3)), strict=True)
        print_row(export, f"{statistics.median(seconds):.1f} s", spread(list(shares)))


def compare_translation() -> None:
    for model in MODELS.values():
        _compare(model)
