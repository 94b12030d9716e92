"""Every kind of export, on the TensorFlow that TF Serving 2.20 is built on."""

import pickle
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tfnmt
from tests.backbones import as_a_preset
from tests.helpers import ROOT, UNSEEN, one_way, write_config
from tfnmt.engines.engine import Query
from tfnmt.engines.saved_models import SavedModelEngine

LIBRARIES = ROOT / "build/loader"
pytestmark = pytest.mark.skipif(not (LIBRARIES / ".ready").exists(), reason="needs `make loader`")

# The ops of tensorflow-text that are known to be linked into the server.
TEXT_OPS = {
    *("SentencepieceOp", "SentencepieceTokenizeOp", "SentencepieceTokenizeWithOffsetsOp"),
    *("SentencepieceDetokenizeOp", "SentencepieceVocabSizeOp", "SentencepieceIdToStringOp"),
    *("SentencepieceStringToIdOp", "NormalizeUTF8", "NormalizeUTF8WithOffsetsMap"),
    *("CaseFoldUTF8", "RegexSplitWithOffsets", "WordpieceTokenizeWithOffsets"),
    *("TFText>FastSentencepieceTokenize", "TFText>FastSentencepieceDetokenize"),
}
STEPS = {"train.steps": 100}  # an untrained model has near ties, which rounding would decide
EN = [*(phrase.en for phrase in UNSEEN[:4]), ""]


def graph_of(folder):
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]


def in_the_loader(jobs):
    """The core ops, and the result of each job: a folder, a signature's name and its inputs."""
    packed = []
    for folder, name, inputs in jobs:
        signature = graph_of(folder).signature_def[name]
        feeds = {t.name: tf.constant(inputs[key]).numpy() for key, t in signature.inputs.items()}
        packed.append((str(folder), feeds, [t.name for _, t in sorted(signature.outputs.items())]))
    command = [sys.executable, ROOT / "tests/serving/c_loader.py", LIBRARIES]
    done = subprocess.run(command, input=pickle.dumps(packed), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    ops, *results = pickle.loads(done.stdout)
    return {op.name for op in OpList.FromString(ops).op}, results


def calls_to(export):
    """A call of every signature of the en→de models, with what it gives here."""
    engine, calls = SavedModelEngine(export), {}
    call = engine.call

    def recorded(model, signature, inputs):
        calls[model, signature] = inputs, call(model, signature, inputs)
        return calls[model, signature][1]

    engine.call, model = recorded, tfnmt.Translator(engine)
    for codes in {False, bool(engine.manifest.dvq_tables)}:
        engine.sends_codes = codes
        model.translate(EN, "en", "de")
        model.translate([f"The man buys %s. {{x}} sees <b>a</b> {'hat ' * 9}."], "en", "de")
        model.align(EN, "en", "de", raw=True)
        encoded = engine.for_decoder(list(map(Query, EN)), "en", "de")
        engine.call_decoder("serving_default", encoded, "de")
        model.score(EN, EN, "en", "de")
    return calls


def export_of(system, built, folder):
    if system == "marian":
        with tarfile.open(ROOT / "tests/fixtures/marian.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        tfnmt.import_marian(folder / "opus", folder / "run", source="en", target="de")
    elif system == "bert":
        settings = {"model.pretrained.source": str(as_a_preset(folder / "preset", "bert"))}
        tfnmt.train(write_config(folder, one_way(folder) | settings | STEPS), folder / "run")
    elif system == "gru":
        settings = {"model.architecture": "gru"}
        tfnmt.train(write_config(folder, one_way(folder) | settings | STEPS), folder / "run")
    else:
        return built(system) / "export"
    tfnmt.export(folder / "run", folder / "export")
    return folder / "export"


@pytest.mark.parametrize("system", ["transformer", "dvq", "shared", "gru", "bert", "marian"])
def test_every_signature_runs_and_every_op_is_in_the_server(built, tmp_path, system):
    export = export_of(system, built, tmp_path)
    calls = calls_to(export)
    core, results = in_the_loader(
        [(export / model / "1", name, inputs) for (model, name), (inputs, _) in calls.items()]
    )
    for (_, expected), found in zip(calls.values(), results, strict=True):
        assert not isinstance(found, str), found
        for (_, wanted), array in zip(sorted(expected.items()), found, strict=True):
            if wanted.dtype == np.float32:
                np.testing.assert_allclose(array, wanted, atol=1e-3)
            else:
                assert array.tolist() == wanted.tolist()
    for model in {model for model, _ in calls}:
        graph = graph_of(export / model / "1")
        signatures = {name for name in graph.signature_def if not name.startswith("__")}
        assert signatures == {name for own, name in calls if own == model}
        assert {op.name for op in graph.meta_info_def.stripped_op_list.op} <= core | TEXT_OPS


def test_the_loader_has_xla_off(tmp_path):
    double = tf.function(
        lambda x: {"y": 2 * x}, [tf.TensorSpec([None], name="x")], jit_compile=True
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), double)
    _, (result,) = in_the_loader([(tmp_path, "serving_default", {"x": [1.0]})])
    assert "XLA compilation disabled" in result
