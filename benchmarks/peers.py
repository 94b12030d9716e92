"""`make bench`: tfnmt beside OpenNMT-tf, Marian, CTranslate2 and transformers. Prints Markdown.

The arguments name the parts to run. Without any, all run.
"""

import logging
import sys

from benchmarks.gateway import compare_with_offline
from benchmarks.published import compare_t5
from benchmarks.training import compare_gru, compare_small, compare_tiny
from benchmarks.translating import compare_translation

PARTS = {
    "tiny": compare_tiny,
    "small": compare_small,
    "gru": compare_gru,
    "translating": compare_translation,
    "t5": compare_t5,
    "gateway": compare_with_offline,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        raise SystemExit(f"The parts are {', '.join(PARTS)}, and not {', '.join(unknown)}.")
    logging.getLogger("tfnmt").setLevel(logging.ERROR)  # half-trained decoders overrun
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
