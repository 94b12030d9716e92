import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import SHARED, needs_shared, write_lines
from tests.nematus_reference import log_probability, random_model
from tfnmt import TfnmtError
from tfnmt.formats.lines import read_lines
from tfnmt.runs.folder import Run
from tfnmt.runs.loaded import LoadedRun

WORDS = ["a", "b", "c", "the", "do@@", "g", ".", "rare"]
SOURCES, TARGETS = ["a b c", "the rare eos UNK c a", "b"], ["c a", "b", "the <EOS> a rare . b"]


def save(folder, arrays, *, old=False, **options):
    """A model whose config records the vocabularies at paths that no longer exist."""
    controls = ["eos", "UNK"] if old else ["<EOS>", "<GO>", "<UNK>"]
    vocabulary = {token: index for index, token in enumerate(controls + WORDS)}
    for name in ("source.json", "target.json"):
        (folder / name).write_text(json.dumps(vocabulary))
    options = {"dictionaries": ["/gone/source.json", "C:\\gone\\target.json"]} | options
    (folder / "model.npz.json").write_text(json.dumps(options))
    np.savez(folder / "model.npz", **arrays, history_errs=np.array([None]), adam_t=np.ones(1))
    return folder / "model.npz"


def plain_model():
    return random_model(np.random.default_rng(0), 11, 11, normalized=False, tied=False)


@needs_shared
def test_the_real_model_and_its_export_give_nematuss_own_scores(tmp_path, cli):
    folder, pair = SHARED / "nematus-model", ["--from", "en", "--to", "de"]
    assert cli("import-nematus", folder / "model.npz", *pair, "--run", tmp_path / "run").status == 0
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    for model in ("run", "out"):
        scores = cli("score", tmp_path / model, *pair, folder / "val.en", folder / "val.de").out
        assert_allclose(
            np.array(scores.split(), float), -np.loadtxt(folder / "scores.txt"), atol=1e-3
        )
    outputs = tfnmt.load(tmp_path / "out").translate(read_lines(folder / "val.en"), "en", "de")
    assert sum(output.startswith("ein") for output in outputs) > len(outputs) / 2


@pytest.mark.parametrize(
    ("sizes", "variant", "old"),
    [
        ((10, 13), {"normalized": True, "tied": False}, False),
        ((12, 9), {"normalized": True, "tied": True}, True),
        ((9, 9), {"normalized": False, "tied": True, "shared_table": True}, True),
    ],
)
def test_variants_equal_the_equations_in_numpy(tmp_path, sizes, variant, old):
    arrays = random_model(np.random.default_rng(1), *sizes, **variant)
    tfnmt.import_nematus(
        save(tmp_path, arrays, old=old), tmp_path / "run", source="en", target="de"
    )
    unknown = 1 if old else 2

    def ids(sentence, size):
        found = (unknown + 1 + WORDS.index(w) if w in WORDS else size for w in sentence.split())
        return [*(i if i < size else unknown for i in found), 0]

    pairs = zip(SOURCES, TARGETS, strict=True)
    expected = [log_probability(arrays, ids(s, sizes[0]), ids(t, sizes[1])) for s, t in pairs]
    assert_allclose(
        tfnmt.load(tmp_path / "run").score(SOURCES, TARGETS, "en", "de"), expected, atol=1e-3
    )


def test_an_imported_model_trains_on(tmp_path):
    run = tmp_path / "run"
    tfnmt.import_nematus(save(tmp_path, plain_model()), run, source="en", target="de")
    write_lines(tmp_path / "en", SOURCES)
    write_lines(tmp_path / "de", TARGETS)
    config = write_lines(tmp_path / "c.yaml", ["data: {train: [{files: {en: en, de: de}}]}"])
    overrides = {
        "train.learning_rate": 0.01,
        "train.xla": False,
    }
    tfnmt.train(config, run, overrides | {"train.steps": 20, "train.buckets": 1})
    before, after = (
        tfnmt.load(run, checkpoint=c).score(SOURCES, TARGETS, "en", "de") for c in (0, 20)
    )
    assert sum(before) + 5 < sum(after)


def test_the_users_codes_and_truecaser_are_applied(tmp_path):
    model = save(tmp_path, plain_model())
    codes = write_lines(tmp_path / "codes", ["#version: 0.2\r", "t h\r", "th e</w>\r", "d o\r"])
    truecaser = write_lines(tmp_path / "truecase", ["the (9/10) The (1)"])
    pair = {"source": "en", "target": "de"}
    for wrong in ({"bpe_codes": truecaser}, {"truecaser": codes}):
        with pytest.raises(TfnmtError, match="is not a"):
            tfnmt.import_nematus(model, tmp_path / "run", **pair, **wrong)
    tfnmt.import_nematus(model, tmp_path / "run", **pair, bpe_codes=codes, truecaser=truecaser)
    tokenizers = LoadedRun.load(Run.open(tmp_path / "run"), "best").tokenizers
    assert tokenizers["en"].encode(
        tokenizers.pretokenizer("en", "en").prepare("The dog."), "en"
    ) == [6, 7, 8, 9]
    assert tokenizers.pretokenizer("de", "de").restore("the do@@ g .") == "The dog."


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"encoder_U_drt_1": np.ones(1)}, {}, "deep transitions"),
        ({"decoder_2_W": np.ones(1)}, {}, "deep"),
        ({"Wemb1": np.ones(1)}, {}, "source factors"),
        ({"encoder_W_wns": np.ones(1)}, {}, "weight normalisation"),
        ({"lm_Wemb": np.ones(1)}, {}, "language-model fusion"),
        ({"encoder_U": np.ones((5, 20))}, {}, "LSTM"),
        ({"surprise": np.ones(1)}, {}, "surprise"),
        ({"ff_state_W": np.ones((3, 3))}, {}, "do not fit"),
        ({}, {"model_type": "transformer"}, "a Transformer"),
        ({}, {"use_dropout": True}, "rescaled at inference"),
        ({}, {"dictionaries": ["source.json", "/gone/other.json"]}, "Put it at"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(tmp_path, arrays, options, message):
    model = save(tmp_path, plain_model() | arrays, **options)
    with pytest.raises(TfnmtError, match=message):
        tfnmt.import_nematus(model, tmp_path / "run", source="en", target="de")
    assert not (tmp_path / "run").exists()
