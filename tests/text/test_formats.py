import csv
import gzip
import io
import json
import zipfile

import polib
import pytest

from tests.helpers import SHARED, needs_shared, text_of
from tfnmt import TfnmtError
from tfnmt.config import CorpusConfig
from tfnmt.corpus.splits import read_corpora

EN = ['He said "hi".', "Salt & pepper"]
DE = ["Er sagte „hallo“.", "Salz & Pfeffer"]
BOTH = {"en": EN, "de": DE}


def read(**config):
    return text_of(read_corpora(CorpusConfig(**config), "train")[0])


def tmx(en="en", de="de", doctype="", pepper="pepper"):
    units = [
        f'<tu><tuv xml:lang="{en}"><seg>{a}</seg></tuv>\n'
        f'<tuv xml:lang="{de}"><seg>{b}</seg></tuv></tu>'
        for a, b in zip(EN, DE, strict=True)
    ]
    body = "\n".join(units).replace("&", "&amp;").replace("pepper", pepper)
    return f'<?xml version="1.0"?>\n{doctype}<tmx version="1.4"><body>\n{body}\n</body></tmx>\n'


def tsv(header="", swap=False):
    rows = zip(DE, EN, strict=True) if swap else zip(EN, DE, strict=True)
    return header + "".join(f"{a}\t{b}\n" for a, b in rows)


def sheet(separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
        [("de", "en"), *zip(DE, EN, strict=True)]
    )
    return text.getvalue()


def catalog():
    entries = polib.POFile()
    entries.metadata = {"Language": "de_DE", "Content-Type": "text/plain; charset=UTF-8"}
    entries.append(polib.POEntry(msgid=EN[0], msgstr=DE[0], msgctxt="a"))
    entries.append(polib.POEntry(msgid=f"_{EN[1]}", msgstr=DE[1].replace("P", "_P")))
    entries.append(polib.POEntry(msgid="guessed", msgstr="geraten", flags=["fuzzy"]))
    entries.append(polib.POEntry(msgid="empty"))
    return str(entries)


def xliff():
    units = "".join(
        f'<trans-unit><source><g id="1">{a}</g></source>\n<target>{b}</target></trans-unit>'
        for a, b in zip(EN, DE, strict=True)
    ).replace("&", "&amp;")
    unchecked = '<trans-unit><source>a</source><target state="new">b</target></trans-unit>'
    languages = 'source-language="en-US" target-language="de"'
    return f"<xliff><file {languages}>{units}{unchecked}</file></xliff>\n"


def wmt():
    def side(tag, code, lines):
        body = "".join(f'<seg id="{i}">{line}</seg>\n' for i, line in enumerate(lines))
        return f'<{tag} lang="{code}"><p>{body}</p></{tag}>'.replace("&", "&amp;")

    sides = side("src", "en", EN) + side("ref", "de", DE) + side("ref", "de", EN)
    return f'<?xml version="1.0"?>\n<dataset><doc id="1">{sides}</doc></dataset>\n'


def jsonl(en="en", de="de"):
    rows = ({"id": 1, "translation": {de: b, en: a}} for a, b in zip(EN, DE, strict=True))
    return "".join(json.dumps(row) + "\n" for row in rows)


def segments(lines):
    body = "".join(f'<seg id="{i}"> {line} </seg>\n' for i, line in enumerate(lines, 1))
    return f'<srcset>\n<doc docid="7">\n<title>A title</title>\n{body}</doc>\n</srcset>\n'


def tags(lines):
    return (
        '<doc docid="1">\n <url>x</url>\n' + "\n".join(lines) + "\n<reviewer></reviewer>\n</doc>\n"
    )


