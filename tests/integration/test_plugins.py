import json
import shutil

import numpy as np
import pytest

import tfnmt
from tests.helpers import PHRASES, ROOT, UNSEEN, newest, one_way, python, write_config, write_corpus
from tfnmt import TfnmtError
from tfnmt.config import plugins
from tfnmt.runs.folder import Run

OWN, EXAMPLE = ROOT / "tests/own_classes.py", ROOT / "examples/keras_nlp_encoder.py"
ENGLISH, GERMAN = ([getattr(phrase, code) for phrase in UNSEEN] for code in ("en", "de"))
EVERYTHING = {
    "plugins": [str(OWN)],
    "model.encoder": "Convolution",
    "model.decoder": "Recurrent",
    "model.options": {"Convolution": {"hidden_dim": 12}},
    "objective.terms": [{"type": "StateSize", "weight": 0.5, "options": {"target": 2}}],
    "train.callbacks": ["Counter"],
    "train.steps": 6,
    "train.replicas": 2,
    "train.xla": True,
}


def command(*arguments, **options):
    return python("-c", "from tfnmt.cli import main; main()", *arguments, **options)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    tfnmt.train(write_config(folder, one_way(folder) | EVERYTHING), folder / "run")
    return folder


def test_every_option_is_stored_and_every_part_acts(own):
    record, last = Run.open(own / "run").record, newest(own / "run")
    encoder = record.system.modules["encoder-en"]
    assert (encoder.options["hidden_dim"], encoder.options["dropout"]) == (12, 0.2)
    assert encoder.bridge and record.config.objective.terms[0].options == {"target": 2}
    losses = ["StateSize", "layers", "total", "translation/en->de"]
    assert last.progress.callbacks == {"Counter 1": {"steps": 6, "losses": losses}}
    (mean,) = (v for path, v in last.weights["encoder-en"].items() if path.endswith("moving_mean"))
    assert np.abs(mean).max() > 1e-3


def test_a_run_that_a_callback_stopped_resumes_exactly(own, tmp_path):
    stopping = {"train.callbacks": [{"type": "Counter", "options": {"stop_at": 3}}]}
    tfnmt.train(own / "config.yaml", tmp_path / "run", stopping)
    assert newest(tmp_path / "run").progress.step == 3
    tfnmt.train(own / "config.yaml", tmp_path / "run")
    np.testing.assert_equal(vars(newest(tmp_path / "run")), vars(newest(own / "run")))


def test_opening_a_run_imports_only_what_the_user_names(own, tmp_path):
    expected = tfnmt.load(own / "run").translate(ENGLISH[:2], "en", "de")
    way, text = ["--from", "en", "--to", "de"], "\n".join(ENGLISH[:2])
    refused = command("translate", own / "run", *way, stdin=text)
    assert refused.returncode == 2 and "No encoder named Convolution is known" in refused.stderr
    assert command("export", own / "run", "--out", tmp_path, "--plugin", OWN).returncode == 0
    assert command("translate", tmp_path, *way, stdin=text).stdout.splitlines() == expected


def test_the_example_learns_is_probed_and_exports(tmp_path):
    settings = {
        "plugins": [shutil.copy(EXAMPLE, tmp_path) and EXAMPLE.name],
        "model.encoder": "KerasNlpEncoder",
        "model.options.KerasNlpEncoder.num_layers": 1,
        "data.train": [write_corpus(tmp_path, "a", ["en", "de"], PHRASES[:1000])],
        "data.test": [write_corpus(tmp_path, "test", ["en", "de"], UNSEEN)],
        "train.steps": 300,
    }
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    outputs = tfnmt.load(tmp_path / "run").translate(ENGLISH, "en", "de")
    assert np.mean(np.array(outputs) == GERMAN) >= 0.5
    assert tfnmt.probe(tmp_path / "run").contexts
    tfnmt.export(tmp_path / "run", tmp_path / "export")
    done = python(
        ROOT / "tests/v1_session.py",
        tmp_path / "export",
        stdin=json.dumps({"en": ENGLISH, "de": GERMAN}),
    )
    assert json.loads(done.stdout)["en->de"] == outputs


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"plugins": ["absent.py"]}, "absent.py does not exist"),
        ({"model.decoder": "Absent"}, "No decoder named Absent"),
        (
            {"model.options.Convolution.depth": 2},
            "has no argument depth. It takes: vocabulary_size",
        ),
        ({"model.options.Convolution.dropout": "much"}, "Convolution's dropout: .* got 'much'"),
        ({"train.callbacks": ["Absent"]}, "No callback named Absent"),
    ],
)
def test_mistakes_are_named(own, tmp_path, overrides, message):
    with pytest.raises(TfnmtError, match=message):
        tfnmt.train(own / "config.yaml", tmp_path / "run", overrides)


def test_an_installed_package_offers_classes_under_the_documented_group(tmp_path, monkeypatch):
    (tmp_path / "offering.py").write_text("import tfnmt\nclass Offered(tfnmt.Callback): ...\n")
    (described := tmp_path / "offering-1.dist-info").mkdir()
    (described / "METADATA").write_text("Name: offering\nVersion: 1\n")
    (described / "entry_points.txt").write_text("[tfnmt.plugins]\nOffered = offering:Offered\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert plugins.find("callback", "Offered").__module__ == "offering"
