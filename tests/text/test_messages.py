"""Files of messages by key: JSON, Android, properties and Fluent, read back by others."""

import json
import shutil
import subprocess

import pytest
from fluent.syntax import ast, parse
from moz.l10n.formats.android import android_parse

from tests.text.documents import saying, translated
from tfnmt.config import CorpusConfig
from tfnmt.corpus.splits import read_corpora
from tfnmt.text.spans import hide_verbatim

I18NEXT = """{
    "menu": {"open": "open {{name}} now", "items": ["red", "blue"], "size": 3},
    "file_one": "{{count}} file",
    "file_other": "{{count}} files",
    "again": "see $t(menu.open)"
}
"""
EXTENSION = """{"hello": {"message": "hello $user$", "description": "stays",
  "placeholders": {"user": {"content": "$1"}}}}"""
ANDROID = r"""<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- stays -->
    <string name="open">don\'t open <b>this</b> for %1$s &amp; <xliff:g id="n">co</xliff:g></string>
    <string name="alias">@string/open</string>
    <string-array name="colours">
        <item>red</item>
    </string-array>
    <plurals name="files">
        <item quantity="one">%d file</item>
        <item quantity="other">%d files</item>
    </plurals>
</resources>
"""
PROPERTIES = r"""# stays
open = don''t open {0}
long\ key:one \
    two
plain=caf\u00e9
"""
FLUENT = """## stays

-brand = fox
    .gender = masculine
open = open { $name } in { -brand }
    .title = a title
    .accesskey = o
files =
    { $count ->
        [one] { $count } file
       *[other] { $count } files
    }
"""
FILES = {
    "a.json": I18NEXT,
    "messages.json": EXTENSION,
    "a.xml": ANDROID,
    "a.properties": PROPERTIES,
    "a.ftl": FLUENT,
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_model_that_copies_changes_nothing(name, newline):
    content = FILES[name].replace("\n", newline)
    assert translated(name, content, hide_verbatim) == content


@pytest.mark.parametrize("name", FILES)
def test_what_the_target_has_stays(name):
    first = translated(name, FILES[name])
    assert translated(name, FILES[name], saying("new "), existing=first) == first


@pytest.mark.parametrize(
    ("name", "empty"),
    {"a.json": "{}", "a.xml": "<resources/>", "a.properties": "# a", "a.ftl": "# a"}.items(),
)
def test_what_the_target_lacks_is_added_once(name, empty):
    found = translated(name, FILES[name], existing=empty)
    assert "OPEN" in found
    assert translated(name, FILES[name], saying("new "), existing=found) == found


def test_json():
    found = json.loads(translated("a.json", I18NEXT, target="ru"))
    assert found["menu"] == {"open": "OPEN {{name}} NOW", "items": ["RED", "BLUE"], "size": 3}
    assert found["again"] == "SEE $t(menu.open)" and found["file_one"] == "{{count}} FILE"
    assert {found[f"file_{form}"] for form in ("few", "many", "other")} == {"{{count}} FILES"}
    expected = json.loads(EXTENSION.replace("hello $", "HELLO $"))
    assert json.loads(translated("messages.json", EXTENSION)) == expected


def test_android():
    found = translated("a.xml", ANDROID, saying('@l\'a "b" 5% '), target="ru")
    entries = {one.id[0]: one.value for one in android_parse(found).all_entries()}
    assert entries["colours"].pattern[0] == '@l\'a "b" 5' and "5% red" in found
    assert [str(key[0]) for key, _ in entries["files"]] == ["one", "few", "many", "other"]
    assert "5%% %d files" in found
    assert r"DON\'T OPEN <b>THIS</b> FOR %1$s &amp; <xliff:g" in translated("a.xml", ANDROID)
    assert ">@string/open<" in translated("a.xml", ANDROID)
    fixed = ANDROID.replace('"alias"', '"alias" translatable="false"')
    assert "alias" not in translated("a.xml", fixed)


def test_properties():
    assert translated("a.properties", PROPERTIES, saying("l'ä ")).splitlines() == [
        "# stays",
        r"open = l''\u00e4 don''t open {0}",
        r"long\ key:l'\u00e4 one two",
        r"plain=l'\u00e4 caf\u00e9",
    ]


@pytest.mark.skipif(not shutil.which("msgcat"), reason="needs gettext's msgcat")
def test_gettext_reads_our_properties():
    found = translated("a.properties", PROPERTIES.replace("\\u00e9", ""), saying(" #=\\"))
    command = ["msgcat", "--properties-input", "-"]
    result = subprocess.run(command, input=found, capture_output=True, text=True, check=True)
    assert 'msgid "long key"\nmsgstr " #=\\\\one two"' in result.stdout


def test_fluent():
    found = translated("a.ftl", FLUENT, target="ru")
    assert "OPEN { $name } IN { -brand }" in found and "[few] { $count } FILES" in found
    assert ".title = A TITLE" in found and ".accesskey = o" in found and "= masculine" in found
    for start in ("{ ", "[a] ", "* ", ".b = \n[c]"):
        entries = parse(translated("a.ftl", FLUENT, saying(start))).body
        assert list(map(type, entries)) == [ast.GroupComment, ast.Term, ast.Message, ast.Message]


@pytest.mark.parametrize("name", FILES)
def test_a_file_and_its_translation_are_a_corpus(name, tmp_path):
    files = {code: tmp_path / f"{code}-{name}" for code in ("en", "de")}
    files["en"].write_text(FILES[name])
    files["de"].write_text(translated(name, FILES[name]))
    (corpus,) = read_corpora(CorpusConfig(files=files), "train")
    assert all(en.lower() == de.lower() for en, de in corpus.rows())
    assert any(en != de for en, de in corpus.rows())
