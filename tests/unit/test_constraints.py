"""The search held to its processors, with a scorer whose probabilities are given."""

import random
from itertools import permutations

import numpy as np
import tensorflow as tf

from tfnmt.config.specs import BOS, EOS, RESERVED_IDS
from tfnmt.decoding.beam import beam_search
from tfnmt.decoding.constraints import NoLoops, Owed
from tfnmt.decoding.limits import has_loop
from tfnmt.decoding.scorers import Prediction

SIZE = 64
A, B, OPEN_1, OPEN_2, CLOSE_1, CLOSE_2 = (RESERVED_IDS[i] for i in (0, 1, 8, 9, 14, 15))


class Bigrams:
    def __init__(self, logits, batch):
        self._table, self._batch = tf.nn.log_softmax(tf.constant(logits, tf.float32)), batch

    def start(self, beam, steps):
        return tf.zeros([self._batch]), tf.zeros([self._batch])

    def score(self, previous, position, memory, cache):
        log_probs = tf.gather(self._table, previous)
        return Prediction(log_probs, log_probs[:, :, :1], cache)

    def reorder(self, cache, origins):
        return cache


def search(logits, sources, beam=4, cap=12, symbols=range(30, SIZE)):
    """Every hypothesis of each row, without its EOS."""
    count = len(sources)
    owed = Owed(np.array(RESERVED_IDS), EOS, tf.ragged.constant(sources, tf.int32).to_tensor())
    found = beam_search(
        Bigrams(logits, count),
        allowed=owed.allow(tf.constant([np.isin(range(SIZE), [EOS, *symbols]).tolist()] * count)),
        beam=tf.fill([count], beam),
        caps=tf.fill([count], cap),
        length_penalty=1.0,
        start=BOS,
        end=EOS,
        processors=[NoLoops(count, BOS), owed],
    )
    rows = zip(found.ids.numpy(), found.lengths.numpy(), found.scores.numpy(), strict=True)
    return [
        [ids[: n - 1].tolist() for ids, n, score in zip(*row, strict=True) if np.isfinite(score)]
        for row in rows
    ]


def test_every_hypothesis_pays_each_symbol_once_even_at_the_length_limit():
    rng = random.Random(0)
    sources = [rng.sample(RESERVED_IDS[:8], rng.randrange(9)) for _ in range(20)]
    for eagerness_to_end in (-20, 20):
        logits = np.random.default_rng(0).normal(size=(SIZE, SIZE))
        logits[:, EOS], logits[:, RESERVED_IDS] = eagerness_to_end, -9
        for source, hypotheses in zip(sources, search(logits, sources, cap=9), strict=True):
            paid = [sorted(i for i in ids if i in RESERVED_IDS) for ids in hypotheses]
            assert paid and paid == [sorted(source)] * len(paid)


def test_siblings_may_trade_places_and_nothing_leaves_its_tags():
    source = [A, OPEN_1, OPEN_2, CLOSE_2, B, CLOSE_1]
    (found,) = search(np.zeros((SIZE, SIZE)), [source], beam=16, symbols=())
    insides = (
        [i for part in order for i in part] for order in permutations([[OPEN_2, CLOSE_2], [B]])
    )
    tags = [[OPEN_1, *inside, CLOSE_1] for inside in insides]
    assert sorted(found) == sorted([[A, *one] for one in tags] + [[*one, A] for one in tags])


def test_a_tag_without_its_partner_is_not_owed():
    (found,) = search(np.zeros((SIZE, SIZE)), [[CLOSE_1, A, OPEN_1, OPEN_2]], symbols=())
    assert found == [[A]]


def test_a_loop_is_stopped():
    for period in (1, 2, 5, 9):
        logits, cycle = np.zeros((SIZE, SIZE)), list(range(30, 30 + period))
        logits[:, EOS], logits[BOS, 30] = 10, 20
        logits[cycle, np.roll(cycle, -1)] = 20
        ((ids,),) = search(logits, [[EOS]], beam=1, cap=40)
        assert ids == (cycle * {1: 4, 2: 3, 5: 3, 9: 2}[period])[:-1]
        assert has_loop([*ids, cycle[-1]]) and not has_loop(ids)
