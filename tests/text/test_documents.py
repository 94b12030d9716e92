"""Files to segments and back, with a stand-in translation."""

import shutil
import subprocess

import polib
import pysubs2
import pytest
from lxml import etree
from markdown_it import MarkdownIt

from tests.helpers import SHARED, needs_shared
from tests.text.documents import opened, saying, translated, written
from tfnmt import TfnmtError
from tfnmt.text.spans import hide_verbatim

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
        .replace("lang=en", 'lang="de"')
        .replace('"a > b"', '"A &gt; B"')
        .replace("a dog", "A DOG")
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
    segments = opened("a.pot", catalog, "en", "ru").document.segments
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
walks the dog.

7
00:00:03,100 --> 00:00:04,000
- who?
- he

8
00:00:09,000 --> 00:00:10,000
{\\an8}later
"""


def test_subtitles_are_translated_by_the_sentence_and_keep_their_cues():
    segments = opened("a.srt", SUBTITLES).document.segments
    texts = ["a man who is old, walks the dog.", "who?", "he", "later"]
    assert [segment.render() for segment in segments] == texts
    expected = SUBTITLES.upper()
    for tag in ("<I>", "</I>", "\\AN8"):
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
        ("a.srt", SUBTITLES + "a" * 2000, "has over 2000 characters"),
        ("a.html", '<meta charset="nonsense">', "unknown charset"),
        ("a.txt", "a".encode("utf-16-le"), "UTF-16"),
        ("a.odt", "a", ".odt files cannot be translated"),
        ("a.docx", "a", "a.docx is damaged"),
        ("a.json", "{", "not JSON"),
        ("a.json", "[" * 100_000, "not JSON"),
        ("a.xml", "<project/>", "no Android resource"),
        ("a.ftl", "a = b\nnonsense\n", "line 2"),
        ("a.vtt", SUBTITLES, "does not begin with WEBVTT"),
        ("a.ass", "nonsense", "a.ass"),
        ("a.po", CATALOG.replace("Language: de", "Language: zh_TW"), "zh_TW, not de"),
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


def test_links_side_by_side_keep_their_labels():
    def reverse(segment):
        return segment.with_text(" ".join(segment.text.split(" ")[::-1]))

    links = '<nav><a href="a">Home</a> <a href="b">Shop</a>\n<a href="c">Help</a></nav>'
    assert translated("a.html", links, reverse) == links


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('<input placeholder="name" name=a>', '<input placeholder="NAME" name=a>'),
        ('<meta name="description" content="a b">', '<meta name="description" content="A B">'),
        ("<p>drink H<sub>2</sub>o now", "<p>DRINK H<sub>2</sub>o NOW"),
        ('<script src="a.js"/><p>text</p>', '<script src="a.js"/><p>TEXT</p>'),
        ("<p>a&nbsp;b</p>", "<p>A&nbsp;B</p>"),
        (
            '<div translate="no">a <p translate="yes">b</p> c</div>',
            '<div translate="no">a <p translate="yes">B</p> c</div>',
        ),
    ],
)
def test_what_a_reader_of_a_page_meets(page, expected):
    assert translated("a.html", page) == expected


def test_a_page_is_written_in_the_charset_that_it_declares():
    found = written("a.html", '<meta charset="iso-8859-1"><p>a', saying("ä ł "))
    assert found.endswith(b"<p>\xe4 &#322; a")


DIRECTIVES = {
    "ruby": "%{name}",
    "boost": "%1%",
    "object-pascal": "%0:s",
    "java-printf": "%,d",
    "python": "%(user-name)s",
    "go": "%[1]s",
    "scheme": "~a",
    "java": "{0}",
}


@pytest.mark.parametrize("flag", DIRECTIVES)
@pytest.mark.parametrize("mark", ["#,", "#="])
def test_each_languages_directives_stay(flag, mark):
    catalog = f'{mark} {flag}-format\nmsgid "open {DIRECTIVES[flag]} now"\nmsgstr ""\n'
    assert f'msgstr "OPEN {DIRECTIVES[flag]} NOW"' in translated("a.po", catalog)


def test_java_gets_its_apostrophes_doubled():
    catalog = '#, java-format\nmsgid "{0}"\nmsgstr ""\n'
    assert """msgstr "d''ouvrir {0}\"""" in translated("a.po", catalog, saying("d'ouvrir "))


