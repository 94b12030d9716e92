"""Importing a model that Marian 1.12 trained on the phrasebook, from English to German and French.

The archive has it as OPUS-MT would ship it. `scores.txt` and `greedy.txt` are Marian's own outputs
for the unseen phrases: first into German, then into French.
"""

import json
import re
import shutil
import tarfile

import numpy as np
import pytest
import yaml
from safetensors.numpy import save_file

import tfnmt
from tests.helpers import PHRASES, ROOT, UNSEEN, newest, write_config, write_corpus
from tfnmt import TfnmtError
from tfnmt.importers.marian_files import _read_symbols

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN] for code in ("de", "en", "fr")}
MODEL = "opus.spm.transformer.model1.npz"


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marian")
    with tarfile.open(ROOT / "tests/fixtures/marian.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    tfnmt.import_marian(folder / "opus", folder / "run", source="en", target="de")
    return folder


def assert_marians_scores(marian, model, target):
    expected = np.loadtxt(marian / "scores.txt").reshape(2, -1)[["de", "fr"].index(target)]
    found = tfnmt.load(model).score(TEXT["en"], TEXT[target], "en", target)
    assert found == pytest.approx(expected, abs=0.002)


def test_a_run_and_its_export_give_marians_scores_and_translations(marian, tmp_path):
    tfnmt.export(marian / "run", tmp_path)
    pieces = (marian / "greedy.txt").read_text().splitlines()[:20]
    expected = [line.replace(" ", "").replace("▁", " ").strip() for line in pieces]
    for model in (marian / "run", tmp_path):
        assert_marians_scores(marian, model, "de")
        assert tfnmt.load(model).translate(TEXT["en"], "en", "de", beam=1, raw=True) == expected
    assert tfnmt.load(tmp_path).translate(["The man sees %s."], "en", "de")[0].count("%s") == 1


def test_a_zip_imports_for_another_of_its_targets(marian, tmp_path, cli):
    archive = shutil.make_archive(tmp_path / "opus-2020", "zip", marian / "opus")
    outcome = cli("import-marian", archive, "--from", "en", "--to", "fr", "--run", tmp_path / "run")
    assert outcome.status == 0, outcome.err
    assert_marians_scores(marian, tmp_path / "run", "fr")
    with pytest.raises(TfnmtError, match=r"Unknown target language 'it'. This model has: de, fr"):
        tfnmt.import_marian(archive, tmp_path / "other", source="en", target="it")


def as_on_hugging_face(opus, folder):
    """With transposed matrices, and a row for `<pad>` that would change every score."""
    with np.load(opus / MODEL) as archive:
        arrays = dict(archive)
    stored = {
        "model.shared.weight": np.vstack([arrays["Wemb"], np.zeros((1, 32), "float32")]),
        "final_logits_bias": np.append(arrays["decoder_ff_logit_out_b"], np.float32(9))[None],
    }
    parts = {"self": "self_attn", "context": "encoder_attn", "ffn": "final"}
    for name, value in arrays.items():
        if found := re.fullmatch(r"(..coder)_l(\d)_(self|context|ffn)_(.+)", name):
            side, layer, part, rest = found.groups()
            if "_ln_" in rest:
                own = f"{parts[part]}_layer_norm.{'weight' if 'scale' in rest else 'bias'}"
            else:
                kind = {"W": "weight", "b": "bias"}[rest[0]]
                projection = f"{parts[part]}.{rest[1].replace('o', 'out')}_proj"
                own = f"{f'fc{rest[1]}' if part == 'ffn' else projection}.{kind}"
            stored[f"model.{side}.layers.{int(layer) - 1}.{own}"] = value.T.squeeze().copy()
    folder.mkdir()
    save_file(stored, folder / "model.safetensors")
    ids = yaml.load((opus / "opus.spm.vocab.yml").read_text(), yaml.BaseLoader)
    vocabulary = {symbol: int(index) for symbol, index in ids.items()} | {"<pad>": len(ids)}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    config = {"model_type": "marian", "activation_function": "swish", "scale_embedding": True}
    for side in ("encoder", "decoder"):
        layers = sum(bool(re.fullmatch(rf"{side}_l._self_Wq", name)) for name in arrays)
        config |= {f"{side}_layers": layers, f"{side}_attention_heads": 2, "d_model": 32}
        config[f"{side}_ffn_dim"] = arrays[f"{side}_l1_ffn_b1"].size
    (folder / "config.json").write_text(json.dumps(config))
    for name in ("source.spm", "target.spm"):
        shutil.copy(opus / name, folder)
    return folder


def test_hugging_faces_layout_gives_marians_scores_too(marian, tmp_path):
    folder = as_on_hugging_face(marian / "opus", tmp_path / "hub")
    tfnmt.import_marian(folder, tmp_path / "run", source="en", target="de")
    assert_marians_scores(marian, tmp_path / "run", "de")


def test_a_vocabulary_as_pyyaml_writes_it(marian, tmp_path):
    ids = {"\x85": 0, "no": 1, "a: b": 2, "?": 3, "x" * 200: 4, "=": 5}
    (tmp_path / "v.yml").write_text(yaml.dump(ids))
    assert _read_symbols(tmp_path / "v.yml") == list(ids)


@pytest.mark.parametrize(
    "variant",
    [
        {"type": "s2s"},
        {"transformer-preprocess": "n"},
        {"transformer-ffn-activation": "gelu"},
        {"transformer-decoder-autoreg": "rnn"},
    ],
)
def test_variants_are_refused_by_name(marian, tmp_path, variant):
    folder = shutil.copytree(marian / "opus", tmp_path / "opus")
    with np.load(folder / MODEL) as archive:
        arrays = dict(archive)
    options = yaml.safe_load(arrays["special:model.yml"].tobytes().rstrip(b"\0")) | variant
    arrays["special:model.yml"] = np.frombuffer(yaml.safe_dump(options).encode() + b"\0", np.int8)
    np.savez(folder / MODEL, **arrays)
    with pytest.raises(TfnmtError, match="has {}: '{}'".format(*variant.popitem())):
        tfnmt.import_marian(folder, tmp_path / "run", source="en", target="de")
    assert not (tmp_path / "run").exists()


def test_it_fine_tunes_and_is_probed(marian, tmp_path):
    corpus = write_corpus(tmp_path, "a", ["en", "de"], PHRASES[:300]) | {"directions": ["en-de"]}
    data = {"train": [corpus], "valid": [write_corpus(tmp_path, "v", ["en", "de"], UNSEEN)]}
    settings = {"data": data, "train": {"steps": 30, "batch_tokens": 512, "buckets": 1}}
    settings["objective"] = {"rehearsal_share": 0}  # it knows nothing of general text
    (tmp_path / "more.yaml").write_text(yaml.safe_dump(settings))
    run = shutil.copytree(marian / "run", tmp_path / "run")
    tfnmt.train(tmp_path / "more.yaml", run)
    before, first, after = (
        tfnmt.load(one, checkpoint=step).score(TEXT["en"], TEXT["de"], "en", "de")
        for one, step in ((marian / "run", 0), (run, 0), (run, 30))
    )
    assert first == pytest.approx(before)  # the words that it spells out get no new pieces
    assert newest(run).progress.step == 30 and sum(after) > sum(before)
    assert tfnmt.probe(run).sentences == 20


def test_its_encoder_joins_a_system_that_was_trained_apart(marian, tmp_path):
    """de→fr and en→de give en→fr, from English–German text alone."""
    theirs = write_corpus(tmp_path, "a", ["de", "fr"], PHRASES[:1000]) | {"directions": ["de-fr"]}
    one_way = {"objective.reconstruction": "none", "objective.distance": "none", "train.steps": 300}
    tfnmt.train(write_config(tmp_path, one_way | {"data.train": [theirs]}), tmp_path / "parent")
    data = {"train": [write_corpus(tmp_path, "b", ["en", "de"], PHRASES[1000:2000])]}
    settings = {"data": data, "train": {"steps": 200, "batch_tokens": 1024, "buckets": 1}}
    (tmp_path / "join.yaml").write_text(yaml.safe_dump(settings))
    run = tmp_path / "run"
    tfnmt.add_encoder(tmp_path / "parent", tmp_path / "join.yaml", run, pretrained=marian / "run")
    outputs = tfnmt.load(run).translate(TEXT["en"], "en", "fr")
    assert np.mean(np.array(outputs) == TEXT["fr"]) >= 0.4
    info = tfnmt.info(run)
    assert (info.trained, info.synthetic) == ([("de", "fr")], [("en", "fr")])
    assert info.space == tfnmt.info(tmp_path / "parent").space
    with pytest.raises(TfnmtError, match="has no encoder in the system yet"):
        tfnmt.add_encoder(run, tmp_path / "join.yaml", tmp_path / "x", pretrained=marian / "run")
