"""CTranslate2 alone, on the weights of one of our exports: `EXPORT SOURCE OUT`.

The text is cut into pieces beforehand, and only the first pass is put together again.
"""

import sys
import tempfile
from itertools import chain, count
from pathlib import Path
from typing import Any

import ctranslate2

from benchmarks.texts import write_lines
from benchmarks.workers import reports
from tfnmt.decoding.limits import length_limit
from tfnmt.engines.ctranslate.assembling import assemble
from tfnmt.engines.ctranslate.stored import StoredModule
from tfnmt.engines.manifest import read_manifest
from tfnmt.runtime import chains, cores


def main(export: str, source: str, out: str) -> None:
    manifest = read_manifest(Path(export))
    encoder, decoder = (
        StoredModule(Path(export, one, "1")) for one in ("encoder-en", "decoder-de")
    )
    reading, writing = encoder.vocabulary, decoder.vocabulary
    with tempfile.TemporaryDirectory() as folder:
        assemble([encoder, decoder], manifest, Path(folder))
        threads = {"inter_threads": chains(), "intra_threads": cores() // chains()}
        translator = ctranslate2.Translator(folder, **threads)
    lines = Path(source).read_text("utf-8").splitlines()
    tokens = [list(map(str, [*reading.encode(line, "en"), reading.spec.end])) for line in lines]
    order = sorted(range(len(tokens)), key=lambda row: -len(tokens[row]))

    def start(rows: list[int]) -> list[Any]:
        """With our limit on the length, so that a loop costs no more than it would cost us."""
        limit = int(length_limit(len(tokens[rows[0]]), manifest.search))
        return translator.translate_batch(
            [tokens[row] for row in rows],
            beam_size=reports.BEAM,
            max_decoding_length=limit,
            asynchronous=True,
        )

    for number in count(1):
        started = [start(order[i : i + reports.BATCH]) for i in range(0, len(order), reports.BATCH)]
        results = dict(zip(order, (one.result() for one in chain(*started)), strict=True))
        if number == 1:
            outputs = (
                writing.decode(list(map(int, results[row].hypotheses[0])))
                for row in sorted(results)
            )
            write_lines(Path(out), outputs)
        reports.report(number, len(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
