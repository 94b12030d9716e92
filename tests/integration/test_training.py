import json
import random
import shutil
import signal

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.projector import ProjectorConfig
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

import tfnmt
from tests.helpers import (
    PHRASES,
    TRANSLATION_ONLY,
    contents,
    newest,
    one_way,
    through_english,
    updates_of,
    write_config,
    write_corpus,
    write_lines,
)
from tfnmt import TfnmtError
from tfnmt.config import defaults as presets
from tfnmt.files import sole_writer
from tfnmt.runs.folder import Run
from tfnmt.tokenizers.graph import GraphTokenizer
from tfnmt.training.callbacks.callback import Scores, Step
from tfnmt.training.callbacks.validation import Validation
from tfnmt.training.divergence import DivergenceCheck
from tfnmt.training.loop import Trainer
from tfnmt.training.step.gradients import BatchResult, Gradients

LOSS = {"total": 1.0}


@pytest.fixture
def planted(monkeypatch):
    """Replaces the compiled pass, which the loop's own logic does not need, by given gradients."""

    def plant(values):
        values = iter(values)

        def gradients(self, *_):
            size = self._vectors["encoder-en"].learned.spec.shape[0]
            gradient = tf.fill([size], next(values) / size**0.5)
            return BatchResult({"encoder-en": gradient}, {}, ["total"], tf.ones([1]), 1, ())

        monkeypatch.setattr(Gradients, "__call__", gradients)

    return plant


def test_much_text_gets_a_larger_model_which_a_resumed_run_keeps(tmp_path, monkeypatch, planted):
    corpus = write_corpus(tmp_path, "a", ["en", "de", "fr"], PHRASES[:300])
    (tmp_path / "config.yaml").write_text(json.dumps({"data": {"train": [corpus]}}))
    tokens = 3 * max(len(path.read_text()) for path in tmp_path.glob("a.*")) // 4
    monkeypatch.setattr(presets, "_SIZE_FROM", {"tiny": 0, "fast": tokens, "small": tokens + 1})
    planted([1, 1])
    for steps in (1, 2):
        tfnmt.train(
            tmp_path / "config.yaml", tmp_path / "run", TRANSLATION_ONLY | {"train.steps": steps}
        )
        record = Run.open(tmp_path / "run").record
        assert (record.config.model.size, record.system.width) == ("fast", 192)
        assert newest(tmp_path / "run").progress.step == steps


