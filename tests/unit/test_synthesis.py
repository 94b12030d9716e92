import pytest

from tests.helpers import corpus_of
from tests.text.stand_in import StandIn
from tfnmt import TfnmtError
from tfnmt.decoding.limits import has_loop
from tfnmt.runs.folder import SyntheticText
from tfnmt.training.synthetic import files
from tfnmt.training.synthetic.files import TranslationFile
from tfnmt.training.synthetic.plans import planned_corpora
from tfnmt.training.synthetic.rounds import translate_as_trained
from tfnmt.training.synthetic.teachers import Teacher


@pytest.mark.parametrize(
    ("digits", "expected"),
    [
        ("", False),
        ("55", False),
        ("555", False),
        ("5555", True),
        ("1234567812345678", True),
        ("12345671234567", False),
        ("4556655", False),
        ("456565", False),
        ("45656567", True),
        ("9456745674567", True),
        ("945674567456", False),
    ],
)
def test_the_shorter_a_run_the_more_often_it_must_come_to_be_a_loop(digits, expected):
    assert has_loop(digits) is expected


def test_translations_that_loop_are_left_out_unless_all_do():
    loop = "so so so so"
    assert translate_as_trained(StandIn(), ["a b", loop, "c"], "en", "de") == ["a b", "", "c"]
    assert translate_as_trained(StandIn(), [loop], "en", "de") == [loop]


def test_a_teacher_is_asked_once_and_its_failures_are_left_out():
    written = {
        "We saw 12 dogs.": "Wir sahen 12 Hunde.",
        "We saw 13 cats.": "Wir sahen Katzen.",
        "It rains.": "Es regnet regnet regnet regnet regnet.",
        "The river rose overnight, and all the villages were evacuated.": "Der Fluss stieg.",
        "Nobody knows when the first settlers arrived here.": (
            "Nobody knows when the first settlers arrived here."
        ),
    }
    engine = StandIn(written.__getitem__)
    found = Teacher(engine).translate(list(written), "en", "de")
    assert found == ["Wir sahen 12 Hunde.", "", "", "", ""]
    assert len(engine.read) == len(written)


def test_a_file_goes_on_after_a_kill_and_translates_nothing_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SENTENCES_AT_ONCE", 2)
    sentences, asked, path = ["a", "b\tb", "a", "", "c", "dull", "e"], [], tmp_path / "made.tsv"

    def translate(some):
        if "e" in some and not asked.count("killed"):
            asked.append("killed")
            raise KeyboardInterrupt
        asked.extend(some)
        return ["" if one == "dull" else one.upper() for one in some]

    with pytest.raises(KeyboardInterrupt):
        TranslationFile(path).fill(sentences, translate, "")
    path.write_bytes(path.read_bytes() + b"e\tHALF")
    with pytest.raises(TfnmtError, match="is damaged"):
        list(TranslationFile(path).translations(sentences))
    TranslationFile(path).fill(sentences, translate, "")
    assert asked == ["a", "b\tb", "c", "dull", "killed", "e"]
    found = TranslationFile(path).translations(sentences[::-1])
    assert list(found) == ["E", "", "C", "", "A", "B B", "A"]


def test_the_sides_that_a_run_of_format_3_stored_are_read(tmp_path):
    (tmp_path / "corpus-0.tsv").write_text("eins\tone\nzwei\ttwo\n")
    stored = {"corpus": 0, "pivot": "fr", "targets": ["de", "en"], "directions": [["fr", "de"]]}
    plans = [SyntheticText(**stored)]
    (corpus,) = planned_corpora([corpus_of({"fr": ["un", "deux"]}, [])], plans, tmp_path)
    assert list(corpus.rows()) == [("un", "eins", "one"), ("deux", "zwei", "two")]
    with pytest.raises(TfnmtError, match="should have 1 lines"):
        planned_corpora([corpus_of({"fr": ["un"]}, [])], plans, tmp_path)
