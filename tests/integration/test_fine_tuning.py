import shutil

import numpy as np
import pytest
import yaml

import tfnmt
from tests.helpers import PHRASES, UNSEEN, contents, newest, tree_of, write_corpus, write_lines
from tfnmt import TfnmtError
from tfnmt.corpus import read_splits
from tfnmt.engines.opening import open_engine
from tfnmt.runs.checkpoints import Progress
from tfnmt.runs.folder import Run
from tfnmt.training.callbacks.validation import Validation

ENGLISH = [phrase.en for phrase in UNSEEN]


def only_data(folder, english, german):
    for code, lines in (("en", english), ("de", german)):
        write_lines(folder / f"only.{code}", lines)
    corpus = {"files": {"en": "only.en", "de": "only.de"}, "directions": ["en-de"]}
    (folder / "only.yaml").write_text(yaml.safe_dump({"data": {"train": [corpus]}}))
    return folder / "only.yaml"


@pytest.fixture
def config(tmp_path):
    """English to German on new text. It says nothing of the model."""
    corpus = write_corpus(tmp_path, "new", ["en", "de"], PHRASES[2000:2200])
    settings = {
        "data.train": [corpus | {"directions": ["en-de"]}],
        "objective": {"reconstruction": "none", "distance": "none", "rehearsal_share": 0},
        "train": {"steps": 3, "learning_rate": 1e-4, "batch_tokens": 256, "probes": False},
    }
    (tmp_path / "new.yaml").write_text(yaml.safe_dump(tree_of(settings)))
    return tmp_path / "new.yaml"


def test_only_modules_that_are_used_and_not_frozen_move(run, model, config, tmp_path, cli):
    parent, tuned = shutil.copytree(run, tmp_path / "parent"), tmp_path / "tuned"
    before = contents(parent)
    options = ["--set", "train.freeze=[encoder-*]", "--set", "model.transformer.dropout=0.1"]
    outcome = cli(
        "train", config, "--run", tuned, "--init-from", parent, "--checkpoint", 200, *options
    )
    assert outcome.status == 0, outcome.err
    assert contents(parent) == before
    start, end = Run.open(parent).checkpoints.load(200).weights, newest(tuned).weights
    moved = {
        name: max(np.abs(value - end[name][path]).max() for path, value in values.items())
        for name, values in start.items()
    }
    assert 0 < moved.pop("decoder-de") < 0.01
    assert set(moved.values()) == {0}

    shutil.rmtree(parent)
    outcome = cli("train", config, "--run", tuned, "--set", "train.steps=4", *options)
    assert (outcome.status, newest(tuned).progress.step) == (0, 4)
    assert tfnmt.load(tuned).trained == model.trained
    assert tfnmt.load(tuned, checkpoint="last").translate([UNSEEN[0].fr], "fr", "en") == tfnmt.load(
        run, checkpoint=200
    ).translate([UNSEEN[0].fr], "fr", "en")
    with pytest.raises(TfnmtError, match="did not start from"):
        tfnmt.train(config, tuned, init_from=run)


def test_a_language_without_text_stays_as_it_was_and_is_stored_once(run, config, tmp_path):
    both_ways = {"data.train.0.directions": ["en-de", "de-en"], "objective.synthesis_start": 1}
    both_ways["objective.back_translation"] = True
    defaults = {"objective.reconstruction": "denoising", "objective.distance": "contrastive"}
    tfnmt.train(config, tmp_path / "tuned", both_ways | defaults, init_from=run)
    before, after = newest(run).weights, newest(tmp_path / "tuned").weights
    assert list((tmp_path / "tuned/synthetic").glob("step-1.*"))
    for name in ("encoder-fr", "decoder-fr"):
        np.testing.assert_equal(after[name], before[name])
    with np.load(tmp_path / "tuned/checkpoints/3.npz") as stored:
        modules = {key.split("/")[1] for key in stored if key.startswith("weights/")}
    assert modules == {"encoder-en", "encoder-de", "decoder-en", "decoder-de"}


