"""Files to segments and back, with a stand-in translation."""

import shutil
import subprocess

import polib
import pytest
from lxml import etree

from tests.helpers import SHARED, needs_shared
from tfnmt import TfnmtError
from tfnmt.formats.registry import open_document
from tfnmt.text.spans import hide_verbatim


def shout(segment):
    hidden = hide_verbatim(segment)
    return hidden.with_text(hidden.text.upper())


def translated(name, content, change=shout, target="de", source="en"):
    opened = open_document(
        name, content if isinstance(content, bytes) else content.encode(), source, target
    )
    return opened.write([change(segment) for segment in opened.document.segments]).decode()


PAGE = """<!DOCTYPE html>
<html lang=en><title>a title</title>
<style>p > b { content: "a" }</style><script>if (a < b) write("<p>no")</script>
<p class='x' title="a > b">
\tOne <b>bold</b>
\tword &amp; <code>a &lt; b</code><!-- a note --><br>caf&eacute; 1 < 2
<p translate=no>left <i>alone</i><p>and <span class="a notranslate">this</span>
<pre>
 code
</pre>&nbsp;<img alt="a dog">
<a href="x"><span class="invisible">https://</span><span>example.org/a</span></a>
"""


def test_html_keeps_all_but_its_text():
    expected = (
        PAGE.replace("a title", "A TITLE")
        .replace("One <b>bold</b>\n\tword", "ONE <b>BOLD</b> WORD")
        .replace("caf&eacute; 1 < 2", "CAFÉ 1 &lt; 2")
        .replace("<p>and", "<p>AND")
    )
    assert translated("a.html", PAGE) == expected


def test_a_translation_never_becomes_markup():
    def hostile(segment):
        return segment.with_text("<script>&" + segment.text)

    assert translated("a.htm", "<p>a</p>", hostile) == "<p>&lt;script&gt;&amp;a</p>"


CATALOG = r"""# A comment.
msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=n != 1;\n"

#: a.c:1   b.c:2
msgctxt "menu"
msgid "_Open a file"
msgstr ""

msgid "done"
msgstr   "fertig"

#, c-format
#| msgid "old"
msgid "one file"
msgid_plural "% d files in "
"%s"
msgstr[0] ""
msgstr[1] ""

msgid "say \"hi\"\n"
"to max_size\n"
msgstr ""
#~ msgid "gone"
#~ msgstr ""
"""


def test_a_catalog_gets_only_its_gaps_filled_and_marked():
    expected = (
        CATALOG.replace("msgctxt", "#, fuzzy\nmsgctxt")
        .replace('a file"\nmsgstr ""', 'a file"\nmsgstr "_OPEN A FILE"')
        .replace("#, c-format", "#, fuzzy, c-format")
        .replace('[0] ""', '[0] "ONE FILE"')
        .replace('[1] ""', '[1] "% d FILES IN %s"')
        .replace('msgid "say', '#, fuzzy\nmsgid "say')
        .replace('msgstr ""\n#~ msgid', 'msgstr ""\n"SAY \\"HI\\"\\n"\n"TO MAX_SIZE\\n"\n#~ msgid')
    )
    assert translated("a.po", CATALOG) == expected
    assert translated("a.po", expected) == expected
    windows = b"\xef\xbb\xbf" + CATALOG.replace("\n", "\r\n").encode()
    assert translated("a.po", windows) == "\ufeff" + expected.replace("\n", "\r\n")


def test_a_model_reads_a_number_that_suits_each_plural_form():
    catalog = b'#, c-format\nmsgid "%d dog"\nmsgid_plural "%d dogs"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    segments = open_document("a.pot", catalog, "en", "ru").document.segments
    assert [segment.spans[0].example for segment in segments] == ["1", "22", "25"]


def template():
    text = CATALOG.replace("Language: de", "Language: ").replace("UTF-8", "CHARSET")
    return text.replace("nplurals=2; plural=n != 1", "nplurals=INTEGER; plural=EXPRESSION")


@pytest.mark.parametrize(
    ("target", "forms"), [("ru", ["% d FILES IN %s"] * 3), ("ja", ["% d FILES IN %s"])]
)
def test_a_template_gets_the_targets_plural_forms(target, forms):
    catalog = polib.pofile(translated("a.pot", template(), target=target))
    assert catalog.metadata["Language"] == target
    assert catalog.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")
    assert list(catalog.find("one file").msgstr_plural.values()) == forms


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext's msgfmt")
@pytest.mark.parametrize("target", ["de", "fr", "ru", "ja"])
def test_msgfmt_accepts_a_catalog_even_if_the_model_writes_a_percent_sign(tmp_path, target):
    def careless(segment):
        return segment.with_text(segment.text.replace("file", "100% file"))

    (tmp_path / "a.po").write_text(translated("a.pot", template(), careless, target))
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "a.mo", tmp_path / "a.po"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("label", "translation", "expected"),
    [
        ("E_xit", "Max", "Ma_x"),
        ("_Save", "Das sichern", "Das _sichern"),
        ("~Quit", "Beenden", "~Beenden"),
        ("&Open...", "開く...", "開く(&O)..."),
        ("Salt & pepper", "Salz", "Salz"),
        ("max_size", "Größe", "Größe"),
    ],
)
def test_accelerators(label, translation, expected):
    catalog = f'msgid "_A"\nmsgstr "_B"\n\nmsgid "{label}"\nmsgstr ""\n'
    found = translated("a.po", catalog, lambda segment: segment.with_text(translation))
    assert polib.pofile(found).find(label).msgstr == expected


