"""What is particular to exports for CTranslate2. `test_engines.py` has the rest."""

import shutil
import tarfile
from types import SimpleNamespace
from unittest.mock import Mock

import ctranslate2
import numpy as np
import pytest
import regex
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import ROOT, UNSEEN, log_softmax, python
from tests.serving.servers import gateway
from tfnmt import TfnmtError
from tfnmt.config import SearchConfig
from tfnmt.engines.batching import Batcher
from tfnmt.engines.ctranslate.device import choose_device
from tfnmt.engines.ctranslate.search import Searcher
from tfnmt.engines.ctranslate.stored import StoredModule
from tfnmt.engines.manifest import read_manifest
from tfnmt.engines.opening import open_engine

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN] for code in ("de", "en", "fr")}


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


def test_a_new_export_is_in_int8_and_nearly_the_same(run, model, converted, tmp_path, cli):
    assert cli("export", run, "--out", tmp_path, "--format", "ctranslate2").status == 0
    with np.load(tmp_path / "decoder-en/1/weights.npz") as stored:
        assert stored["decoder/embeddings"].dtype == np.int8
    rough, exact = (
        StoredModule(folder / "decoder-en/1").arrays() for folder in (tmp_path, converted)
    )
    for path, array in exact.items():
        assert_allclose(rough[path], array, atol=np.abs(array).max() / 250)
    outputs = (one.translate(TEXT["de"], "de", "en") for one in (tfnmt.load(tmp_path), model))
    assert sum(map(str.__eq__, *outputs)) >= 12


def test_an_export_keeps_its_quantization_unless_it_is_given_another(run, converted, tmp_path):
    export, found = shutil.copytree(converted, tmp_path / "export"), []
    for given in (None, "int8", None, "float32"):
        tfnmt.export(run, export, format="ctranslate2", quantization=given)
        found.append(read_manifest(export).quantization)
    assert found == [None, "int8", "int8", None]


