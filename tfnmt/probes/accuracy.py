"""A probe: a classifier's accuracy on held-out sentences, beside what chance would give."""

from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from tfnmt.probes.classifier import LanguageClassifier
from tfnmt.probes.collecting import Vectors
from tfnmt.probes.results import Accuracy, Probe

_RESAMPLES = 1000

# From [2, n] sources and targets to the classes that are scored.
_CLASSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "source": lambda labels: labels[0],
    "target": lambda labels: labels[1],
    "pair": lambda labels: np.char.add(np.char.add(labels[0], "->"), labels[1]),
}


class Request(NamedTuple):
    """`both` asks for the source, the target and the pair. `fixed target` trains a classifier of
    the source for each target, so that knowing the target is no help."""

    name: str
    vectors: Vectors
    classifier: str
    asks: Literal["both", "source", "fixed target"]
    step: int | None = None


class _Guesses(NamedTuple):
    true: np.ndarray  # [2, held-out vectors]
    guessed: np.ndarray
    group: np.ndarray


def interval(hits: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """95%, by a bootstrap over sentences: the vectors of one sentence are far from independent."""
    _, places = np.unique(groups, return_inverse=True)
    right, sizes = np.bincount(places, hits), np.bincount(places)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([right[one].sum() / sizes[one].sum() for one in draws], [0.025, 0.975])
    return float(low), float(high)


def _guess(vectors: Vectors, kind: str) -> _Guesses:
    held = vectors.only(vectors.held)
    guessed = LanguageClassifier(vectors, kind)(held.values)
    return _Guesses(np.array([held.source, held.target]), guessed, held.group)


def _shuffled(vectors: Vectors) -> Vectors:
    order = np.random.default_rng(0).permutation(len(vectors.source))
    return vectors._replace(source=vectors.source[order], target=vectors.target[order])


def _accuracy(what: str, parts: list[_Guesses], controls: list[_Guesses], given: bool) -> Accuracy:
    def classes(guesses: list[_Guesses]) -> tuple[np.ndarray, ...]:
        return tuple(
            np.concatenate([_CLASSES[what](one[side]) for one in guesses]) for side in (0, 1)
        )

    true, guessed = classes(parts)
    names = sorted({*true.tolist(), *guessed.tolist()})
    counts = Counter(zip(true.tolist(), guessed.tolist(), strict=True))
    commonest = sum(max(Counter(_CLASSES[what](one.true)).values()) for one in parts)
    low, high = interval(true == guessed, np.concatenate([one.group for one in parts]))
    return Accuracy(
        value=np.mean(true == guessed),
        low=low,
        high=high,
        majority=commonest / len(true),
        shuffled=np.mean(np.equal(*classes(controls))) if controls else None,
        by_construction=given or commonest == len(true),
        classes=names,
        confusion=[[counts[row, column] for column in names] for row in names],
    )


def run_probe(request: Request, *, shared: bool, control: bool = True) -> Probe:
    """Unless the decoder is `shared`, each target's context vectors come from its own weights."""
    vectors, fixed = request.vectors, request.asks == "fixed target"
    parts = list(vectors.by_target().values()) if fixed else [vectors]
    guesses = [_guess(part, request.classifier) for part in parts]
    controls = [_guess(_shuffled(part), request.classifier) for part in parts if control]
    given = {"source": False}
    if request.asks == "both":
        directions = set(zip(vectors.source.tolist(), vectors.target.tolist(), strict=True))
        implied = not shared and len(directions) == len(set(vectors.target))
        given = {"source": implied, "target": not shared, "pair": implied}
    return Probe(
        vectors=request.name,
        classifier=request.classifier,
        fixed_target=fixed,
        step=request.step,
        held_out=sum(len(one.group) for one in guesses),
        **{what: _accuracy(what, guesses, controls, sure) for what, sure in given.items()},
    )
