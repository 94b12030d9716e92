from itertools import product

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.helpers import log_softmax, randomize, small_config
from tests.systems import shift_right, system_of
from tfnmt.config.specs import BOS, EOS
from tfnmt.decoding.beam import _best_extensions, beam_search
from tfnmt.decoding.scorers import DecoderInput, DecoderScorer

WORDS = [3, 4, 5]
SIZE = 6  # the table has two spare rows
STATES = tf.random.stateless_normal([3, 4, 32], [0, 0])
LENGTHS = np.array([4, 2, 3], "int32")


def search_with(decoder, states, lengths, **options):
    return beam_search(
        DecoderScorer(
            DecoderInput(decoder, states, lengths, tf.fill([tf.shape(states)[0], 1], BOS)), SIZE
        ),
        start=BOS,
        end=EOS,
        **options,
    )


class Searcher:
    def __init__(self, architecture):
        system = system_of(small_config({"model.architecture": architecture}), rows=8)
        self.decoder = randomize(system.module("decoder-de"))
        self._search = tf.function(search_with, reduce_retracing=True, autograph=False)

    def __call__(self, beam, caps, rows=(0, 1, 2), penalty=1.0):
        rows = list(rows)
        found = self._search(
            self.decoder,
            tf.gather(STATES, rows),
            tf.constant(LENGTHS[rows]),
            allowed=tf.constant([np.isin(range(SIZE), [EOS, *WORDS]).tolist()] * len(rows)),
            beam=tf.constant(beam),
            caps=tf.constant(caps),
            length_penalty=tf.constant(penalty),
        )
        ids, _, lengths, scores = (part.numpy() for part in found)
        return [
            [(tuple(i[:n]), s) for i, n, s in zip(*row, strict=True) if np.isfinite(s)]
            for row in zip(ids, lengths, scores, strict=True)
        ]

    def log_probs(self, row, sentences):
        """[sentences, time, symbols], by the teacher-forced pass."""
        rows = [row] * len(sentences)
        previous = shift_right(tf.constant(sentences), BOS)
        logits = self.decoder(previous, tf.gather(STATES, rows), tf.constant(LENGTHS[rows]))
        return log_softmax(logits.numpy()[..., :SIZE])


@pytest.fixture(scope="module", params=["transformer", "gru"])
def search(request):
    return Searcher(request.param)


def assert_same(found, expected):
    assert [ids for ids, _ in found] == [ids for ids, _ in expected]
    assert_allclose([s for _, s in found], [s for _, s in expected], atol=1e-4)


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_brute_force(search, penalty):
    caps = [3, 2, 3]
    for row, found in enumerate(search([64] * 3, caps, penalty=penalty)):
        scored = []
        for length in range(1, caps[row] + 1):
            sentences = [(*words, EOS) for words in product(WORDS, repeat=length)]
            chosen = np.take_along_axis(
                search.log_probs(row, sentences), np.array(sentences)[..., None], -1
            )
            scored += zip(sentences, chosen.sum((1, 2)), strict=True)
        assert_same(found, sorted(scored, key=lambda one: -one[1] / len(one[0]) ** penalty))


def plain_beam_search(search, row, beam, cap):
    alive, finished = [((), 0.0)], []

    def ranked(hypotheses):
        return sorted(hypotheses, key=lambda one: -one[1] / len(one[0]))[:beam]

    for time in range(cap + 1):
        log_probs = search.log_probs(row, [(*ids, EOS) for ids, _ in alive])[:, time]
        symbols = [EOS] if time == cap else [*WORDS, EOS] if time else WORDS
        longer = [
            ((*ids, symbol), score + own[symbol])
            for (ids, score), own in zip(alive, log_probs, strict=True)
            for symbol in symbols
        ]
        finished = ranked(finished + [one for one in ranked(longer) if one[0][-1] == EOS])
        alive = ranked(one for one in longer if one[0][-1] != EOS)
        if not alive or (len(finished) == beam and ranked(finished + alive) == finished):
            return finished
    raise AssertionError("the cap ends every hypothesis")


