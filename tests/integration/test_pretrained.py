import json
import shutil

import keras_nlp
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

import tfnmt
from tests.backbones import as_a_preset, on_hugging_face
from tests.helpers import (
    PHRASES,
    ROOT,
    UNSEEN,
    newest,
    one_way,
    python,
    updates_of,
    write_config,
    write_corpus,
)
from tfnmt import TfnmtError
from tfnmt.engines.manifest import read_manifest
from tfnmt.runs.folder import Run

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN] for code in ("de", "en", "fr")}


def config_of(folder, languages, steps):
    data = {
        "train": [write_corpus(folder, "a", languages, PHRASES[:1000])],
        "valid": [write_corpus(folder, "valid", list(TEXT), UNSEEN)],
    }
    train = {"steps": steps, "batch_tokens": 512, "buckets": 1, "probes": False}
    (folder / "more.yaml").write_text(yaml.safe_dump({"data": data, "train": train}))
    return folder / "more.yaml"


@pytest.fixture(scope="module")
def parent(built):
    return built("dvq")  # English and German


@pytest.fixture(scope="module")
def added(parent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("added")
    backbone, config = on_hugging_face(folder / "backbone"), config_of(folder, ["en", "de"], 150)
    tfnmt.add_encoder(parent / "run", config, folder / "run", pretrained=backbone)
    shutil.rmtree(backbone)
    return folder / "run"


def test_the_bridge_learns_and_all_else_stays(parent, added):
    old, new = newest(parent / "run"), newest(added)
    np.testing.assert_equal({name: new.weights[name] for name in old.weights}, old.weights)
    assert new.progress.bleu[150] > 20  # of English and German, through the new encoder
    with np.load(added / "checkpoints/150.npz") as stored:
        assert not [key for key in stored if "embedding" in key or "transformer_layer" in key]
    system = Run.open(added).record.system
    assert system.encoders == {
        "de": "encoder-de",
        "en": "encoder-en",
        "fr": "encoder-pretrained",
        "no": "encoder-pretrained",
    }


def test_it_says_where_it_came_from_and_what_was_never_trained(parent, added):
    info, before = tfnmt.info(added), tfnmt.info(parent / "run")
    assert (info.unseen, info.space, info.trained) == (["fr", "no"], before.space, before.trained)
    assert "Licence: apache-2.0" in str(info) and "never trained: French (fr)" in str(info)
    assert "No text in fr was ever trained on." in str(tfnmt.evaluate(added, beam=1))
    assert "fr" in tfnmt.probe(added).languages


def test_it_exports_beside_the_old_modules_and_keeps_spans(parent, added, tmp_path):
    out = shutil.copytree(parent / "export", tmp_path / "export")
    tfnmt.export(added, out)
    assert [name for name, version in read_manifest(out).pins.items() if version > 1] == [
        "encoder-pretrained"
    ]
    lines = [*TEXT["fr"], "Le médecin vend %s et {x}.", "chapeau " * 60]
    outputs = tfnmt.load(out).translate(lines, "fr", "de")
    assert outputs == tfnmt.load(added).translate(lines, "fr", "de")
    assert (outputs[-2].count("%s"), outputs[-2].count("{x}")) == (1, 1)
    assert tfnmt.load(out).detect(TEXT["fr"][:1])[0][0] == "fr"
    done = python(ROOT / "tests/v1_session.py", out, stdin=json.dumps(TEXT))
    assert json.loads(done.stdout)["fr->de"] == tfnmt.load(out).translate(
        TEXT["fr"], "fr", "de", raw=True
    )


def test_it_resumes_without_the_backbone_and_without_computing_again(
    parent, added, tmp_path, caplog
):
    run = shutil.copytree(added, tmp_path / "run")
    source = added.parent / "backbone"
    more = {"train.steps": 151}
    tfnmt.add_encoder(parent / "run", added.parent / "more.yaml", run, more, pretrained=source)
    assert newest(run).progress.step == 151 and "Computing" not in caplog.text


def test_a_language_is_added_from_monolingual_text(parent, added, tmp_path):
    config, run = config_of(tmp_path, ["fr"], 3), tmp_path / "run"
    tfnmt.add_language(added, config, run)
    (file,) = (run / "synthetic").glob("fr-en.*.tsv")
    made = file.read_text().splitlines()
    expected = tfnmt.load(added).translate([p.fr for p in PHRASES[:5]], "fr", "en", beam=1)
    assert [line.split("\t")[1] for line in made[:5]] == expected
    info = tfnmt.info(run)
    assert set(info.synthetic) == {("de", "fr"), ("en", "fr"), ("fr", "de"), ("fr", "en")}
    assert info.unseen == ["no"] and Run.open(run).record.system.encoders["fr"] == "encoder-fr"
    shutil.rmtree(run / "cache")
    tfnmt.add_language(added, config, run, {"train.steps": 4})
    assert updates_of(run) == {"encoder-fr": {4}, "decoder-fr": {4}}


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta"])
def test_a_new_system_reads_as_keras_nlp_does_and_its_top_layer_learns(tmp_path, kind):
    preset = str(as_a_preset(tmp_path / "preset", kind))
    pretrained = {"source": "preset", "layers": [1, 3], "trainable_layers": 1}
    settings = one_way(tmp_path) | {"model.pretrained": pretrained, "train.xla": kind == "bert"}
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    model, theirs = tfnmt.load(tmp_path / "run"), keras_nlp.models.Backbone.from_preset(preset)
    tokenizer, line = keras_nlp.tokenizers.Tokenizer.from_preset(preset), "The doctors see ✓ hats."
    tokens, ours = model.tokenize([line], "en"), model.encoder("en").encoder
    assert tokens.ids[0].tolist() == [*np.array(tokenizer(line)), tokenizer.end_token_id]

    pairs = zip(ours.backbone.weights, theirs.weights, strict=True)
    # Our embeddings end in further rows, for the reserved symbols.
    moves = {b.path: np.abs(a.numpy()[: b.shape[0]] - b.numpy()).max() for a, b in pairs}
    assert {path.split("/")[0] for path, move in moves.items() if move} == {"transformer_layer_2"}
    assert max(moves.values()) < 0.001
    ids = np.pad(tokens.ids, [(0, 0), (1, 0)], constant_values=tokenizer.start_token_id)
    inputs = {"token_ids": ids, "padding_mask": np.ones_like(ids), "segment_ids": 0 * ids}
    expected = ours.backbone({name: inputs[name] for name in ours.backbone.input})
    expected = expected["sequence_output"] if kind == "bert" else expected
    assert_allclose(ours(tokens.ids, tokens.lengths)[..., 24:], expected[:, 1:], atol=1e-5)


def test_what_cannot_be_an_encoder_is_refused(parent, tmp_path):
    config, backbone = config_of(tmp_path, ["en", "de"], 1), on_hugging_face(tmp_path / "backbone")

    def add(source, **overrides):
        tfnmt.add_encoder(parent / "run", config, tmp_path / "run", overrides, pretrained=source)

    with pytest.raises(TfnmtError, match=r"is no run, no folder with a config.json"):
        add("absent")
    with pytest.raises(TfnmtError, match="The backbone has 3 layers"):
        add(backbone, **{"model.pretrained.layers": [4]})
    (backbone / "model.safetensors").rename(backbone / "pytorch_model.bin")
    with pytest.raises(TfnmtError, match=r"has no model\.safetensors"):
        add(backbone)
