"""A loaded model opened up, and several used as one."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import ROOT, UNSEEN, log_softmax, python
from tfnmt import TfnmtError

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN[:6]] for code in ("de", "en", "fr")}


def test_the_keras_modules_give_the_models_states_and_scores(model):
    source, target = (
        model.tokenize(TEXT["en"], "en"),
        model.tokenize(TEXT["de"], "de", side="decoder"),
    )
    assert "".join(source.pieces[0]) == "▁" + TEXT["en"][0].replace(" ", "▁") + "</s>"
    states, lengths = model.encode(TEXT["en"], "en")
    real = np.arange(states.shape[1]) < lengths[:, None]
    assert_allclose(model.encoder("en")(source.ids, lengths).numpy()[real], states[real], atol=1e-5)
    assert target.pieces[0][0] == "<s>"
    log_probs = log_softmax(model.decoder("de")(target.ids, states, lengths).numpy())
    following = np.pad(target.ids[:, 1:], [(0, 0), (0, 1)])
    chosen = np.take_along_axis(log_probs, following[..., None], 2)[..., 0]
    scores = [row[:length].sum() for row, length in zip(chosen, target.lengths, strict=True)]
    assert_allclose(scores, model.score(TEXT["en"], TEXT["de"], "en", "de"), atol=0.05)


@pytest.mark.parametrize("kind", ["run", "export"])
def test_states_can_be_taken_out_changed_and_put_back(built, kind):
    model = tfnmt.load(built("transformer") / kind)
    states, expected = (
        model.encode(TEXT["en"], "en"),
        model.translate(TEXT["en"], "en", "de", raw=True),
    )
    assert model.decode(states, "de") == expected
    assert (
        model.decode(tfnmt.States(states.states[::-1], states.lengths[::-1]), "de")
        == expected[::-1]
    )
    assert model.decode(model.encode([], "en"), "de") == []
    with pytest.raises(TfnmtError, match=r"Expected states \[sentences, time, 32\]"):
        model.decode(states._replace(states=states.states[..., :5]), "de")


def test_a_saved_encoder_opens_in_another_process(model, tmp_path):
    model.encoder("en").save(tmp_path / "en.keras")
    script = "import keras, sys, tfnmt; print(keras.saving.load_model(sys.argv[1]).count_params())"
    done = python("-c", script, tmp_path / "en.keras", cwd=ROOT)
    assert done.stdout.strip() == str(model.encoder("en").count_params()), done.stderr


def test_a_decoder_reads_several_encoders_and_leaves_out_a_blank_one(model):
    german = model.encode(["", *TEXT["de"][1:]], "de")
    french = model.encode([TEXT["fr"][0], "", *TEXT["fr"][2:]], "fr")
    both = model.decode([german, french], "en")
    assert both[:2] == [model.decode(french, "en")[0], model.decode(german, "en")[1]]
    assert model.decode([french, french], "en")[2:] == model.decode(french, "en")[2:]


def test_a_decoder_refuses_the_states_of_another_space(run, model):
    early = tfnmt.load(run, checkpoint=200)
    states = early.encode(TEXT["en"], "en")
    with pytest.raises(TfnmtError, match="different representation spaces"):
        model.decode(states, "de")
    assert len(model.decode(tfnmt.States(*states), "de")) == 6  # which says nothing of a space


def test_an_ensemble_averages_probabilities(run, tmp_path, cli):
    early = shutil.copytree(run, tmp_path / "early")
    for step in (200, 300):
        (early / f"checkpoints/{step}.npz").unlink(missing_ok=True)
    models = [tfnmt.load(run), tfnmt.load(early), tfnmt.load(run, ensemble=[early])]
    # An empty translation is one symbol, so its score is that symbol's probability.
    first, second, both = (np.exp(one.score(TEXT["en"], [""] * 6, "en", "de")) for one in models)
    assert not np.allclose(first, second, rtol=0.01, atol=0)
    assert_allclose(both, (first + second) / 2, rtol=1e-3)
    (best,) = next(models[2].search(TEXT["en"][:1], "en", "de", raw=True))
    assert models[2].score(TEXT["en"][:1], [best.text], "en", "de") == pytest.approx(
        [best.score], abs=1e-3
    )
    way = ["--from", "en", "--to", "de", "--ensemble", early]
    assert "{x}" in cli("translate", run, *way, stdin=b"The doctor sells {x}.").out


def test_an_ensemble_needs_one_target_vocabulary(run, built):
    with pytest.raises(TfnmtError, match="must share a target vocabulary"):
        tfnmt.load(run, ensemble=[built("shared") / "run"])


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        ("run", "vocabularies/en/sentencepiece.model"),
        ("export", "encoder-en/1/variables/variables.data-00000-of-00001"),
        ("export", "decoder-de/1/variables/variables.index"),
        ("export", "decoder-de/1/saved_model.pb"),
    ],
)
def test_a_damaged_file_is_named(built, tmp_path, kind, file):
    folder = shutil.copytree(built("transformer") / kind, tmp_path / kind)
    (folder / file).write_bytes((folder / file).read_bytes()[:100])
    with pytest.raises(TfnmtError, match=f"{file.partition('.')[0]}.* is damaged"):
        tfnmt.load(folder).translate(TEXT["en"], "en", "de")
