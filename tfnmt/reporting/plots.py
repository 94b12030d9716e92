"""Curves, as images that can stand inside a page."""

import base64
import io
from collections.abc import Callable
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tfnmt.probes.results import Probe

# Okabe and Ito's, which the colour-blind can tell apart; then three more.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
COLORS += ["#8c564b", "#999999", "#b5bd00"]


def _axes() -> Axes:
    axes = Figure((6.4, 3.2), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Axes) -> str:
    axes.legend(frameon=False, fontsize="small")
    file, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure
    figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def accuracy_curves(
    probes: list[Probe],
    place: Callable[[Probe], str | int],
    curve: Callable[[Probe], str],
    along: str,
) -> str | None:
    """Source accuracy with its interval, against `place`; a line for each `curve`."""
    if not probes:
        return None
    axes = _axes()
    for name, color in zip(dict.fromkeys(map(curve, probes)), cycle(COLORS), strict=False):
        some = [probe for probe in probes if curve(probe) == name]
        x = np.array(list(map(place, some)))
        value, low, high = np.array([[p.source.value, p.source.low, p.source.high] for p in some]).T
        errors = np.abs([value - low, high - value])
        axes.errorbar(x, value, errors, color=color, marker="o", capsize=3, label=name)
    axes.axhline(probes[-1].source.majority, color="gray", linestyle=":", label="majority class")
    axes.set(xlabel=along, ylabel="Source language found", ylim=(0, 1.05))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _image(axes)


def code_usage(counts: dict[str, np.ndarray]) -> str | None:
    """Each table's codes are ranked by their use in all languages, and the tables are averaged."""
    if not counts:
        return None
    axes, order = _axes(), np.argsort(-np.sum(list(counts.values()), 0), 1)
    for (language, own), color in zip(counts.items(), cycle(COLORS), strict=False):
        shares = np.take_along_axis(own, order, 1).sum(0) / own.sum()
        axes.plot(np.arange(len(shares)) + 1, shares, color=color, label=language)
    axes.set(xlabel="Codes, most used first", ylabel="Share of the states")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _image(axes)
