import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tfnmt.config import TrainConfig
from tfnmt.training.step.rules import (
    _POLYNOMIALS,
    Moments,
    clipping,
    learning_rate,
    orthogonalize,
    update,
)
from tfnmt.training.step.vectors import Layout

LAYOUT = Layout(("a/kernel", "b/kernel", "c/kernel", "c/bias"), ((4, 9), (4, 9), (9, 4), (4,)))
SIZE = sum(LAYOUT.sizes)


def steps(config, gradients, start=0.0, layout=LAYOUT):
    zeros = tf.zeros(sum(layout.sizes))
    weights, moments = zeros + start, Moments(zeros, zeros, tf.constant(0.0))
    for gradient in map(tf.constant, gradients):
        scale = tf.cast(tf.reduce_all(tf.math.is_finite(gradient)), tf.float32)
        weights, moments = update(config, layout, weights, moments, gradient, scale, 0.1)
    return weights


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_skipped_update_leaves_no_trace(optimizer):
    config = TrainConfig(optimizer=optimizer, weight_decay=0.5)
    first, second = np.random.default_rng(0).normal(size=(2, SIZE)).astype("float32")
    found = steps(config, [first, first * np.nan, second], start=1.0)
    np.testing.assert_array_equal(found, steps(config, [first, second], start=1.0))


@pytest.mark.parametrize(
    ("limit", "summed", "norm", "scale"),
    [(1, 1, 0.5, 0.5), (1, 10, 5, 0.1), (None, 10, 5, 0.5), (1, 0, 0, 0.5), (1, np.inf, np.inf, 0)],
)
def test_gradients_are_averaged_and_then_clipped(limit, summed, norm, scale):
    gradients = [tf.constant([0.6 * summed]), tf.constant([0.8 * summed])]
    found = clipping(TrainConfig(accumulate=2, clip_norm=limit), gradients)
    assert_allclose(found, [norm, scale], rtol=1e-5)


def test_adam_equals_kerass():
    gradients = np.random.default_rng(0).normal(size=(5, SIZE)).astype("float32")
    variable, adam = (
        keras.Variable(np.zeros(SIZE, "float32")),
        keras.optimizers.Adam(0.1, 0.9, 0.98, 1e-12),
    )
    for gradient in gradients:
        adam.apply([tf.constant(gradient)], [variable])
    assert_allclose(steps(TrainConfig(optimizer="adam"), gradients), variable.numpy(), atol=1e-5)


def test_muon_keeps_a_matrixs_singular_vectors_and_evens_out_its_singular_values():
    gradient = np.random.default_rng(0).normal(size=SIZE).astype("float32")
    given, moved = (
        LAYOUT.arrays(gradient),
        LAYOUT.arrays(steps(TrainConfig(), [gradient])),
    )
    for path in LAYOUT.paths[:3]:
        u, _, vt = np.linalg.svd(given[path], full_matrices=False)
        spectrum = u.T @ moved[path] @ vt.T / (-0.1 * 0.2 * 3)
        assert_allclose(spectrum, np.diag(np.diag(spectrum)), atol=1e-4)
        assert_allclose(np.diag(spectrum), 1, atol=0.33)
    assert_allclose(moved["c/bias"], -0.1 * np.sign(given["c/bias"]), atol=1e-5)


def test_queries_keys_and_values_are_orthogonalised_as_one_matrix_in_which_each_counts_alike():
    rng, sizes = np.random.default_rng(0), {"query": 1e-3, "key": 1, "out": 1, "value": 50}
    given = {
        f"{layer}.{name}/kernel": size * rng.normal(size=(8, 8))
        for layer in ("a", "b")
        for name, size in sizes.items()
    } | {"alone.query/kernel": rng.normal(size=(8, 8))}
    layout = Layout.of(given)
    assert layout.matrix_stacks == [(3, 1, 8, 8), (2, 3, 8, 8)]
    moved = layout.arrays(steps(TrainConfig(), [layout.join(given)], layout=layout))
    for layer in ("a", "b"):
        paths = [f"{layer}.{name}/kernel" for name in ("query", "key", "value")]
        joined = np.hstack([given[path] / np.linalg.norm(given[path]) for path in paths])
        expected = -0.1 * 0.2 * 24**0.5 * orthogonalize(tf.constant([joined], tf.float32))[0]
        assert_allclose(np.hstack([moved[path] for path in paths]), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(32, 32), (32, 128), (128, 32)])
def test_orthogonalising_applies_the_polynomials_to_singular_values_of_any_size(shape):
    u, _, vt = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    values = np.geomspace(1, 1e-7, 32)
    found = orthogonalize(tf.constant([u * values @ vt], tf.float32))[0]
    values /= np.linalg.norm(values)
    for a, b, c in _POLYNOMIALS:
        values = a * values + b * values**3 + c * values**5
    assert_allclose(found, u * values @ vt, atol=1e-3)


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_weight_decay_shrinks_matrices_and_no_bias(optimizer):
    config = TrainConfig(optimizer=optimizer, weight_decay=0.5)
    weights = LAYOUT.arrays(steps(config, np.zeros((2, SIZE), "float32"), start=1.0))
    for path in LAYOUT.paths:
        assert_allclose(weights[path], 1 if path == "c/bias" else 0.95**2, atol=1e-6)


def test_kernels_of_any_rank_are_matrices_and_no_bias_decays():
    shapes = {
        "q/kernel": (8, 2, 4),
        "o/kernel#1": (2, 4, 8),
        "c/kernel": (3, 8, 8),
        "q/bias": (2, 4),
    }
    layout = Layout.of({path: np.zeros(shape) for path, shape in shapes.items()})
    assert layout.matrix_stacks == [(2, 1, 8, 8), (1, 1, 24, 8)]
    still = np.zeros((1, sum(layout.sizes)), "float32")
    weights = steps(TrainConfig(weight_decay=0.5), still, 1.0, layout)
    found = {path: value.mean() for path, value in layout.arrays(weights).items()}
    assert found == pytest.approx(dict.fromkeys(shapes, 0.95) | {"q/bias": 1})


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [0.1, 1, 61 / 91, 1 / 91]),
        ("inverse_sqrt", [0.1, 1, 0.5, 0.1**0.5]),
        ("constant", [0.1, 1, 1, 1]),
    ],
)
def test_schedules(schedule, expected):
    config = TrainConfig(steps=100, warmup_steps=10, learning_rate=1, schedule=schedule)
    assert [learning_rate(config, step) for step in (1, 10, 40, 100)] == pytest.approx(expected)
