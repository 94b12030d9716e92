"""The commands that measure corpora and models."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import tfnmt
from tfnmt.cli.options import (
    AsJson,
    Assignments,
    Beam,
    Checkpoint,
    Ensemble,
    LengthPenalty,
    Model,
    Plugins,
    Raw,
    Run,
    overrides,
)

Data = Annotated[Path | None, Option(metavar="CONFIG", help="Use this config's data.")]


def check(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A YAML file.")],
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Report what is wrong with a config's corpora."""
    found = tfnmt.check(config, overrides(assignments))
    print(found.model_dump_json(indent=2) if as_json else found)


def info(model: Model, as_json: AsJson = False, checkpoint: Checkpoint = None) -> None:
    """Print a model's languages, directions, sizes, data, scores and lineage."""
    found = tfnmt.info(model, checkpoint=checkpoint)
    print(found.model_dump_json(indent=2) if as_json else found)


def evaluate(
    run: Model,
    split: Annotated[Literal["valid", "test"] | None, Option(help="Default: test, if any.")] = None,
    data: Data = None,
    against: Annotated[
        Path | None, Option(metavar="MODEL", help="Test each pair's BLEU against this model's.")
    ] = None,
    as_json: AsJson = False,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    checkpoint: Checkpoint = None,
    raw: Raw = False,
    ensemble: Ensemble = None,
    _: Plugins = None,
) -> None:
    """Print BLEU and chrF for every source and target, and how well the modules compose."""
    evaluation = tfnmt.evaluate(
        run,
        split=split,
        data=data,
        against=against,
        checkpoint=checkpoint or "best",
        beam=beam,
        length_penalty=length_penalty,
        raw=raw,
        ensemble=ensemble or (),
    )
    print(evaluation.model_dump_json(indent=2) if as_json else evaluation)


def probe(
    run: Run,
    split: Annotated[
        Literal["valid", "test"] | None, Option(help="Default: valid, if any.")
    ] = None,
    data: Data = None,
    sentences: Annotated[int, Option(min=1, help="The most to read in each direction.")] = 1000,
    vectors: Annotated[int, Option(min=1, help="The most to give to each probe.")] = 30_000,
    save: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Save the vectors with their labels.")
    ] = None,
    as_json: AsJson = False,
    checkpoint: Checkpoint = None,
    _: Plugins = None,
) -> None:
    """Measure how much the representation tells of its languages, and whether that matters."""
    probing = tfnmt.probe(
        run,
        split=split,
        data=data,
        checkpoint=checkpoint or "best",
        sentences=sentences,
        vectors=vectors,
        save=save,
    )
    print(probing.model_dump_json(indent=2) if as_json else probing)


def report(
    run: Run,
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="Default: RUN/report.html.")
    ] = None,
    split: Annotated[
        Literal["valid", "test"] | None, Option(help="Default: that of evaluate, and of probe.")
    ] = None,
    data: Data = None,
    checkpoint: Checkpoint = None,
    _: Plugins = None,
) -> None:
    """Evaluate and probe a run, and write it all up in one HTML file."""
    print(tfnmt.report(run, out, split=split, data=data, checkpoint=checkpoint or "best"))