def test_a_copy_task_is_learned_from_monolingual_text(tmp_path):
    rng = random.Random(0)
    lines = [" ".join(rng.choices("abcdefgh", k=rng.randint(2, 6))) for _ in range(3000)]
    unseen = sorted(set(lines[:100]) - set(lines[100:]))
    write_lines(tmp_path / "text", lines[100:])
    settings = {"data.train": [{"files": {"xx": "text"}}], "objective.reconstruction": "copying"}
    settings |= {"train.steps": 400, "train.learning_rate": 0.01, "train.xla": True}
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    copies = tfnmt.load(tmp_path / "run").translate(unseen, source="xx", target="xx")
    assert np.mean(np.array(copies) == unseen) >= 0.9


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    settings = {"train.steps": 20, "train.accumulate": 2, "train.buckets": 2, "train.replicas": 2}
    config = write_config(
        tmp_path, one_way(tmp_path) | settings | {"model.transformer.dropout": 0.2}
    )
    tfnmt.train(config, tmp_path / "unbroken")
    step = Trainer.step

    def interrupted(self):
        if self.progress.step == 9:
            signal.raise_signal(signal.SIGINT)
        return step(self)

    monkeypatch.setattr(Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tfnmt.train(config, tmp_path / "broken")
    assert newest(tmp_path / "broken").progress.step == 10
    tfnmt.train(config, tmp_path / "broken")
    np.testing.assert_equal(vars(newest(tmp_path / "broken")), vars(newest(tmp_path / "unbroken")))


def test_an_ignored_signal_stays_ignored(tmp_path, planted):
    def interrupting():
        while True:
            signal.raise_signal(signal.SIGINT)
            yield 1.0

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    planted(interrupting())
    tfnmt.train(write_config(tmp_path, one_way(tmp_path)), tmp_path / "run")
    assert newest(tmp_path / "run").progress.step == 2


def test_an_updates_gradients_are_averaged(tmp_path, planted, monkeypatch):
    norms = []
    monkeypatch.setattr(DivergenceCheck, "add", lambda _, step: norms.append(step.gradient_norm))
    planted([3.0, -2.0, 4.0, 6.0])
    tfnmt.train(
        write_config(tmp_path, one_way(tmp_path) | {"train.accumulate": 2}), tmp_path / "run"
    )
    assert norms == pytest.approx([0.5, 5.0], rel=1e-3)


def test_the_device_is_waited_for_only_when_figures_are_logged(tmp_path, planted, monkeypatch):
    planted([1.0] * 8)
    fetched, done, step = [], [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self: done.append(0) or step(self))
    monkeypatch.setattr(Step, "gradient_norm", property(lambda _: fetched.append(len(done)) or 1))
    monkeypatch.setattr(Step, "losses", property(lambda _: fetched.append(len(done)) or [LOSS]))
    settings = one_way(tmp_path) | {"train.steps": 8, "train.log_every": 4}
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    assert set(fetched) == {4, 8}


def test_non_finite_gradients_are_skipped_and_many_stop_the_run(tmp_path, planted):
    planted([1.0, np.nan, 1.0, 1.0] + [np.inf] * 20)
    settings = one_way(tmp_path) | {"train.steps": 100, "train.checkpoint_every": 2}
    with pytest.raises(TfnmtError, match="20 gradients in a row"):
        tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    kept = newest(tmp_path / "run")
    assert (kept.progress.step, kept.progress.skipped) == (4, 1)
    assert updates_of(tmp_path / "run") == {"encoder-en": {3}, "decoder-de": {0}}
    assert all(np.isfinite(array).all() for array in kept.weights["encoder-en"].values())


def figures(bleu):
    return {"bleu": bleu, "chrf": abs(bleu - 4), "loss": bleu}


@pytest.mark.parametrize(("best_by", "best"), [("bleu", 3), ("chrf", 2), ("loss", 2)])
def test_best_follows_the_chosen_figure(tmp_path, planted, monkeypatch, best_by, best):
    planted([1.0] * 4)
    scores = iter([3, 1, 5, 4])
    monkeypatch.setattr(
        Validation, "_scores", lambda _: Scores({"bleu": {}}, figures(next(scores)), {})
    )
    settings = one_way(tmp_path) | {"train.validate_every": 1, "train.best_by": best_by}
    settings |= {
        "data.valid": settings["data.train"],
        "train.steps": 4,
        "train.keep_checkpoints": 1,
        "train.probes": False,
    }
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    assert tfnmt.info(tmp_path / "run").checkpoint == str(best)
    assert not (tmp_path / "run/tensorboard/embeddings.tsv").exists()  # the probes are off


def test_a_run_whose_loss_explodes_says_so_and_keeps_its_log(tmp_path, caplog):
    settings = one_way(tmp_path) | {"train.steps": 60, "train.learning_rate": 100}
    caplog.set_level("WARNING", "tfnmt")
    with pytest.raises(TfnmtError, match=r"Training diverged: .* which is 100"):
        tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    lines = (tmp_path / "run/train.log").read_text()
    assert "INFO Learning vocabularies" in lines and "ERROR Training diverged" in lines
    assert "Finished" not in lines and not caplog.text


def test_training_warns_and_cleans_only_when_asked(tmp_path, planted, caplog):
    planted([1.0] * 4)
    config = write_config(tmp_path, one_way(tmp_path))
    write_lines(
        tmp_path / "a.de", [p.de if row % 3 else p.en for row, p in enumerate(PHRASES[:300])]
    )
    tfnmt.train(config, tmp_path / "dirty")
    assert "untranslated: 100 rows (33.3%)" in caplog.text and "kept 300 of 300" in caplog.text
    caplog.clear()
    tfnmt.train(config, tmp_path / "run", {"data.clean": True})
    assert "WARNING" not in caplog.text and "kept 200 of 200" in caplog.text
    assert len((tmp_path / "run/dropped.tsv").read_text().splitlines()) == 101
    assert tfnmt.info(tmp_path / "run").data[0].dropped == {"copies": 100}
    with pytest.raises(TfnmtError, match=r"data\.clean\.copies is True there"):
        tfnmt.train(config, tmp_path / "run", {"train.steps": 4})


def test_a_corpus_is_drawn_by_its_weight(tmp_path, planted):
    planted([1.0] * 40)
    settings = one_way(tmp_path) | {"train.steps": 40}
    settings["data.train"] += [settings["data.train"][0] | {"weight": 3}]
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    assert newest(tmp_path / "run").progress.drawn == pytest.approx([10, 30], abs=1)


def test_early_stopping_keeps_the_best_and_its_patience_resumes(tmp_path, planted, monkeypatch):
    planted([1.0] * 9)
    scores = iter([1, 5, 4, 5, 3, 9])
    monkeypatch.setattr(
        Validation, "_scores", lambda _: Scores({"bleu": {}}, figures(next(scores)), {})
    )
    settings = one_way(tmp_path) | {
        "train.validate_every": 1,
        "train.patience": 3,
        "train.probes": False,
    }
    settings |= {"data.valid": settings["data.train"], "train.keep_checkpoints": 1}
    config = write_config(tmp_path, settings)
    for steps in (3, 50, 60):
        tfnmt.train(config, tmp_path / "run", {"train.steps": steps})
    assert Run.open(tmp_path / "run").checkpoints.steps() == [4, 5]
    assert newest(tmp_path / "run").progress.bleu == {1: 1, 2: 5, 3: 4, 4: 5, 5: 3}


def test_unusable_pairs_are_dropped_as_pairs_and_counted(tmp_path, planted, caplog):
    planted([1.0] * 2)
    settings = one_way(tmp_path)
    for code, lines in {"en": ["", "A man.", "man " * 200], "de": ["Mann", "  ", "Mann"]}.items():
        write_lines(tmp_path / f"a.{code}", [getattr(p, code) for p in PHRASES[:50]] + lines)
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    assert "kept 50 of 53; dropped 2 with an empty side and 1 over train.max_length" in caplog.text
    with pytest.raises(TfnmtError, match="Nothing is left"):
        tfnmt.train(tmp_path / "config.yaml", tmp_path / "other", {"train.max_length": 1})


class TestTrainingAgain:
    @pytest.fixture
    def config(self, tmp_path, planted):
        planted([1.0] * 9)
        config = write_config(tmp_path, one_way(tmp_path))
        tfnmt.train(config, tmp_path / "run")
        return config

    def test_a_finished_run_and_refused_changes_leave_it_as_it_is(self, tmp_path, config):
        run = tmp_path / "run"
        before = contents(run)
        tfnmt.train(config, run)
        with pytest.raises(TfnmtError, match=r"model\.size is tiny there, not small"):
            tfnmt.train(config, run, {"model.size": "small"})
        with sole_writer(run), pytest.raises(TfnmtError, match="Another tfnmt process"):
            tfnmt.train(config, run, {"train.steps": 4})
        write_corpus(tmp_path, "a", ["en", "de"], PHRASES[1:301])
        with pytest.raises(TfnmtError, match="other training text"):
            tfnmt.train(config, run, {"train.steps": 4})
        assert contents(run) == before

    def test_more_steps_go_on_from_moved_text_under_the_stored_defaults(
        self, tmp_path, config, monkeypatch
    ):
        monkeypatch.setitem(presets.SIZES, "tiny", {"objective.drop": 0.5, "train.clip_norm": 7})
        moved = write_config(tmp_path / "moved", one_way(tmp_path / "moved"))
        (tmp_path / "a.en").unlink()
        tfnmt.train(moved, tmp_path / "run", {"train.steps": 4})
        run = Run.open(tmp_path / "run")
        assert run.checkpoints.steps() == [2, 4]
        assert (run.config.objective.drop, run.config.train.clip_norm) == (0.1, 1)

    @pytest.mark.parametrize("damage", [None, "changed", "cut", "deleted"])
    def test_text_is_encoded_again_only_if_the_cache_is_damaged(
        self, tmp_path, config, monkeypatch, damage
    ):
        cache, encoded, encode = tmp_path / "run/cache", [], GraphTokenizer.encode_corpus
        before, ids = contents(cache), cache / "0.de.ids"
        if damage == "deleted":
            shutil.rmtree(cache)
        elif damage:
            ids.write_bytes(ids.read_bytes()[2:] + b"\1\0" * (damage == "changed"))
        monkeypatch.setattr(
            GraphTokenizer, "encode_corpus", lambda *a: encoded.append(a[2]) or encode(*a)
        )
        tfnmt.train(config, tmp_path / "run", {"train.steps": 4})
        assert encoded == (["en", "de"] if damage else [])
        assert contents(cache) == before

    def test_running_out_of_memory_names_a_key_that_can_then_be_lowered(self, tmp_path, config):
        def impossible(*_):
            return tf.zeros([2**45])

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Gradients, "__call__", impossible)
            with pytest.raises(TfnmtError, match=r"Lower train\.batch_tokens, which is 256"):
                tfnmt.train(config, tmp_path / "run", {"train.steps": 4})
        tfnmt.train(config, tmp_path / "run", {"train.steps": 4, "train.batch_tokens": 128})
        assert newest(tmp_path / "run").progress.step == 4