XLIFF_1 = """<?xml version="1.0" encoding="UTF-8"?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file source-language="en-US" target-language="de" original="a" datatype="x"><body>
 <trans-unit id="1">
  <source>a <g id="1">b &amp; c</g> <x id="2"/> \
<bpt id="3">&lt;i&gt;</bpt>d<ept id="3">e</ept></source>
  <note>a note</note>
 </trans-unit>
 <trans-unit id="2"><source>a</source><target>fertig</target></trans-unit>
 <group translate="no"><trans-unit id="3"><source>a</source></trans-unit></group>
 <trans-unit id="4"><source>a. b.</source>
  <seg-source><mrk mtype="seg" mid="1">a.</mrk> <mrk mtype="seg" mid="2">b.</mrk></seg-source>
  <target/></trans-unit>
</body></file></xliff>
"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">
<file id="f"><unit id="1"><segment><source>a <pc id="1">b</pc><ph id="2"/> \
<mrk id="m" translate="no">c</mrk></source></segment></unit></file></xliff>"""


def test_xliff_1():
    target = '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
    first = 'A <g id="1">B &amp; C</g> <x id="2"/> <bpt id="3">&lt;i&gt;</bpt>D<ept id="3">e</ept>'
    last = '<mrk mtype="seg" mid="1">A.</mrk> <mrk mtype="seg" mid="2">B.</mrk>'
    expected = XLIFF_1.replace("<note>", f"{target}{first}</target>\n  <note>")
    assert translated("a.xlf", XLIFF_1) == expected.replace("<target/>", f"{target}{last}</target>")


def test_xliff_2():
    target = '<target>A <pc id="1">B</pc><ph id="2"/> <mrk id="m" translate="no">c</mrk></target>'
    expected = (
        XLIFF_2.replace("</segment>", f"{target}</segment>")
        .replace("<segment>", '<segment state="translated" subState="tfnmt:machine">')
        .replace('"en">', '"en" trgLang="de">')
    )
    assert translated("a.xliff", XLIFF_2) == expected


SUBTITLES = """1
00:00:01,000 --> 00:00:02,000
<i>a man who
is old,</i>

2
00:00:02,100 --> 00:00:03,000 X1:5
walks <b>the dog</b>.

7
00:00:03,100 --> 00:00:04,000
- who?
- he

8
00:00:09,000 --> 00:00:10,000
{\\an8}later
"""


def test_subtitles_are_translated_by_the_sentence_and_keep_their_cues():
    segments = open_document("a.srt", SUBTITLES.encode(), "en", "de").document.segments
    texts = ["a man who is old, walks <b>the dog</b>.", "- who?", "- he", "later"]
    assert [segment.render() for segment in segments] == texts
    expected = SUBTITLES.upper()
    for tag in ("<I>", "</I>", "<B>", "</B>", "\\AN8"):
        expected = expected.replace(tag, tag.lower())
    assert translated("a.srt", SUBTITLES) == expected
    for end in ("\r\n", "\r"):
        assert translated("a.srt", SUBTITLES.replace("\n", end)) == expected.replace("\n", end)


def test_no_cue_is_left_empty():
    found = translated("a.srt", SUBTITLES, lambda segment: segment._replace(text="Ja", spans=()))
    assert "<i>Ja</i>\n\n2\n00:00:02,100 --> 00:00:03,000 X1:5\n…\n\n7" in found


def test_plain_text_keeps_its_line_ends_and_its_mark():
    assert translated("a.txt", "\ufeff a\r\n\r\nb\rc") == "\ufeff A\r\n\r\nB\rC"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.po", CATALOG + "nonsense\n", r"a.po is not a gettext catalog: .*line 29"),
        ("a.po", "", "it has no entries"),
        ("a.po", CATALOG.replace("Language: de", "Language: fr"), "target language is fr, not de"),
        ("a.po", CATALOG.replace("n != 1", "n +"), "wrong Plural-Forms"),
        ("a.po", CATALOG.replace("done", "é").encode("latin-1"), "not in the charset"),
        ("a.po", CATALOG.replace("UTF-8", "ASCII").replace("Open", "Öl"), "charset"),
        ("a.xlf", XLIFF_1[:-20], "line 13: not well-formed"),
        ("a.xlf", "<tmx/>", "not XLIFF"),
        ("a.xlf", XLIFF_1.replace("en-US", "fr"), "source language is fr, not en"),
        ("a.xlf", '<!DOCTYPE x [<!ENTITY e "a">]><xliff>&e;</xliff>', "not expanded"),
        ("a.srt", "no subtitles\n", "line 1: expected a cue"),
        ("a.srt", SUBTITLES + "a" * 2000, "cue 8 has over 2000 characters"),
        ("a.html", "a\ncafé".encode("latin-1"), "line 2: not UTF-8"),
        ("a.txt", "a".encode("utf-16-le"), "UTF-16"),
        ("a.docx", "a", ".docx files cannot be translated"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_gets_a_message(name, content, message):
    with pytest.raises(TfnmtError, match=message):
        translated(name, content)


@needs_shared
def test_other_projects_files():
    subtitles = (SHARED / "samples/public/bom-utf-8.srt").read_bytes()
    times = [line for line in subtitles.decode().splitlines() if "-->" in line]
    found = translated("a.srt", subtitles)
    assert [line for line in found.splitlines() if "-->" in line] == times and found.isupper()
    root = etree.parse(SHARED / "samples/public/file-xliff-BUGS1221.xlf")
    etree.strip_elements(root, "{*}target", with_tail=False)
    found = translated("a.xlf", etree.tostring(root), source="de", target="en")
    assert len(etree.fromstring(found).findall(".//{*}target")) == 7