def test_an_imported_marian_model_keeps_its_scores(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/marian.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    tfnmt.import_marian(tmp_path / "opus", tmp_path / "run", source="en", target="de")
    tfnmt.export(tmp_path / "run", tmp_path / "out", format="ctranslate2", quantization="float32")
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
    with pytest.raises(TfnmtError, match="Add to it with --format ctranslate2"):
        tfnmt.export(run, converted)
    with pytest.raises(TfnmtError, match="which TF Serving cannot run"):
        tfnmt.connect(converted, "http://127.0.0.1:1")
    with pytest.raises(TfnmtError, match="gives no states"):
        tfnmt.load(converted).encode(TEXT["en"], "en")
    damaged = shutil.copytree(converted, tmp_path / "damaged")
    (damaged / "encoder-de/1/weights.npz").write_bytes(b"PK")
    with pytest.raises(TfnmtError, match=r"encoder-de/1/weights\.npz is damaged"):
        tfnmt.load(damaged).translate(TEXT["de"], "de", "en")


def test_a_search_spreads_the_probability_of_barred_symbols_over_the_others(model, converted):
    found = [best for (best,) in tfnmt.load(converted).search(TEXT["de"], "de", "en", raw=True)]
    states, lengths = model.encode(TEXT["de"], "de")
    target = model.tokenize([one.text for one in found], "en", side="decoder")
    (allowed,) = StoredModule(converted / "decoder-en/1").vocabulary.allowed(own_symbols_only=True)
    logits = model.decoder("en")(target.ids, states, lengths).numpy()[..., : len(allowed)]
    log_probs = log_softmax(np.where(allowed, logits, -1e9))
    following = np.pad(target.ids[:, 1:], [(0, 0), (0, 1)])
    chosen = np.take_along_axis(log_probs, following[..., None], 2)[..., 0]
    expected = [row[:length].sum() for row, length in zip(chosen, target.lengths, strict=True)]
    assert_allclose([one.score for one in found], expected, atol=1e-3)


def test_held_sentences_share_a_search_and_only_one_that_strays_or_loops_gets_another():
    batches = []

    def copy(sources, _, suppress_sequences, no_repeat_ngram_size, **__):
        batches.append(len(sources))
        for source in sources:
            kept = [token for token in source if [token] not in suppress_sequences]
            written = list(dict.fromkeys(kept)) if no_repeat_ngram_size else kept
            yield SimpleNamespace(hypotheses=[[*written, "0"]], scores=[-1], attention=None)

    searcher = Searcher(SimpleNamespace(translate_batch=copy), SearchConfig(beam=1), [], end=0)
    sources = [[5, 7], [6, 7], [5, 6, 7], [6, 7, 7, 7, 7]]
    unwanted = list(map(frozenset, [{6}, {5}, {6}, {6}]))
    found = searcher.search_held(sources, unwanted)
    assert [best.ids for (best,) in found] == [[5, 7, 0], [6, 7, 0], [5, 7, 0], [7, 0]]
    assert batches == [4, 2, 1]


def test_a_shared_system_with_tags_and_language_coding_is_converted(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format3-shared.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    tfnmt.export(tmp_path / "run", tmp_path / "out", format="ctranslate2", quantization="float32")
    both = tfnmt.load(tmp_path / "out"), tfnmt.load(tmp_path / "run")
    for source, target in (("en", "de"), ("de", "en")):
        scores = (one.score(TEXT[source], TEXT[target], source, target) for one in both)
        assert_allclose(*scores, atol=1e-3)
        ours, theirs = (
            one.translate(TEXT[source], source, target, beam=1, raw=True) for one in both
        )
        assert ours == theirs


def test_warming_up_starts_every_pair_of_a_small_system(converted, monkeypatch):
    engine = open_engine(converted)
    engine.warm_up()
    monkeypatch.delattr(ctranslate2, "Translator")
    assert all(tfnmt.Translator(engine).translate(TEXT["de"], "de", "fr"))


def test_once_warm_it_needs_its_folder_no_more(converted, tmp_path, monkeypatch):
    monkeypatch.setattr("tfnmt.engines.ctranslate.engine._MOST_PAIRS_STARTED", 4)
    engine = open_engine(shutil.copytree(converted, tmp_path / "export"))
    engine.warm_up()
    (tmp_path / "export").rename(tmp_path / "moved")
    moved, unmoved = tfnmt.Translator(engine), tfnmt.load(converted)
    for target in ("en", "fr"):  # a trained pair, and one that is assembled only now
        assert moved.translate(TEXT["de"], "de", target) == unmoved.translate(
            TEXT["de"], "de", target
        )
    assert moved.embed(TEXT["de"], "de").any()


def test_rolling_back_needs_no_tensorflow(run, converted, tmp_path):
    export = shutil.copytree(converted, tmp_path / "export")
    tfnmt.export(run, export, format="ctranslate2", checkpoint=200)
    program = "import sys, tfnmt; tfnmt.roll_back(sys.argv[1]); print('tensorflow' in sys.modules)"
    assert python("-c", program, export).stdout == "False\n"
    assert tfnmt.info(export).space == tfnmt.info(converted).space


def test_an_export_says_which_languages_it_takes_out_of_service(converted, tmp_path, caplog):
    with tarfile.open(ROOT / "tests/fixtures/format3-shared.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    tfnmt.export(
        tmp_path / "run", shutil.copytree(converted, tmp_path / "out"), format="ctranslate2"
    )
    assert "no longer translates from fr or into fr" in caplog.text


@pytest.mark.parametrize(
    ("gpus", "has_cublas", "device", "batch"),
    [(1, True, "cuda", 256), (1, False, "cpu", 32), (0, True, "cpu", 32)],
)
def test_a_gpu_is_asked_for_if_there_is_one_and_cublas_too(
    converted, tmp_path, monkeypatch, caplog, gpus, has_cublas, device, batch
):
    library = tmp_path / "nvidia/cublas/lib/libcublas.so.12"
    library.parent.mkdir(parents=True)
    # Any library that loads can stand for it.
    shutil.copy(regex._regex.__file__ if has_cublas else __file__, library)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: gpus)
    monkeypatch.setattr("tfnmt.engines.ctranslate.engine.choose_device", choose_device.__wrapped__)
    real = ctranslate2.Translator
    translator = Mock(side_effect=lambda folder, _, **threads: real(folder, "cpu", **threads))
    monkeypatch.setattr(ctranslate2, "Translator", translator)
    engine = open_engine(converted)
    engine.warm_up()
    assert translator.call_args.args[1] == device
    assert Batcher(engine).size == batch
    assert ("It needs cuBLAS" in caplog.text) == (not has_cublas)
