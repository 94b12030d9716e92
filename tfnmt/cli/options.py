"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tfnmt
from tfnmt.config import parse_assignment


def _load_plugins(sources: list[str] | None) -> list[str] | None:
    for source in sources or ():
        tfnmt.load_plugin(source)
    return sources


def overrides(assignments: list[str] | None) -> dict[str, Any]:
    return dict(map(parse_assignment, assignments or []))


Model = Annotated[Path, Argument(metavar="MODEL", help="A run, an export, or hf://OWNER/NAME.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder, or hf://OWNER/NAME.")]
# Optional to the parser, so that leaving one out gives an error that lists the model's languages.
Source = Annotated[str | None, Option("--from", metavar="LANG", help="The encoder's language.")]
SourceOrAuto = Annotated[
    str | None, Option("--from", metavar="LANG", help="The text's language, or auto.")
]
Target = Annotated[str | None, Option("--to", metavar="LANG", help="The decoder's language.")]
Checkpoint = Annotated[
    str | None,
    Option(metavar="WHICH", help="Of a run: best (the default), last, average or a step."),
]
Beam = Annotated[int | None, Option(help="1 is greedy search. Default: the model's search.beam.")]
LengthPenalty = Annotated[
    float | None, Option(help="Rank by score / length ** this. Default: search.length_penalty.")
]
BatchSize = Annotated[int | None, Option(min=1, help="The most sentences in a batch.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key of the config.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Raw = Annotated[
    bool, Option("--raw", help="Give the model each line as it is, and leave its output alone.")
]
Plugins = Annotated[
    list[str] | None,
    Option(
        "--plugin",
        metavar="FILE.py",
        callback=_load_plugins,
        help="Import this file or module, for a run with classes from it. May be repeated.",
    ),
]
Ensemble = Annotated[
    list[Path] | None,
    Option(metavar="RUN", help="Average this run's probabilities in. May be repeated."),
]

Memories = Annotated[
    list[str] | None,
    Option(
        "--memory",
        metavar="FILE",
        help="Translations that come before the model. A glob will do. May be repeated.",
    ),
]
Glossary = Annotated[
    Path | None, Option(metavar="FILE", help="A TSV or CSV of terms, with languages as headers.")
]
