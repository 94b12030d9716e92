import json
import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import tfnmt
from tests.helpers import MARKUP, PHRASES, UNSEEN, one_way, write_config, write_corpus
from tfnmt import TfnmtError, runtime
from tfnmt.engines.engine import Query
from tfnmt.engines.opening import open_run
from tfnmt.engines.run import Affine, Edit

DE = [phrase.de for phrase in UNSEEN]


def copy_of(folder, tmp_path):
    return (
        shutil.copytree(folder, tmp_path / "system", ignore=shutil.ignore_patterns("export"))
        / "run"
    )


def test_probe_runs_everything_saves_its_vectors_and_lets_translate_steer(run, tmp_path, cli):
    run, pair, text = (
        copy_of(run.parent, tmp_path),
        ["--from", "de", "--to", "fr"],
        "\n".join(DE).encode(),
    )
    assert "`tfnmt probe` learns them" in cli("translate", run, *pair, "--steer", stdin=text).err
    options = ["--split", "test", "--vectors", 900, "--save", tmp_path / "v.npz", "--json"]
    found = tfnmt.Probing.model_validate_json(cli("probe", run, *options).out)
    assert not found.skipped and found.sentences == len(UNSEEN)
    assert [probe.classifier for probe in found.contexts[:4]] == [
        "linear",
        "relu",
        "tanh",
        "sigmoid",
    ]
    assert found.contexts[0].target.by_construction and "‡" in str(found)
    assert {probe.step for probe in found.checkpoints} == {180, 200, 300}
    assert len({probe.source.value for probe in found.checkpoints}) > 2
    assert len(found.shifts) == found.shift_success.four_tuples == 6
    assert all(shift.closed_form_error < 0.02 * shift.norm for shift in found.shifts)
    assert [(one.source, one.target) for one in found.steering] == [("de", "fr"), ("fr", "de")]
    assert "de->fr†" in str(found) and "de->en†" not in str(found)
    assert [len(erasure.changes) for erasure in found.erasures] == [6, 6]
    assert len(found.similarity) == 3 and all(0.5 < one.cka < 1 for one in found.similarity)
    with np.load(tmp_path / "v.npz") as saved:
        for name in ("free_contexts", "forced_contexts", "encoder_output"):
            assert saved[f"{name}/values"].shape == (900, 32)
            held, group = saved[f"{name}/held"], saved[f"{name}/group"]
            assert len(set(group[held])) == 5 and not set(group[held]) & set(group[~held])

    plain, steered = (tfnmt.load(run, steer=steer) for steer in (False, True))
    assert list(steered.search(DE, "de", "en")) == list(plain.search(DE, "de", "en"))
    assert list(steered.search(DE, "de", "fr")) != list(plain.search(DE, "de", "fr"))
    out = cli("translate", run, *pair, "--steer", stdin=text).out
    assert out.splitlines() == steered.translate(DE, "de", "fr")


@pytest.mark.parametrize("system", ["transformer", "shared"])
def test_free_contexts_are_those_of_the_greedy_output_and_edits_reach_the_decoder(built, system):
    engine = open_run(built(system) / "run", "best")
    greedy, width = (
        tfnmt.Translator(engine).translate(DE, "de", "en", beam=1, raw=True),
        engine.manifest.width,
    )
    queries = [Query(text, translation=output) for text, output in zip(DE, greedy, strict=True)]
    free, forced = (engine.contexts(queries, "de", "en", forced) for forced in (False, True))
    same = [
        a.shape == b.shape and np.allclose(a, b, atol=1e-4)
        for a, b in zip(free, forced, strict=True)
    ]
    assert np.mean(same) >= 0.8  # a text may be spelled in other pieces than the search chose
    top = [layers["encoder output"] for layers in engine.layers(queries, "de", "en")]
    assert_allclose(*map(np.concatenate, (top, engine.encode(queries, "de", "en"))), atol=1e-5)

    zero = np.zeros(width, np.float32)
    for of_states in (False, True):
        keep, blank = (
            Edit(Affine(k * np.eye(width, dtype=np.float32), zero), of_states) for k in (1, 0)
        )
        kept, blanked = (
            tfnmt.Translator(engine.edited({("de", "en"): e})).translate(
                DE, "de", "en", beam=1, raw=True
            )
            for e in (keep, blank)
        )
        assert kept == greedy != blanked