@pytest.mark.parametrize(("stated", "wanted"), [("zh_TW", "zh-Hans"), ("sr@latin", "sr")])
def test_another_script_is_another_language(stated, wanted):
    with pytest.raises(TfnmtError, match="target language"):
        translated("a.po", CATALOG.replace(": de", f": {stated}"), target=wanted)


@pytest.mark.parametrize("state", ["new", "needs-translation"])
def test_a_target_that_only_copies_its_source_is_translated(state):
    xliff = XLIFF_1.replace("<target>fertig", f'<target state="{state}">a')
    assert 'mt-suggestion">A</target>' in translated("a.xlf", xliff)


def test_a_template_may_name_its_source_as_its_target():
    found = translated("a.xlf", XLIFF_1.replace('"de"', '"en-US"'))
    assert 'target-language="de"' in found


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_windows_subtitles_are_read(encoding):
    content = SUBTITLES.replace("dog", "café").encode(encoding)
    assert "CAFÉ" in written("a.srt", content).decode(encoding.replace("cp1252", "utf-8"))


def test_cues_without_stops_keep_their_own_words_and_styles():
    cues = ["- {\\an8}where", '<font color="red">here and</font>', "JOHN: there ♪"]
    content = "".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{cue}\n\n" for n, cue in enumerate(cues, 1)
    )
    found = translated("a.srt", content, saying("so "))
    assert found.splitlines()[2::4] == [
        "- {\\an8}so where",
        '<font color="red">so here and</font>',
        "JOHN: so there ♪",
    ]


WEBVTT = """WEBVTT

NOTE stays

first
00:01.000 --> 00:02.000 align:start
<v Ann>salt &amp; pepper.

00:03.000 --> 00:04.000
good.
"""
ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,stays
Dialogue: 0,0:00:01.00,0:00:02.00,Default,Ann,0,0,0,,{\an8}well, {\i1}salt{\i0} and\Npepper now.
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9{\p0}
"""


def test_webvtt_and_ass_keep_all_but_their_words():
    expected = WEBVTT.replace("salt &amp; pepper", "SALT &amp; PEPPER").replace("good", "GOOD")
    assert translated("a.vtt", WEBVTT) == expected
    assert len(pysubs2.SSAFile.from_string(expected)) == 2
    old, new = (
        pysubs2.SSAFile.from_string(text, "ass") for text in (ASS, translated("a.ass", ASS))
    )
    assert new[1].text == r"{\an8}WELL, {\i1}SALT{\i0} AND\NPEPPER NOW."
    assert new[0].equals(old[0]) and new[2].equals(old[2])


MARKDOWN = """---
title: stays
---
# a heading #

some *fine* text with `code`, [a link](docs/a.md) and [a label][stays]
on two lines.

- one
  > two

```sh
stays
```

    stays too

| stays | here |
|---|---|
| as | well |

[stays]: https://example.org/a
"""


def structure(markdown):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.split("---\n", 2)[2])
    inner = [one for token in tokens for one in (token, *(token.children or ()))]
    return [(one.type, one.attrs) for one in inner if one.type not in ("text", "softbreak")]


@pytest.mark.parametrize("end", ["\r", "\r\n", " \n"])
def test_front_matter_stays_whatever_ends_its_lines(end):
    assert "title: stays" in translated("a.md", MARKDOWN.replace("\n", end))


def test_markdown_keeps_its_structure():
    found = translated("a.md", MARKDOWN)
    assert "# A HEADING #" in found and "- ONE\n  > TWO" in found
    assert "SOME *FINE* TEXT WITH `code`, [A LINK](docs/a.md)" in found
    assert found.count("stays") == MARKDOWN.count("stays") and "| as | well |" in found
    for start in ("# ", "1. ", "<b> ", "[a](b) ", "> "):
        assert structure(translated("a.md", MARKDOWN, saying(start))) == structure(MARKDOWN), start


@pytest.mark.parametrize(
    ("name", "content"),
    {"a.md": MARKDOWN, "a.vtt": WEBVTT, "a.ass": ASS, "a.srt": SUBTITLES, "a.html": PAGE}.items(),
    ids=lambda value: value[:6],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_model_that_copies_changes_nothing(name, content, newline):
    content = content.replace("\n", newline)
    assert translated(name, content, hide_verbatim, target="en") == content