def test_ninety_directions_are_traced_once_and_a_step_changes_one_pair(tmp_path):
    traces = []

    class CountsTraces(tfnmt.LossTerm):
        def loss(self, forward):
            traces.append(forward.task.languages)
            return tf.constant(0.0)

    write_lines(tmp_path / "text", [phrase.en for phrase in PHRASES[:100]])
    files = dict.fromkeys(["cs", "de", "en", "es", "fi", "fr", "it", "nl", "ro", "tr"], "text")
    settings = {"data.train": [{"files": files}], "train.steps": 60, "train.checkpoint_every": 59}
    settings |= {"train.tied": False, "objective.terms": ["CountsTraces"]}
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    stored = Run.open(tmp_path / "run")
    assert len([pair for pair in stored.record.trained if len(set(pair)) == 2]) == 90
    assert all(stored.checkpoints.newest().progress.drawn)
    assert len(traces) == 1
    before, after = (stored.checkpoints.load(step).weights for step in (59, 60))
    changed = [
        name
        for name, values in before.items()
        if any((value != after[name][path]).any() for path, value in values.items())
    ]
    assert (len(changed), len({name.split("-")[1] for name in changed})) == (4, 2)


def test_tied_modules_stay_alike_and_resume_exactly(tmp_path):
    settings = through_english(tmp_path) | {"train.steps": 8, "train.checkpoint_every": 4}
    settings |= {"objective.back_translation": False, "objective.sampled_symbols": 100}
    config, run = write_config(tmp_path, settings), tmp_path / "run"
    tfnmt.train(config, run)
    unbroken, checkpoints = newest(run), Run.open(run).checkpoints
    weights, earlier = unbroken.weights, checkpoints.load(4).weights
    for side in ("encoder", "decoder"):
        for path, value in weights[f"{side}-de"].items():
            own = path.endswith(("embeddings", "output_bias"))
            assert np.array_equal(value, weights[f"{side}-fr"][path]) != own
            assert not np.array_equal(value, earlier[f"{side}-de"][path])
    for code in ("en", "de", "fr"):
        tables = (
            weights[f"{side}-{code}"][f"{side}/embeddings"] for side in ("encoder", "decoder")
        )
        assert np.array_equal(*tables)

    checkpoints.path(8).unlink()
    tfnmt.train(config, run)
    np.testing.assert_equal(vars(newest(run)), vars(unbroken))
    with pytest.raises(TfnmtError, match="Only the modules of a new system can be tied"):
        tfnmt.train(config, tmp_path / "tuned", {"train.tied": True}, init_from=run)


