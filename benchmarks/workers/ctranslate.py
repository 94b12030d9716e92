"""CTranslate2 alone, on the weights of one of our exports: `EXPORT SOURCE OUT`.

The text is cut into pieces beforehand, and only the first pass is put together again.
"""

import sys
from itertools import count
from pathlib import Path

from benchmarks.workers import reports
from tfnmt.manifest import read_manifest
from tfnmt.translation.ctranslate.assembling import assemble_pair
from tfnmt.translation.ctranslate.vocabulary import Vocabulary


def main(export: str, source: str, out: str) -> None:
    manifest = read_manifest(Path(export))
    folders = [Path(export, model, "1") for model in ("encoder-en", "decoder-de")]
    reading, writing = (Vocabulary(folder, manifest.max_length) for folder in folders)
    translator = assemble_pair(folders[0], folders[1], quantization=None)
    lines = Path(source).read_text("utf-8").splitlines()
    tokens = [list(map(str, [*reading.encode(line)[0], reading.spec.end])) for line in lines]
    for number in count(1):
        found = translator.translate_batch(
            tokens, max_batch_size=reports.BATCH, beam_size=reports.BEAM
        )
        if number == 1:
            outputs = (writing.decode(list(map(int, one.hypotheses[0]))) for one in found)
            Path(out).write_text("".join(f"{line}\n" for line in outputs), "utf-8")
        reports.report(number, len(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
