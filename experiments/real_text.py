"""`make real-text`: what a Multi30k run keeps of text that is no clean caption. Prints Markdown.

Usage: python -m experiments.real_text RUN [valid|test]. The spans and the names are model-written.
"""

import logging
import random
import re
import statistics
import string
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sacrebleu

import tfnmt
from benchmarks.markdown import print_columns
from benchmarks.texts import multi30k
from benchmarks.turns import spread
from tfnmt.corpus.splits import Split

DIRECTIONS = [("en", "de"), ("de", "en"), ("en", "fr"), ("fr", "en")]
SPANS = """4077719 12.03.2021 3.75 https://example.org/hund?id=7 info@example.org /usr/share/doc 🐕
    %s %1$d %{count} {name} {{user}} $(ARG1) %PRODUCTNAME""".split()  # noqa: SIM905
NAMES = """Heidelberg Trondheim Ouagadougou Valparaíso Tromsø Kaunas Bielefeld Nakamura Okonkwo
    Szymborska Lindqvist Fitzgerald Wollongong Thessaloniki Baumgartner Guadalajara Antananarivo
    Rovaniemi Carcassonne Middlesbrough""".split()  # noqa: SIM905
FROM = {"en": "from", "de": "aus", "fr": "de"}

Translate = Callable[[Sequence[str]], list[str]]


def _bleu(outputs: Sequence[str], references: Sequence[str], *, lowercase: bool = False) -> float:
    return sacrebleu.corpus_bleu(outputs, [references], lowercase=lowercase, force=True).score


def _with_spans(translate: Translate, lines: list[str], references: list[str]) -> list[float]:
    """One or two spans go between words, anywhere. They are taken out again before scoring."""
    rng, sources = random.Random(0), []
    chosen = [rng.sample(SPANS, rng.choice((1, 1, 2))) for _ in lines]
    for line, spans in zip(lines, chosen, strict=True):
        words = line.split()
        for span in spans:
            words.insert(rng.randrange(1, len(words)), span)
        sources.append(" ".join(words))
    outputs = list(zip(translate(sources), chosen, strict=True))
    kept = [output.count(span) == 1 for output, spans in outputs for span in spans]
    rest = [re.sub("|".join(map(re.escape, spans)), "", output) for output, spans in outputs]
    return [100 * statistics.fmean(kept), _bleu(rest, references)]


def _names_kept(translate: Translate, lines: list[str], language: str) -> float:
    names = [NAMES[number % len(NAMES)] for number in range(len(lines))]
    pairs = zip(lines, names, strict=True)
    outputs = translate([f"{line.rstrip('.')} {FROM[language]} {name}." for line, name in pairs])
    return 100 * statistics.fmean(map(str.__contains__, outputs, names))


def _in_fours(lines: list[str]) -> list[str]:
    return [" ".join(lines[start : start + 4]) for start in range(0, len(lines), 4)]


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(
    model: tfnmt.Translator, text: dict[str, list[str]], source: str, target: str
) -> dict[str, str]:
    lines, references = text[source], text[target]
    translate: Translate = partial(model.translate, source=source, target=target)
    raw = partial(model.translate, lines, source, target, raw=True)
    details = list(model.translate_with_details(lines, source, target))
    clean = [one.text for one in details]
    caseless = _bleu(clean, references, lowercase=True)
    kept, rest = _with_spans(translate, lines, references)
    figures = {
        "Clean: BLEU": f"{_bleu(clean, references):.1f}",
        "The same with `--raw`": f"{_bleu(raw(), references):.1f}",
        "Spans that come out once": f"{kept:.1f}%",
        "BLEU of the rest of those sentences": f"{rest:.1f}",
        "Unseen names that come out": f"{_names_kept(translate, lines, source):.1f}%",
    }
    changes: dict[str, Callable[[str], str]] = {
        "CAPITALS": str.upper,
        "Title Case": string.capwords,
        "no capitals, no full stop": lambda line: line.lower().rstrip("."),
    }
    for name, change in changes.items():
        ending = "." if "stop" in name else ""
        outputs = [output + ending for output in translate(list(map(change, lines)))]
        figures[f"{name} ÷ clean"] = f"{_bleu(outputs, references, lowercase=True) / caseless:.2f}"
    fours = _in_fours(references)
    together = _bleu(translate(_in_fours(lines)), fours) / _bleu(_in_fours(clean), fours)
    figures["Four sentences on a line ÷ clean"] = f"{together:.2f}"
    pairs = zip(clean, references, strict=True)
    chrf = [sacrebleu.sentence_chrf(output, [reference]).score for output, reference in pairs]
    confidence = [one.confidence for one in details]
    for name, values in {"sentence chrF": chrf, "length": list(map(len, lines))}.items():
        figures[f"Confidence and {name}: r"] = f"{np.corrcoef(confidence, values)[0, 1]:.2f}"
    found = statistics.fmean(code == source for code, _ in model.detect(lines))
    figures["`--from auto` is right"] = f"{found:.1%}"
    figures["Clean lines with a flag"] = f"{statistics.fmean(bool(d.flags) for d in details):.1%}"
    ratios = [_seconds(raw) / _seconds(partial(translate, lines)) for _ in range(5)]
    return figures | {"Speed ÷ `--raw`": spread(ratios)}


def main(run: str, split: Split = "test") -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    text = multi30k(split, FROM)
    model = tfnmt.load(run)
    print_columns({"→".join(way): measure(model, text, *way) for way in DIRECTIONS})


if __name__ == "__main__":
    main(*sys.argv[1:])  # type: ignore[arg-type]