def test_a_run_goes_on_in_its_own_lanes_on_more_cores(tmp_path, planted, monkeypatch):
    planted([1.0] * 9)
    config = write_config(tmp_path, one_way(tmp_path) | {"train.batch_tokens": 4096})
    monkeypatch.setenv("TFNMT_THREADS", "3")
    tfnmt.train(config, tmp_path / "run")
    monkeypatch.setenv("TFNMT_THREADS", "64")
    for name in ("run", "new"):
        tfnmt.train(config, tmp_path / name, {"train.steps": 3})
    assert [Run.open(tmp_path / name).config.train.lanes for name in ("run", "new")] == [3, 8]


def test_the_profiler_traces_the_chosen_steps(tmp_path, planted):
    planted([1.0] * 6)
    settings = one_way(tmp_path) | {"train.steps": 6, "train.profile": [3, 5]}
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    (trace,) = (tmp_path / "run/tensorboard/plugins/profile").glob("*/*.xplane.pb")
    steps = [
        stat.int64_value or stat.uint64_value
        for plane in XSpace.FromString(trace.read_bytes()).planes
        for line in plane.lines
        for event in line.events
        for stat in event.stats
        if plane.stat_metadata[stat.metadata_id].name == "step_num"
    ]
    assert steps == [3, 4, 5]


