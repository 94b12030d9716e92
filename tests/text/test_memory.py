"""A memory comes before the model, which here writes capitals."""

import json

import pytest

from tests.text.stand_in import StandIn
from tfnmt import Memory, TfnmtError
from tfnmt.serving.suggestions import Suggestions

PAIRS = [
    ("Italic", "Schräg"),
    ("Italic", "Kursiv"),
    ("Italic", "Kursiv"),
    ("Italic", "Schief"),
    ("~Open", "Ö~ffnen"),
    ("Name:", "Bezeichnung:"),
    ("Delete 3 rows of %s", "3 Zeilen von %s löschen"),
    ("Move %1 to %2", "Nach %2 kommt %1"),
    ("Zoom 1.5 times", "1,5-fach vergrößern"),
    ("Saves the current document under its name.", "Speichert das Dokument."),
]


@pytest.fixture
def memory(tmp_path):
    rows = [("en", "de"), *PAIRS]
    (tmp_path / "a.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return tmp_path / "a.tsv"


def details(text, memory, target="de"):
    return StandIn(str.upper).details(text, "en", target, memory=memory)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Italic", "Kursiv"),
        ("Italic:", "Kursiv:"),
        ("_Italic", "Kurs_iv"),
        ("Open", "Öffnen"),
        ("~Open", "Ö~ffnen"),
        ("Name", "Bezeichnung"),
        ("Delete 12 rows of %d", "12 Zeilen von %d löschen"),
        ("Move {a} to {b}", "Nach {b} kommt {a}"),
        ("Zoom 2.25 times", "2,25-fach vergrößern"),
    ],
)
def test_an_exact_match_is_used(memory, text, expected):
    found = details(text, memory)
    assert (found.text, found.origin) == (expected, "memory")


@pytest.mark.parametrize("text", ["italic", "Italic?", "Delete 1 rows of %s", "Delete rows of %s"])
def test_anything_else_goes_to_the_model(memory, text):
    assert details(text, memory).origin == "model"


def test_a_near_match_is_shown_and_not_used(memory):
    found = details("Saves the current drawing under its name.", memory)
    assert found.text == "SAVES THE CURRENT DRAWING UNDER ITS NAME."
    assert [match.target for match in found.near_matches] == ["Speichert das Dokument."]


def test_another_language_gets_nothing_of_it(memory):
    assert details("Italic", memory, "fr").origin == "model"


def test_files_of_one_language_find_their_sources(tmp_path):
    for name, text in {"en.json": "Italic", "de.json": "Kursiv", "fr.json": "Italique"}.items():
        (tmp_path / name).write_text(json.dumps({"a": text}))
    memory = Memory(tmp_path / "{lang}.json")
    assert [details("Italic", memory, code).text for code in ("de", "fr")] == ["Kursiv", "Italique"]
    assert details("Italic", tmp_path / "*.json").text == "Kursiv"


def test_a_missing_memory_is_an_error(tmp_path):
    with pytest.raises(TfnmtError, match="no file"):
        Memory(tmp_path / "a.tmx")


def test_a_correction_wins_at_once_and_after_a_crash(memory, tmp_path):
    path, first, second = tmp_path / "fixes", Memory(memory), Memory(memory)
    for text in ("Geneigt", "Liegend"):
        Suggestions(path, first).add("en", "de", "Italic", text)
        assert details("Italic", first).text == text
    path.write_bytes(path.read_bytes() + b'{"translation": {"en": "Ita')
    Suggestions(path, second)
    assert details("Italic", second).text == details("Italic", path).text == "Liegend"


def test_another_file_is_not_taken_for_suggestions(memory):
    before = memory.read_bytes()
    with pytest.raises(TfnmtError, match="not a suggestion"):
        Suggestions(memory, Memory())
    assert memory.read_bytes() == before
