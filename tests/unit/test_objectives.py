from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.helpers import log_softmax
from tfnmt.models.interface import OutputLayer
from tfnmt.models.layers import MASKED
from tfnmt.training.objectives.cross_entropy import cross_entropy, sampled
from tfnmt.training.objectives.distance import (
    contrastive_distance,
    correlation_distance,
    maximum_distance,
)

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 6, 5)).astype("float32")


def correlation(x, y):
    return 1 - np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(x.T, y.T, strict=True)])


def contrastive(x, y):
    x, y = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (x, y))
    return -np.mean([np.diag(log_softmax(a @ b.T / 0.1)) for a, b in ((x, y), (y, x))])


DISTANCES = {
    "correlation": correlation,
    "maximum": lambda x, y: np.abs(x - y).max(),
    "contrastive": contrastive,
}
OURS = {
    "correlation": correlation_distance,
    "maximum": maximum_distance,
    "contrastive": partial(contrastive_distance, temperature=0.1),
}


@pytest.mark.parametrize("kind", DISTANCES)
def test_distances_equal_numpy_and_leave_out_filler_rows(kind):
    x, y = (np.vstack([v, 9 * RNG.normal(size=(2, 5))]).astype("float32") for v in (X, Y))
    found = OURS[kind](x, y, tf.constant([1.0] * 6 + [0.0] * 2))
    assert_allclose(found, DISTANCES[kind](X, Y), rtol=1e-4)


@pytest.mark.parametrize("kind", DISTANCES)
@pytest.mark.parametrize(
    "real", [[1.0, 0, 0], [1.0, 1, 1], [0.0, 0, 0]], ids=["one", "equal", "none"]
)
def test_distances_and_their_gradients_stay_finite(kind, real):
    x = tf.ones([3, 4]) * tf.constant(real)[:, None]
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = OURS[kind](x, 2 * x, tf.constant(real))
    assert np.isfinite(value) and np.isfinite(tape.gradient(value, x)).all()


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_cross_entropy_and_its_gradients_equal_numpy(smoothing):
    table, bias = RNG.normal(size=(9, 5)).astype("float32"), RNG.normal(size=9).astype("float32")
    targets, weights, real = np.array([0, 3, 6, 2, 3, 1]), np.arange(6.0), np.arange(9) < 7
    inputs = [tf.constant(v) for v in (X, table, np.where(real, bias, np.float32(MASKED)))]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = OutputLayer(*inputs[1:], tf.constant(real.astype("float32")))
        losses = cross_entropy(inputs[0], output, tf.constant(targets), smoothing)
        total = tf.reduce_sum(losses * weights)
    found = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(total, inputs)]

    log_probs = log_softmax(X @ table[:7].T + bias[:7])
    wanted = (1 - smoothing) * np.eye(7)[targets] + smoothing / 7
    assert_allclose(losses, -(wanted * log_probs).sum(1), rtol=1e-5)
    of_logits = cross_entropy(X @ table.T, output._replace(table=None), targets, smoothing)
    assert_allclose(of_logits, losses, rtol=1e-5)
    error = np.pad((np.exp(log_probs) - wanted) * weights[:, None], [(0, 0), (0, 2)])
    for gradient, expected in zip(found, (error @ table, error.T @ X, error.sum(0)), strict=True):
        assert_allclose(gradient, expected, atol=1e-4)


def sampled_losses(count, seeds, real=180):
    rng = np.random.default_rng(0)
    table, bias = (rng.normal(0, 0.3, shape).astype("float32") for shape in [(200, 5), 200])
    output, targets = OutputLayer.masked(table, bias, real), tf.constant([0, 3, 60, 2, 3, 179])
    every = [sampled(output, targets, count, tf.constant([seed, 0])) for seed in range(seeds)]
    found = [cross_entropy(X, layer, places, 0.0) for layer, places in every]
    return np.array(found), cross_entropy(X, output, targets, 0.0), every[0][0]


def test_a_sampled_softmax_has_the_whole_ones_normaliser_on_average():
    found, whole, layer = sampled_losses(60, seeds=200)
    assert len(layer.table) == 60 and np.sum(layer.real) == pytest.approx(180)
    assert found.std(0).min() > 0.01
    assert_allclose(np.exp(found).mean(0), np.exp(whole), rtol=0.03)


@pytest.mark.parametrize("count", [180, 190, 1000])
def test_a_sample_as_large_as_the_vocabulary_is_exact(count):
    found, whole, _ = sampled_losses(count, seeds=1)
    assert_allclose(found[0], whole, rtol=1e-5)


def test_a_sample_has_a_quarter_of_the_symbols_and_room_for_the_targets():
    assert len(sampled_losses(1, seeds=1)[2].table) == 50
    output = OutputLayer.masked(tf.zeros([200, 5]), tf.zeros([200]), 200)
    assert len(sampled(output, tf.range(70), 1, tf.constant([0, 0]))[0].table) == 140
