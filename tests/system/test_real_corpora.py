"""The shipped configs, on real text."""

from pathlib import Path

import pytest

import tfnmt
from tests.helpers import ROOT, SHARED, needs_shared, write_lines
from tfnmt.config import read_settings
from tfnmt.formats.lines import read_lines
from tfnmt.text.cleaning import clean

pytestmark = [pytest.mark.slow, needs_shared]

CORPORA = SHARED / "corpora"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("TFNMT_DATA", str(CORPORA))


def bleu_of(run):
    return {(pair.source, pair.target): pair.bleu for pair in tfnmt.evaluate(run).pairs}


def tatoeba(*languages):
    """The corpora of `tatoeba-gru.yaml`, or one pair, where they lie here."""
    corpora = read_settings(ROOT / "configs/tatoeba-gru.yaml").tree["data"]["train"]
    if languages:
        corpora = [{"files": {c: f"tatoeba.{'-'.join(languages)}.{c}.gz" for c in languages}}]
    return [
        {
            "files": {
                code: CORPORA / "tatoeba" / Path(path).name for code, path in c["files"].items()
            }
        }
        for c in corpora
    ]


def test_multi30k_its_nine_exported_pairs_and_czech_added(tmp_path):
    tfnmt.train(ROOT / "configs/multi30k.yaml", tmp_path / "run")
    evaluation = tfnmt.evaluate(tmp_path / "run")
    assert evaluation.trained_bleu >= 41.5
    assert len(evaluation.pairs) == 9
    assert all(p.pivot_ratio >= 0.95 and p.bleu >= 29.5 for p in evaluation.pairs if p.zero_shot)
    tfnmt.export(tmp_path / "run", tmp_path / "export")
    exported = tfnmt.load(tmp_path / "export")
    for pair in evaluation.pairs:
        sentences = read_lines(CORPORA / f"multi30k/test_2016_flickr.{pair.source}.gz")
        kept = read_lines(Path(evaluation.hypotheses, f"{pair.source}_{pair.target}.direct.txt"))
        # Evaluation cleans its lines, while `translate` keeps the spaces round one.
        assert exported.translate(map(clean, sentences), pair.source, pair.target) == kept

    tfnmt.add_language(tmp_path / "run", ROOT / "configs/multi30k-add-cs.yaml", tmp_path / "cs")
    untrained = [pair for pair in tfnmt.evaluate(tmp_path / "cs").pairs if pair.zero_shot]
    assert len(untrained) == 6
    assert all(pair.pivot_ratio >= 0.93 for pair in untrained)

    config = ROOT / "configs/multi30k-add-encoder.yaml"
    tfnmt.add_encoder(tmp_path / "run", config, tmp_path / "50", pretrained=MINILM)
    scores = bleu_of(tmp_path / "50")
    assert scores["cs", "fr"] >= 25 and scores["cs", "en"] >= 21.5 and scores["cs", "de"] >= 20
    config = ROOT / "configs/multi30k-monolingual-cs.yaml"
    tfnmt.add_language(tmp_path / "50", config, tmp_path / "monolingual")
    assert bleu_of(tmp_path / "monolingual")["en", "cs"] >= 17.3


def test_the_office_system_cleaned(tmp_path):
    text = (ROOT / "configs/office-ja.yaml").read_text().replace("../data/", f"{CORPORA}/")
    (tmp_path / "office.yaml").write_text(text)
    tfnmt.train(tmp_path / "office.yaml", tmp_path / "run")
    german, japanese = tfnmt.evaluate(tmp_path / "run").pairs
    assert german.bleu >= 28.8 and japanese.bleu >= 41 and japanese.off_target < 0.05


def test_the_long_multi30k_config(tmp_path):
    tfnmt.train(ROOT / "configs/multi30k-long.yaml", tmp_path)
    there, back = (pair for pair in tfnmt.evaluate(tmp_path).pairs if pair.zero_shot)
    assert there.bleu + back.bleu >= 2 * 35
    assert min(there.pivot_ratio, back.pivot_ratio) >= 0.98


def test_the_bilingual_transformer(tmp_path):
    tfnmt.train(ROOT / "configs/multi30k-en-de.yaml", tmp_path)
    assert tfnmt.evaluate(tmp_path).trained_bleu >= 35.2


def test_the_tokenised_multi30k(tmp_path):
    text = (ROOT / "configs/multi30k-tok.yaml").read_text().replace("../data/", f"{CORPORA}/")
    (tmp_path / "tok.yaml").write_text(text)
    tfnmt.train(tmp_path / "tok.yaml", tmp_path / "run")
    assert tfnmt.evaluate(tmp_path / "run", checkpoint="average").trained_bleu >= 38.5


def test_the_gru_on_multi30k(tmp_path):
    tfnmt.train(ROOT / "configs/multi30k-gru.yaml", tmp_path)
    assert tfnmt.evaluate(tmp_path).trained_bleu >= 34.1


def test_the_five_language_gru(tmp_path):
    tfnmt.train(ROOT / "configs/tatoeba-gru.yaml", tmp_path, {"data.train": tatoeba()})
    evaluation = tfnmt.evaluate(tmp_path)
    assert len(evaluation.pairs) == 20 and evaluation.trained_bleu >= 20.7
    assert all(pair.off_target < 0.05 for pair in evaluation.pairs)


@pytest.mark.parametrize(
    "config", sorted(ROOT.glob("configs/*/*.yaml")), ids=lambda path: path.stem
)
def test_a_papers_config_runs_on_stand_in_text(tmp_path, config):
    """Three steps teach nothing, so the text and the outputs are kept short to save time."""
    thesis = config.parent.name == "mullov2017"
    stand_in = tatoeba() if thesis else tatoeba("en", "tr")
    for files in (corpus["files"] for corpus in stand_in):
        for code, path in files.items():
            files[code] = write_lines(tmp_path / path.stem, read_lines(path)[:1000])
    overrides = {
        "data.train": stand_in,
        "data.valid.0.directions": ["en-de", "de-en"] if thesis else None,
        "train.steps": 3,
        "train.valid_sentences": 2,
        "train.xla": False,
        "train.batch_tokens": 256,
        "train.max_length": 16,
        "text.max_length": 16,
        "search.length_ratio": 0.01,
    }
    tfnmt.train(config, tmp_path / "run", overrides)
    pairs = tfnmt.evaluate(tmp_path / "run", split="valid", beam=1).pairs
    across = [pair for pair in pairs if pair.source != pair.target]
    assert len(across) == 2
    assert all(pair.sentences > 850 and not pair.zero_shot for pair in across)
