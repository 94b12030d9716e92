import shutil

import numpy as np
import pytest
import yaml

import tfnmt
from tests.helpers import PHRASES, UNSEEN, contents, newest, tree_of, write_corpus, write_lines
from tfnmt import TfnmtError
from tfnmt.runs.folder import Run


@pytest.fixture
def config(tmp_path):
    """English to German on new text. It says nothing of the model."""
    corpus = write_corpus(tmp_path, "new", ["en", "de"], PHRASES[2000:2200])
    settings = {
        "data.train": [corpus | {"directions": ["en-de"]}],
        "objective": {"reconstruction": "none", "distance": "none"},
        "train": {"steps": 3, "learning_rate": 1e-4, "batch_tokens": 256},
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
    assert tfnmt.load(tuned).translate([UNSEEN[0].fr], "fr", "en") == tfnmt.load(
        run, checkpoint=200
    ).translate([UNSEEN[0].fr], "fr", "en")
    with pytest.raises(TfnmtError, match="did not start from"):
        tfnmt.train(config, tuned, init_from=run)


def test_a_language_without_text_stays_as_it_was_and_is_stored_once(run, config, tmp_path):
    both_ways = {"data.train.0.directions": ["en-de", "de-en"], "objective.synthesis_start": 1}
    defaults = {"objective.reconstruction": "denoising", "objective.distance": "contrastive"}
    tfnmt.train(config, tmp_path / "tuned", both_ways | defaults, init_from=run)
    before, after = newest(run).weights, newest(tmp_path / "tuned").weights
    assert (tmp_path / "tuned/synthetic/1.npz").exists()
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
