"""The commands that make a run, and the list of all. A docstring is a command's help."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import tfnmt
from tfnmt.cli.deploying import export, roll_back, serve
from tfnmt.cli.measuring import check, evaluate, info, probe, report
from tfnmt.cli.options import (
    Assignments,
    Checkpoint,
    Run,
    overrides,
)
from tfnmt.cli.translating import embed, score, translate, translate_file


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
        Path | None, Option(metavar="MODEL", help="Fine-tune a run, an export or hf://OWNER/NAME.")
    ] = None,
    checkpoint: Checkpoint = None,
    teacher: Annotated[
        list[Path] | None,
        Option(metavar="MODEL", help="Train on its translations of the text. May be repeated."),
    ] = None,
) -> None:
    """Train a system, or resume an unfinished run."""
    tfnmt.train(
        config,
        run,
        overrides(assignments),
        init_from=init_from,
        checkpoint=checkpoint or "best",
        teachers=teacher or (),
    )


def add_language(
    parent: Run,
    config: Annotated[Path, Argument(metavar="CONFIG", help="A YAML file with the new text.")],
    run: Annotated[Path, Option(metavar="NEW_DIR", help="The new run folder.")],
    assignments: Assignments = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Train a new language's encoder and decoder against a frozen system."""
    tfnmt.add_language(parent, config, run, overrides(assignments), checkpoint=checkpoint or "best")


def add_encoder(
    parent: Run,
    config: Annotated[Path, Argument(metavar="CONFIG", help="A YAML file with text to train on.")],
    pretrained: Annotated[
        str, Option(metavar="PRESET|RUN", help="A Hugging Face name, a preset, a folder or a run.")
    ],
    run: Annotated[Path, Option(metavar="NEW_DIR", help="The new run folder.")],
    assignments: Assignments = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Bring a pretrained encoder, or another run's, into a frozen system's space."""
    tfnmt.add_encoder(
        parent,
        config,
        run,
        overrides(assignments),
        pretrained=pretrained,
        checkpoint=checkpoint or "best",
    )


def import_hf(
    model: Annotated[str, Argument(metavar="NAME|DIR", help="OWNER/NAME[@REVISION], or a folder.")],
    run: Annotated[Path, Option(metavar="DIR", help="A new run folder.")],
    source: Annotated[
        str | None, Option("--from", metavar="LANG", help="If the model does not name its own.")
    ] = None,
    target: Annotated[str | None, Option("--to", metavar="LANG", help="Likewise.")] = None,
    prefix: Annotated[str, Option(metavar="TEXT", help="That a T5 was tuned with.")] = "",
) -> None:
    """Turn a T5, MADLAD-400, M2M-100, NLLB-200, mBART-50 or Marian model into a run."""
    tfnmt.import_hf(model, run, source=source, target=target, prefix=prefix)


def import_marian(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A folder, a zip or a Hugging Face name.")
    ],
    source: Annotated[str, Option("--from", metavar="LANG", help="The model's source language.")],
    target: Annotated[str, Option("--to", metavar="LANG", help="The model's target language.")],
    run: Annotated[Path, Option(metavar="DIR", help="A new run folder.")],
) -> None:
    """Turn a Marian model, such as one of OPUS-MT's, into a run."""
    tfnmt.import_marian(model, run, source=source, target=target)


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
    check,
    train,
    add_language,
    add_encoder,
    translate,
    translate_file,
    score,
    embed,
    info,
    evaluate,
    probe,
    report,
    export,
    roll_back,
    serve,
    import_hf,
    import_marian,
    import_nematus,
]
