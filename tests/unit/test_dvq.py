import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.helpers import randomize
from tfnmt.config import DvqConfig
from tfnmt.models.dvq import Dvq, Usage, perplexity, running_means, straight_through
from tfnmt.training.objectives.terms import commitment

STATES = np.random.default_rng(0).normal(size=(3, 5, 32)).astype("float32")
REAL = (np.arange(5) < np.array([[5], [2], [0]])).astype("float32")
SEED = tf.constant([1, 2])


@pytest.fixture
def dvq():
    return randomize(Dvq(32, num_tables=4, num_codes=6), scale=1)


def test_each_slice_takes_the_nearest_vector_of_its_own_table(dvq):
    tables, slices = dvq.tables.numpy(), STATES.reshape(3, 5, 4, 1, 8)
    nearest = np.square(slices - tables).sum(-1).argmin(-1)
    assert (dvq.codes(tf.constant(STATES)).numpy() == nearest).all()
    assert_allclose(
        dvq.vectors(tf.constant(nearest, tf.int32)), tables[np.arange(4), nearest].reshape(3, 5, 32)
    )


def test_usage_counts_real_tokens_alone(dvq):
    codes = dvq.codes(tf.constant(STATES)).numpy()
    usage = dvq.usage(tf.constant(STATES), codes, REAL, SEED)
    slices, chosen = STATES[REAL > 0].reshape(7, 4, 8), np.eye(6)[codes[REAL > 0]]
    assert_allclose(usage.counts, chosen.sum(0))
    assert_allclose(usage.sums, np.einsum("ntk,ntd->tkd", chosen, slices), atol=1e-5)
    for table, samples in enumerate(usage.samples.numpy()):
        assert {*map(tuple, samples)} <= {*map(tuple, slices[:, table])}


def test_gradients_pass_straight_through_and_commitment_pulls_real_states(dvq):
    states = tf.constant(STATES)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(states)
        vectors = dvq.vectors(dvq.codes(states))
        read = straight_through(states, vectors, 1.0)
        used, pull = tf.reduce_sum(read * STATES), commitment(states, vectors, REAL)
    assert_allclose(read, vectors, atol=1e-6)
    assert_allclose(straight_through(states, vectors, 0.5), (states + vectors) / 2, atol=1e-6)
    assert_allclose(tape.gradient(used, states), STATES)
    expected = 2 * (STATES - vectors) / 32 * REAL[..., None]
    assert_allclose(tape.gradient(pull, states), expected, atol=1e-6)
    assert tape.gradient(used + pull, dvq.tables.value) is None


def test_tables_follow_running_sums_and_a_revived_code_forgets_its_own():
    rng, config = np.random.default_rng(0), DvqConfig(decay=0.5)
    tables, counts = tf.zeros([1, 3, 2]), tf.zeros([1, 3])
    sums, totals, revivals = np.zeros((3, 2)), np.zeros(3), 0
    for step in range(30):
        used = np.array([9, 4, 7 * (step < 3 or step > 20)], float)
        seen, samples = rng.normal(size=(2, 3, 2))
        usage = Usage(
            *(tf.constant(a[None], tf.float32) for a in (used, seen * used[:, None], samples))
        )
        tables, counts = running_means(config, tables, counts, usage)
        sums, totals = (sums + seen * used[:, None]) / 2, (totals + used) / 2
        if totals[2] <= 0.03 * totals.mean():
            totals[2], revivals = 0.1 * totals.mean(), revivals + 1
            sums[2] = samples[2] * totals[2]
        assert_allclose(tables[0], sums / totals[:, None], atol=1e-5)
    assert revivals > 1


def test_empty_tables_fill_with_real_states_and_find_their_clusters():
    config = DvqConfig(decay=0.8)
    rng, dvq = np.random.default_rng(0), Dvq(32, num_tables=2, num_codes=16)
    centres = rng.normal(5, 3, (4, 32))
    for step in range(30):
        states = tf.constant(rng.normal(rng.choice(centres, (8, 9)), 0.1), tf.float32)
        usage = dvq.usage(states, dvq.codes(states), tf.ones([8, 9]), tf.constant([0, step]))
        new = running_means(config, dvq.tables.value, dvq.counts.value, usage)
        dvq.tables.assign(new[0])
        dvq.counts.assign(new[1])
    assert np.std(dvq.vectors(dvq.codes(states)) - states) < 0.11


def test_perplexity_is_the_number_of_codes_in_even_use():
    assert perplexity(np.array([[3.0, 3, 3, 3], [5, 0, 5, 0]])) == pytest.approx((4 + 2) / 2)