@pytest.mark.parametrize("beam", [2, 3, 5])
def test_a_beam_that_prunes_equals_a_plain_search(search, beam):
    for row, found in enumerate(search([beam] * 3, [6] * 3)):
        assert_same(found, plain_beam_search(search, row, beam, cap=6))


def test_a_large_output_layer_gives_the_same_logits_and_search(search, monkeypatch):
    sentences = [(3, 5, 4, EOS), (4, 4, 3, EOS)]
    log_probs, hypotheses = search.log_probs(0, sentences), search([3] * 3, [6] * 3)
    monkeypatch.setattr("tfnmt.models.interface._LARGE_TABLE", 0)
    monkeypatch.setattr(search, "_search", tf.function(search_with, autograph=False))
    assert search.decoder.make_output_layer(SIZE).is_large
    assert_allclose(search.log_probs(0, sentences), log_probs, atol=1e-5)
    for found, expected in zip(search([3] * 3, [6] * 3), hypotheses, strict=True):
        assert_same(found, expected)


def test_a_beam_of_one_is_greedy(search):
    for row, ((ids, _),) in enumerate(search([1] * 3, [6] * 3)):
        (log_probs,) = search.log_probs(row, [ids])
        for time, symbol in enumerate(ids[:6]):
            assert symbol == max(WORDS + [EOS] * (time > 0), key=lambda s: log_probs[time, s])


def test_width_cap_and_stopping_are_per_sentence(search):
    beams, caps = [2, 5, 3], [4, 30, 9]
    for row, found in enumerate(search(beams, caps)):
        assert len(found) == beams[row]
        assert_same(found, search([beams[row]], [caps[row]], [row])[0])


def test_a_large_batch_whose_done_sentences_stay_some_steps_gives_the_same(search):
    beams, caps = [2, 5, 3], [4, 30, 9]
    large = search(beams * 90, caps * 90, [0, 1, 2] * 90)
    for found, expected in zip(large, search(beams, caps) * 90, strict=True):
        assert_same(found, expected)


def test_a_decoder_that_never_ends_is_stopped(search):
    bias = search.decoder.output_bias.numpy()
    search.decoder.output_bias.assign(np.where(np.arange(8) == EOS, -50, bias))
    try:
        found = search([2] * 3, [4, 7, 5])
    finally:
        search.decoder.output_bias.assign(bias)
    assert [len(hypotheses[0][0]) for hypotheses in found] == [5, 8, 6]


def test_the_best_extensions_are_found_among_many_symbols():
    rng = np.random.default_rng(0)
    scores, log_probs = (rng.normal(size=s).astype("float32") for s in [(9, 5), (9, 5, 640)])
    log_probs[0, 2, 130:135] += 9  # all in one group
    log_probs[:, :, 70] += 20
    barred = np.tile(np.where(np.arange(640) == 70, -np.inf, 0).astype("float32"), (9, 1, 1))
    totals = (scores[..., None] + log_probs + barred).reshape(9, -1)
    places = np.argsort(-totals)[:, :5]
    found, origins, symbols = _best_extensions(*map(tf.constant, (scores, log_probs, barred, 2, 5)))
    assert_allclose(found, np.take_along_axis(totals, places, 1))
    assert (np.array([origins, symbols]) == np.divmod(places, 640)).all()


def test_each_hypothesis_has_its_own_attention(search):
    found = search._search(
        search.decoder,
        STATES,
        tf.constant(LENGTHS),
        allowed=tf.constant([np.isin(range(SIZE), [EOS, *WORDS]).tolist()] * 3),
        beam=tf.constant([4] * 3),
        caps=tf.constant([3, 7, 5]),
        length_penalty=tf.constant(1.0),
    )
    for slot in range(4):
        previous = shift_right(found.ids[:, slot], BOS)
        forced = search.decoder.teacher_forced(previous, STATES, tf.constant(LENGTHS)).attention
        real = tf.sequence_mask(found.lengths[:, slot], forced.shape[1])
        assert_allclose(found.attention[:, slot][real], forced[real], atol=1e-4)
