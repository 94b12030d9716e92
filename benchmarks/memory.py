"""Time and peak memory of a translation memory of generated text. Prints a Markdown table.

Usage: python -m benchmarks.memory
"""

import resource
import time
from collections.abc import Callable
from itertools import islice

import tfnmt
from benchmarks.markdown import print_heading, print_row
from benchmarks.scale import FOLDER, generate
from tfnmt.formats.lines import stream_lines
from tfnmt.text.segments import Segment

PAIRS, LOOKUPS = 1_000_000, 1000
SAMPLE = 50  # rows of real language, since a memory checks its first ones
DIRECTION = "en", "de"


def measure(title: str, work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print_row(title, f"{time.perf_counter() - start:.2f} s", f"{gigabytes:.2f} GB")


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    sources, targets = (generate(code, PAIRS) for code in DIRECTION)
    with (table := FOLDER / "memory.tsv").open("w", encoding="utf-8") as file:
        file.write("The dog runs across the meadow.\tDer Hund läuft über die Wiese.\n" * SAMPLE)
        rows = zip(stream_lines(sources), stream_lines(targets), strict=True)
        file.writelines(f"{source}\t{target}\n" for source, target in rows)
    memory = tfnmt.Memory(table)
    known = [Segment.of([line]) for line in islice(stream_lines(sources), LOOKUPS)]
    changed = [one.with_text(f"new {one.text}") for one in known]
    print_heading("Work", "Wall time", "Peak memory")
    measure(f"Load {PAIRS:,} pairs", lambda: memory.load(*DIRECTION))
    measure(f"{LOOKUPS:,} exact matches", lambda: [memory.exact(one, DIRECTION) for one in known])
    measure("The first near match, with its index", lambda: memory.near(changed[0], DIRECTION))
    measure(f"{LOOKUPS:,} near matches", lambda: [memory.near(one, DIRECTION) for one in changed])


if __name__ == "__main__":
    main()