def test_mistakes_are_found_before_training(tmp_path, caplog):
    config = write_config(tmp_path, one_way(tmp_path))
    (tmp_path / "vocabularies").mkdir()
    with pytest.raises(TfnmtError, match="already holds vocabularies"):
        tfnmt.train(config, tmp_path)
    with pytest.raises(TfnmtError, match="absent: No such file"):
        tfnmt.train(config, tmp_path / "run", {"data.test": [{"files": {"en": "absent"}}]})
    with pytest.raises(TfnmtError, match="Nothing would be trained"):
        tfnmt.train(
            config, tmp_path / "run", TRANSLATION_ONLY | {"data.train": [{"files": {"en": "a.en"}}]}
        )
    with pytest.raises(TfnmtError, match="no text in a direction that this system can translate"):
        tfnmt.train(
            config, tmp_path / "run", {"data.valid": [{"files": {"en": "a.en", "ger": "a.de"}}]}
        )
    assert "data.valid has ger, which data.train has not" in caplog.text
    assert not (tmp_path / "run/run.json").exists()


def test_tensorboard_has_every_figure(run):
    events = EventAccumulator(str(run / "tensorboard"))
    events.Reload()
    pairs = ["en->de", "de->en", "en->fr", "fr->en"]
    assert set(events.Tags()["tensors"]) == {
        "loss/total",
        *(f"loss/translation/{pair}" for pair in [*pairs, "de->fr", "fr->de"]),
        *(f"loss/reconstruction/{code}" for code in ("en", "de", "fr")),
        *(f"loss/distance/en~{code}" for code in ("de", "fr")),
        *(f"loss/distance/{pair}" for pair in ("de~fr", "fr~de")),
        "probe/source_from_states",
        *(f"attention/{pair}" for pair in pairs[:2]),
        *(
            f"{tab}/{pair}"
            for tab in ("bleu", "chrf", "validation_loss")
            for pair in [*pairs[:2], "mean"]
        ),
        *(f"samples/{pair}" for pair in pairs[:2]),
        *(
            f"train/{x}"
            for x in ("learning_rate", "gradient_norm", "tokens_per_second", "skipped_updates")
        ),
    }
    losses = [tf.make_ndarray(event.tensor_proto) for event in events.Tensors("loss/total")]
    assert losses[-1] < losses[0] / 2


def test_tensorboards_projector_has_each_sentence_with_its_embedding(run, model):
    folder = run / "tensorboard"
    (shown,) = text_format.Parse(
        (folder / "projector_config.pbtxt").read_text(), ProjectorConfig()
    ).embeddings
    vectors = np.loadtxt(folder / shown.tensor_path)
    rows = [line.split("\t") for line in (folder / shown.metadata_path).read_text().splitlines()]
    assert rows[0] == ["language", "sentence"] and len(vectors) == len(rows[1:]) == 40
    for (language, sentence), vector in list(zip(rows[1:], vectors, strict=True))[::13]:
        np.testing.assert_allclose(model.embed([sentence], language)[0], vector, atol=1e-4)
