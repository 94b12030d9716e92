"""What the report shows of the model itself: a map of sentences, attention, and DVQ's codes."""

import warnings
from typing import NamedTuple

import numpy as np

from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Query
from tfnmt.engines.run import RunEngine
from tfnmt.evaluation.metrics import unit_rows
from tfnmt.languages import Direction
from tfnmt.probes.quick import alignments
from tfnmt.probes.sample import Sample
from tfnmt.text.alignments import Alignment, by_words
from tfnmt.translation.translator import Translator

_POINTS = 600  # on the map
NEIGHBORS = 15


class Point(NamedTuple):
    language: str
    text: str
    x: float  # from 0 to 1
    y: float


class Exhibits(NamedTuple):
    groups: list[list[Point]]  # each holds a sentence and its translations
    alignments: dict[Direction, Alignment]
    code_counts: dict[str, np.ndarray]  # [tables, codes] by language, with DVQ


def sentence_map(model: Translator, texts: dict[str, dict[int, str]]) -> list[list[Point]]:
    """Escolano et al.'s §9: UMAP of sentence vectors. The widest parallel sentences come first."""
    groups: dict[int, list[tuple[str, str]]] = {}
    for language, some in texts.items():
        for group, text in some.items():
            groups.setdefault(group, []).append((language, text))
    ranked = sorted(groups.values(), key=len, reverse=True)
    chosen = ranked[: np.searchsorted(np.cumsum(list(map(len, ranked))), _POINTS, "right")]
    points = sorted(point for group in chosen for point in group)
    if len(points) <= NEIGHBORS:
        return []
    vectors = np.concatenate(
        [model.embed([t for c, t in points if c == code], code) for code in sorted(texts)]
    )
    with warnings.catch_warnings(action="ignore"):
        from umap import UMAP  # compiles for many seconds

        unit = unit_rows(vectors)
        distances = np.maximum(1 - unit @ unit.T, 0)
        umap = UMAP(NEIGHBORS, metric="precomputed", min_dist=0.5, random_state=0)
        plane = umap.fit_transform(distances)
    plane = (plane - plane.min(0)) / np.maximum(np.ptp(plane, 0), 1e-12)
    places = dict(zip(points, plane.tolist(), strict=True))
    return [[Point(*point, *places[point]) for point in group] for group in chosen]


def _code_counts(run: RunEngine, language: str, texts: list[str]) -> np.ndarray:
    dvq = run.loaded.config.model.dvq
    counts = np.zeros((dvq.tables, dvq.codes), int)
    codes = np.concatenate(Batcher(run).map(run.codes, list(map(Query, texts)), language))
    np.add.at(counts, (np.arange(dvq.tables), codes), 1)
    return counts


def exhibits(run: RunEngine, sample: Sample) -> Exhibits:
    model = Translator(run, warn=False)
    texts = {code: sample.texts(code) for code in model.sources if code in sample.languages}
    coded = texts if run.manifest.dvq_tables else {}
    return Exhibits(
        sentence_map(model, texts),
        {pair: by_words(one) for pair, one in alignments(model, sample).items()},
        {code: _code_counts(run, code, list(some.values())) for code, some in coded.items()},
    )
