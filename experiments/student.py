"""A student beside its teacher on IWSLT17's dev2010, both in int8: BLEU, and lines a second.

Usage: python -m experiments.student RUN [TEACHER]. The text is in data/iwslt17. Prints Markdown.
"""

import logging
import sys
import tempfile
import time
from itertools import permutations
from pathlib import Path
from statistics import fmean

import sacrebleu

import tfnmt
from benchmarks.markdown import print_heading, print_row
from tfnmt.corpus.reading import read_sides
from tfnmt.translation.translator import Translator

LANGUAGES = "en", "de", "ro"
# Mullov 2017's best system.
THESIS = {
    "en-de": 17.82,
    "en-ro": 14.75,
    "de-en": 23.21,
    "de-ro": 9.65,
    "ro-en": 22.85,
    "ro-de": 11.87,
}


def _measured(
    model: Translator, source: str, target: str, beam: int, via: str | None = None
) -> tuple[float, float]:
    """BLEU, and lines a second once the model is loaded."""
    stem = f"data/iwslt17/IWSLT17.TED.dev2010.{source}-{target}"
    sides = read_sides({code: Path(f"{stem}.{code}.xml") for code in (source, target)})
    lines, references = list(sides[source]), list(sides[target])
    model.translate(lines[:2], source, target)
    start = time.perf_counter()
    outputs = model.translate(lines, source, target, beam=beam, via=via)
    speed = len(lines) / (time.perf_counter() - start)
    return sacrebleu.corpus_bleu(outputs, [references]).score, speed


def _compare(student: Translator, teacher: Translator) -> None:
    ways = list(permutations(LANGUAGES, 2))
    print_heading("BLEU", *(f"{source}→{target}" for source, target in ways), "Mean")
    rows = {"The thesis": [THESIS["-".join(way)] for way in ways]}
    for beam in (1, 4):
        rows[f"Student, beam {beam}"] = [_measured(student, *way, beam)[0] for way in ways]
    for name, scores in rows.items():
        print_row(name, *(f"{score:.1f}" for score in (*scores, fmean(scores))))
    print_heading("Through English", "de→ro", "ro→de")
    for beam in (1, 4):
        pivots = (
            _measured(student, x, y, beam, via="en")[0] for x, y in permutations(("de", "ro"))
        )
        print_row(f"Student, beam {beam}", *(f"{score:.1f}" for score in pivots))
    print_heading("en→de", "BLEU", "Lines a second")
    for name, model in (("Teacher", teacher), ("Student", student)):
        for beam in (1, 4):
            bleu, speed = _measured(model, "en", "de", beam)
            print_row(f"{name}, beam {beam}", f"{bleu:.1f}", f"{speed:.1f}")


def main(run: str, teacher: str = "hf://google-t5/t5-small") -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        tfnmt.export(run, folder, format="ctranslate2")
        _compare(tfnmt.load(folder), tfnmt.load(teacher))


if __name__ == "__main__":
    main(*sys.argv[1:])
