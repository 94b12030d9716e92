"""Probes on vectors with planted answers."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import corpus_of
from tfnmt.probes.accuracy import Request, interval, run_probe
from tfnmt.probes.classifier import LanguageClassifier
from tfnmt.probes.collecting import Vectors
from tfnmt.probes.linear import leace, linear_cka
from tfnmt.probes.sample import Sample
from tfnmt.probes.shifts import fit_shift, randomly_shifted, shift_success

WIDTH, CODES = 12, ["a", "b", "c", "d"]
AXES = dict(zip(CODES, 6 * np.eye(WIDTH), strict=False))


def planted(signal, directions, rows=1000, seed=0):
    """Unit noise and `signal(source, target, rng)`, in sentences of five vectors."""
    rng, group = np.random.default_rng(seed), np.arange(rows) // 5
    return Vectors.join(
        Vectors(
            np.float32(rng.normal(size=(rows, WIDTH)) + signal(source, target, rng)),
            np.full(rows, source),
            np.full(rows, target),
            group,
            group % 4 == 0,
        )
        for source, target in directions
    )


def offsets(source, target, _):
    return AXES[source] + np.roll(AXES[target], 4)


def probe(vectors, classifier, asks="source", shared=True):
    return run_probe(Request("", vectors, classifier, asks), shared=shared)


INTO_D = [(source, "d") for source in "abc"]


def test_both_languages_are_read_from_offsets_and_the_control_gives_chance():
    found = probe(planted(offsets, permutations(CODES, 2)), "linear", "both")
    for score, classes in ((found.source, 4), (found.target, 4), (found.pair, 12)):
        assert score.low <= score.value <= score.high and score.value > 0.99
        assert score.majority == pytest.approx(1 / classes)
        assert score.shuffled == pytest.approx(1 / classes, abs=0.03)
        assert np.trace(score.confusion) == round(score.value * found.held_out)
        assert not score.by_construction


@pytest.mark.parametrize("classifier", ["linear", "relu"])
def test_noise_gives_chance(classifier):
    score = probe(planted(lambda *_: 0, INTO_D), classifier).source
    assert score.low < 1 / 3 < score.high < 0.4


@pytest.mark.parametrize("classifier", ["linear", "relu", "tanh", "sigmoid"])
def test_only_a_hidden_layer_finds_xor(classifier):
    def xor(source, _, rng):
        sign = rng.choice([-1, 1], (2000, 1))
        return sign * (AXES["a"] + (1 if source == "a" else -1) * AXES["b"])

    value = probe(planted(xor, INTO_D[:2], 2000), classifier).source.value
    assert value < 0.6 if classifier == "linear" else value > 0.98


def test_fixing_the_target_removes_what_it_tells_of_the_source():
    vectors = planted(lambda _, target, rng: AXES[target], permutations("abc", 2))
    free, fixed = (probe(vectors, "linear", asks).source for asks in ("source", "fixed target"))
    assert free.low > free.majority == pytest.approx(1 / 3)
    assert fixed.low < fixed.majority == 0.5


def test_scores_that_the_design_gives_away_are_labelled():
    def labels(directions, shared):
        found = probe(planted(offsets, directions, 100), "linear", "both", shared)
        return [score.by_construction for score in (found.source, found.target, found.pair)]

    assert labels(permutations("abc", 2), shared=False) == [False, True, False]
    assert labels(permutations("ab", 2), shared=False) == [True, True, True]
    assert labels([("a", "b"), ("a", "c")], shared=True) == [True, False, False]


def test_intervals_are_over_sentences():
    hits = np.repeat(np.arange(100) % 2, 50)
    assert interval(hits, np.arange(5000) // 50) == pytest.approx((0.4, 0.6), abs=0.015)
    assert interval(hits, np.arange(5000)) == pytest.approx((0.486, 0.514), abs=0.003)


@pytest.mark.parametrize("scale", [1e-3, 1, 100])
def test_a_known_offset_is_recovered_and_equals_the_closed_form(scale):
    ours, theirs = (
        one._replace(values=one.values * scale)
        for one in (planted(offsets, [(s, "d")], 6000, seed) for seed, s in enumerate("ab"))
    )
    shift, found = fit_shift(("a", "b", "d"), ours, theirs)
    assert_allclose(shift / scale, AXES["b"] - AXES["a"], atol=0.08)
    assert_allclose(shift, (theirs.values - ours.values)[~ours.held].mean(0), atol=0.01 * scale)
    assert found.distance_after / scale == pytest.approx((2 * WIDTH) ** 0.5, rel=0.05)
    assert found.distance_before > 1.9 * found.distance_after


SHIFTS = {
    (s, other, t): np.float32(AXES[other] - AXES[s]) for s, other, t in permutations(CODES, 3)
}


def test_true_shifts_succeed_on_every_valid_four_tuple_and_controls_fail():
    vectors = planted(offsets, permutations(CODES, 2))
    found = shift_success(SHIFTS, vectors, LanguageClassifier(vectors, "linear"))
    assert found.four_tuples == 24 * 2
    assert min(found.learned, found.same_target, found.other_target) > 0.99
    assert found.zero < 0.01 and found.random < 0.1


def test_random_shifts_hide_offsets_but_not_a_difference_in_spread():
    def spread(source, target, rng):
        noise = rng.normal(size=(1000, WIDTH)) * (np.arange(WIDTH) == 8 + CODES.index(source))
        return offsets(source, target, rng) + 10 * noise

    hidden = randomly_shifted(SHIFTS, planted(offsets, INTO_D))
    assert probe(hidden, "relu").source.value < 0.4
    assert probe(randomly_shifted(SHIFTS, planted(spread, INTO_D)), "relu").source.value > 0.75
    assert randomly_shifted({("a", "b", "d"): AXES["a"]}, hidden) is None


def test_erasure_brings_a_linear_probe_to_chance_and_changes_little_else():
    vectors = planted(offsets, INTO_D, 3000)
    rng = np.random.default_rng(0)
    # With correlated dimensions, and one that has no variance.
    mixing = rng.normal(size=(WIDTH, WIDTH)) * (np.arange(WIDTH) > 0)
    vectors = vectors._replace(values=np.float32(vectors.values @ mixing + 3))
    seen = vectors.only(~vectors.held)
    erase = leace(seen.values, seen.source)
    erased = vectors._replace(values=erase(vectors.values))
    assert probe(vectors, "linear").source.value > 0.99
    assert probe(erased, "linear").source.value == pytest.approx(1 / 3, abs=0.03)
    for code in "abc":
        assert_allclose(
            erase(seen.values[seen.source == code]).mean(0), seen.values.mean(0), atol=1e-3
        )
    assert np.linalg.matrix_rank(np.eye(WIDTH) - erase.matrix, 1e-4) == 2


def test_cka_against_its_definition_by_gram_matrices():
    rng = np.random.default_rng(0)
    x, y = rng.normal(1, size=(50, 6)), rng.normal(size=(50, 4))
    center = np.eye(50) - 1 / 50
    k, m = (center @ one @ one.T @ center for one in (x, y))
    assert linear_cka(x, y) == pytest.approx(
        np.trace(k @ m) / np.sqrt(np.trace(k @ k) * np.trace(m @ m))
    )
    assert linear_cka(x, 3 * x @ np.linalg.qr(rng.normal(size=(6, 6)))[0] + 1) == pytest.approx(1)


def test_the_sample_is_capped_matches_targets_across_corpora_and_holds_out_whole_sentences():
    def corpus(other, numbers):
        text = {code: [f"{code} {n}" for n in numbers] for code in ("en", other)}
        return corpus_of(text, permutations(text))

    record = SimpleNamespace(encoders=["de", "en", "fr"], decoders=["de", "en", "fr"])
    sample = Sample.draw([corpus("de", range(900)), corpus("fr", range(899, -1, -1))], record, 200)
    assert [len(pairs) for pairs in sample.pairs.values()] == [200] * 4
    ours, theirs = sample.matched("de", "fr", "en")
    assert [pair[1:] for pair in ours] == [pair[1:] for pair in theirs] and len(ours) == 200
    held = {(p.source.split()[1], p.held) for pairs in sample.pairs.values() for p in pairs}
    assert len(held) == len(dict(held)) == sample.groups
    assert sum(dict(held).values()) == sample.groups // 4
