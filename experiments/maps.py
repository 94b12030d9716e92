"""Draws the report's map of sentences as an image.

Usage: python -m experiments.maps RUN FILE.png
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from tfnmt.engines.opening import open_run
from tfnmt.engines.run import RunEngine
from tfnmt.evaluation.pairs import held_out_text
from tfnmt.probes.probe import SENTENCES
from tfnmt.probes.sample import Sample
from tfnmt.reporting.exhibits import sentence_map
from tfnmt.reporting.plots import COLORS
from tfnmt.translation.translator import Translator


def validation_sample(engine: RunEngine, config: Path | None = None) -> Sample:
    """Of the run's own validation text, or of that in `config`."""
    _, corpora = held_out_text(engine.loaded.config.data, "valid", config, prefer="valid")
    return Sample.draw(corpora, engine.loaded.system.spec, SENTENCES)


def draw_map(
    engine: RunEngine,
    sample: Sample,
    path: Path,
    title: str = "",
    inches: tuple[float, float] = (9, 5.6),
) -> None:
    texts = {code: sample.texts(code) for code in sample.languages}
    groups = sentence_map(Translator(engine, warn=False), texts)
    figure = Figure(inches, layout="constrained")
    axes = figure.subplots()
    for group in groups:
        x, y = [point.x for point in group], [point.y for point in group]
        axes.fill(x, y, fill=False, edgecolor="silver", linewidth=0.4)
    for language, color in zip(texts, COLORS, strict=False):
        own = [point for group in groups for point in group if point.language == language]
        x, y = [point.x for point in own], [point.y for point in own]
        axes.scatter(x, y, s=2 * inches[0], color=color, label=language, zorder=2)
    axes.set_title(title)
    axes.set_axis_off()
    figure.legend(frameon=False, ncols=len(texts), loc="outside lower center")
    figure.savefig(path, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    run = open_run(sys.argv[1])
    draw_map(run, validation_sample(run), Path(sys.argv[2]))
