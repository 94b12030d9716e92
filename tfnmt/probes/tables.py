"""What probing found, as tables of text."""

from statistics import fmean

from tfnmt.evaluation.results import mark
from tfnmt.languages import label
from tfnmt.probes.results import Accuracy, Change, Probe, ProbeResults
from tfnmt.tables import aligned

Table = list[list[str]]  # its first row is the heading

GIVEN = "‡"
LEGEND = (
    "Accuracy in % on held-out sentences (95% interval) [majority class; shuffled labels]. "
    f"{GIVEN} marks a score that can be high by construction, * a zero-shot pair, and † one "
    "that was trained on synthetic text."
)


def _cell(score: Accuracy | None) -> str:
    if score is None:
        return "-"
    value, low, high = (100 * one for one in (score.value, score.low, score.high))
    if score.by_construction:
        return f"{value:.1f}{GIVEN}"
    chance = (f"{100 * one:.0f}" for one in (score.majority, score.shuffled) if one is not None)
    return f"{value:.1f} ({low:.0f}–{high:.0f}) [{'; '.join(chance)}]"


def name_of(probe: Probe) -> str:
    step = f"step {probe.step}, " if probe.step is not None else ""
    return f"{step}{probe.vectors}{', target fixed' * probe.fixed_target}, {probe.classifier}"


def _probes(title: str, probes: list[Probe]) -> Table:
    asked = ["source", "target", "pair"] if any(probe.pair for probe in probes) else ["source"]
    rows = [[name_of(probe), *(_cell(getattr(probe, one)) for one in asked)] for probe in probes]
    return [[title, *asked], *rows]


def _mean(values: list[float | None], shape: str) -> str:
    known = [value for value in values if value is not None]
    return format(fmean(known), shape) if known else "-"


def _changes(title: str, changes: list[Change], *, whole: bool) -> Table:
    """Unless `whole`, more than six directions give way to their mean."""
    parts = {label((c.source, c.target)) + mark(c): [c] for c in changes}
    mean = {f"mean of {len(changes)}": changes} if changes[1:] else {}
    figures = {"bleu": ".1f", "off_target": ".1%"}
    rows = [
        [
            name,
            *(
                _mean([getattr(one, f"{figure}_{when}") for one in part], shape)
                for figure, shape in figures.items()
                for when in ("before", "after")
            ),
        ]
        for name, part in (parts | mean if whole or len(parts) <= 6 else mean).items()
    ]
    return [[title, "BLEU before", "after", "off-target before", "after"], *rows]


def _shifts(probing: ProbeResults, *, whole: bool) -> Table:
    parts = {f"{s.source} to {s.other}, target {s.target}": [s] for s in probing.shifts}
    mean = {f"mean of {len(parts)}": probing.shifts} if parts else {}
    figures = ("norm", "closed_form_error", "distance_before", "distance_after")
    rows = [
        [name, *(f"{fmean(getattr(one, figure) for one in part):.3f}" for figure in figures)]
        for name, part in (parts | mean if whole or len(parts) <= 6 else mean).items()
    ]
    return [["Shift", "norm", "from the closed form", "distance before", "after"], *rows]


def _success(probing: ProbeResults) -> Table:
    if not (found := probing.shift_success):
        return []
    rates = {
        "learned": found.learned,
        "learned, same target": found.same_target,
        "learned, another target": found.other_target,
        "control: no shift": found.zero,
        "control: random, of equal norm": found.random,
    }
    rows = [[name, f"{rate:.1%}"] for name, rate in rates.items() if rate is not None]
    return [[f"Shifts over {found.four_tuples} four-tuples", "success"], *rows]


def _similarity(probing: ProbeResults, *, whole: bool) -> Table:
    cells: dict[str, dict[str, float]] = {}
    for one in probing.similarity:
        cells.setdefault("–".join(one.languages), {})[one.layer] = one.cka
    layers = [
        name for name in next(iter(cells.values()), {}) if all(name in c for c in cells.values())
    ]
    mean = {f"mean of {len(cells)}": {n: fmean(c[n] for c in cells.values()) for n in layers}}
    shown = (cells if whole or len(cells) <= 6 else {}) | (mean if len(cells) > 1 else {})
    rows = [[name, *(f"{row[layer]:.3f}" for layer in layers)] for name, row in shown.items()]
    return [["Linear CKA", *layers], *rows]


def tables(probing: ProbeResults, *, whole: bool) -> dict[str, list[Table]]:
    """By experiment. Those that did not run have none."""
    erased = [probe for erasure in probing.erasures for probe in erasure.probes]
    every = {
        "contexts": [_probes("Context vectors", probing.contexts)],
        "layers": [_probes("Encoder states", probing.layers)],
        "checkpoints": [_probes("Checkpoints", probing.checkpoints)],
        "shifts": [
            _success(probing),
            _shifts(probing, whole=whole),
            _probes("After random shifts", probing.after_random_shifts),
        ],
        "steering": [_changes("Steering", probing.steering, whole=whole)],
        "erasure": [
            _probes("After erasure", erased),
            *(
                _changes(f"Erased from {e.vectors}", e.changes, whole=whole)
                for e in probing.erasures
            ),
        ],
        "similarity": [_similarity(probing, whole=whole)],
    }
    return {name: [table for table in some if table[1:]] for name, some in every.items()}


def as_text(probing: ProbeResults) -> str:
    lines = [
        f"{probing.split} set, checkpoint {probing.checkpoint}, {probing.sentences:,} sentences",
        LEGEND,
    ]
    for some in tables(probing, whole=False).values():
        for table in some:
            lines += ["", *aligned(table)]
    skipped = [f"Not run: {name}, which needs {need}." for name, need in probing.skipped.items()]
    return "\n".join([*lines, "", *skipped] if skipped else lines)


class Probing(ProbeResults):
    """`str()` gives short tables, and `model_dump()` everything as plain data."""

    def __str__(self) -> str:
        return as_text(self)
