"""A published model's BLEU with our text handling and without, and how well omissions are flagged.

Usage: python -m experiments.published MODEL [valid|test] [EVERY], for every so many lines. The text
is in data/flores200 and data/wmt-en-LANGUAGE. Prints Markdown.
"""

import logging
import random
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import sacrebleu

import tfnmt
from benchmarks.markdown import print_heading, print_row
from tfnmt.formats.lines import read_lines
from tfnmt.text.checks import seems_short

DATA = Path("data")
TEXTS = {
    "valid": [("de", "wmt-en-de/newstest2013"), ("fr", "wmt-en-fr/newstest2013")],
    "test": [
        *((code, "flores200/devtest") for code in ("de", "fr", "ro")),
        ("de", "wmt-en-de/newstest2014"),
        ("fr", "wmt-en-fr/newstest2014"),
        ("ro", "wmt-en-ro/newstest2016"),
    ],
}
ALSO_RAW = ("newstest2013", "newstest2014")


def _bleu(outputs: Sequence[str], references: Sequence[str], rows: Sequence[int]) -> str:
    chosen = [outputs[row] for row in rows], [[references[row] for row in rows]]
    return f"{sacrebleu.corpus_bleu(*chosen).score:.2f}"


def _omissions(lines: list[str], outputs: list[str], target: str) -> list[str]:
    """Precision and recall. A run of 30 to 60% of the words is cut out of every other output."""
    rng, flagged = random.Random(0), ([], [])  # type: ignore[var-annotated]
    for row, (line, output) in enumerate(zip(lines, outputs, strict=True)):
        words = output.split()
        size = round(rng.uniform(0.3, 0.6) * len(words)) * (row % 2)
        start = rng.randint(0, len(words) - size)
        del words[start : start + size]
        flagged[row % 2].append(seems_short(line, " ".join(words), "en", target))
    wrongly, rightly = map(sum, flagged)
    return [f"{rightly / max(rightly + wrongly, 1):.0%}", f"{rightly / len(flagged[1]):.0%}"]


def main(name: str, split: str = "test", every: str = "1") -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    model = tfnmt.load(name)
    digits_and_flags = "With digits", "The same, raw", "As raw", "Flagged", "Precision", "Recall"
    print_heading("en→", "Text", "Lines", "BLEU", "Raw", *digits_and_flags)
    for target, stem in TEXTS[split]:
        lines, references = (
            read_lines(DATA / f"{stem}.{code}.gz")[:: int(every)] for code in ("en", target)
        )
        found = list(model.translate_with_details(lines, "en", target))
        outputs, rows = [one.text for one in found], range(len(lines))
        with_digits = [row for row in rows if re.search(r"\d", lines[row])]
        cells = [
            _bleu(outputs, references, rows),
            "",
            _bleu(outputs, references, with_digits),
            "",
            "",
        ]
        if stem.endswith(ALSO_RAW) and (every == "1" or split == "valid"):
            raw = model.translate(lines, "en", target, raw=True)
            cells[1], cells[3] = (_bleu(raw, references, own) for own in (rows, with_digits))
            cells[4] = f"{sum(map(str.__eq__, outputs, raw)) / len(lines):.1%}"
        flagged = f"{sum(bool(one.flags) for one in found) / len(lines):.1%}"
        print_row(
            target, stem, str(len(lines)), *cells, flagged, *_omissions(lines, outputs, target)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
