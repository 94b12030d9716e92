"""Runs and exports of each released format still open, give the same outputs, and train on.

An archive holds `config.yaml` with its text, `run/`, `export/`, and `outputs.json` with what the
run gave when it was stored. Never regenerate one: add an archive for a new format.
"""

import json
import os
import re
import tarfile

import pytest

import tfnmt
from tests.helpers import ROOT, contents, newest, python, updates_of
from tfnmt.runs.folder import Run
from tfnmt.translation import history

ARCHIVES = ["format1-transformer", "format1-shared-gru-moses", "format2-dvq-added"]
# From format 3 on, `outputs.json` has figures for each model in the archive.
MODELS = {
    "format3-tied-stopped": ["run", "export", "ctranslate2"],
    "format3-shared": ["run", "export"],
    "format3-pretrained": ["run", "export"],
    "format3-imported": ["run", "ctranslate2"],
    "format4-stopped": ["run", "export", "ctranslate2"],
    "format4-distilled": ["run", "ctranslate2"],
    "format4-tuned": ["run"],
    "format4-shortlist": ["run", "export", "ctranslate2"],
}


@pytest.fixture(params=ARCHIVES)
def stored(request, tmp_path):
    with tarfile.open(ROOT / f"tests/fixtures/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("kind", ["run", "export"])
def test_outputs_are_unchanged(stored, kind):
    outputs = json.loads((stored / "outputs.json").read_bytes())
    best = [
        found[0] for found in tfnmt.load(stored / kind).search(outputs["en"], "en", "de", raw=True)
    ]
    assert [one.text for one in best] == outputs["de"]
    assert [one.score for one in best] == pytest.approx(outputs["scores"], abs=1e-3)
    assert max(tfnmt.load(stored / kind).score(outputs["en"], outputs["de"], "en", "de")) < 0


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
        # Sums of bytes differ from one CPU to the next. Format 3's stored scores are far off.
        assert scores == pytest.approx(outputs["run"]["scores"], rel=0.05)
        return
    assert scores == pytest.approx(expected["scores"], abs=1e-3)
    assert model.translate(sentences, "en", "de", beam=1, raw=True) == expected["greedy"]
    assert model.embed(sentences[:1], "en")[0] == pytest.approx(expected["embedding"], abs=1e-4)


@pytest.mark.parametrize("stored", ["format3-imported"], indirect=True)
def test_int8_is_near_float32_on_a_cpu_without_vnni(stored):
    outputs = json.loads((stored / "outputs.json").read_bytes())
    program = (
        f"import tfnmt; print(*tfnmt.load({str(stored / 'ctranslate2')!r})"
        f".score({outputs['sentences']}, {outputs['references']}, 'en', 'de'))"
    )
    avx2 = {"MKL_ENABLE_INSTRUCTIONS": "AVX2", "DNNL_MAX_CPU_ISA": "AVX2"}
    scores = map(float, python("-c", program, env=os.environ | avx2).stdout.split())
    assert list(scores) == pytest.approx(outputs["run"]["scores"], rel=0.05)


@pytest.mark.parametrize("stored", ["format3-shared"], indirect=True)
def test_a_removed_key_is_refused_and_the_run_goes_on_without_it(stored):
    config, more = stored / "config.yaml", {"train.steps": 201}
    with pytest.raises(
        tfnmt.TfnmtError, match=r"train\.muon_steps has been removed: .* Delete the key"
    ):
        tfnmt.train(config, stored / "run", more)
    config.write_text(re.sub(".*(muon_steps|balance_lengths|stop_loops).*", "", config.read_text()))
    tfnmt.train(config, stored / "run", more)
    assert updates_of(stored / "run") == {"encoder": {201}, "decoder": {201}}


@pytest.mark.parametrize("stored", ["format3-tied-stopped", "format4-stopped"], indirect=True)
def test_a_stopped_run_is_finished_with_its_modules_still_tied(stored):
    tfnmt.train(stored / "config.yaml", stored / "run")
    last = Run.open(stored / "run").checkpoints.newest()
    assert last.progress.step == 500 and last.progress.loss[500] < last.progress.loss[400]
    german, french = (last.weights[f"encoder-{code}"] for code in ("de", "fr"))
    assert [path for path in german if (german[path] != french[path]).any()] == [
        "encoder/embeddings"
    ]


@pytest.mark.parametrize("stored", ["format3-tied-stopped"], indirect=True)
def test_a_key_that_a_run_lacks_has_its_default(stored):
    record = json.loads((stored / "run/run.json").read_bytes())
    assert Run.open(stored / "run").config.search.beam == 4  # the default when it was made
    del record["config"]["search"]["beam"]
    (stored / "run/run.json").write_text(json.dumps(record))
    assert Run.open(stored / "run").config.search.beam == 3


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


@pytest.mark.parametrize(
    ("stored", "steps"), [("format4-distilled", 501), ("format4-tuned", 20)], indirect=["stored"]
)
def test_a_run_trains_on_without_its_teacher_or_its_parent(stored, steps):
    text = contents(stored / "run/synthetic")
    tfnmt.train(stored / "config.yaml", stored / "run", {"train.steps": steps})
    assert newest(stored / "run").progress.step == steps
    assert text and contents(stored / "run/synthetic") == text


@pytest.mark.parametrize("stored", ["format4-shortlist"], indirect=True)
@pytest.mark.parametrize("kind", ["export", "ctranslate2"])
def test_a_stored_shortlist_is_searched(stored, kind):
    outputs, model = json.loads((stored / "outputs.json").read_bytes()), tfnmt.load(stored / kind)
    found = model.search(outputs["sentences"], "en", "de", beam=1, batch_size=1)
    assert [best.score for (best,) in found] == pytest.approx(outputs[kind]["listed"], abs=0.01)


@pytest.mark.parametrize("stored", ["format4-stopped"], indirect=True)
@pytest.mark.parametrize("suffix", ["json", "md"])
def test_a_stored_history_tells_which_drafts_to_make_anew(stored, suffix, monkeypatch):
    source, target = (stored / f"drafts/{code}.{suffix}" for code in ("en", "de"))
    monkeypatch.setattr(history, "_path", lambda _: stored / f"drafts/de.{suffix}.history")
    outputs = json.loads((stored / "outputs.json").read_bytes())
    source.write_text(source.read_text().replace(outputs["sentences"][1], "The man sees a hat."))
    target.write_text(target.read_text().replace("Zeichnet", "Malt", 1))
    summary = tfnmt.translate_file(stored / "ctranslate2", source, target, source="en", target="de")
    assert (summary.drafted, summary.kept, summary.stale) == (1, 1, [])
    assert "Malt" in target.read_text()
