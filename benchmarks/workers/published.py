"""t5-small into German on one of several programs, a pass for each turn: `KIND MODEL SOURCE`.

The peers get their lines sorted by length, as ours sorts them. The kind `nllb` only makes a model.
"""

import itertools
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.workers import reports

PREFIX = "translate English to German: "
TOKENIZER, BATCH = "google-t5/t5-small", 32

Translate = Callable[[list[str]], object]


def _batches(lines: list[str]) -> list[list[str]]:
    ordered = [PREFIX + line for line in sorted(lines, key=len, reverse=True)]
    return [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]


def _transformers(name: str) -> Translate:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)

    def translate(batch: list[str]) -> list[str]:
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        found = model.generate(
            **inputs, num_beams=reports.BEAM, max_new_tokens=256, early_stopping=True
        )
        return tokenizer.batch_decode(found, skip_special_tokens=True)

    return lambda lines: list(map(translate, _batches(lines)))


def _ctranslate2(folder: str) -> Translate:
    import ctranslate2
    import transformers

    from tfnmt.runtime import chains, cores

    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    model = ctranslate2.Translator(
        folder, inter_threads=chains(), intra_threads=cores() // chains()
    )

    def translate(lines: list[str]) -> list[str]:
        ids = tokenizer([PREFIX + line for line in lines]).input_ids
        tokens = list(map(tokenizer.convert_ids_to_tokens, ids))
        found = model.translate_batch(tokens, beam_size=reports.BEAM, max_batch_size=BATCH)
        return [tokenizer.convert_tokens_to_string(one.hypotheses[0]) for one in found]

    return translate


def _ours(name: str, beam: int | None = reports.BEAM) -> Translate:
    import tfnmt

    return partial(tfnmt.load(name).translate, source="en", target="de", beam=beam)


def _make_nllb(folder: Path) -> None:
    """Of the shape of nllb-200-distilled-600M, with made-up pieces."""
    import transformers
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

    pieces = ["<s>", "<pad>", "</s>", "<unk>", *"▁Adog.", *(f"▁w{n}" for n in range(255_991))]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.NllbTokenizer(
        vocabulary, extra_special_tokens=FAIRSEQ_LANGUAGE_CODES
    ).save_pretrained(folder)
    config = transformers.M2M100Config(vocab_size=256_206)
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(folder)


def main(kind: str, model: str, source: str) -> None:
    if kind == "nllb":
        _make_nllb(Path(model))
        return
    kinds: dict[str, Callable[[str], Translate]] = {
        "transformers": _transformers,
        "ctranslate2": _ctranslate2,
        "ours": _ours,
        "defaults": partial(_ours, beam=None),
    }
    translate = kinds[kind](model)
    lines = Path(source).read_text("utf-8").splitlines()
    for number in itertools.count(1):
        translate(lines)
        reports.report(number, len(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
