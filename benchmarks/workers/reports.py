"""How a worker tells the benchmark what it has done."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from pathlib import Path

BEAM, BATCH = 4, 32

Translate = Callable[[list[str]], list[str]]


def report(step: int, units: int) -> None:
    """`units` counts target tokens or sentences, since the last report."""
    print(f"@ {step} {units}", flush=True)


def in_sorted_batches(translate: Translate) -> Translate:
    """For a SavedModel, which leaves batching to its caller. Each core runs a batch."""

    def whole(lines: list[str]) -> list[str]:
        order = sorted(range(len(lines)), key=lambda row: len(lines[row]))
        batches = [
            [lines[row] for row in order[i : i + BATCH]] for i in range(0, len(order), BATCH)
        ]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            found = chain.from_iterable(threads.map(translate, batches))
        outputs = dict(zip(order, found, strict=True))
        return [outputs[row] for row in range(len(lines))]

    return whole


def translate_until_stopped(translate: Translate, source: str, out: str) -> None:
    lines = Path(source).read_text("utf-8").splitlines()
    for number in count(1):
        outputs = translate(lines)
        if number == 1:
            Path(out).write_text("".join(f"{line}\n" for line in outputs), "utf-8")
        report(number, len(lines))