def opus(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for ending, lines in members.items():
            archive.writestr(f"Name.de-en.{ending}", "\ufeff" + "\r\n".join(lines))
            archive.writestr(f"__MACOSX/._Name.de-en.{ending}", b"\0")
        archive.writestr("README", "about")
    return content.getvalue()


SAVINGS = {
    "clean": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "unended": lambda text: text.rstrip("\n").encode(),
}
ONE_FILE = {
    "a.tmx": tmx(),
    "regional.TMX": tmx("EN-US", "de_DE"),
    "inline.tmx": tmx(pepper="<bpt>{b}</bpt><hi>pep</hi><!-- note -->per"),
    "a.tsv": tsv(),
    "blank-rows.tsv": "\n" + tsv().replace("\n", "\n\t\n"),
    "header.tsv": tsv("DE\ten-GB\n", swap=True),
    "titles.tsv": tsv("A report\t\n\nby date\nde\ten\n", swap=True),
    "names.tsv": tsv("Deutsch\tEnglish\n", swap=True),
    "plain-header.tsv": tsv("Source\tTarget\n"),
    "more-columns.tsv": tsv("en\tde\n").replace("\n", "\tnote\n"),
    "empty-column.tsv": tsv().replace("\n", "\t\n"),
    "spreadsheet.tsv": tsv().replace(EN[0], '"He said ""hi""."'),
    "iso3.tsv": tsv("deu\teng\n", swap=True),
    "german-names.tsv": tsv("Deutsch\tEnglisch\n", swap=True),
    "roles-and-codes.tsv": tsv("Source (DE)\tTarget (EN)\n", swap=True),
    "suffixes.tsv": tsv("text_de\tEnglish (United States)\n", swap=True),
    "roles.tsv": tsv("Target text\tSource text\n", swap=True),
    "broken-cell.tsv": tsv("en\tde\tid\n").replace(EN[0], '"He said\n""hi""."'),
    "a.csv": sheet(","),
    "semicolons.csv": "Export\n\n" + sheet(";"),
    "stated.csv": "sep=|\n" + sheet("|"),
    "a.po": catalog(),
    "catalog.txt": catalog(),
    "a.xlf": xliff(),
    "xliff.xml": xliff(),
    "wmt.xml": wmt(),
    "line-break.tmx": tmx().replace("&amp; p", '&amp;<ph type="lb">&lt;br/&gt;</ph>p'),
    "a.jsonl": jsonl(),
    "regional.jsonl": "\n" + jsonl("en_US", "DE") + "\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", ONE_FILE)
def test_one_file_formats(tmp_path, name, saving):
    (tmp_path / name).write_bytes(SAVINGS[saving](ONE_FILE[name]))
    assert read(file=tmp_path / name, languages=["en", "de"]) == BOTH


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("pattern", "write"),
    [
        ("a.{}.sgm", segments),
        ("a.{}.xml", lambda lines: segments(lines).replace("&", "&amp;")),
        ("a.{}.XML", lambda lines: segments([f"<![CDATA[{line}]]>" for line in lines])),
        ("train.tags.en-de.{}", tags),
    ],
)
def test_formats_with_a_file_for_each_side(tmp_path, pattern, write, saving):
    files = {code: tmp_path / f"{pattern.format(code)}.gz" for code in BOTH}
    for code, path in files.items():
        path.write_bytes(gzip.compress(SAVINGS[saving](write(BOTH[code]))))
    assert read(files=files) == BOTH


def test_opus_archives_tmx_in_utf16_and_a_stated_format(tmp_path):
    contents = {"a.zip": opus(en=EN, de_DE=DE, ids=["1"]), "a.tmx": tmx().encode("utf-16")}
    for name, content in (contents | {"a.txt": tsv().encode()}).items():
        (tmp_path / name).write_bytes(content)
        stated = "tsv" if name == "a.txt" else None
        assert read(file=tmp_path / name, languages=["en", "de"], format=stated) == BOTH


def test_a_compiled_catalog_in_either_direction(tmp_path):
    polib.pofile(catalog()).save_as_mofile(str(tmp_path / "a.mo"))
    found = read(file=tmp_path / "a.mo", languages=["de", "en"])
    assert sorted(zip(found["en"], found["de"], strict=True)) == list(zip(EN, DE, strict=True))


