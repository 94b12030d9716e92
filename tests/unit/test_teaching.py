import re
from unittest.mock import patch

import pytest

from tests.helpers import PHRASES, corpus_of, small_config
from tfnmt.text.symbols import RESERVED
from tfnmt.training.data.spans import habits_of, with_symbols
from tfnmt.training.data.word_alignment import align_words

SHOWN = {ord(symbol): f"[{index}]" for index, symbol in enumerate(RESERVED)}
TEXT = {code: [getattr(phrase, code) for phrase in PHRASES[:2000]] for code in ("en", "fr")}


@patch.multiple("tfnmt.training.data.spans", _WITH_WORDS_HIDDEN=1, _WITH_TAGS=1)
def taught(pairs=(), share=0):
    text = {code: [*(pair[i] for pair in pairs), *TEXT[code]] for i, code in enumerate(TEXT)}
    corpus = corpus_of(text, [("en", "fr")])
    habits = habits_of([corpus], list(text))
    return with_symbols([corpus], habits, small_config({"text.made_up_share": share}))[0]


def test_only_spans_that_stand_on_both_sides_become_symbols():
    pairs = [
        ("Buy 1,000.5 of %s in Oslo.", "L'homme de Oslo achète %s pour 1 000,5."),
        ("See 2 <b>red</b> <i>cars</i>.", "Vois deux voitures <b>rouges</b>."),
        (
            "The man sees a hat. The child sells a bag.",
            "L'homme voit un sac. L'enfant vend un sac.",
        ),
        ("See {x}.", ""),
    ]
    rows = [tuple(text.translate(SHOWN) for text in row) for row in taught(pairs).rows()]
    assert rows[:5] == [
        ("Buy [0] of [1] in [2].", "L'homme de [2] achète [1] pour [0]."),
        ("See 2[8] red[14] cars.", "Vois deux voitures[8] rouges[14]."),
        ("The man sees a hat.", "L'homme voit un sac."),
        ("The child sells a bag.", "L'enfant vend un sac."),
        ("See [0].", ""),
    ]


@patch("tfnmt.training.data.spans._WITH_WORDS_HIDDEN", 0)
@pytest.mark.parametrize("placeholder", ["%s", "%d", "%1", "%.2f", "%1$s", "{0}"])
def test_most_rows_hide_placeholders_and_keep_names_and_signs_as_translation_does(placeholder):
    rows = [
        (f"See {placeholder} with Kiran Oduya + {n}.", f"Vois {placeholder} et Kiran Oduya + {n}.")
        for n in "123"
    ]
    text = {code: [*(row[i] for row in rows), *TEXT[code]] for i, code in enumerate(TEXT)}
    corpus = corpus_of(text, [("en", "fr")])
    habits = habits_of([corpus], list(text))
    english, _ = next(with_symbols([corpus], habits, small_config())[0].rows())
    assert english.translate(SHOWN) == "See [0] with Kiran Oduya + 1."


def english_habits(rows):
    text = {code: [*TEXT[code], *(row[i] for row in rows)] for i, code in enumerate(TEXT)}
    return habits_of([corpus_of(text, [("en", "fr")])], list(text))["en"]


def visits(english, french, count):
    return [(f"See {english} at {n}.", f"Vois {french} à {n}.") for n in range(count)]


@patch("tfnmt.training.data.spans._ROWS_READ", 1000)
def test_a_name_is_found_at_the_end_of_a_corpus_of_which_only_a_sample_is_read():
    habits = english_habits(visits("Oduya", "Oduya", 19) + visits("London", "Londres", 19))
    assert (habits.usual("Oduya"), habits.usual("London")) == (None, "London")


def test_a_name_stays_one_if_it_once_stood_in_capitals():
    habits = english_habits(visits("Oduya", "Oduya", 5) + visits("ODUYA", "Oduya", 1))
    assert habits.usual("Oduya") is None


def test_in_a_larger_corpus_a_commoner_name_is_still_rare():
    rows = visits("Oduya", "Oduya", 22)
    assert english_habits(rows).usual("Oduya") == "Oduya"
    assert english_habits(rows + visits("it", "cela", 45_000)).usual("Oduya") is None


def test_alignment_follows_words_that_trade_places():
    english, french = ([line.rstrip(" .?").split() for line in TEXT[code]] for code in TEXT)
    links = align_words(english, french)
    rows = [row for row, words in enumerate(english) if "red" in words]
    right = [(english[r].index("red"), french[r].index("rouge")) in links[r].sure for r in rows]
    assert sum(right) > 0.95 * len(rows)


def test_made_up_rows_teach_every_symbol_and_tag_matching_words():
    corpus = taught(share=0.5)
    made_up = list(corpus.rows())[-corpus.made_up :]
    assert len(corpus) - corpus.made_up == 2000
    symbols = [[sorted(re.findall(f"[{RESERVED}]", text)) for text in row] for row in made_up]
    assert all(english == french for english, french in symbols)
    assert {symbol for english, _ in symbols for symbol in english} == set(RESERVED)
    round_red = [fr for en, fr in made_up if "\ue008 red\ue00e" in en]
    assert round_red and all("\ue008 rouge\ue00e" in french for french in round_red)
    assert ("red", "rouge") in made_up


def test_other_processes_and_chunks_give_the_same_rows(monkeypatch):
    text = {code: [f"{one} {n}" for n, one in enumerate(own[:300])] for code, own in TEXT.items()}
    corpus = corpus_of(text, [("en", "fr")])

    def rows():
        (masked,) = with_symbols([corpus], habits_of([corpus], list(text)), small_config())
        return list(masked.rows())

    expected = rows()
    assert 60 < sum(not english[-1].isdigit() for english, _ in expected[:300]) < 120  # hidden
    monkeypatch.setenv("TFNMT_THREADS", "2")
    monkeypatch.setattr("tfnmt.runtime._ROWS_WORTH_PROCESSES", 100)
    monkeypatch.setattr("tfnmt.corpus.aligned._CHUNK", 70)
    assert rows() == expected
