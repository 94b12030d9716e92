"""The commands that train and translate, and the list of all. A docstring is a command's help."""

import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import tfnmt
from tfnmt.cli.deploying import export, roll_back, serve
from tfnmt.cli.measuring import evaluate, probe, report
from tfnmt.cli.options import (
    Assignments,
    BatchSize,
    Beam,
    Checkpoint,
    LengthPenalty,
    Model,
    Run,
    Source,
    Target,
)
from tfnmt.config import parse_assignment
from tfnmt.corpus.lines import decode_lines, read_lines, require_aligned
from tfnmt.storage import atomic_file


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tfnmt {version('tfnmt')}")
        raise Exit


def program(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Multilingual translation with interchangeable encoders and decoders."""


def _standard_input() -> Iterator[str]:
    return decode_lines(sys.stdin.buffer, "Standard input")


def demo(
    run: Annotated[Path, Option(metavar="DIR", help="The run folder.")] = Path("runs/demo"),
) -> None:
    """Train, evaluate and export a small system, offline."""
    print(tfnmt.run_demo(run))


def train(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A YAML file.")],
    run: Annotated[Path, Option(metavar="DIR", help="The run folder.")],
    assignments: Assignments = None,
    init_from: Annotated[
        Path | None, Option(metavar="RUN", help="Start from this run's model and weights.")
    ] = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Train a system, or resume an unfinished run."""
    overrides = dict(map(parse_assignment, assignments or []))
    tfnmt.train(config, run, overrides, init_from=init_from, checkpoint=checkpoint or "best")


def add_language(
    parent: Run,
    config: Annotated[Path, Argument(metavar="CONFIG", help="A YAML file with the new text.")],
    run: Annotated[Path, Option(metavar="NEW_DIR", help="The new run folder.")],
    assignments: Assignments = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Train a new language's encoder and decoder against a frozen system."""
    overrides = dict(map(parse_assignment, assignments or []))
    tfnmt.add_language(parent, config, run, overrides, checkpoint=checkpoint or "best")


def translate(
    model: Model,
    source: Source = None,
    target: Target = None,
    via: Annotated[str | None, Option(metavar="LANG", help="Pivot through this language.")] = None,
    beam: Beam = None,
    n_best: Annotated[
        int | None, Option(help="Print this many rows for each line: its number, score and text.")
    ] = None,
    length_penalty: LengthPenalty = None,
    batch_size: BatchSize = 64,
    checkpoint: Checkpoint = None,
    steer: Annotated[
        bool, Option("--steer", help="Shift untrained pairs by the vectors of `tfnmt probe`.")
    ] = False,
) -> None:
    """Translate standard input, line by line."""
    translator = tfnmt.load(
        model, checkpoint=checkpoint, length_penalty=length_penalty, steer=steer
    )
    results = translator.search(
        _standard_input(),
        source,
        target,
        n_best=1 if n_best is None else n_best,
        via=via,
        beam=beam,
        batch_size=1 if sys.stdin.isatty() else batch_size,
    )
    for number, hypotheses in enumerate(results, 1):
        for text, score in hypotheses:
            print(text if n_best is None else f"{number}\t{score:.6f}\t{text}", flush=True)


def score(
    model: Model,
    source_file: Annotated[Path, Argument(metavar="SOURCE", help="Sentences, one on each line.")],
    target_file: Annotated[Path, Argument(metavar="TARGET", help="Their translations.")],
    source: Source = None,
    target: Target = None,
    batch_size: BatchSize = 64,
    checkpoint: Checkpoint = None,
) -> None:
    """Print the log-probability of each translation."""
    sentences, translations = read_lines(source_file), read_lines(target_file)
    require_aligned({str(source_file): len(sentences), str(target_file): len(translations)})
    translator = tfnmt.load(model, checkpoint=checkpoint)
    for value in translator.score(sentences, translations, source, target, batch_size=batch_size):
        print(f"{value:.6f}")


def embed(
    model: Model,
    out: Annotated[Path, Option(metavar="FILE.npy", help="Gets a row for each line.")],
    lang: Annotated[str | None, Option(metavar="LANG", help="The encoder's language.")] = None,
    batch_size: BatchSize = 64,
    checkpoint: Checkpoint = None,
) -> None:
    """Save a sentence vector for each line of standard input."""
    import numpy as np

    with atomic_file(out) as file:
        translator = tfnmt.load(model, checkpoint=checkpoint)
        np.save(file, translator.embed(_standard_input(), lang, batch_size=batch_size))


def import_nematus(
    model: Annotated[Path, Argument(metavar="MODEL.npz", help="With its JSON files beside it.")],
    source: Annotated[str, Option("--from", metavar="LANG", help="The model's source language.")],
    target: Annotated[str, Option("--to", metavar="LANG", help="The model's target language.")],
    run: Annotated[Path, Option(metavar="DIR", help="A new run folder.")],
    bpe_codes: Annotated[Path | None, Option(help="subword-nmt codes, for both sides.")] = None,
    target_bpe_codes: Annotated[Path | None, Option(help="If the target has its own.")] = None,
    truecaser: Annotated[Path | None, Option(help="The source's Moses truecasing model.")] = None,
    target_truecaser: Annotated[
        Path | None, Option(help="The target's, to score and train.")
    ] = None,
    tokenize: Annotated[
        bool | None, Option(help="Take raw text. Default: if there are codes or a truecaser.")
    ] = None,
) -> None:
    """Turn a Nematus model into a run."""
    tfnmt.import_nematus(
        model,
        run,
        source=source,
        target=target,
        bpe_codes=bpe_codes,
        target_bpe_codes=target_bpe_codes,
        truecaser=truecaser,
        target_truecaser=target_truecaser,
        tokenize=tokenize,
    )


ALL: list[Callable[..., None]] = [
    demo,
    train,
    add_language,
    translate,
    score,
    embed,
    evaluate,
    probe,
    report,
    export,
    roll_back,
    serve,
    import_nematus,
]
