"""A system with a DVQ bottleneck, and French added to it."""

import json
import shutil

import numpy as np
import pytest
import sacrebleu
import yaml
from numpy.testing import assert_allclose
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import tfnmt
from tests.helpers import (
    PHRASES,
    ROOT,
    UNSEEN,
    contents,
    newest,
    one_way,
    python,
    write_config,
    write_corpus,
    write_lines,
)
from tfnmt import TfnmtError
from tfnmt.engines.manifest import read_manifest
from tfnmt.engines.saved_models import SavedModelEngine
from tfnmt.runs.folder import Run

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN] for code in ("de", "en", "fr")}


def config_of(folder, *corpora):
    listed = [write_corpus(folder, "".join(c), c, PHRASES[1000:2000]) for c in corpora]
    test = write_corpus(folder, "test", list(TEXT), UNSEEN)
    settings = {"data": {"train": listed, "test": [test]}}
    settings["train"] = {"steps": 250, "batch_tokens": 256, "buckets": 1, "checkpoint_every": 100}
    settings["train"]["learning_rate"] = 0.02
    (folder / "more.yaml").write_text(yaml.safe_dump(settings))
    return folder / "more.yaml"


@pytest.fixture(scope="module")
def parent(built):
    return built("dvq")


@pytest.fixture(scope="module")
def child(parent, tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("child"), contents(parent)
    tfnmt.add_language(parent / "run", config_of(folder, ["en", "fr"]), folder / "run")
    assert contents(parent) == before
    return folder / "run"


def test_decoders_translate_from_codes_alone(parent):
    engine = SavedModelEngine(parent / "export")
    encoded = engine.call("encoder-en", "serving_default", {"text": [*TEXT["en"][:5], ""]})
    tables = newest(parent / "run").weights["bottleneck"]["bottleneck/tables"]
    codes, real = (
        encoded["codes"],
        np.arange(encoded["codes"].shape[1]) < encoded["lengths"][:, None],
    )
    assert (codes.dtype, codes.shape[2]) == (np.int32, 8)
    assert_allclose(encoded["states"][real], tables[np.arange(8), codes[real]].reshape(-1, 32))

    codes[~real], codes[1, 0, 0] = 10**6, 32  # as a server may pad; and a code that is in no table
    inputs = {"codes": codes, "lengths": encoded["lengths"], "space": encoded["space"]}
    outputs = engine.call("decoder-de", "codes", inputs)
    expected = tfnmt.load(parent / "run").translate([*TEXT["en"][:5], ""], "en", "de")
    assert sum(a == b for a, b in zip(expected, TEXT["de"], strict=False)) >= 3
    assert [text.decode() for text in outputs["text"]] == [expected[0], "", *expected[2:]]
    assert outputs["status"].tolist() == [b"ok", b"foreign", *[b"ok"] * 4]


def test_a_quantised_export_runs_in_a_v1_session(parent):
    done = python(ROOT / "tests/v1_session.py", parent / "export", stdin=json.dumps(TEXT))
    assert done.returncode == 0, done.stderr
    expected = tfnmt.load(parent / "run").translate(TEXT["de"], "de", "en")
    assert json.loads(done.stdout)["de->en"] == expected


def test_tensorboard_shows_the_codes_in_use(parent):
    events = EventAccumulator(str(parent / "run/tensorboard"))
    events.Reload()
    usage, perplexity, commitment = (
        np.frombuffer(events.Tensors(tag)[-1].tensor_proto.tensor_content, "float32")[0]
        for tag in ("dvq/code_usage", "dvq/perplexity", "loss/commitment")
    )
    assert 0.8 < usage <= 1 and 16 < perplexity < 32 and 0 < commitment < 0.5


@pytest.mark.parametrize("checkpoint", ["last", "average"])
def test_old_weights_and_translations_stay_bit_for_bit(parent, child, checkpoint):
    old, new = newest(parent / "run").weights, Run.open(child).checkpoints.weights(checkpoint, 3)[1]
    assert new.keys() - old.keys() == {"encoder-fr", "decoder-fr"}
    np.testing.assert_equal({name: new[name] for name in old}, old)
    before, after = tfnmt.load(parent / "run"), tfnmt.load(child, checkpoint=checkpoint)
    assert list(after.search(TEXT["en"], "en", "de")) == list(before.search(TEXT["en"], "en", "de"))


def test_the_new_modules_pair_with_those_already_exported(parent, child, tmp_path):
    out = shutil.copytree(parent / "export", tmp_path / "export")
    before = contents(out)
    tfnmt.export(child, out)
    after = contents(out)
    assert {path.parts[0] for path in after if after[path] != before.get(path)} == {
        "encoder-fr",
        "decoder-fr",
        "manifest.json",
        "MODEL_CARD.md",
        "history",
        *(f"{name}.config" for name in ("models", "encoders", "decoders")),
    }
    assert read_manifest(out).space == read_manifest(parent / "export").space
    for source, target in (("fr", "de"), ("de", "fr")):
        outputs = tfnmt.load(out).translate(TEXT[source], source, target)
        assert outputs == tfnmt.load(child).translate(TEXT[source], source, target)
        assert sacrebleu.corpus_bleu(outputs, [TEXT[target]]).score > 50
    tfnmt.export(parent / "run", out)
    assert tfnmt.load(out).targets == ["de", "en", "fr"]


def test_adding_resumes_and_keeps_the_space(parent, child, tmp_path, cli):
    run = shutil.copytree(child, tmp_path / "run")
    config = child.parent / "more.yaml"
    outcome = cli("add-language", parent / "run", config, "--run", run, "--set", "train.steps=251")
    assert (outcome.status, newest(run).progress.step) == (0, 251), outcome.err
    assert Run.open(run).record.system.space == read_manifest(parent / "export").space


@pytest.mark.parametrize(
    ("corpora", "overrides", "message"),
    [
        ([["en", "de"]], {}, "brings no new language: .* has de, en already"),
        ([["fr"]], {}, r"data\.train\.0 \(fr\) has no language that the system knows"),
        ([["en", "fr"]], {"data.train.0.files": {"cs": "a", "it": "b"}}, "no language that the"),
        ([["en", "fr"]], {"model.width": 64}, r"model\.width is 32 there"),
        ([["en", "fr"]], {"train.freeze": []}, r"Leave out train\.freeze"),
    ],
)
def test_refusals_come_before_any_file_is_made(parent, tmp_path, corpora, overrides, message):
    with pytest.raises(TfnmtError, match=message):
        tfnmt.add_language(
            parent / "run", config_of(tmp_path, *corpora), tmp_path / "run", overrides
        )
    assert not (tmp_path / "run").exists()


def test_a_language_of_many_characters_gets_the_vocabulary_that_it_needs(parent, tmp_path):
    config = config_of(tmp_path, ["en", "fr"])
    characters = [chr(0x4E00 + number) for number in range(5000)]
    write_lines(tmp_path / "enfr.fr", ["".join(characters[row::1000]) for row in range(1000)])
    with pytest.raises(TfnmtError, match=r"text\.vocabulary_size is 400, .* Raise it"):
        tfnmt.add_language(parent / "run", config, tmp_path / "run")
    more = {"text.vocabulary_size": 6000, "train.steps": 1}
    tfnmt.add_language(parent / "run", config, tmp_path / "run", more)
    assert tfnmt.load(tmp_path / "run").tokenize(["一丁"], "fr").pieces[0][-2].endswith("丁")


def test_a_transformer_language_joins_a_gru_system(tmp_path):
    settings = one_way(tmp_path) | {"model.architecture": "gru"}
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "gru")
    config, kind = config_of(tmp_path, ["en", "fr"]), {"model.architecture": "transformer"}
    one_direction = {"train.steps": 1, "data.train.0.directions": ["en-fr"]}
    tfnmt.add_language(tmp_path / "gru", config, tmp_path / "run", kind | one_direction)
    old, new = tfnmt.load(tmp_path / "gru"), tfnmt.load(tmp_path / "run")
    assert (type(new.encoder("en")), type(new.decoder("fr"))) == (
        tfnmt.GruEncoder,
        tfnmt.TransformerDecoder,
    )
    np.testing.assert_equal(new.encode(TEXT["en"], "en"), old.encode(TEXT["en"], "en"))


def test_a_shared_system_takes_no_language(built, tmp_path):
    with pytest.raises(TfnmtError, match="one encoder and one decoder for all"):
        tfnmt.add_language(built("shared") / "run", config_of(tmp_path, ["en"]), tmp_path / "run")
