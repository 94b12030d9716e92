"""Exports for CTranslate2, against the runs that they came from."""

import shutil
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import PHRASES, ROOT, UNSEEN, python
from tests.serving.servers import gateway
from tfnmt import TfnmtError
from tfnmt.engines.ctranslate.stored import read_arrays

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN] for code in ("de", "en", "fr")}


@pytest.fixture(scope="module")
def converted(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    tfnmt.export(run, folder, format="ctranslate2")
    return folder


@pytest.mark.parametrize(("source", "target"), [("de", "en"), ("fr", "de"), ("en", "en")])
def test_any_pair_gives_what_the_run_gives(model, converted, source, target):
    engine, lines = tfnmt.load(converted), ["", *TEXT[source]]
    found, expected = (list(one.search(lines, source, target, beam=1)) for one in (engine, model))
    assert [best.text for (best,) in found] == [best.text for (best,) in expected]
    # Its search spreads the probability of the symbols that it may not write over the others.
    assert_allclose([best.score for (best,) in found], [b.score for (b,) in expected], atol=1)
    same = map(str.__eq__, *(one.translate(lines, source, target) for one in (engine, model)))
    assert sum(same) >= 14  # the two stop a beam by different rules
    scores = [one.score(lines, ["", *TEXT[target]], source, target) for one in (engine, model)]
    assert_allclose(*scores, atol=1e-3)
    assert_allclose(engine.embed(lines, source), model.embed(lines, source), atol=1e-4)


def test_alignments_and_alternatives(model, converted):
    engine = tfnmt.load(converted)
    ours, theirs = (one.align(TEXT["de"][:3], "de", "en")[1] for one in (model, engine))
    assert theirs[:3] == ours[:3]
    assert_allclose(theirs.weights[1:], ours.weights[1:], atol=1e-3)
    (found,) = engine.search(TEXT["de"][:1], "de", "en", n_best=3)
    assert len({one.text for one in found}) == 3


def test_every_span_and_tag_comes_out_once(converted):
    rng, spans = np.random.default_rng(0), ["%s", "{x}", "4077719", "a@b.org", "<b>Hut</b>"]
    lines, chosen = [], [rng.choice(spans, rng.integers(1, 5), replace=False) for _ in range(40)]
    for phrase, some in zip(PHRASES, chosen, strict=False):
        words = phrase.de.split()
        for span in some:
            words.insert(rng.integers(len(words)), span)
        lines.append(" ".join(words))
    outputs = tfnmt.load(converted).translate(lines, "de", "en", format="html")
    for output, some in zip(outputs, chosen, strict=True):
        assert [output.count(span[:3]) for span in spans] == [span in some for span in spans]


def test_it_translates_and_serves_without_tensorflow(model, converted, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    program = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from tfnmt.cli import main; main()"
    )
    done = python(
        "-c", program, "translate", converted, "--from", "auto", "--to", "en", stdin=TEXT["de"][0]
    )
    expected = tfnmt.load(converted).translate(TEXT["de"][:1], "de", "en")
    assert done.stdout.splitlines() == expected, done.stderr
    assert done.stderr.startswith("Device: the CPU")
    with gateway(converted, PYTHONPATH=f"{tmp_path}:{ROOT}") as api:
        reply = api.post("/translate", q=TEXT["de"][:1], source="de", target="en")
        assert reply == (200, {"translatedText": expected})


def test_int8_is_smaller_and_nearly_the_same(run, model, converted, tmp_path, cli):
    assert (
        cli(
            "export", run, "--out", tmp_path, "--format", "ctranslate2", "--quantization", "int8"
        ).status
        == 0
    )
    with np.load(tmp_path / "decoder-en/1/weights.npz") as stored:
        assert stored["decoder/embeddings"].dtype == np.int8
    rough, exact = (read_arrays(folder / "decoder-en/1") for folder in (tmp_path, converted))
    for path, array in exact.items():
        assert_allclose(rough[path], array, atol=np.abs(array).max() / 250)
    outputs = (one.translate(TEXT["de"], "de", "en") for one in (tfnmt.load(tmp_path), model))
    assert sum(map(str.__eq__, *outputs)) >= 12


def test_an_imported_marian_model_keeps_its_scores(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/marian.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    tfnmt.import_marian(tmp_path / "opus", tmp_path / "run", source="en", target="de")
    tfnmt.export(tmp_path / "run", tmp_path / "out", format="ctranslate2")
    engine, run = tfnmt.load(tmp_path / "out"), tfnmt.load(tmp_path / "run")
    expected = np.loadtxt(tmp_path / "scores.txt")[:20]
    assert_allclose(engine.score(TEXT["en"], TEXT["de"], "en", "de"), expected, atol=0.002)
    assert engine.translate(TEXT["en"], "en", "de", beam=1) == run.translate(
        TEXT["en"], "en", "de", beam=1
    )


def test_refusals_name_their_cause(built, run, converted, tmp_path):
    with pytest.raises(TfnmtError, match="bottleneck is of the type dvq"):
        tfnmt.export(built("dvq") / "run", tmp_path / "out", format="ctranslate2")
    assert not (tmp_path / "out").exists()
    with pytest.raises(TfnmtError, match="is an export of the format ctranslate2"):
        tfnmt.export(run, converted)
    with pytest.raises(TfnmtError, match="which TF Serving cannot run"):
        tfnmt.connect(converted, "http://127.0.0.1:1")
    with pytest.raises(TfnmtError, match="gives no states"):
        tfnmt.load(converted).encode(TEXT["en"], "en")
    damaged = shutil.copytree(converted, tmp_path / "damaged")
    (damaged / "encoder-de/1/weights.npz").write_bytes(b"PK")
    with pytest.raises(TfnmtError, match=r"encoder-de/1/weights\.npz is damaged"):
        tfnmt.load(damaged).translate(TEXT["de"], "de", "en")
