"""The report's HTML. The template escapes everything that it is given."""

from itertools import cycle

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from tfnmt.evaluation.results import Evaluation, detail_tables, mark
from tfnmt.languages import name_of
from tfnmt.models.dvq import perplexity
from tfnmt.probes.sample import MIN_GROUPS
from tfnmt.probes.tables import LEGEND, Probing, Table, tables
from tfnmt.reporting import plots
from tfnmt.reporting.exhibits import Exhibits
from tfnmt.reporting.findings import findings, verdict
from tfnmt.runs.loaded import LoadedRun

_TEMPLATES = Environment(
    loader=PackageLoader("tfnmt.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _code_table(counts: dict[str, np.ndarray]) -> Table:
    every = counts | {"all": np.sum(list(counts.values()), 0)}
    rows = [[name, f"{(x > 0).mean():.1%}", f"{perplexity(x):.1f}"] for name, x in every.items()]
    return [["Language", "codes used", "perplexity"], *rows]


def render(
    loaded: LoadedRun, evaluation: Evaluation, probing: Probing | None, exhibits: Exhibits
) -> str:
    layers, checkpoints = (probing.layers, probing.checkpoints) if probing else ([], [])
    counts, too_few = exhibits.code_counts, f"{MIN_GROUPS} sentences with translations"
    return _TEMPLATES.get_template("report.html").render(
        name=loaded.run.path.resolve().name,
        config=loaded.config,
        types=sorted({one.type for one in loaded.system.spec.modules.values() if one.tokenizer}),
        evaluation=evaluation,
        probing=probing,
        exhibits=exhibits,
        verdict=verdict(evaluation, probing),
        name_of=name_of,
        findings=findings(evaluation, probing),
        skipped=probing.skipped if probing else {"probing": too_few},
        pairs={(pair.source, pair.target): pair for pair in evaluation.pairs},
        mark=mark,
        details=detail_tables(evaluation),
        tables=tables(probing, whole=True) if probing else {},
        legend=LEGEND,
        colors=dict(zip(loaded.system.spec.languages, cycle(plots.COLORS), strict=False)),
        by_layer=plots.accuracy_curves(
            layers, lambda p: p.vectors, lambda p: p.classifier, "Layer"
        ),
        by_checkpoint=plots.accuracy_curves(
            checkpoints, lambda p: p.step or 0, lambda p: p.vectors, "Training step"
        ),
        code_usage=plots.code_usage(counts),
        code_table=_code_table(counts) if counts else None,
    )
