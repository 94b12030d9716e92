"""`make bench-scale`: time and peak memory on much text. Prints a Markdown table.

Usage: python -m benchmarks.scale [start] [generated]. `start` needs real corpora in data/.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

from benchmarks.markdown import print_heading, print_row
from tfnmt.runs.checkpoints import Checkpoints
from tfnmt.runs.folder import CHECKPOINTS

FOLDER = Path("build/bench/scale")
PAIRS = 4_000_000
LINES = 100_000  # to translate
LANGUAGES = ["cs", "de", "en", "es", "fi", "fr", "it", "nl", "ro", "tr"]
_WORDS, _CHUNK = 100_000, 20_000


def generate(language: str, sentences: int) -> Path:
    """Random words with Zipf's frequencies: 5 to 35 in a sentence, the same in each language."""
    rng, lengths = np.random.default_rng(list(language.encode())), np.random.default_rng(0)
    letters = np.array(list(ascii_lowercase + "äéş"))
    sizes = np.sort(rng.integers(2, 11, _WORDS))
    words = np.array(["".join(rng.choice(letters, size)) for size in sizes], object)
    path = FOLDER / f"{sentences}.{language}"
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, sentences, _CHUNK):
            counts = lengths.integers(5, 36, min(_CHUNK, sentences - start))
            drawn = words[(_WORDS ** rng.random(counts.sum())).astype(int) - 1]
            file.writelines(" ".join(one) + ".\n" for one in np.split(drawn, counts.cumsum()[:-1]))
    return path.resolve()


def measure(
    title: str,
    *arguments: str | Path,
    source: Path | None = None,
    until: Callable[[], bool] | None = None,
) -> None:
    """Run tfnmt to its end, or stop it once `until` holds."""
    command = [Path(sys.executable).with_name("tfnmt"), *arguments]
    began = time.perf_counter()
    with (FOLDER / "log").open("a") as log, Path(source or os.devnull).open() as lines:
        process = subprocess.Popen(command, stdin=lines, stdout=subprocess.DEVNULL, stderr=log)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if until and until():
                break
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        os.kill(process.pid, signal.SIGTERM)
        _, status, usage = os.wait4(process.pid, 0)
    if not (until() if until else status == 0):
        raise SystemExit(f"{title} failed. See {FOLDER / 'log'}.")
    print_row(title, f"{seconds:.0f} s", f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB")


def next_step(title: str, config: Path) -> None:
    """Until one more step is on disk."""
    run = FOLDER / config.stem
    checkpoints = Checkpoints(run / CHECKPOINTS)
    known = set(checkpoints.steps())
    options = ["--run", str(run), "--set", "train.checkpoint_every=1"]
    measure(title, "train", config, *options, until=lambda: bool({*checkpoints.steps()} - known))


def train(title: str, name: str, corpora: list[dict[str, Any]], steps: int) -> None:
    config = FOLDER / f"{name}.json"
    # An untrained decoder seldom stops, so its outputs are kept short.
    settings = {"model.size": "tiny", "train.steps": steps, "search.length_ratio": 0.01}
    config.write_text(json.dumps({"data": {"train": corpora}} | settings, default=str))
    measure(title, "train", config, "--run", FOLDER / name)


def start() -> None:
    europarl = Path("configs/europarl.yaml")
    measure("Check Europarl", "check", europarl)
    next_step("Step 1 on the office corpus", Path("configs/office.yaml"))
    next_step("Step 1 on Europarl, with cleaning", europarl)
    next_step("The next step of that run, resumed", europarl)


def generated() -> None:
    for pairs in (PAIRS // 10, PAIRS):
        corpus = {"files": {code: generate(code, pairs) for code in ("en", "de")}}
        train(f"Prepare {pairs:,} pairs and train 10 steps", str(pairs), [corpus], 10)
        measure(f"Check {pairs:,} pairs", "check", FOLDER / f"{pairs}.json")
    files = {code: generate(code, 10_000) for code in LANGUAGES}
    corpora = [{"files": {code: files[code] for code in pair}} for pair in combinations(files, 2)]
    train("Prepare 10 languages, 45 corpora of 10,000 pairs, and train a step", "many", corpora, 1)
    for lines in (LINES // 10, LINES):
        options = ["--from", "en", "--to", "de", "--beam", "1"]
        source = generate("en", lines)
        measure(f"Translate {lines:,} lines", "translate", FOLDER / "many", *options, source=source)


def main(parts: list[str]) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    print_heading("Command", "Wall time", "Peak memory")
    for part in (start, generated):
        if part.__name__ in parts or not parts:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
