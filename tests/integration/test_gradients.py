"""The distributed, compiled pass against plainer ways to the same numbers."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.helpers import PHRASES, TRANSLATION_ONLY, corpus_of, log_softmax, randomize, small_config
from tests.systems import learned_tokenizers, shift_right, system_of
from tests.unit.test_objectives import correlation
from tfnmt.config.specs import BOS
from tfnmt.models.arithmetic import precision
from tfnmt.runs.folder import Record
from tfnmt.training.data.batches import Batches
from tfnmt.training.data.cache import CorpusCache
from tfnmt.training.data.tasks import examples_of
from tfnmt.training.step.cluster import Cluster
from tfnmt.training.step.devices import Devices
from tfnmt.training.step.gradients import Gradients
from tfnmt.training.step.vectors import FlatWeights, Reading

PAPER = {
    "objective.reconstruction": "copying",
    "objective.distance": "correlation",
    "objective.label_smoothing": 0,
}
TEXT = {code: [getattr(phrase, code) for phrase in PHRASES[:11]] for code in ("de", "en", "fr")}


class Rig:
    def __init__(
        self, folder, settings, directions=(("en", "de"), ("de", "en")), replicas=1, xla=False
    ):
        config = small_config(
            {"objective.reconstruction_share": 1}
            | settings
            | {"text.spans": False, "train.replicas": replicas, "train.xla": xla}
        )
        self.tokenizers = learned_tokenizers(folder, config, TEXT)
        self.system = system_of(config, list(TEXT), rows=410)
        cache = CorpusCache(folder / "cache", self.system.spec, self.tokenizers)
        cache.write([corpus_of(TEXT, directions)])
        record = Record(
            config=config, given={}, text_digest="", system=self.system.spec, trained=[]
        )
        self.draws = [
            Batches([one], config).draw() for one in examples_of(*cache.read()[0], record)
        ]
        if config.model.quantized:
            randomize(self.system.bottleneck, scale=1)
        self.vectors, devices = FlatWeights(self.system), Devices(config.train, Cluster())
        self.gradients = Gradients(config, self.system, self.vectors, self.tokenizers, devices)

    def __call__(self, draw=None, index=0):
        result = self.gradients(Reading(self.vectors), *(draw or self.draws[0]), index)
        losses = dict(zip(result.loss_names, result.losses.numpy().tolist(), strict=True))
        return result._replace(losses=losses)


def assert_same(found, expected):
    assert found.losses == pytest.approx(expected.losses, rel=1e-4)
    assert found.tokens == expected.tokens
    assert found.gradients.keys() == expected.gradients.keys()
    for name, gradient in expected.gradients.items():
        assert np.abs(gradient).max() > 1e-3
        rounding = 2e-5 + 1e-4 * np.abs(gradient).max()  # of sums whose largest terms cancel
        assert_allclose(found.gradients[name], gradient, atol=rounding, rtol=1e-3)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    directions = [("en", "de"), ("de", "en"), ("en", "fr"), ("fr", "en")]
    return Rig(tmp_path_factory.mktemp("paper"), PAPER, directions)


def test_the_papers_loss_term_by_term(paper):
    task, batch = paper.draws[0]
    ids, lengths = batch.ids[:, :11], batch.lengths[:, :11]
    real = np.arange(ids.shape[2]) < lengths[..., None]
    states = [
        paper.system.module(f"encoder-{code}")(ids[side], lengths[side]).numpy()
        for side, code in enumerate(task.languages)
    ]
    means = [(states[s] * real[s, ..., None]).sum(1) / lengths[s, :, None] for s in (0, 1)]
    expected = {"distance/de~en": correlation(*means)}
    for name, source, target in [
        ("reconstruction/de", 0, 0),
        ("reconstruction/en", 1, 1),
        ("translation/de->en", 0, 1),
        ("translation/en->de", 1, 0),
    ]:
        code = task.languages[target]
        decoder = paper.system.module(f"decoder-{code}")
        logits = decoder(shift_right(ids[target], BOS), states[source], lengths[source]).numpy()
        logits = logits[..., : paper.tokenizers[code].size]
        chosen = np.take_along_axis(log_softmax(logits), ids[target, ..., None], -1)
        expected[name] = -chosen[real[target]].mean()
    assert paper().losses == pytest.approx(expected | {"total": sum(expected.values())}, rel=1e-4)


def test_padding_and_filler_rows_change_nothing(paper):
    task, batch = paper.draws[0]
    wider = batch.changed(lambda a: np.pad(a, [(0, 0), (0, 3), (0, 5), (0, 0)][: a.ndim]))
    assert_same(paper((task, wider)), paper())


def test_pairs_touch_only_their_modules(paper):
    german, french = (paper(draw) for draw in paper.draws)
    assert set(french.gradients) == {"encoder-en", "encoder-fr", "decoder-en", "decoder-fr"}
    assert french.losses["total"] != german.losses["total"]


def test_two_replicas_under_xla_equal_one_without(tmp_path):
    settings = {"objective.distance": "none"}  # distances are taken per replica
    assert_same(Rig(tmp_path, settings, replicas=2, xla=True)(), Rig(tmp_path, settings)())


@pytest.mark.parametrize(
    "settings",
    [
        {"model.sharing": "shared"},
        TRANSLATION_ONLY | {"model.sharing": "shared", "model.architecture": "gru"},
    ],
    ids=["transformer", "gru"],
)
def test_xla_equals_no_xla(tmp_path, settings):
    assert_same(Rig(tmp_path, settings, xla=True)(), Rig(tmp_path, settings)())


def test_replicas_and_steps_draw_different_dropout_masks(tmp_path):
    rig = Rig(
        tmp_path, TRANSLATION_ONLY | {"model.transformer.dropout": 0.5}, [("en", "de")], replicas=2
    )
    task, batch = rig.draws[0]
    # The same sentence on the first replica only, and on the second only.
    first, second = batch.changed(lambda a: a[:, [0, -1]]), batch.changed(lambda a: a[:, [-1, 0]])
    cases = [(first, 0), (first, 0), (second, 0), (first, 1)]
    losses = [rig((task, one), index).losses["total"] for one, index in cases]
    assert losses[0] == losses[1]
    assert len(set(losses)) == 3


def test_a_filler_replica_leaves_the_default_objective_finite(tmp_path):
    rig = Rig(tmp_path, {"model.sharing": "shared"}, replicas=2)
    task, batch = rig.draws[0]
    result = rig((task, batch.changed(lambda a: a[:, :1])))
    assert np.isfinite(tf.linalg.global_norm(list(result.gradients.values())))


def test_dropout_is_the_same_under_xla(tmp_path):
    settings = TRANSLATION_ONLY | {"model.transformer.dropout": 0.3}
    plain, compiled = (
        Rig(tmp_path, settings, [("en", "de")], replicas=2, xla=xla) for xla in (False, True)
    )
    losses = [[rig(index=i).losses["total"] for i in range(30)] for rig in (plain, compiled)]
    assert np.mean(losses[1]) == pytest.approx(np.mean(losses[0]), rel=0.01)
    assert np.std(losses[1]) == pytest.approx(np.std(losses[0]), rel=0.5)


@pytest.mark.parametrize("architecture", ["transformer", "gru"])
def test_bfloat16_gives_nearly_the_same_float32_gradients(tmp_path, architecture):
    settings = TRANSLATION_ONLY | {"model.architecture": architecture}
    exact, rough = (
        Rig(tmp_path, settings | {"train.precision": name}, [("en", "de")])()
        for name in ("float32", "bfloat16")
    )
    for name, gradient in exact.gradients.items():
        assert rough.gradients[name].dtype == tf.float32
        assert 1e-4 < tf.norm(rough.gradients[name] - gradient) / tf.norm(gradient) < 0.25


@pytest.mark.parametrize("architecture", ["transformer", "gru"])
def test_dvq_on_two_replicas_under_xla_equals_one_without(tmp_path, architecture):
    settings = TRANSLATION_ONLY | {"model.bottleneck": "dvq", "model.architecture": architecture}
    several, single = (
        Rig(tmp_path, settings, [("en", "de")], replicas=replicas, xla=replicas > 1)
        for replicas in (2, 1)
    )
    found, expected = several(), single()
    assert_same(found, expected)
    (usage,), (reference,), (_, batch) = found.usage, expected.usage, single.draws[0]
    assert (usage.counts.numpy().sum(1) == batch.lengths[1].sum()).all()
    assert_allclose(usage.counts, reference.counts)
    assert_allclose(usage.sums, reference.sums, atol=1e-4)
    # Each sample is one real state, not a sum over replicas.
    states = single.system.module("encoder-en")(batch.ids[1, :11], batch.lengths[1, :11])
    samples = usage.samples.numpy().transpose(1, 0, 2).reshape(-1, 1, 32)
    assert np.abs(samples - states.numpy().reshape(-1, 32)).max(2).min(1).max() < 1e-4


def test_the_discriminator_descends_its_loss_and_the_encoders_climb_it(tmp_path):
    weight, settings = 0.5, TRANSLATION_ONLY | {"objective.translation_weight": 1e-9}
    rig = Rig(tmp_path, settings | {"objective.adversary_weight": weight}, [("en", "de")])
    before = rig()
    for name, sign in (("discriminator", -1), ("encoder-en", 1), ("encoder-de", 1)):
        weights = rig.vectors[name].learned
        old, gradient = weights.read(), before.gradients[name].numpy()
        weights.write(old - 0.01 * gradient / np.linalg.norm(gradient))
        change = rig().losses["adversary/de~en"] - before.losses["adversary/de~en"]
        weights.write(old)
        assert change == pytest.approx(sign * 0.01 * np.linalg.norm(gradient) / weight, rel=0.1)


def test_each_replica_is_given_the_weights_on_its_own_device_once_in_an_update(tmp_path, caplog):
    rig = Rig(tmp_path, {}, replicas=2)
    rig()
    assert "compares only the sentences on one replica, which has 128 tokens" in caplog.text
    ((task, (names, program)),), given = rig.gradients._tasks.items(), []
    noting = program._replace(run=lambda shards: given.append(shards) or program.run(shards))
    rig.gradients._tasks[task] = names, noting
    reading = Reading(rig.vectors)
    for index in (1, 2):
        rig.gradients(reading, *rig.draws[0], index)
    first, second = ([lanes[0].learned[0] for lanes in shards] for shards in given)
    assert [one.device[-5:] for one in first] == ["CPU:0", "CPU:1"]
    assert list(map(id, first)) == list(map(id, second))


def test_a_gru_in_bfloat16_is_close_to_itself_in_float32():
    system = system_of(small_config({"model.architecture": "gru"}))
    ids, lengths = tf.ones([3, 5], tf.int32), tf.fill([3], 5)

    def logits(kind):
        with precision(kind):
            states = system.module("encoder-en")(ids, lengths)
            return system.module("decoder-de")(ids, states, lengths).numpy()

    assert 0 < np.abs(logits("bfloat16") - logits("float32")).max() < 0.1