def test_parquet_as_hugging_face_stores_it(tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    pairs = list(zip(EN, DE, strict=True))
    for columns in (
        {"id": [1, 2], "translation": [{"de": b, "en": a} for a, b in pairs]},
        {"translation": [{"language": ["de", "en"], "translation": [b, a]} for a, b in pairs]},
        {"id": ["x", "y"], "German": DE, "en": EN},
    ):
        parquet.write_table(arrow.table(columns), tmp_path / "a.parquet")
        assert read(file=tmp_path / "a.parquet", languages=["en", "de"]) == BOTH


def test_globs(tmp_path):
    folder = tmp_path / "a [1]"
    folder.mkdir()
    for number, (english, german) in enumerate(zip(EN, DE, strict=True)):
        (folder / f"{number}.en").write_text(english)
        (folder / f"{number}.de").write_text(german)
        (folder / f"{number}.tsv").write_text(f"{english}\t{german}")
    files = {"en": folder / "*.en", "de": folder / "*.de"}
    assert read(files=files) == read(file=tmp_path / "**/*.tsv", languages=["en", "de"]) == BOTH
    (folder / "1.de").unlink()
    with pytest.raises(TfnmtError, match=r"\*.en has 2 files, .*\*.de has 1 files"):
        read(files=files)
    with pytest.raises(TfnmtError, match=r"No file matches .*\*.fr"):
        read(files={"fr": folder / "*.fr"})


def test_a_table_is_read_as_the_config_says(tmp_path):
    path, languages = tmp_path / "a.tsv", ["en", "de"]
    path.write_text(tsv("Links\tRechts\n", swap=True))
    assert read(file=path, languages=languages, columns={"en": "Rechts", "de": 1}) == BOTH
    path.write_text("no\tja\n")
    assert read(file=path, languages=languages, header=False) == {"en": ["no"], "de": ["ja"]}
    path.write_text("German\tDeutsch\n")
    with pytest.raises(TfnmtError, match="de could be"):
        read(file=path, languages=languages)


def test_quotes_round_cells_with_a_separator_are_a_spreadsheets(tmp_path):
    (tmp_path / "a.tsv").write_text('"A; b."\t"C; d."\nYes\tJa\n')
    assert read(file=tmp_path / "a.tsv", languages=["en", "de"])["en"] == ["A; b.", "Yes"]


@pytest.mark.parametrize(
    ("character", "encoding"), [("&#x1E;", "utf-8"), ("&#30;", "utf-16"), ("\x1e", "utf-8")]
)
def test_a_tmx_unit_with_a_forbidden_character_is_skipped(tmp_path, caplog, character, encoding):
    (tmp_path / "a.tmx").write_text(tmx(pepper=f"pep{character}per"), encoding)
    assert read(file=tmp_path / "a.tmx", languages=["en", "de"]) == {"en": EN[:1], "de": DE[:1]}
    assert "skipped 1 unit(s) with a character that XML forbids, the first in line 5" in caplog.text


@pytest.mark.parametrize("content", [wmt(), xliff(), tmx(), catalog()], ids=range(4))
def test_markup_is_never_read_as_sentences_nor_is_that_advised(tmp_path, content):
    (tmp_path / "a.dat").write_text(content)
    with pytest.raises(TfnmtError, match=r"Give it as `file:` with `languages:`.$"):
        read(files={"en": tmp_path / "a.dat", "de": tmp_path / "a.dat"})


def test_quotes_round_a_tsv_sentence_are_text(tmp_path):
    (tmp_path / "a.tsv").write_text('"Go!"\t"Los!"\nYes\tJa\n')
    assert read(file=tmp_path / "a.tsv", languages=["en", "de"])["en"] == ['"Go!"', "Yes"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", tsv() + "alone\n", "line 3: expected 2 tab-separated columns, found 1"),
        ("a.tsv", tsv() + "a\tb\tc\n", "line 3: expected 2 tab-separated columns, found 3"),
        ("a.tsv", tsv("en\tfr\n"), "line 1: the header has no column for de"),
        ("a.jsonl", jsonl() + "{oops\n", "line 3: not one whole JSON object"),
        ("a.jsonl", '{"en": "a"}\n', "line 1: expected a `translation` object"),
        ("a.jsonl", '{"translation": {"en": "\\ud800"}}\n', "line 1: .* surrogate"),
        ("a.jsonl", jsonl(de="fr"), "no text in de; it has en, fr"),
        ("a.jsonl", jsonl(de="de-AT") + jsonl(de="de-CH"), "de could be 'de-at' or 'de-ch'"),
        ("a.tmx", tmx().replace("&amp;", "&"), "line 5: not well-formed"),
        ("a.zip", opus(en=EN, de=DE[:1]), "en in .* has 2 lines, .*de in .* has 1 lines"),
        ("a.zip", "not an archive", "Cannot read"),
        ("a.txt", tsv(), "set `format:` to tsv"),
        ("a.txt", tsv().encode("utf-16"), "set `format:` to tsv"),
        ("a.txt", "<!DOCTYPE html>\n<p>a\tb", "markup of a kind that tfnmt does not read"),
        ("a.tsv", tsv().replace("\n", "\r"), "lines end at CR alone"),
        ("a.tsv", tsv("fr\tit\n"), r"no column for en, de, if that row is a header \(fr, it\)"),
        ("a.tsv", tsv("Column 1\tColumn 2\n"), "`header: false` if it is text"),
        ("a.tsv", tsv("Links\tRechts\n", swap=True) + tsv(swap=True), "if that row is a header"),
        ("a.csv", 'en,de\n"a"b,c\n', "line 2: a cell's quotes are wrong"),
        ("a.csv", "en,de\nOne, two,Eins\n", "line 2: expected 2 columns, found 3"),
        ("a.jsonl", "[" * 100_000, "line 1: not one whole JSON object"),
        ("a.po", catalog().replace("de_DE", "fr"), "says that it is in fr"),
        ("a.mo", "no catalog", "is not a gettext catalog"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
    ],
    ids=lambda value: "" if len(value) > 8 else None,
)
def test_faults_name_file_line_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(TfnmtError, match=message) as error:
        read(file=tmp_path / name, languages=["en", "de"])
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("german", "message"),
    [
        (segments(DE[:1]), "has 2 segments, .* has 1 segments"),
        (segments(DE).replace('id="2"', 'id="3"'), "lacks segment 2 of document 7"),
        (segments(DE).replace("</seg>", "", 1), "line 4: this <seg> is not closed"),
        (segments(DE) * 2, "line 11: segment 1 of document 7 comes a second time"),
    ],
    ids=range(4),
)
def test_segment_faults(tmp_path, german, message):
    (tmp_path / "en.xml").write_text(segments(EN))
    (tmp_path / "de.xml").write_text(german)
    with pytest.raises(TfnmtError, match=message):
        read(files={"en": tmp_path / "en.xml", "de": tmp_path / "de.xml"})


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "other").write_text("content of another file")
    for definition in ('"inner text"', f'SYSTEM "{(tmp_path / "other").as_uri()}"'):
        doctype = f"<!DOCTYPE tmx [<!ENTITY x {definition}>]>"
        (tmp_path / "a.tmx").write_text(tmx(doctype=doctype, pepper="&x;"))
        with pytest.raises(TfnmtError, match="line 5: entities such as &x; are not expanded"):
            read(file=tmp_path / "a.tmx", languages=["en", "de"])
        (tmp_path / "a.xml").write_text(doctype + segments(["&x;"]))
        assert read(files={"en": tmp_path / "a.xml"}) == {"en": ["&x;"]}


