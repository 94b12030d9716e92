import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tfnmt
from tests.helpers import ROOT, UNSEEN, contents, one_way, python, write_config
from tfnmt import TfnmtError
from tfnmt.engines.manifest import read_manifest
from tfnmt.engines.saved_models import SavedModelEngine
from tfnmt.runs.folder import Run

TEXT = {code: [getattr(p, code) for p in UNSEEN[:6]] + [""] for code in ("de", "en", "fr")}


@pytest.fixture(scope="module")
def engine(export):
    return SavedModelEngine(export)


def encode(engine, sentences):
    outputs = engine.call("encoder-en", "serving_default", {"text": sentences})
    return {name: outputs[name] for name in ("states", "lengths", "space")}


def test_every_pair_in_a_fresh_v1_session_translates_as_the_run(export, model):
    done = python(ROOT / "tests/v1_session.py", export, stdin=json.dumps(TEXT))
    assert done.returncode == 0, done.stderr
    expected = {f"{s}->{t}": model.translate(TEXT[s], s, t, raw=True) for s in TEXT for t in TEXT}
    assert json.loads(done.stdout) == expected


def test_a_shared_moses_export_takes_pieces_and_our_client_does_the_rest(built):
    folder = built("shared")
    engine, run = SavedModelEngine(folder / "export"), tfnmt.load(folder / "run")
    assert engine.manifest.models == ["encoder", "decoder"]
    exported = tfnmt.Translator(engine)
    moses = {code: engine.pretokenizer("encoder", code) for code in TEXT}
    pieces = {code: list(map(moses[code].prepare, lines)) for code, lines in TEXT.items()}
    done = python(ROOT / "tests/v1_session.py", folder / "export", stdin=json.dumps(pieces))
    assert done.returncode == 0, done.stderr
    for pair, outputs in json.loads(done.stdout).items():
        source, target = pair.split("->")
        expected = run.translate(TEXT[source], source, target, raw=True)
        assert list(map(moses[target].restore, outputs)) == expected
        assert exported.translate(TEXT[source], source, target) == run.translate(
            TEXT[source], source, target
        )

    inputs = {"text": ["a man"] * 2, "source": ["EN", "en"], "target": ["de", "cs"]}
    assert engine.call("encoder", "serving_default", inputs)["status"].tolist() == [
        b"ok",
        b"foreign",
    ]
    spelled = engine.call("encoder", "pieces", inputs)["pieces"][0]
    assert spelled.tolist() == [b"@de", b"a", b"man", b"@de", b"</s>"]


def test_the_example_pairs_two_modules(export, model):
    example = ROOT / "export/pair_modules.py"
    done = python(
        "-X", "importtime", example, export, "de", "fr", stdin="\n".join(TEXT["de"]) + "\n"
    )
    assert done.stdout.splitlines() == model.translate(TEXT["de"], "de", "fr")
    assert "| tfnmt" not in done.stderr


def test_signatures_have_no_scalars_and_graphs_no_xla(export):
    expected = {
        "encoder-de": ({"text"}, {"states", "lengths", "space", "embedding", "status"}),
        "decoder-fr": ({"states", "lengths", "space"}, {"text", "score", "status"}),
    }
    for name, (inputs, outputs) in expected.items():
        content = (export / name / "1/saved_model.pb").read_bytes()
        (graph,) = SavedModel.FromString(content).meta_graphs
        default = graph.signature_def["serving_default"]
        assert (set(default.inputs), set(default.outputs)) == (inputs, outputs)
        for key, signature in graph.signature_def.items():
            for tensor in [*signature.inputs.values(), *signature.outputs.values()]:
                assert key.startswith("__") or tensor.tensor_shape.dim[0].size == -1
        assert b"_XlaMustCompile" not in content


def test_a_module_holds_its_own_weights_once(export, run):
    seed = 2  # the numbers in the state of its dropout
    for name, weights in Run.open(run).checkpoints.newest().weights.items():
        saved = tf.train.list_variables(str(export / name / "1/variables/variables"))
        own = sum(weight.size for weight in weights.values())
        assert sum(np.prod(shape) for _, shape in saved if shape) == own + seed


