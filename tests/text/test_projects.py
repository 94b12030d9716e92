"""`translate_file` on files and folders, again and again, with a model that writes capitals."""

import json
import os
import threading
from pathlib import Path

import polib
import pytest

from tests.text.stand_in import StandIn
from tfnmt import TfnmtError, translate_file
from tfnmt.translation.translator import Translator


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def edit(name, old, new):
    assert old in Path(name).read_text()
    put(name, Path(name).read_text().replace(old, new))


def translate(file, out, target="de", write=str.upper, **options):
    model = Translator(StandIn(write))
    return translate_file(model, file, out, source="en", target=target, **options)


def counts(summary):
    return summary.from_memory, summary.drafted, summary.kept


def entries(*texts):
    return "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in texts)


def test_a_folder_into_two_languages_with_one_bad_file():
    put("app/ui/a.pot", entries("open"))
    put("app/b.md", "one\n\ntwo\n")
    put("app/bad.json", "{")
    put("app/logo.png", "no text")
    summary = translate("app", "app/out/{lang}/{path}", ["de", "fr"])
    assert counts(summary) == (0, 6, 0) and len(summary.failed) == 2
    assert Path("app/out/fr/b.md").read_text() == "ONE\n\nTWO\n"
    assert polib.pofile("app/out/de/ui/a.po").find("open").msgstr == "OPEN"
    assert counts(translate("app", "app/out/{lang}/{path}", ["de", "fr"])) == (0, 0, 6)


def test_a_catalog_keeps_its_reviewed_entries_and_learns_from_them():
    put("a.pot", entries("Italic", "bold"))
    translate("a.pot", "de.po")
    edit("de.po", '#, fuzzy\nmsgid "Italic"\nmsgstr "ITALIC"', 'msgid "Italic"\nmsgstr "Kursiv"')
    put("a.pot", entries("Italic", "bold", "Italic:", "new"))
    summary = translate("a.pot", "de.po")
    assert counts(summary) == (1, 1, 2) and "'bold'" in str(summary)
    assert [one.msgstr for one in polib.pofile("de.po")] == ["Kursiv", "BOLD", "Kursiv:", "NEW"]


def test_the_same_context_beats_the_commonest():
    memory = [("a", "Öffnen"), ("b", "Öffnen"), ("state", "Offen")]
    put("old.po", "".join(f'msgctxt "{c}"\nmsgid "Open"\nmsgstr "{t}"\n\n' for c, t in memory))
    put("a.pot", f'msgctxt "state"\n{entries("Open")}msgctxt "c"\n{entries("Open")}')
    translate("a.pot", "de.po", memory="old.po")
    assert [one.msgstr for one in polib.pofile("de.po")] == ["Offen", "Öffnen"]


def test_of_messages_only_untouched_drafts_follow_their_source():
    put("en.json", json.dumps({"a": "one", "b": "two", "c": "three"}))
    translate("en.json", "{lang}.json")
    edit("de.json", "TWO", "zwei")
    put("en.json", json.dumps({"a": "first", "b": "second", "c": "three", "d": "four"}))
    summary = translate("en.json", "{lang}.json")
    expected = {"a": "FIRST", "b": "zwei", "c": "THREE", "d": "FOUR"}
    assert json.loads(Path("de.json").read_text()) == expected
    assert counts(summary) == (0, 2, 2) and summary.stale == ["de.json: 'b'"]


@pytest.mark.parametrize("out", ["{lang}.md", "de.md"])
def test_a_documents_reviewed_paragraphs_outlast_changes_of_its_source(out):
    put("a.md", "one\n\ntwo\n")
    translate("a.md", out)
    edit("de.md", "TWO", "zwei")
    for first in ("first", "again"):
        put("a.md", f"{first}\n\ntwo\n")
        assert counts(translate("a.md", out)) == (0, 1, 1)
        assert Path("de.md").read_text() == f"{first.upper()}\n\nzwei\n"
    edit("a.md", "two", "second")
    assert "was edited" in str(translate("a.md", out))
    assert "zwei" in Path("de.md").read_text()


@pytest.mark.parametrize("out", ["{lang}.md", "de.md"])
def test_a_document_that_someone_else_translated_stays(out):
    put("a.md", "one\n")
    put("de.md", "eins\n")
    assert "Delete it" in str(translate("a.md", out))
    assert Path("de.md").read_text() == "eins\n"


def test_flagged_entries_are_named_and_marked():
    unit = '<trans-unit id="a" maxwidth="5" size-unit="char"><source>too long</source></trans-unit>'
    put(
        "a.xlf",
        f'<xliff version="1.2"><file source-language="en"><body>{unit}</body></file></xliff>',
    )
    (flagged,) = translate("a.xlf", "de.xlf").flagged
    assert flagged.startswith("de.xlf: 'too long'") and flagged.endswith("too_long")
    assert "<note>tfnmt: check this: too_long</note>" in Path("de.xlf").read_text()


def test_the_output_keeps_its_mode_and_its_link():
    put("a.pot", entries("one"))
    Path("real.po").touch(0o600)
    Path("de.po").symlink_to("real.po")
    put("de.po.partial", "someone's")
    translate("a.pot", "de.po")
    assert Path("de.po").is_symlink() and "ONE" in Path("real.po").read_text()
    assert Path("real.po").stat().st_mode & 0o777 == 0o600
    assert Path("de.po.partial").read_text() == "someone's"


def test_a_pipe_and_standard_output(capsys):
    put("a.txt", "one\n")
    os.mkfifo("pipe")
    writer = threading.Thread(target=translate, args=("a.txt", "pipe"))
    writer.start()
    assert Path("pipe").read_text() == "ONE\n"
    writer.join()
    translate("a.txt", "-")
    assert capsys.readouterr().out == "ONE\n" and not Path("-").exists()


@pytest.mark.parametrize(
    ("out", "target", "message"),
    [("a.txt", "de", "replace its source"), (".", "de", "folder"), ("b", ["de", "fr"], "several")],
)
def test_an_output_that_would_lose_something_is_refused(out, target, message):
    put("a.txt", "one\n")
    with pytest.raises(TfnmtError, match=message):
        translate("a.txt", out, target)
    assert Path("a.txt").read_text() == "one\n"


def test_what_is_saved_meanwhile_is_not_overwritten():
    put("a.txt", "one\n")
    with pytest.raises(TfnmtError, match="changed meanwhile"):
        translate("a.txt", "de.txt", write=lambda text: put("de.txt", "eins") or text)
    assert Path("de.txt").read_text() == "eins"