@needs_shared
def test_real_samples():
    folder = SHARED / "corpora/formats"
    news = read(files={"en": next(folder.glob("*.en.sgm")), "fi": next(folder.glob("*.fi.sgm"))})
    memory = read(file=folder / "gv_pontoon.tmx", languages=["en", "gv"])
    assert [len(column) for column in (*news.values(), *memory.values())] == [3000, 3000, 100, 100]
    assert not any("<seg" in line for line in news["en"])
    assert (memory["en"][0], memory["gv"][0]) == ("1", "4")


@needs_shared
@pytest.mark.parametrize(
    ("name", "english"),
    [
        ("header-iso3.tsv", ["A dog.", "A cat."]),
        ("header-german.tsv", ["A dog.", "A cat."]),
        ("header-srclang.tsv", ["A dog.", "A cat."]),
        ("excel-multiline-id.tsv", ['He said "hi".', "A dog."]),
        ("excel-semicolon.tsv", ['He said "hi".', "A dog; a cat.", "A man."]),
        ("sheet.csv", ["A dog runs.", "A man, a woman."]),
        ("wmt-both.xml", ["A dog."]),
    ],
)
def test_files_that_users_had_trouble_with(name, english):
    assert read(file=SHARED / "samples" / name, languages=["en", "de"])["en"] == english


@needs_shared
def test_other_projects_files():
    folder = SHARED / "samples/public"
    news = read(file=folder / "sample-src-ref.xml", languages=["en", "ha"])
    assert len(news["ha"]) == 1005 and news["en"][0].startswith("Jeetendra")
    assert read(file=folder / "file-xliff-BUGS1221.xlf", languages=["en", "de"])["en"][0] == "DRAFT"
