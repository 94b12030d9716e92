"""`tfnmt check` and `data.clean`, on a corpus with planted faults."""

import io
import json
import random
import re

import numpy as np
import pytest

import tfnmt
from tests.helpers import (
    PHRASES,
    ROOT,
    SHARED,
    corpus_of,
    needs_shared,
    python,
    small_config,
    text_of,
    write_config,
    write_lines,
)
from tfnmt.config import read_settings, resolve
from tfnmt.corpus import read_splits
from tfnmt.corpus.faults import clean_corpus
from tfnmt.corpus.hashes import sentences_in
from tfnmt.corpus.row_features import RowCheck
from tfnmt.corpus.slips import Slip, find_slips
from tfnmt.text.detection import Detector

ROWS = 2000
RNG = random.Random(0)
# One to three sentences in a row, so that lengths vary as in real text.
PARAGRAPHS = [PHRASES[3 * row : 3 * row + RNG.randint(1, 3)] for row in range(ROWS + 20)]
TEXT = {
    c: [" ".join(getattr(p, c) for p in some) for some in PARAGRAPHS] for c in ("en", "de", "fr")
}
EN, DE, FR = TEXT.values()

# By fault: the line, and what stands there.
PLANTED = {
    "copies": (11, EN[10], EN[10]),
    "language": (21, EN[20], FR[20]),
    "duplicates": (31, EN[0], DE[0]),
    "length_ratio": (41, EN[40], "Ja."),
    "numbers": (51, f"{EN[50]} 12", f"{DE[50]} 13"),
    "tags": (61, f"<b>{EN[60]}</b>", DE[60]),
    "placeholders": (71, f"{EN[70]} %s", f"{DE[70]} %d"),
    "entities": (81, f"{EN[80]} &amp;", f"{DE[80]} &"),
    "overlap": (91, EN[-1], DE[90]),
}
HARMLESS = [
    ("Format", "Format"),
    ("Buy 1,000.5 of %s or %d for two.", "Kaufe %2$d oder 1.000,5 %1$s für 2."),
    ("https://example.org/the/best/of/it", "https://example.org/the/best/of/it"),
]


def config_for(folder, english, german, settings=None):
    write_lines(folder / "a.en", english), write_lines(folder / "a.de", german)
    write_lines(folder / "t.en", EN[-20:]), write_lines(folder / "t.de", DE[-20:])
    data = {
        f"data.{s}": [{"files": {c: f"{n}.{c}" for c in ("en", "de")}}]
        for s, n in (("train", "a"), ("test", "t"))
    }
    return write_config(folder, data | (settings or {}))


@pytest.fixture
def dirty(tmp_path):
    english, german = EN[:ROWS], DE[:ROWS]
    for line, *texts in [*PLANTED.values(), *((n, *pair) for n, pair in enumerate(HARMLESS, 101))]:
        english[line - 1], german[line - 1] = texts
    return config_for(tmp_path, english, german)


def findings(config, overrides=None):
    return {one.kind: one for one in tfnmt.check(config, overrides).corpora[0].findings}


def test_every_planted_fault_is_found_at_its_line_and_nothing_else(dirty):
    found = findings(dirty)
    lines = {
        kind: [(e.line, *e.text.values()) for e in one.examples] for kind, one in found.items()
    }
    assert lines == {kind: [planted] for kind, planted in PLANTED.items()}
    assert (
        found["language"].examples[0].file.endswith("a.de")
        and "de is fr" in found["language"].message
    )
    assert "1 of 20 test sentences" in found["overlap"].message
    assert [kind for kind, one in found.items() if one.serious] == ["overlap"]


def test_the_findings_are_the_same_on_all_cores_and_where_words_vouch_for_a_language(
    dirty, monkeypatch
):
    expected, identified = tfnmt.check(dirty), []
    monkeypatch.setattr("tfnmt.corpus.faults._ROWS_FOR_WORDS", 300)
    with monkeypatch.context() as patch:
        identify = Detector.other_than
        patch.setattr(Detector, "other_than", lambda *a: identified.append(a) or identify(*a))
        assert tfnmt.check(dirty) == expected
    assert len(identified) < ROWS / 10
    monkeypatch.setenv("TFNMT_THREADS", "2")
    monkeypatch.setattr("tfnmt.runtime._ROWS_WORTH_PROCESSES", 100)
    monkeypatch.setattr("tfnmt.corpus.aligned._CHUNK", 25)
    assert tfnmt.check(dirty) == expected


def test_a_side_that_is_mostly_in_another_language_does_not_vouch_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr("tfnmt.corpus.faults._ROWS_FOR_WORDS", 100)
    config = config_for(tmp_path, EN[:500], DE[:100] + FR[100:500])
    assert findings(config)["language"].count > 380