def test_a_vocabulary_grows_for_new_words_and_a_frozen_module_keeps_its_own(
    run, model, config, tmp_path
):
    write_lines(tmp_path / "new.de", [f"Καλημέρα, {phrase.de}" for phrase in PHRASES[2000:2200]])
    tfnmt.train(config, tmp_path / "tuned", {"text.vocabulary_size": 450}, init_from=run)
    tuned = tfnmt.load(tmp_path / "tuned")

    def pieces(one, side):
        (found,) = one.tokenize(["Καλημέρα"], "de", side=side).pieces
        return [piece for piece in found if piece not in ("<s>", "</s>")]

    assert pieces(tuned, "decoder") == ["▁Καλημέρα"]
    assert pieces(tuned, "encoder") == pieces(model, "encoder") == pieces(model, "decoder")
    english = [phrase.en for phrase in UNSEEN]
    same = map(str.__eq__, *(one.translate(english, "en", "de") for one in (tuned, model)))
    assert sum(same) >= 10


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.width": 64}, r"model\.width is 32 there, not 64"),
        ({"text.kind": "moses"}, r"text\.kind is sentencepiece there"),
        ({"train.freeze": ["encoder-cs"]}, "names encoder-cs, but the modules are decoder-de, "),
        (
            {"data.train.0": {"files": {"en": "new.en", "cs": "new.de"}}},
            "cannot be trained on cs, en in",
        ),
        ({"train.freeze": ["*"]}, "its modules are all frozen"),
    ],
)
def test_refusals(run, config, tmp_path, overrides, message):
    with pytest.raises(TfnmtError, match=message):
        tfnmt.train(config, tmp_path / "tuned", overrides, init_from=run)
    assert not (tmp_path / "tuned/run.json").exists()


def test_the_parent_is_not_trained_into(run, config):
    with pytest.raises(TfnmtError, match="needs a folder of its own"):
        tfnmt.train(config, run, init_from=run)


def test_with_the_defaults_corrections_are_learned_and_the_rest_is_kept(
    run, model, tmp_path, caplog
):
    phrases = [phrase for phrase in PHRASES[2000:] if " Auto" in phrase.de][:10]
    english, german = (
        [one.en for one in phrases],
        [one.de.replace("Auto", "Boot") for one in phrases],
    )
    tfnmt.train(only_data(tmp_path, english, german), tmp_path / "tuned", init_from=run)
    tuned = tfnmt.load(tmp_path / "tuned")
    assert sum(map(str.__eq__, model.translate(english, "en", "de"), german)) == 0
    assert sum(map(str.__eq__, tuned.translate(english, "en", "de"), german)) >= 8
    same = map(str.__eq__, *(one.translate(ENGLISH, "en", "fr") for one in (tuned, model)))
    assert sum(same) >= 14
    changes = {(one.text, one.direction): one for one in tfnmt.info(tmp_path / "tuned").changes}
    assert changes["training", ("en", "de")].after > changes["training", ("en", "de")].before + 10
    assert changes["parent's", ("en", "de")].sentences == len(UNSEEN)
    assert changes["general", ("en", "fr")].before == pytest.approx(100)
    assert "new text, trained on" in caplog.text
    rehearsed = (tmp_path / "tuned/synthetic/en-de.rehearsed.tsv").read_text()
    assert not {line.split("\t")[0] for line in rehearsed.splitlines()} & {*english}


def test_best_is_the_parent_if_training_does_harm_and_export_warns_of_the_last(
    run, model, config, tmp_path, caplog
):
    tuned, harm = tmp_path / "tuned", {"train.learning_rate": 0.1, "train.steps": 4}
    tfnmt.train(config, tuned, harm, init_from=run)
    assert "Held out 20 rows" in caplog.text and "No step has beaten the parent" in caplog.text
    for name, weights in Run.open(run).weights("best")[1].items():
        np.testing.assert_equal(Run.open(tuned).weights("best")[1][name], weights)
    caplog.clear()
    tfnmt.export(tuned, tmp_path / "best", format="ctranslate2", quantization="float32")
    assert "has cost BLEU" not in caplog.text
    tfnmt.export(
        tuned, tmp_path / "last", format="ctranslate2", quantization="float32", checkpoint="last"
    )
    assert "Fine-tuning has cost BLEU: en->de fell from" in caplog.text


