"""Processes that take turns on the machine, so that a slow minute slows them all."""

import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple


class Mark(NamedTuple):
    """The end of a turn."""

    step: int
    units: int  # tokens or sentences in this turn
    seconds: float  # of the contender's own turns so far


def read_report(line: str) -> tuple[int, int] | None:
    found = re.fullmatch(r"@ (\d+) (\d+)\n", line)
    return (int(found[1]), int(found[2])) if found else None


@dataclass
class Contender:
    """A turn lasts until the command prints a line in which `read` finds a step and units."""

    command: Sequence[str | Path]
    log: Path
    read: Callable[[str], tuple[int, int] | None] = read_report
    marks: list[Mark] = field(default_factory=list)
    _process: subprocess.Popen[str] | None = None

    def take_turn(self) -> bool:
        """False if the command has ended instead."""
        before = self.marks[-1].seconds if self.marks else 0
        start = time.perf_counter()
        if self._process is None:
            self._process = subprocess.Popen(
                self.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
            )
        self._process.send_signal(signal.SIGCONT)
        with self.log.open("a", encoding="utf-8") as log:
            for line in self._process.stdout or ():
                log.write(line)
                if found := self.read(line):
                    self._process.send_signal(signal.SIGSTOP)
                    self.marks.append(Mark(*found, before + time.perf_counter() - start))
                    return True
        if self._process.wait():
            raise SystemExit(f"A contender failed. Its output is in {self.log}.")
        return False

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()

    @property
    def speeds(self) -> list[float]:
        """Units a second, in each turn after the first, which starts up and compiles."""
        return [b.units / (b.seconds - a.seconds) for a, b in pairwise(self.marks)]

    @property
    def speed(self) -> float:
        return statistics.median(self.speeds)

    @property
    def start_up(self) -> float:
        """The seconds that the first turn took beyond its work."""
        return self.marks[0].seconds - self.marks[0].units / self.speed


def take_turns(contenders: Sequence[Contender], rounds: int) -> None:
    """Go round until all have ended, `rounds` times at most."""
    running = list(contenders)
    try:
        while running and len(running[0].marks) < rounds:
            running = [contender for contender in running if contender.take_turn()]
    finally:
        for contender in running:
            contender.stop()


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"


def ratios(ours: Contender, theirs: Contender) -> list[float]:
    """Of their speeds, in the rounds that both ran in."""
    return [a / b for a, b in zip(ours.speeds, theirs.speeds, strict=False)]


def ratio(ours: Contender, theirs: Contender) -> str:
    return spread(ratios(ours, theirs))
