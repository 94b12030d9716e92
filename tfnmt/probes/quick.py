"""A quick look at the representation: for TensorBoard while training, and for the report."""

from typing import NamedTuple

import numpy as np

from tfnmt.engines.inspection import STATES
from tfnmt.engines.run import RunEngine
from tfnmt.languages import Direction
from tfnmt.probes.accuracy import Request, run_probe
from tfnmt.probes.classifier import LINEAR
from tfnmt.probes.collecting import Collector
from tfnmt.probes.sample import Sample
from tfnmt.text.alignments import Alignment
from tfnmt.translation.translator import Translator

QUICK_SENTENCES = 100  # sentences in each direction
_VECTORS, _ALIGNED_DIRECTIONS = 6000, 6


class QuickProbes(NamedTuple):
    accuracies: dict[str, float]
    alignments: dict[Direction, Alignment]
    embeddings: np.ndarray  # [sentences, width]
    labels: list[tuple[str, str]]  # each one's language and text


def alignments(model: Translator, sample: Sample) -> dict[Direction, Alignment]:
    """Of a shortish sentence in a few directions, untrained ones and trained ones in turn."""
    kinds = [[way for way in sample.pairs if (way in model.trained) == kind] for kind in (0, 1)]
    ranked = sorted((rank, way) for ways in kinds for rank, way in enumerate(ways))
    found = {}
    for direction in sorted(way for _, way in ranked[:_ALIGNED_DIRECTIONS]):
        texts = sorted((pair.source for pair in sample.pairs[direction]), key=len)
        (found[direction],) = model.align([texts[len(texts) // 4]], *direction)
    return found


def _accuracies(run: RunEngine, sample: Sample) -> dict[str, float]:
    if sample.is_too_small or len(sample.sources()) < 2:
        return {}
    collector = Collector(run, sample, _VECTORS)
    requests = {"source_from_states": Request("", collector.layers()[STATES], LINEAR, "source")}
    if any(len(sample.sources(target)) > 1 for target in sample.languages):
        requests["source_from_contexts"] = Request("", collector.forced(), LINEAR, "fixed target")
    shared = run.loaded.system.spec.has_one_decoder
    return {
        name: run_probe(request, shared=shared, control=False).source.value
        for name, request in requests.items()
        if request.vectors.by_target() or request.asks == "source"
    }


def quick_probes(run: RunEngine, sample: Sample) -> QuickProbes:
    model = Translator(run, warn=False)
    texts = {code: list(sample.texts(code).values()) for code in model.sources}
    return QuickProbes(
        _accuracies(run, sample),
        alignments(model, sample),
        np.concatenate([model.embed(lines, code) for code, lines in texts.items()]),
        [(code, line) for code, lines in texts.items() for line in lines],
    )
