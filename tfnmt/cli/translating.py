"""The commands that put text through a model."""

import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import tfnmt
from tfnmt.cli.options import (
    AsJson,
    BatchSize,
    Beam,
    Checkpoint,
    Ensemble,
    Glossary,
    LengthPenalty,
    Memories,
    Model,
    Plugins,
    Raw,
    Source,
    SourceOrAuto,
    Target,
)
from tfnmt.files import atomic_file
from tfnmt.formats.lines import decode_lines, read_lines, require_aligned

Via = Annotated[str | None, Option(metavar="LANG", help="Pivot through this language.")]
Keep = Annotated[
    list[str] | None, Option(metavar="REGEX", help="Leave what matches as it is. May be repeated.")
]


def _standard_input() -> Iterator[str]:
    return decode_lines(sys.stdin.buffer, "Standard input")


def translate(
    model: Model,
    source: SourceOrAuto = None,
    target: Target = None,
    format: Annotated[
        Literal["text", "html"], Option(help="With html, each line is a fragment of HTML.")
    ] = "text",
    glossary: Glossary = None,
    keep: Keep = None,
    memory: Memories = None,
    as_json: AsJson = False,
    raw: Raw = False,
    via: Via = None,
    beam: Beam = None,
    n_best: Annotated[
        int | None, Option(help="Print this many rows for each line: its number, score and text.")
    ] = None,
    length_penalty: LengthPenalty = None,
    batch_size: BatchSize = None,
    checkpoint: Checkpoint = None,
    steer: Annotated[
        bool, Option("--steer", help="Shift untrained pairs by the vectors of `tfnmt probe`.")
    ] = False,
    ensemble: Ensemble = None,
    _: Plugins = None,
) -> None:
    """Translate standard input, line by line."""
    translator = tfnmt.load(
        model,
        checkpoint=checkpoint,
        length_penalty=length_penalty,
        steer=steer,
        ensemble=ensemble or (),
    )
    options: dict[str, Any] = {
        "n_best": 1 if n_best is None else n_best,
        "via": via,
        "beam": beam,
        "batch_size": 1 if sys.stdin.isatty() else batch_size,
        "format": format,
        "glossary": glossary,
        "keep": keep or (),
        "raw": raw,
        "memory": memory or (),
    }
    if as_json:
        for one in translator.translate_with_details(_standard_input(), source, target, **options):
            fields = dataclasses.asdict(one) | {
                "near_matches": [m._asdict() for m in one.near_matches]
            }
            print(json.dumps(fields, ensure_ascii=False), flush=True)
        return
    for number, hypotheses in enumerate(
        translator.search(_standard_input(), source, target, **options), 1
    ):
        for text, score in hypotheses:
            line = " ".join(text.splitlines())  # a margin may hold a CR or a form feed
            print(line if n_best is None else f"{number}\t{score:.6f}\t{line}", flush=True)


def translate_file(
    model: Model,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, or folders of them.")],
    out: Annotated[
        str, Option(metavar="FILE|PATTERN", help="A pattern may hold {lang} and {path}.")
    ],
    source: SourceOrAuto = None,
    target: Annotated[
        str | None, Option("--to", metavar="LANG[,LANG]", help="One or more languages.")
    ] = None,
    glossary: Glossary = None,
    keep: Keep = None,
    memory: Memories = None,
    via: Via = None,
    beam: Beam = None,
    checkpoint: Checkpoint = None,
    ensemble: Ensemble = None,
    _: Plugins = None,
) -> None:
    """Translate catalogs, pages, documents and subtitles, and keep what was translated before."""
    summary = tfnmt.translate_file(
        tfnmt.load(model, checkpoint=checkpoint, ensemble=ensemble or ()),
        paths,
        out,
        source=source,
        target=target and [code.strip() for code in target.split(",")],
        glossary=glossary,
        keep=keep or (),
        via=via,
        beam=beam,
        memory=memory or (),
    )
    if summary.failed:
        raise Exit(2)


def score(
    model: Model,
    source_file: Annotated[Path, Argument(metavar="SOURCE", help="Sentences, one on each line.")],
    target_file: Annotated[Path, Argument(metavar="TARGET", help="Their translations.")],
    source: Source = None,
    target: Target = None,
    batch_size: BatchSize = None,
    checkpoint: Checkpoint = None,
    ensemble: Ensemble = None,
    _: Plugins = None,
) -> None:
    """Print the log-probability of each translation."""
    sentences, translations = read_lines(source_file), read_lines(target_file)
    require_aligned({str(source_file): len(sentences), str(target_file): len(translations)})
    translator = tfnmt.load(model, checkpoint=checkpoint, ensemble=ensemble or ())
    for value in translator.score(sentences, translations, source, target, batch_size=batch_size):
        print(f"{value:.6f}")


def embed(
    model: Model,
    out: Annotated[Path, Option(metavar="FILE.npy", help="Gets a row for each line.")],
    lang: Annotated[str | None, Option(metavar="LANG", help="The encoder's language.")] = None,
    batch_size: BatchSize = None,
    checkpoint: Checkpoint = None,
    _: Plugins = None,
) -> None:
    """Save a sentence vector for each line of standard input."""
    import numpy as np

    with atomic_file(out) as file:
        translator = tfnmt.load(model, checkpoint=checkpoint)
        np.save(file, translator.embed(_standard_input(), lang, batch_size=batch_size))
