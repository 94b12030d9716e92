"""Shift vectors (Mullov §4.2.2): one vector that makes a source language look like another."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
import tensorflow as tf

from tfnmt.probes.classifier import LanguageClassifier, minimize
from tfnmt.probes.collecting import Vectors
from tfnmt.probes.results import Shift, ShiftSuccess

Triple = tuple[str, str, str]  # s, s′, t

_EPOCHS = 20


def learn_shift(x: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The b that minimises ½‖x + b − x′‖², by Adam."""
    gaps, shift = tf.constant(others - x, tf.float32), tf.Variable(tf.zeros(x.shape[1]))

    def loss(rows: tf.Tensor) -> tf.Tensor:
        return tf.nn.l2_loss(shift - tf.gather(gaps, rows)) / tf.cast(tf.size(rows), tf.float32)

    # Adam moves each dimension by about its rate in a step, whatever the scale of the vectors.
    rate = 0.02 * float(np.sqrt(np.square(others - x).mean(0)).max())
    minimize(loss, [shift], rows=len(x), epochs=_EPOCHS, rate=rate)
    return shift.numpy()


def _mean_norm(rows: np.ndarray) -> float:
    return float(np.linalg.norm(rows, axis=-1).mean())


def fit_shift(triple: Triple, ours: Vectors, theirs: Vectors) -> tuple[np.ndarray, Shift]:
    """`ours` and `theirs` correspond row by row."""
    seen, gaps = ~ours.held, theirs.values - ours.values
    shift = learn_shift(ours.values[seen], theirs.values[seen])
    return shift, Shift(
        source=triple[0],
        other=triple[1],
        target=triple[2],
        sentences=len(set(ours.group)),
        norm=_mean_norm(shift),
        closed_form_error=_mean_norm(shift - gaps[seen].mean(0)),
        distance_before=_mean_norm(gaps[ours.held]),
        distance_after=_mean_norm(gaps[ours.held] - shift),
    )


def shift_success(
    shifts: Mapping[Triple, np.ndarray], vectors: Vectors, classify: LanguageClassifier
) -> ShiftSuccess | None:
    """Add b(s, s′, t) to held-out vectors of s→t′. Success: they are classified as s′→t′."""
    held, rng = vectors.only(vectors.held), np.random.default_rng(0)
    rates: dict[tuple[str, ...], list[float]] = {}
    for (source, other, target), shift in shifts.items():
        ours = held.only((held.source == source) & (held.target != other))
        for new_target in map(str, np.unique(ours.target)):
            values, noise = ours.values[ours.target == new_target], rng.normal(size=len(shift))
            rates[source, other, target, new_target] = [
                float(np.equal([other, new_target], classify(values + moved).T).all(1).mean())
                for moved in (shift, 0, noise * _mean_norm(shift) / _mean_norm(noise))
            ]
    if not rates:
        return None
    learned, zero, random = map(fmean, zip(*rates.values(), strict=True))
    same, different = (
        [rate[0] for key, rate in rates.items() if (key[2] == key[3]) == equal]
        for equal in (True, False)
    )
    return ShiftSuccess(
        four_tuples=len(rates),
        learned=learned,
        same_target=fmean(same) if same else None,
        other_target=fmean(different) if different else None,
        zero=zero,
        random=random,
    )


def randomly_shifted(shifts: Mapping[Triple, np.ndarray], vectors: Vectors) -> Vectors | None:
    """Each vector is moved to a source language drawn at random, and keeps its label (§6.1).

    Only targets that have a shift between every two of their sources are kept.
    """
    rng, parts = np.random.default_rng(0), []
    for target, part in vectors.by_target().items():
        sources, ours = np.unique(part.source, return_inverse=True)
        known = {(s, s, target): np.zeros_like(part.values[0]) for s in sources} | dict(shifts)
        if all((s, other, target) in known for s in sources for other in sources):
            table = np.array([[known[s, other, target] for other in sources] for s in sources])
            moves = table[ours, rng.integers(len(sources), size=len(ours))]
            parts.append(part._replace(values=part.values + moves))
    return Vectors.join(parts) if parts else None
