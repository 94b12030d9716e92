"""What every engine must do, against the run that it was made from."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import PHRASES, UNSEEN
from tests.serving.servers import model_server
from tfnmt import TfnmtError
from tfnmt.config.specs import EOS
from tfnmt.runs.folder import Run

TEXT = {code: [getattr(phrase, code) for phrase in UNSEEN] for code in ("de", "en", "fr")}
EN, DE = TEXT["en"], TEXT["de"]
ENGINES = ["run", "savedmodel", "grpc", "rest", "ctranslate2", "ensemble"]


@pytest.fixture(scope="module")
def server(export):
    with model_server(export) as running:
        yield running


@pytest.fixture(scope="module", params=ENGINES)
def engine(request, run, export):
    kind = request.param
    if kind in ("grpc", "rest"):
        return tfnmt.connect(export, getattr(request.getfixturevalue("server"), kind))
    if kind == "ctranslate2":
        return tfnmt.load(request.getfixturevalue("converted"))
    return tfnmt.load(
        export if kind == "savedmodel" else run, ensemble=[run] * (kind == "ensemble")
    )


@pytest.mark.parametrize(("source", "target"), [("de", "en"), ("fr", "de"), ("en", "en")])
def test_any_pair_gives_the_runs_greedy_output_scores_and_vectors(engine, model, source, target):
    both, lines, answers = (engine, model), ["", *TEXT[source]], ["", *TEXT[target]]
    raw = model.translate_with_details(lines, source, target, beam=1, raw=True)
    # Each engine has its own way out of a loop.
    sound = [
        line for line, one in zip(lines, raw, strict=True) if not {"cut", "loop"} & {*one.flags}
    ]
    found, expected = (one.translate(sound, source, target, beam=1) for one in both)
    assert found == expected and found[0] == "" and len(sound) > 15
    assert_allclose(*(one.score(lines, answers, source, target) for one in both), atol=1e-3)
    assert_allclose(*(one.embed(lines, source) for one in both), atol=1e-4)


def test_a_beam_gives_distinct_hypotheses_and_finds_likelier_ones_than_greedy_search(engine, model):
    every = list(engine.search(EN, "en", "de", n_best=3, raw=True))
    assert [len({one.text for one in some}) for some in every] == [3] * len(EN)

    def mean_per_piece(texts):
        pieces = model.tokenize(texts, "de", side="decoder").lengths
        return np.mean(model.score(EN, texts, "en", "de") / pieces)

    greedy = engine.translate(EN, "en", "de", beam=1, raw=True)
    assert mean_per_piece([best.text for best, *_ in every]) >= mean_per_piece(greedy)


def test_a_sentence_gets_alone_what_it_gets_beside_a_long_one(engine):
    (alone,) = engine.search(EN[:1], "en", "de", n_best=4)
    beside, _ = engine.search([EN[0], "the man " * 40], "en", "de", n_best=4)
    assert [one.text for one in beside] == [one.text for one in alone]
    assert_allclose([one.score for one in beside], [one.score for one in alone], atol=1e-3)


def test_alignments(engine, model):
    found, expected = (one.align(DE[:3], "de", "en", raw=True)[1] for one in (engine, model))
    assert found[:3] == expected[:3]
    assert_allclose(found.weights[1:], expected.weights[1:], atol=1e-3)


def test_one_encoding_serves_several_targets(engine):
    expected = {code: engine.translate(EN, "en", code) for code in ("de", "fr")}
    assert engine.translate_many(EN, "en", ["de", "fr"]) == expected


def test_text_over_the_limit_is_cut_with_a_warning_that_names_its_line(engine, caplog):
    lines = [EN[0], "the man " * 2500]
    assert engine.translate(lines, "en", "de", raw=True)[1]
    assert engine.score(lines, DE[:2], "en", "de")[1] < 0
    assert caplog.text.count("Line 2: the en text was cut to 256 pieces") == 2


def test_every_span_and_tag_comes_out_once(engine):
    rng, spans = np.random.default_rng(0), ["%s", "{x}", "4077719", "a@b.org", "<b>Hut</b>"]
    lines, chosen = [], [rng.choice(spans, rng.integers(1, 5), replace=False) for _ in range(40)]
    for phrase, some in zip(PHRASES, chosen, strict=False):
        words = phrase.de.split()
        for span in some:
            words.insert(rng.integers(len(words)), span)
        lines.append(" ".join(words))
    outputs = engine.translate(lines, "de", "en", format="html")
    for output, some in zip(outputs, chosen, strict=True):
        assert [output.count(span[:3]) for span in spans] == [span in some for span in spans]


def test_states_go_out_and_in_or_are_refused(engine, model):
    if not engine._engine.gives_states:
        with pytest.raises(TfnmtError, match="gives no states"):
            engine.encode(EN, "en")
        return
    states = engine.encode(EN, "en")
    assert_allclose(states.states, model.encode(EN, "en").states, atol=1e-4)
    assert engine.decode(states, "de") == model.translate(EN, "en", "de", raw=True)


@pytest.fixture(scope="module")
def endless(run, tmp_path_factory):
    """A run whose German decoder would never stop, and its export for CTranslate2."""
    folder = shutil.copytree(run, tmp_path_factory.mktemp("endless") / "run")
    checkpoints = Run.open(folder).checkpoints
    for step in checkpoints.steps():
        checkpoint = checkpoints.load(step)
        checkpoint.weights["decoder-de"]["decoder/output_bias"][EOS] = -50
        checkpoints.save(checkpoint, keep=9)
    tfnmt.export(folder, folder / "converted", format="ctranslate2", quantization="float32")
    return folder


@pytest.mark.parametrize("kind", [".", "converted"])
def test_each_sentence_has_its_own_length_limit_and_the_score_of_what_it_gets(endless, kind):
    model, lines = tfnmt.load(endless / kind), ["A hat.", EN[0], " ".join(EN[:4])]
    sizes = tfnmt.load(endless).tokenize(lines, "en").lengths
    found = model.align(lines, "en", "de", raw=True)
    assert [len(one.target_pieces) - 1 for one in found] == list(2 * sizes + 10)
    (together, *_), (alone,) = (
        list(model.translate_with_details(some, "en", "de", raw=True))
        for some in (lines, lines[:1])
    )
    assert (together.text, together.flags[0]) == (alone.text, "cut")
    assert together.score == pytest.approx(alone.score, abs=1e-3) and alone.score < -40