def test_a_shared_gru_on_text_that_is_aligned_in_pairs_only(built, tmp_path):
    run = copy_of(built("shared"), tmp_path)
    corpora = [
        write_corpus(tmp_path, c, ["en", c], PHRASES[n : n + 30])
        for n, c in ((0, "de"), (10, "fr"))
    ]
    found = tfnmt.probe(run, data=write_config(tmp_path, {"data.test": corpora}), vectors=900)
    assert [(s.source, s.other, s.target, s.sentences) for s in found.shifts] == [
        ("de", "fr", "en", 20),
        ("fr", "de", "en", 20),
    ]
    assert not found.contexts[0].target.by_construction and found.layers
    assert found.skipped["steering"] == "text in an untrained pair"


def test_a_one_way_system_gets_what_can_run_and_is_told_what_the_rest_needs(tmp_path, monkeypatch):
    run, settings = tmp_path / "run", one_way(tmp_path)
    settings["data.test"] = [write_corpus(tmp_path, "test", ["en", "de"], UNSEEN)]
    tfnmt.train(write_config(tmp_path, settings), run)
    found = tfnmt.probe(run, vectors=100)
    assert all(probe.source.by_construction for probe in found.contexts)
    assert "Not run: erasure, which needs text from two source languages" in str(found)
    assert len(found.skipped) == 7
    for message, options in {
        "at least 8 different sentences": {"sentences": 3},
        "--vectors of at least 100": {"vectors": 5},
        "Could not write": {"save": tmp_path / "absent/v.npz"},
    }.items():
        with pytest.raises(TfnmtError, match=message):
            tfnmt.probe(run, **options)

    write_corpus(tmp_path, "test", ["en", "de"], UNSEEN[:2])
    assert "Not run: probing, which needs 8 sentences" in tfnmt.report(run).read_text()
    monkeypatch.setattr(runtime, "find_spec", lambda name: None)
    with pytest.raises(TfnmtError, match=r"pip install '\.\[report\]'"):
        tfnmt.report(run)


def test_the_report_in_a_browser(run, tmp_path, cli, page):
    run, hostile = copy_of(run.parent, tmp_path), UNSEEN[0]._replace(en=MARKUP)
    write_corpus(run.parent, "test", ["en", "de", "fr"], [hostile, *UNSEEN[1:]])
    options = ["--data", run.parent / "config.yaml", "--split", "test"]
    assert cli("report", run, *options, "--out", tmp_path / "r.html").status == 0
    (results,) = run.glob("evaluations/config-test-300-beam3-*/results.json")
    untrained = [pair for pair in json.loads(results.read_text())["pairs"] if pair["zero_shot"]]

    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#bleu .zero-shot")).to_have_text([f"{p['bleu']:.1f}†" for p in untrained])
    expect(page.locator("#findings")).to_contain_text("Erasing what the simple test goes by")
    assert page.locator("#confusion table").count() == 3
    assert page.locator("#attention table").count() == 6
    assert page.locator("#map g").count() == 20 and page.locator("#map g circle").count() == 60
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    expect(page.locator("#verdict")).to_contain_text(re.compile("^Meaning is .* language .*shows"))
    expect(page.locator("#attention")).not_to_contain_text("▁")
    expect(page.locator("#findings")).to_contain_text(re.compile("best pair is [A-Z][a-z]+ to"))
    expect(page.locator("#confusion")).to_be_hidden()
    page.set_viewport_size({"width": 1000, "height": 650})
    group = page.locator("#map g", has_text=MARKUP)
    sentence = group.get_by_text(MARKUP, exact=True).first
    expect(sentence).to_be_hidden()
    group.evaluate("group => group.parentNode.append(group)")  # on top of any dot that it touches
    group.locator("circle").first.hover()
    expect(sentence).to_be_in_viewport()
    assert (
        abs(sentence.bounding_box()["y"] - group.locator("circle").first.bounding_box()["y"]) < 150
    )
    page.set_viewport_size({"width": 390, "height": 650})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("script").count() == 0
    assert [url for url in page.requested if not url.startswith("data:")] == [page.url]


def test_the_report_of_a_dvq_system_shows_its_codes_and_reuses_figures(built, tmp_path, caplog):
    run = copy_of(built("dvq"), tmp_path)
    html = tfnmt.report(run, split="valid").read_text()
    caplog.clear()
    tfnmt.report(run, split="valid")
    assert caplog.text.count("Using the figures in") == 2 and "Translating" not in caplog.text
    write_corpus(run.parent, "valid", ["en", "de"], UNSEEN[:3])
    fewer = tfnmt.report(run, split="valid", data=run.parent / "config.yaml")
    assert "needs 8 sentences" in fewer.read_text()
    assert "Translating" in caplog.text
    assert "DVQ's codes" in html and "perplexity" in html
    assert (
        "Not run: learning shift vectors, which needs sentences that are parallel in three" in html
    )
