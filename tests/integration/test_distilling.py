import shutil

import pytest

import tfnmt
from tests.helpers import PHRASES, TRANSLATION_ONLY, UNSEEN, one_way, write_config, write_corpus
from tfnmt import TfnmtError
from tfnmt.runs.folder import Run


def english_only(folder, settings):
    corpus = write_corpus(folder, "mono", ["en"], PHRASES[2000:3000])
    return write_config(folder, TRANSLATION_ONLY | {"data.train": [corpus]} | settings)


def test_english_text_alone_gives_every_direction(run, model, tmp_path, cli):
    teacher, student = shutil.copytree(run, tmp_path / "teacher"), tmp_path / "student"
    learning = {"train.steps": 500, "train.tied": False, "train.learning_rate": 0.02}
    config = english_only(tmp_path, learning | {"text.spans": False})
    outcome = cli("train", config, "--run", student, "--teacher", teacher)
    assert outcome.status == 0, outcome.err
    learned = tfnmt.load(student)
    assert sorted(learned.trained) == [
        (s, t) for s in learned.sources for t in learned.targets if s != t
    ]
    assert learned.targets == ["de", "en", "fr"]
    for source, target in (("en", "de"), ("de", "en"), ("de", "fr")):
        given, expected = ([getattr(one, code) for one in UNSEEN] for code in (source, target))
        assert (
            sum(map(str.__eq__, learned.translate(given, source, target), expected)) >= 4
        )  # the teacher errs too

    tfnmt.export(student, tmp_path / "out", format="ctranslate2")
    assert "Distilled from `teacher`. Licence: not stated." in str(tfnmt.info(tmp_path / "out"))
    with pytest.raises(TfnmtError, match="did not learn from"):
        tfnmt.train(config, student, teachers=[run])
    shutil.rmtree(teacher)
    shutil.rmtree(student / "cache")
    tfnmt.train(config, student, {"train.steps": 501})
    assert tfnmt.info(student).steps == 501


def test_a_run_that_stopped_before_its_first_step_keeps_the_translations(
    converted, tmp_path, caplog
):
    config = english_only(tmp_path, {"teacher.targets": ["de"], "data.train.0.limit": 50})
    with pytest.raises(TfnmtError, match="Raise it"):
        tfnmt.train(config, tmp_path / "run", {"text.vocabulary_size": 16}, teachers=[converted])
    assert "Translating 50 sentences en->de" in caplog.text
    tfnmt.train(config, tmp_path / "run", {"data.train.0.limit": 60}, teachers=[converted])
    assert "Translating 10 sentences en->de" in caplog.text
    assert tfnmt.info(tmp_path / "run").targets == ["de", "en"]


def test_real_text_is_kept_beside_that_of_several_teachers(run, built, tmp_path, caplog):
    config = write_config(tmp_path, one_way(tmp_path) | {"text.spans": False})
    tfnmt.train(config, tmp_path / "run", teachers=[built("dvq") / "run", run])
    plans = Run.open(tmp_path / "run").record.synthetic_text
    assert [(one.targets, one.apart) for one in plans] == [
        (["de"], True),
        (["fr"], False),
        (["de"], True),
    ]
    assert len({one.teacher for one in plans}) == 2
    card = tfnmt.info(tmp_path / "run")
    assert {("en", "de"), ("de", "fr"), ("fr", "en")} <= {*card.trained}
    assert len(card.teachers) == 2 and caplog.text.count("en–de in translations of") == 2


@pytest.mark.parametrize(
    ("settings", "teacher", "message"),
    [
        (
            {"teacher.targets": ["cs"]},
            "run",
            "names cs, but the teachers translate into de, en, fr",
        ),
        ({"data.train.0.files": {"nl": "mono.en"}}, "run", "has nothing to translate"),
        ({}, "nowhere", "neither a run nor an export"),
        ({"teacher.targets": ["de"]}, None, "Name a model with --teacher"),
    ],
)
def test_refusals(run, tmp_path, settings, teacher, message):
    teachers = [run.parent / teacher] if teacher else []
    with pytest.raises(TfnmtError, match=message):
        tfnmt.train(english_only(tmp_path, settings), tmp_path / "run", teachers=teachers)