def test_each_findings_line_of_config_mends_it(dirty):
    original = dirty.read_text()
    for kind, finding in findings(dirty).items():
        dirty.write_text(f"{original}{finding.fix}\n")
        assert resolve(read_settings(dirty)).data.clean.filters == [kind]
    assert findings(dirty)[kind].cleaned


def test_cleaning_drops_only_what_is_asked_and_lists_it(dirty):
    for clean, dropped in {
        "false": [],
        "true": ["copies", "language", "duplicates", "length_ratio", "placeholders", "overlap"],
    }.items():
        config, listing = resolve(read_settings(dirty, {"data.clean": clean})), io.BytesIO()
        splits = read_splits(config.data, ["train", "test"])
        held_out = sentences_in(splits["test"])
        kept, counts = clean_corpus(splits["train"][0], config, held_out, listing)
        assert (len(kept), counts) == (ROWS - len(dropped), dict.fromkeys(dropped, 1))
        rows = [line.split("\t") for line in listing.getvalue().decode().splitlines()]
        assert [(r[0], int(r[2]), *r[4:]) for r in rows] == [(k, *PLANTED[k]) for k in dropped]


def test_of_three_languages_only_the_untranslated_side_goes():
    text = {"de": [EN[0], DE[1]], "en": EN[:2], "fr": FR[:2]}
    config = small_config({"data.clean.copies": True})
    kept, _ = clean_corpus(corpus_of(text, []), config, {})
    assert text_of(kept) == text | {"de": ["", DE[1]]}


def test_one_untranslated_word_is_a_copy_only_across_scripts():
    config = small_config({"data.clean.copies": True})
    for code, left in (("de", 2), ("ja", 1)):
        corpus = corpus_of({"en": ["Format", "a"], code: ["Format", "b"]}, [])
        assert len(clean_corpus(corpus, config, {})[0]) == left


@pytest.mark.parametrize(
    ("english", "german", "kind", "message"),
    [
        (DE, EN, "language", "The sides are swapped"),
        (EN, EN, "copies", "One file seems to stand for both languages"),
        (EN, FR, "language", "Most often, de is fr"),
        (EN, DE[:700] + DE[701:], "slipped", r"line 70\d, de has slipped: .* 1 line\(s\) earlier"),
        (EN, sorted(DE), "slipped", "the lengths of en and de are unrelated"),
    ],
    ids=["swapped", "same", "french", "slipped", "sorted"],
)
def test_a_fault_of_a_whole_corpus_is_named(tmp_path, english, german, kind, message):
    finding = findings(config_for(tmp_path, english[:ROWS], german[:ROWS]))[kind]
    assert finding.serious and re.search(message, finding.message)
    if "swapped" in message:
        assert finding.fix == f"files: {{en: {tmp_path}/a.de, de: {tmp_path}/a.en}}"


def test_a_slip_that_ends_is_bounded_on_both_sides():
    first, second = (np.array(list(map(len, side))) for side in (EN, DE))
    assert find_slips(first, second) == []
    second[503:1003] = second[500:1000].copy()
    (slip,) = find_slips(first, second)
    assert slip == Slip(pytest.approx(500, abs=4), pytest.approx(1000, abs=4), 3)


def test_the_command_needs_no_tensorflow_and_fails_only_if_it_cannot_read(dirty, cli):
    code = "import sys, tfnmt.cli as c; sys.modules['tensorflow'] = None; c.main()"
    done = python("-c", code, "check", dirty, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["corpora"][0]["sides"]["de"]["sentences"] == ROWS
    assert "a.de, line 21" in cli("check", dirty).out
    assert cli("check", dirty, "--set", "data.train.0.files.de=absent").status == 2
    assert "expected true, false, or filters" in cli("check", dirty, "--set", "data.clean=x").err


@needs_shared
def test_clean_multi30k_gets_no_serious_finding(monkeypatch):
    monkeypatch.setenv("TFNMT_DATA", str(SHARED / "corpora"))
    monkeypatch.setattr("tfnmt.corpus.check._SAMPLE", 10_000)
    corpora = tfnmt.check(ROOT / "configs/multi30k.yaml").corpora
    found = [finding for corpus in corpora for finding in corpus.findings]
    assert found and not any(finding.serious for finding in found)


def test_a_turkish_percentage_is_no_placeholder_and_a_short_name_no_other_language():
    assert not RowCheck(
        ["A rise of 14% in new cases", "Yeni vakalarda %14 artış"], ["en", "tr"]
    ).placeholders()
    assert not RowCheck(["Open %1", "%1 aç"], ["en", "tr"]).placeholders()
    assert RowCheck(["Open %1", "Aç"], ["en", "tr"]).placeholders() == [1]
    assert not RowCheck(
        ["Afrikaans (South Africa)", "Afrikaans (Südafrika)"], ["en", "de"]
    ).language()
