import bz2
import gzip
import lzma
import random
import tracemalloc

import pytest

from tests.helpers import corpus_of, text_of, write_lines
from tfnmt import TfnmtError
from tfnmt.config import DataConfig
from tfnmt.corpus import aligned, read_splits
from tfnmt.corpus.splits import hold_out

CLEAN = "Tür zu.\nGrüß dich!\n"


def read(**files):
    (corpus,) = read_splits(DataConfig(train=[{"files": files}]), ["train"])["train"]
    return text_of(corpus)


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="text.de"):
        (tmp_path / name).write_bytes(content)
        return read(de=tmp_path / name)["de"]

    return saved


def test_unequal_sides_name_both_files_and_counts(tmp_path):
    en, de = write_lines(tmp_path / "a.en", ["x"] * 100), write_lines(tmp_path / "a.de", ["y"] * 99)
    with pytest.raises(TfnmtError, match=r"a\.en has 100 lines, .*a\.de has 99 lines"):
        read(en=en, de=de)


@pytest.mark.parametrize("inner", ["\r", "\u2028", "\u2029", "\x85", "\x0c", "\x0b", "\x1c"])
def test_lines_end_at_lf_only(saved, inner):
    assert saved(f"a{inner}b\n".encode()) == ["a b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("crlf", CLEAN.replace("\n", "\r\n").encode()),
        ("bom", CLEAN.encode("utf-8-sig")),
        ("unended", CLEAN.strip().encode()),
        ("decomposed", CLEAN.replace("ü", "u\u0308").encode()),
        ("spaces", CLEAN.replace(" ", "  ").replace("\n", " \t\n").encode()),
        ("no-break", CLEAN.replace(" ", "\xa0").encode()),
        ("text.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("text.bz2", bz2.compress(CLEAN.encode())),
        ("TEXT.XZ", lzma.compress(CLEAN.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_users_save_them(saved, name, content):
    assert saved(content, name) == ["Tür zu.", "Grüß dich!"]


def test_utf_16_with_its_mark_is_read(saved):
    assert saved(CLEAN.encode("utf-16")) == CLEAN.splitlines()


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b"ok\n" + CLEAN.encode("latin-1"), 2),
        ("plain\n".encode("utf-16-le"), 1),
        (b"ok\nok\na\0b\n", 3),
    ],
)
def test_other_encodings_are_refused_by_line(saved, content, line):
    with pytest.raises(TfnmtError, match=rf"text\.de, line {line}: .*Save it as UTF-8"):
        saved(content)


def test_a_tab_and_at_signs_are_text(saved):
    assert saved(b"a\tb\n@@\nc@@ d\n") == ["a\tb", "@@", "c@@ d"]


def test_a_line_may_have_one_megabyte_and_no_more(saved):
    assert len(saved(b"a" * 1_000_000 + b"\r\nb\n")) == 2
    with pytest.raises(TfnmtError, match="line 2: longer than 1 MB"):
        saved(b"a\n" + b"a" * 1_000_001)


@pytest.mark.parametrize("name", ["a.gz", "a.bz2", "a.xz"])
def test_damaged_archives_are_named(saved, name):
    whole = {"a.gz": gzip, "a.bz2": bz2, "a.xz": lzma}[name].compress(CLEAN.encode())
    for content in (whole[:-9], CLEAN.encode()):
        with pytest.raises(TfnmtError, match=f"Cannot read .*{name}"):
            saved(content, name)


def test_missing_and_empty_files_are_named(saved, tmp_path):
    with pytest.raises(TfnmtError, match="absent: No such file"):
        read(de=tmp_path / "absent")
    with pytest.raises(TfnmtError, match="no de text in"):
        saved(b"\n \n")


def overlapping_corpora(rng):
    numbers = {other: [rng.randrange(300) for _ in range(200)] for other in ("de", "fr")}
    return [
        corpus_of({code: [f"{code} {n}" for n in rows] for code in ("en", other)}, [("en", other)])
        for other, rows in numbers.items()
    ]


def sentences(corpora):
    return {line for corpus in corpora for column in corpus.columns.values() for line in column}


def test_a_held_out_sentence_leaves_every_pair():
    corpora = overlapping_corpora(random.Random(0))
    train, held = hold_out(corpora, 20)
    assert [len(set(corpus.columns["en"])) for corpus in held] == [20, 20]
    assert not sentences(train) & sentences(held)
    english = {line for line in sentences(corpora) if line.startswith("en")}
    assert english <= sentences(train) | sentences(held)


def test_a_common_string_is_never_held_out():
    english = ["Cancel"] * 3 + ["a", "b", "c"]
    corpus = corpus_of({"en": english, "de": ["x", "y", "z", "A", "B", "C"]}, [("en", "de")])
    (train,), (held,) = hold_out([corpus], 3, commonest=2)
    assert text_of(train)["en"] == english[:3] and sorted(text_of(held)["en"]) == english[3:]


def test_hold_out_ignores_the_order_of_lines():
    corpora = overlapping_corpora(random.Random(1))
    backwards = [corpus.only(reversed(list(corpus.rows()))) for corpus in corpora]
    first, second = (list(map(text_of, hold_out(c, 10)[1])) for c in (corpora, backwards))
    assert first == second


def test_held_out_splits_are_disjoint_and_can_be_read_alone(tmp_path):
    files = {c: write_lines(tmp_path / c, [f"{c} {i}" for i in range(50)]) for c in ("en", "de")}
    data = DataConfig(train=[{"files": files}], hold_out={"valid": 5, "test": 7})
    splits = read_splits(data, ["train", "valid", "test"])
    assert [len(corpus) for (corpus,) in splits.values()] == [38, 5, 7]
    assert len(sentences([corpus for (corpus,) in splits.values()])) == 100
    assert text_of(*read_splits(data, ["valid"])["valid"]) == text_of(*splits["valid"])
    with pytest.raises(TfnmtError, match="leaves nothing"):
        read_splits(DataConfig(train=data.train, hold_out={"valid": 50}), ["train"])


@pytest.mark.parametrize("name", ["a.txt", "a.tsv", "a.jsonl", "a.tmx"])
def test_a_corpus_is_not_held_in_memory(tmp_path, monkeypatch, name):
    monkeypatch.setattr(aligned, "_BLOCK", 10_000)
    lines = [f"{number} {'wört ' * 200}." if number % 7 else "-" for number in range(4000)]
    variants = '<tuv xml:lang="en"><seg>{0}</seg></tuv><tuv xml:lang="de"><seg>{0}</seg></tuv>'
    shape = {
        "a.txt": "{0}",
        "a.tsv": "{0}\t{0}",
        "a.jsonl": '{{"translation": {{"en": "{0}", "de": "{0}"}}}}',
        "a.tmx": f"<tu>{variants}</tu>",
    }[name]
    rows = list(map(shape.format, lines))
    path = write_lines(tmp_path / name, ["<tmx>", *rows, "</tmx>"] if name == "a.tmx" else rows)
    entry = {"file": path, "languages": ["en", "de"]}
    data = DataConfig(
        train=[{"files": {"en": path, "de": path}} if name == "a.txt" else entry],
        hold_out={"valid": 3},
    )
    read_splits(data, ["train"])  # loads what the readers import
    tracemalloc.start()
    splits = read_splits(data, ["train", "valid"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5
    (train,), (valid,) = splits.values()
    held = set(valid.columns["en"])
    assert text_of(train) == {c: [x for x in lines if x not in held] for c in ("en", "de")}


def test_an_automatic_hold_out_takes_a_tenth_and_spares_corrections():
    def corpus(name, rows):
        return corpus_of({c: [f"{name} {c} {n}" for n in range(rows)] for c in "ab"}, [("a", "b")])

    remaining, held = hold_out(
        [corpus("few", 30), corpus("some", 500), corpus("many", 4000)], "auto"
    )
    assert (list(map(len, remaining)), list(map(len, held))) == ([30, 450, 3700], [50, 300])