@pytest.mark.parametrize("kind", ["export", "converted"])
def test_an_export_is_a_parent_too(kind, run, model, config, tmp_path, request):
    parent = request.getfixturevalue(kind)
    tfnmt.train(config, tmp_path / "tuned", {"train.keep_checkpoints": 9}, init_from=parent)
    first = tfnmt.load(tmp_path / "tuned", checkpoint=0)
    lines = [*ENGLISH, "THE MAN SELLS 12 CARS TO {name}"]
    assert first.translate(lines, "en", "fr") == model.translate(lines, "en", "fr")
    card = tfnmt.info(tmp_path / "tuned")
    assert (card.steps, card.lineage[0].path) == (3, str(parent))
    assert card.trained == model.trained and card.synthetic == tfnmt.info(run).synthetic


def test_a_shared_gru_with_moses_text_is_tuned_from_its_export(built, config, tmp_path):
    export = built("shared") / "export"
    tfnmt.train(config, tmp_path / "tuned", init_from=export)
    first = tfnmt.load(tmp_path / "tuned", checkpoint=0)
    assert first.translate(ENGLISH, "en", "fr") == tfnmt.load(export).translate(ENGLISH, "en", "fr")


def test_low_rank_tuning_learns_resumes_and_is_merged_on_export(run, config, tmp_path):
    german = [phrase.de.replace("Auto", "Boot") for phrase in PHRASES[2000:2200]]
    write_lines(tmp_path / "new.de", german)
    settings = {"train.low_rank": 2, "train.steps": 20, "train.learning_rate": 0.01}
    settings |= {"train.checkpoint_every": 10, "train.pull_back": 0.1}
    tfnmt.train(config, tuned := tmp_path / "tuned", settings, init_from=run)
    unbroken, before = newest(tuned), Run.open(run).weights("best")[1]
    assert unbroken.progress.loss[20] < unbroken.progress.loss[0]
    for path, value in unbroken.weights["decoder-de"].items():
        old = before["decoder-de"][path]
        change = value[: len(old)] - old  # without the rows of new pieces
        assert np.linalg.matrix_rank(change, 1e-4) == 2 if value.ndim == 2 else not change.any()
    with np.load(tuned / "checkpoints/20.npz") as stored:
        assert not [key for key in stored if key.startswith("weights/")]

    (tuned / "checkpoints/20.npz").unlink()
    tfnmt.train(config, tuned, settings, init_from=run)
    for path, value in newest(tuned).weights["decoder-de"].items():
        np.testing.assert_allclose(value, unbroken.weights["decoder-de"][path], atol=2e-3)
    tfnmt.export(
        tuned, tmp_path / "out", format="ctranslate2", quantization="float32", checkpoint="last"
    )
    held = read_splits(Run.open(tuned).config.data, ["valid"])["valid"]
    exported = Validation(Run.open(tuned), open_engine(tmp_path / "out"), held).validate(Progress())
    assert exported.means["loss"] == pytest.approx(unbroken.progress.loss[20], abs=1e-3)


def test_low_rank_is_only_for_fine_tuning(config, tmp_path):
    with pytest.raises(TfnmtError, match="is for fine-tuning"):
        tfnmt.train(config, tmp_path / "run", {"train.low_rank": 2})


def test_the_last_step_pulls_the_weights_back_towards_the_parent(run, config, tmp_path):
    moves = []
    for share in (0, 0.25):
        settings = {"train.pull_back": share, "train.learning_rate": 0.003}
        settings |= {"train.keep_checkpoints": 1, "train.checkpoint_every": 1}
        tfnmt.train(config, tuned := tmp_path / str(share), settings, init_from=run)
        first, last = (Run.open(tuned).weights(step)[1]["encoder-en"] for step in (0, 3))
        moves.append(
            last["block0.feed_forward.out/kernel"] - first["block0.feed_forward.out/kernel"]
        )
    assert abs(moves[0]).max() > 1e-3
    np.testing.assert_allclose(moves[1], 0.75 * moves[0], atol=1e-6)
