from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from tests.helpers import small_config
from tests.systems import sentences_of
from tfnmt.training.data.batches import Batches, Prefetcher, bucket_lengths
from tfnmt.training.data.sentences import Text, add_noise
from tfnmt.training.data.tasks import Examples, Task


def examples(name, counts):
    """Sentence i repeats the id i + 1."""
    counts = np.array(counts)
    side = sentences_of(np.repeat(np.arange(len(counts)) + 1, counts), counts)
    return Examples(Task((name,), (), ()), [Text(side, side)], np.arange(len(counts)))


def test_buckets_give_the_least_padding():
    lengths = np.random.default_rng(0).geometric(0.3, 300)

    def padded(buckets):
        return np.array(buckets)[np.searchsorted(buckets, lengths)].sum()

    choices = ([*shorter, lengths.max()] for shorter in combinations(np.unique(lengths)[:-1], 2))
    assert padded(bucket_lengths(np.bincount(lengths), 3)) == min(map(padded, choices))
    assert bucket_lengths(np.bincount([4, 4, 9]), 5) == [4, 9]


def test_batches_have_few_shapes_within_the_token_limit_and_keep_sentences_whole():
    counts = np.random.default_rng(0).integers(1, 30, 500)
    batches = Batches([examples("a", counts)], small_config({"train.buckets": 3}))
    drawn = [batches.draw()[1] for _ in range(200)]
    shapes = {batch.ids.shape[1:] for batch in drawn}
    assert len(shapes) == 3
    assert all(256 - length < rows * length <= 256 for rows, length in shapes)
    for batch in drawn:
        assert ((batch.ids[0] > 0).sum(1) == counts[batch.ids[0, :, 0] - 1]).all()
        assert (batch.lengths == (batch.ids > 0).sum(2) + 1).all()
    assert len({i for batch in drawn for i in batch.ids[0, :, 0]}) == 500


@pytest.mark.parametrize("size", [40, 100, 400])
def test_a_small_corpus_in_many_buckets_still_fills_its_batches(size):
    counts = np.random.default_rng(size).geometric(0.15, size).clip(max=30)
    batches = Batches([examples("a", counts)], small_config({"train.buckets": 32}))
    drawn = [batches.draw()[1] for _ in range(300)]
    shortest = min(batch.ids.shape[2] for batch in drawn)
    assert all(batch.lengths.all() for batch in drawn if batch.ids.shape[2] > shortest)
    assert np.mean([batch.lengths.sum() for batch in drawn]) > 256 / 3
    assert len({i for batch in drawn for i in batch.ids[0, :, 0]} - {0}) == size


def test_a_sorted_corpus_is_shuffled_as_a_whole_and_anew_each_epoch():
    batches = Batches([examples("a", [3] * 64_000)], small_config())
    epochs = [np.array([batches.draw()[1].ids[0, :, 0] for _ in range(1000)]) for _ in range(2)]
    assert np.ptp(epochs[0][0]) > 50_000
    assert len(np.unique(epochs[0])) == len(np.unique(epochs[1])) == 64_000
    assert (epochs[0] != epochs[1]).mean() > 0.99


def test_the_counters_resume_the_order_and_the_noise():
    corpora = [examples("a", range(1, 90)), examples("b", [5] * 70)]
    config = small_config({"train.buckets": 2})
    unbroken = Batches(corpora, config)
    for _ in range(17):
        unbroken.draw()
    resumed = Batches(corpora, config)
    resumed.resume(unbroken.drawn, 256)
    for _ in range(30):
        np.testing.assert_equal(resumed.draw(), unbroken.draw())


@pytest.mark.parametrize("tokens", [64, 1024])
def test_another_batch_size_keeps_the_epoch_and_says_so(tokens, caplog):
    corpora = [examples("a", np.random.default_rng(0).integers(1, 30, 400))]
    before = Batches(corpora, small_config({"train.buckets": 8}))
    for _ in range(400):
        before.draw()
    after = Batches(corpora, small_config({"train.buckets": 8, "train.batch_tokens": tokens}))
    after.resume(before.drawn, 256)
    assert sum(after.drawn) * tokens == pytest.approx(400 * 256, rel=0.25)
    assert f"train.batch_tokens was 256, and is {tokens}" in caplog.text


