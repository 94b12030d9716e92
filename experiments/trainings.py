"""Trainings that are compared. Short ones have a core each, and run side by side."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.markdown import print_heading, print_row
from tfnmt.runtime import cores

Row = TypeVar("Row")
Settings = dict[str, Any]


def tfnmt(run: Path, *arguments: str | Path, threads: int = 1) -> bytes:
    """What a command prints. Its log is kept beside `run`."""
    command = [Path(sys.executable).with_name("tfnmt"), *arguments]
    environment = os.environ | {"TFNMT_THREADS": str(threads)}
    with run.with_name(f"{run.name}.log").open("a") as log:
        return subprocess.check_output(command, stderr=log, env=environment)


def set_options(settings: Settings) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def train(config: Path, run: Path, settings: Settings) -> float:
    """From the start. Gives the seconds that it took."""
    shutil.rmtree(run, ignore_errors=True)
    run.parent.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    tfnmt(run, "train", config, "--run", run, *set_options(settings))
    return time.perf_counter() - start


def print_table(columns: list[str], cells: Callable[[Row], list[str]], rows: Iterable[Row]) -> None:
    print_heading(*columns)
    with ThreadPoolExecutor(cores()) as threads:
        for row in threads.map(cells, rows):
            print_row(*row)