def test_requests_batched_as_the_server_pads_them_get_what_they_get_alone(engine):
    short, long = (encode(engine, [text]) for text in ("A hat.", " ".join(TEXT["en"][:2])))
    padding = [(0, 0), (0, long["states"].shape[1] - short["states"].shape[1]), (0, 0)]
    padded = short | {
        "states": np.pad(short["states"], padding, constant_values=short["states"].flat[0])
    }
    merged = {name: np.concatenate([padded[name], long[name]]) for name in short}
    together = engine.call("decoder-de", "search", merged | {"beam": [2, 5]})
    for row, (request, beam) in enumerate([(short, 2), (long, 5)]):
        alone = engine.call("decoder-de", "search", request | {"beam": [beam]})
        assert together["count"][row] == beam
        assert together["text"][row, :beam].tolist() == alone["text"][0].tolist()
        assert_allclose(together["score"][row, :beam], alone["score"][0], atol=1e-4)
    real = np.arange(together["pieces"].shape[2]) < together["piece_count"][..., None]
    assert_allclose(together["alignment"].sum(-1), real, atol=1e-5)
    assert not together["alignment"][0, ..., short["lengths"][0] :].any()


def test_trouble_is_reported_per_row(engine):
    text = [TEXT["en"][0], "man " * 300, " \r\n", b"bad \xff byte"]
    statuses = engine.call("encoder-en", "serving_default", {"text": text})["status"]
    assert statuses.tolist() == [b"ok", b"truncated", b"ok", b"ok"]
    inputs = encode(engine, TEXT["en"][:3])
    inputs["space"][1], inputs["lengths"][2] = b"another", 10**6
    outputs = engine.call("decoder-de", "serving_default", inputs)
    assert outputs["status"][:2].tolist() == [b"ok", b"foreign"]
    assert [bool(text) for text in outputs["text"]] == [True, False, True]


@pytest.mark.parametrize(
    "settings",
    [{"model.encoder": "gru"}, {"model.decoders.de": "gru"}],
    ids=["gru-transformer", "transformer-gru"],
)
def test_mixed_architectures_export(tmp_path, settings):
    tfnmt.train(write_config(tmp_path, one_way(tmp_path) | settings), tmp_path / "run")
    weights = Run.open(tmp_path / "run").checkpoints.newest().weights
    recurrent = [name for name in weights if not any("block0" in path for path in weights[name])]
    assert recurrent == ["encoder-en" if "model.encoder" in settings else "decoder-de"]
    tfnmt.export(tmp_path / "run", tmp_path / "out")
    run, exported = (tfnmt.load(tmp_path / name) for name in ("run", "out"))
    assert list(exported.search(TEXT["en"], "en", "de")) == list(run.search(TEXT["en"], "en", "de"))


def test_exporting_again_adds_versions_and_spaces_do_not_mix(tmp_path, monkeypatch):
    run, out = tmp_path / "run", tmp_path / "out"
    tfnmt.train(write_config(tmp_path, one_way(tmp_path) | {"train.checkpoint_every": 1}), run)
    tfnmt.export(run, out, checkpoint=1)
    before = contents(out)

    def fail_halfway(root, folder, signatures):
        (out / folder).mkdir(parents=True)
        if "decoder" in folder:
            raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(TfnmtError, match="No space left"):
        patch.setattr(tf.saved_model, "save", fail_halfway)
        tfnmt.export(run, out)
    assert contents(out) == before

    tfnmt.export(run, out)
    after, manifest = contents(out), read_manifest(out)
    assert {path.name for path in before if after[path] != before[path]} == {
        "manifest.json",
        "MODEL_CARD.md",
        *(f"{name}.config" for name in ("models", "encoders", "decoders")),
    }
    assert (
        manifest.versions["encoder-en"][1] != manifest.versions["encoder-en"][2] == manifest.space
    )
    assert (out / "models.config").read_text().count("versions: 2") == 2

    tfnmt.export(run, out, beam=2)  # in the same space
    assert (out / "models.config").read_text().count("{ versions: 1 versions: 2 versions: 3 }") == 2
    tfnmt.roll_back(out)
    assert read_manifest(out) == manifest

    shutil.rmtree(out / "encoder-en/2")
    (out / "encoder-en/1").rename(out / "encoder-en/2")
    with pytest.raises(TfnmtError, match="different representation spaces"):
        tfnmt.load(out).translate(TEXT["en"], "en", "de")


def test_refusals(run, export, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(TfnmtError, match="neither empty nor an export"):
        tfnmt.export(run, tmp_path)
    with pytest.raises(TfnmtError, match="fixed when it was made"):
        tfnmt.load(export, checkpoint="last")
    for name in ("manifest.json", "run.json"):
        (tmp_path / name).write_text('{"format": 99}')
        with pytest.raises(TfnmtError, match="Upgrade tfnmt"):
            tfnmt.load(tmp_path)