@pytest.mark.parametrize(("temperature", "ratio"), [(1, 16), (2, 4), (4, 2)])
def test_corpora_are_sampled_with_a_temperature(temperature, ratio):
    corpora = [examples("large", [3] * 16_000), examples("small", [3] * 1000)]
    batches = Batches(corpora, small_config({"data.temperature": temperature}))
    drawn = Counter(batches.draw()[0].languages[0] for _ in range(850))
    assert drawn["large"] / drawn["small"] == pytest.approx(ratio, rel=0.05)


def test_a_short_batch_is_filled_and_dealt_out_evenly():
    _, batch = Batches([examples("a", [3] * 5)], small_config()).draw()
    assert batch.ids.shape == (1, 64, 4)
    assert [(shard.lengths > 0).sum() for shard in batch.shards(3)] == [2, 2, 1]
    assert {shard.ids.shape for shard in batch.shards(3)} == {(1, 22, 4)}


def test_noise_drops_a_tenth_and_moves_tokens_a_little():
    ids = np.tile(np.r_[1:21, 0, 0, 0], (500, 1))
    lengths, rng = np.full(500, 21), np.random.default_rng(0)
    noisy, kept = add_noise(ids, lengths, 0.1, 0, rng)
    assert (kept - 1).mean() == pytest.approx(18, abs=0.2)
    for row, length in zip(noisy, kept, strict=True):
        assert (np.diff(row[: length - 1], prepend=0) > 0).all() and not row[length - 1 :].any()
    moved, _ = add_noise(ids, lengths, 0, 4, rng)
    assert np.abs(moved - ids).max() == 3
    assert (np.sort(moved[:, :20]) == ids[:, :20]).all()


def test_the_shorter_side_of_a_batch_has_little_padding():
    shorter = np.random.default_rng(0).integers(1, 8, 1024)
    (first,), (second,) = examples("a", [7] * 1024).sides, examples("b", shorter).sides
    pairs = Examples(Task(("a", "b"), (), ()), [first, second], np.arange(1024))
    batches = Batches([pairs], small_config())
    drawn = [batches.draw()[1] for _ in range(32)]
    assert max(np.ptp(batch.lengths[1]) for batch in drawn) <= 1
    assert len({i for batch in drawn for i in batch.ids[0, :, 0]}) == 1024
    assert np.diff([batch.lengths[1].min() for batch in drawn]).std() > 1


def test_any_few_batches_in_a_row_have_the_corpuss_mean_length():
    corpora = [examples("a", np.random.default_rng(0).integers(1, 40, 4000))]
    batches = Batches(corpora, small_config({"train.buckets": 32}))
    lengths = [batches.draw()[1].ids.shape[2] for _ in range(400)]
    by_chance = np.std(lengths) / 5**0.5
    assert np.convolve(lengths, np.ones(5) / 5, "valid").std() < 0.6 * by_chance


def test_a_rare_length_is_drawn_no_more_than_its_share_of_a_short_phase():
    corpora = [examples("a", [3] * 60_000 + [*range(100, 120)] * 2)]
    config = small_config({"train.buckets": 32, "train.max_length": 200})
    batches = Batches(corpora, config)
    assert sum(batches.draw()[1].ids.shape[2] > 100 for _ in range(100)) <= 3


def test_a_prefetched_batch_is_not_counted_before_it_is_used():
    corpora, config = [examples("a", range(1, 90))], small_config({"train.buckets": 4})
    plain, ahead = Batches(corpora, config), Prefetcher(Batches(corpora, config))
    for _ in range(20):
        np.testing.assert_equal(ahead.draw(), plain.draw())
        assert ahead.drawn == plain.drawn
