"""CTranslate2: `MODEL SOURCE OUT`."""

import os
import sys

import ctranslate2

from benchmarks.workers import reports


def main(model: str, source: str, out: str) -> None:
    # A batch on each core is its fastest way.
    translator = ctranslate2.Translator(
        model, compute_type="float32", inter_threads=len(os.sched_getaffinity(0)), intra_threads=1
    )

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate_batch(
            [line.split(" ") for line in lines],
            max_batch_size=reports.BATCH,
            beam_size=reports.BEAM,
        )
        return [" ".join(result.hypotheses[0]) for result in results]

    reports.translate_until_stopped(translate, source, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
