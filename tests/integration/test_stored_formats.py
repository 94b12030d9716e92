"""Runs and exports of each released format still open, give the same outputs, and train on.

An archive holds `config.yaml` with its text, `run/`, `export/`, and `outputs.json` with what the
run gave when it was stored. Never regenerate one: add an archive for a new format.
"""

import json
import tarfile

import pytest

import tfnmt
from tests.helpers import ROOT, updates_of
from tfnmt.config import Config
from tfnmt.runs.folder import Record, Run

ARCHIVES = ["format1-transformer", "format1-shared-gru-moses", "format2-dvq-added"]
# From format 3 on, `outputs.json` has figures for each model in the archive.
MODELS = {
    "format3-tied-stopped": ["run", "export", "ctranslate2"],
    "format3-shared": ["run", "export"],
    "format3-pretrained": ["run", "export"],
    "format3-imported": ["run", "ctranslate2"],
}


@pytest.fixture(params=ARCHIVES)
def stored(request, tmp_path):
    with tarfile.open(ROOT / f"tests/fixtures/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("kind", ["run", "export"])
def test_outputs_are_unchanged(stored, kind):
    outputs = json.loads((stored / "outputs.json").read_bytes())
    best = [found[0] for found in tfnmt.load(stored / kind).search(outputs["en"], "en", "de")]
    assert [one.text for one in best] == outputs["de"]
    assert [one.score for one in best] == pytest.approx(outputs["scores"], abs=1e-3)


@pytest.mark.parametrize(
    ("stored", "kind"),
    [(archive, kind) for archive, kinds in MODELS.items() for kind in kinds],
    indirect=["stored"],
)
def test_scores_embeddings_and_greedy_outputs_are_unchanged(stored, kind):
    outputs, model = json.loads((stored / "outputs.json").read_bytes()), tfnmt.load(stored / kind)
    sentences, expected = outputs["sentences"], outputs[kind]
    scores = model.score(sentences, outputs["references"], "en", "de")
    if '"int8"' in "".join(path.read_text() for path in (stored / kind).glob("manifest.json")):
        assert scores == pytest.approx(expected["scores"], rel=0.1)  # each CPU rounds its own way
        return
    assert scores == pytest.approx(expected["scores"], abs=1e-3)
    assert model.translate(sentences, "en", "de", beam=1, raw=True) == expected["greedy"]
    assert model.embed(sentences[:1], "en")[0] == pytest.approx(expected["embedding"], abs=1e-4)


def test_no_setting_comes_from_todays_defaults(stored):
    record = Run.open(stored / "run").record
    assert record.model_fields_set == set(Record.model_fields)
    config = record.config
    for dotted in Config.dotted_keys():
        section = config
        for name in dotted.split("."):
            assert name in section.model_fields_set, f"{dotted} needs a migration"
            section = getattr(section, name)


@pytest.mark.parametrize("stored", ARCHIVES[:1], indirect=True)
def test_training_goes_on(stored):
    checkpoints = Run.open(stored / "run").checkpoints
    steps = checkpoints.steps()[-1] + 1
    tfnmt.train(stored / "config.yaml", stored / "run", {"train.steps": steps})
    assert updates_of(stored / "run") == {"encoder-en": {steps}, "decoder-de": {steps}}


@pytest.mark.parametrize("stored", ARCHIVES[2:], indirect=True)
def test_an_added_language_trains_on_from_its_stored_synthetic_text(stored, caplog):
    checkpoints = Run.open(stored / "run").checkpoints
    before = checkpoints.newest()
    tfnmt.train(stored / "config.yaml", stored / "run", {"train.steps": before.progress.step + 1})
    assert sum(checkpoints.newest().progress.drawn) == sum(before.progress.drawn) + 1
    assert "Translating" not in caplog.text and "Encoding" not in caplog.text
