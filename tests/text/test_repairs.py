"""The checks of an output, and what is done when it fails them."""

import random
import re

import pytest

from tests.text.stand_in import LEARNED, StandIn, own
from tfnmt.engines.batching import Batcher, Work
from tfnmt.engines.engine import Query
from tfnmt.errors import NoRoute
from tfnmt.formats.text import read_line
from tfnmt.text.checks import lost_pairs
from tfnmt.text.gaps import fill_gaps
from tfnmt.text.habits import Habits, learn_habits
from tfnmt.text.segments import CLOSE, OPEN
from tfnmt.translation.pipeline import Pipeline, Request


@pytest.mark.parametrize(
    ("text", "target", "output"),
    [
        ("It is in a 2011 report.", "fr", "C'est dans un rapport publié en 2011."),
        ("They sold about 10,000 cars.", "fr", "Ils ont vendu environ 10 000 voitures."),
        ("It is a $90-million deal.", "fr", "C'est un accord de 90 millions de dollars."),
        ("It ran at 160km/h.", "fr", "Il roulait à 160 km/h."),
        ("It is 2.5 km long.", "de", "Es ist 2,5 Kilometer lang."),
        ("Use Python 3.11 now.", "de", "Nutze jetzt Python 3.11."),
        ("I have 2 dogs and two cats", "de", "Ich habe 2 Hunde und 2 Katzen"),
        ("Use a 10% solution", "de", "Nimm eine 10%ige Lösung"),
        ("It grew by 50%", "tr", "%50 arttı"),
        ("She runs at 5:30 p.m. or at 9:00.", "fr", "Elle court à 17 h 30 ou à 9 h."),
        ("The 1st of the 18th century", "fr", "Le premier du XVIIIe siècle"),
        ("It was in the 1990s.", "fr", "C'était dans les années 90."),
        ('He said "go" (twice).', "de", "Er sagte „geh“ (zweimal)."),
        ("Delete %d file(s) in %s", "de", "%d Dateien in %s löschen"),
    ],
)
def test_an_output_that_passes_comes_out_as_it_was_written(text, target, output):
    engine = StandIn(lambda _: output)
    assert (engine(text, "en", target), engine.read) == (output, [text])


@pytest.mark.parametrize(
    ("text", "source", "target", "expected"),
    [
        ("A 1,500 b", "en", "de", "A 1.500 b"),
        ("A 1.500 b", "de", "en", "A 1,500 b"),
        ("A 1.500 b", "en", "de", "A 1,500 b"),
        ("A 1,234,567.5 b", "en", "fr", "A 1\u202f234\u202f567,5 b"),
        ("A 12.03.2021 and 192.168.0.1 b", "de", "en", "A 12.03.2021 and 192.168.0.1 b"),
        ("10,000", "en", "de", "10.000"),
        ("%14 artış", "tr", "en", "%14 artış"),
    ],
)
def test_a_number_that_was_copied_keeps_its_value_for_the_reader(text, source, target, expected):
    assert StandIn(habits={})(text, source, target) == expected


@pytest.mark.parametrize(
    ("text", "wrong", "right"),
    [
        ("It has 1,500 books.", "Es hat 150 Bücher.", "Es hat 1500 Bücher."),
        ("It has 5 kg.", "Es hat 5 mg.", "Es hat 5 Kilogramm."),
        ("It is -3 today.", "Es sind heute 3.", "Es sind heute -3."),
        ("A man (left) sits.", "Ein Mann (links sitzt.", "Ein Mann (links) sitzt."),
        ("A man sits.", 'Ein "Mann sitzt.', "Ein Mann sitzt."),
        ("Copy %s to %d.", "Nach %d %s kopieren.", "%s nach %d kopieren."),
        ("Open '%s' now.", "Öffne %s jetzt.", "Öffne „%s“ jetzt."),
        ("Copy it.", "Kopiere %s.", "Kopiere es."),
        ("A man sits.", "Ein Mann Mann Mann Mann.", "Ein Mann sitzt."),
        ("A man sits.", "Ein ⁇ sitzt.", "Ein Mann sitzt."),
    ],
)
def test_the_best_hypothesis_that_passes_is_taken(text, wrong, right):
    engine = StandIn(lambda _: [wrong, right])
    found = engine.details(text, "en", "de")
    assert (found.text, found.flags, engine.read) == (right, [], [text])


def forgetful(text):
    return re.sub(r'[\d,.]*\d( kg)?|[()"]|Trondheim', "", text)


def test_only_what_was_lost_is_held():
    engine = own(lambda text: text.replace("1,500", "many"))
    assert (
        engine("A man has 1,500 dogs in 2 parks.", "en", "de") == "A man has 1.500 dogs in 2 parks."
    )
    assert engine.read[1:] == ["A man has [0] dogs in 2 parks."]
    for text in (
        "A man has 5 kg.",
        "A man (left) is riding.",
        '"Hello", says the man.',
        "A man is in Trondheim.",
    ):
        found = own(forgetful).details(text)
        assert (found.text, found.flags) == (text, [])


@pytest.mark.parametrize(
    ("target", "written", "passes"),
    [
        ("en", "Trondheimer", False),
        ("en", "Trondheim's", True),
        ("en", "Trondheims", True),
        ("de", "Trondheimer", True),
    ],
)
def test_a_name_may_have_an_ending_only_in_a_language_that_declines_it(target, written, passes):
    engine = own(lambda text: text.replace("Trondheim", written))
    source, text = {"de": ("en", "A man in Trondheim."), "en": ("de", "Ein Mann in Trondheim.")}[
        target
    ]
    assert engine(text, source, target).endswith(f" {written if passes else 'Trondheim'}.")


def test_a_sign_must_come_out_as_often_as_it_went_in():
    habits = {"en": LEARNED["en"].model_copy(update={"characters": LEARNED["en"].characters + "+"})}
    engine = own(lambda text: text.replace("+ ", "", 1), habits=habits)
    assert engine("A man + a bicycle + two dogs.") == "A man + a bicycle + two dogs."


def test_a_model_that_was_trained_on_symbols_for_numbers_reads_symbols():
    engine = own(habits={"en": LEARNED["en"].model_copy(update={"copies": False})})
    assert engine("A man is riding to Zagreb with 12 dogs.").endswith("Zagreb with 12 dogs.")
    assert engine.read == ["A man is riding to [0] with [1] dogs."]


def test_a_model_that_has_met_no_brackets_translates_their_words_apart():
    habits = {"en": LEARNED["en"].model_copy(update={"pairs": False})}
    engine = own(lambda text: text.replace("red", "blue"), habits=habits)
    assert engine('A man (red) says "red dogs".') == 'A man (blue) says "blue dogs".'
    assert sorted(engine.read) == ["A man [0] says [1].", "red", "red dogs"]


@pytest.mark.parametrize("quoted", ["« a man », says", "»a man« says", "“a man”, says"])
def test_quotes_that_the_training_text_seldom_has_are_read_as_plain_ones(quoted):
    text = ['So "a man", says the dog.'] * 40 + [f"So {quoted} the dog."] * 3
    engine = own(habits={"en": learn_habits("en", text)})
    engine(f"So {quoted} the dog.")
    assert engine.read == [f'So "a man"{"," * ("," in quoted)} says the dog.']


@pytest.mark.parametrize("text", ["« Oui », dit-il.", "Il dit l'« eau ».", "Er sagt »ja« dazu."])
def test_lost_guillemets_open_and_close_in_both_their_uses(text):
    assert [one.mark for one in lost_pairs(text, "")] == [OPEN, CLOSE]


def test_lost_quotes_come_back_as_the_target_writes_them():
    found = own(forgetful).details("« A man is riding », says the woman.")
    assert (found.text, found.flags) == ('"A man is riding", says the woman.', [])


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("« A man is riding. »", '"A man is riding."'),
        ("«\u202fA man is riding.\xa0»", '"A man is riding."'),
        ("„A man is riding.“", '"A man is riding."'),
        (
            "A man says: « We flew. Two dogs are walking. »",
            'A man says: "We flew. Two dogs are walking."',
        ),
        ("Two dogs are walking. »", 'Two dogs are walking."'),
        ("« We flew. Two dogs »", '"We flew. Two dogs"'),
        ("« To the park", "« To the park"),
        ("We flew. To the park »", "We flew. To the park »"),
        ("To the park... »", "To the park... »"),
        ("« 12 »", "« 12 »"),
    ],
)
def test_quotes_round_sentences_become_the_targets_and_arrows_stay(text, output):
    assert own()(text) == output


def test_unseen_capitals_that_are_made_of_known_words_are_no_names():
    engine = own(lambda _: "A helmet.")
    assert engine("Ein Fahrradhelm.", "de", "en") == "A helmet." and len(engine.read) == 1


def test_what_is_lost_twice_is_placed_and_flagged_and_no_word_is_deleted():
    found = StandIn(lambda _: "20 Leute um 8 Uhr 30").details("20 people {x} at 8:30", "en", "de")
    assert found.flags == ["span_fallback"]
    assert found.text.replace("{x} ", "") == "20 Leute um 8 Uhr 30"


def test_a_long_sentence_that_loses_a_clause_is_translated_in_clauses():
    first = "The expert said that the illness is no longer a sentence of death for anybody"
    second = "but that it takes some 50 years away from those who go without any treatment."
    found = StandIn(lambda text: text.partition(", ")[0]).details(f"{first}, {second}")
    assert (found.text, found.flags) == (f"{first}, {second}", [])


def test_unnumbered_placeholders_keep_their_order_and_others_may_move():
    engine = own(lambda text: " ".join(text.rstrip(".").split()[::-1]) + ".")
    assert engine("%s with the %d.") == "%s the with %d."
    assert engine("%1$s with the %2$d.") == "%2$d the with %1$s."


def test_syntax_that_a_model_invents_is_dropped_and_flagged():
    found = own(lambda _: "A %d <b>man</b> with 17 \ue003 https://x.org").details("A man with dogs")
    assert (found.text, found.flags) == ("A man with 17", ["span_fallback"])


def test_a_span_that_the_model_left_until_after_the_stop_is_put_back():
    found = own(lambda _: "The man is riding with the red dogs.\ue000.")(
        "The man {x} is riding with the red dogs."
    )
    assert found.endswith(" the red dogs.") and found.count("{x}") == 1


@pytest.mark.parametrize(
    ("text", "target", "output", "expected"),
    [
        ("Oil in Egypt", "de", "⁇l in ⁇gypten", "Öl in Ägypten"),
        ("At heart, Israel is naive", "fr", "⁇ c⁇ur, Isra⁇l est na⁇f", "À cœur, Israël est naïf"),
        ("Peña is in Łódź", "de", "Pe⁇a ist in ⁇d⁇", "Peña ist in Łódź"),
    ],
)
def test_gaps_in_a_vocabulary_are_filled(text, target, output, expected):
    engine = StandIn(lambda _: output)
    assert engine(text, "en", target) == engine(text, "en", target, raw=True) == expected


def test_a_character_that_the_model_cannot_read_is_not_lost():
    engine = StandIn(lambda text: re.sub("[ñ→你好]", "", text))
    assert engine("Mr Peña said 你好 and → left.") == "Mr Peña said 你好 and → left."


def test_glossary_terms():
    terms = {"dog": "Köter", "red dog": "Rothund", "IT": "EDV", "man": "kerl", "C++": "C plus"}
    for text, expected in {
        "The red dog is a dog, dogs.": "The Rothund is a Köter, dogs.",
        "Man is it IT in C++?": "Kerl is it EDV in C plus?",
        "A MAN": "A KERL",
        "man": "kerl",
        "the red\ndog at https://a.org/dog": "the red\nKöter at https://a.org/dog",
    }.items():
        assert own()(text, glossary=terms) == StandIn()(text, glossary=terms) == expected


def test_a_good_model_fits_a_term_into_its_sentence():
    knows = {"Hold the umbrella.": "Tiens le parapluie.", "Hold the ombrelle.": "Tiens l'ombrelle."}
    glossary = {"umbrella": "ombrelle", "macro": "Makro"}
    assert (
        StandIn(knows.get)("Hold the umbrella.", "en", "fr", glossary=glossary)
        == "Tiens l'ombrelle."
    )
    assert (
        StandIn(lambda _: "Makroname")("Macro Name", "en", "de", glossary=glossary) == "Makroname"
    )


def test_an_output_that_seems_to_leave_something_out_is_flagged():
    text = "The children are playing in the garden while their parents cook."
    whole, part = (
        "Die Kinder spielen im Garten, während ihre Eltern kochen.",
        "Die Kinder spielen im Garten.",
    )
    assert StandIn(lambda _: whole).details(text, "en", "de").flags == []
    assert StandIn(lambda _: part).details(text, "en", "de").flags == ["omission"]


@pytest.mark.parametrize("make", [own, StandIn])
def test_whatever_a_model_writes_numbers_pairs_and_terms_come_out(make):
    rng = random.Random(0)
    words = [*'.()"⁇\ue000\ue001         ', "Hund", "rot", "4077", "23", "33", "X1", " %s "]
    engine = make(lambda _: "".join(rng.choices(words, k=rng.randrange(15))))
    kept = {
        "4077719": "4077719",
        "1,500": "1.500",
        "5 kg": "5 kg",
        "gadget": "Dingsbums",
        "%s": "%s",
    }
    for _ in range(200):
        chosen = rng.sample(list(kept), rng.randrange(1, 5))
        parts = ["a man", "is riding", *chosen, *rng.choice([[], ["(red dogs)"], ['"red dogs"']])]
        rng.shuffle(parts)
        text = f"The {' to '.join(parts)} beach."
        found = engine(text, "en", "de", glossary={"gadget": "Dingsbums"})
        assert all(kept[one] in found for one in chosen), (text, found)
        assert found.count("%s") == text.count("%s")
        assert found.count("(") == found.count(")") >= text.count("("), (text, found)
        assert found.count('"') % 2 == 0 and found.count('"') >= text.count('"'), (text, found)


def test_several_models_pivot_where_none_has_the_pair():
    ways = [("de", "en"), ("en", "fr"), ("en", "de")]
    batchers = [Batcher(StandIn(f"{{}} {way[1]}".format, pairs=[way])) for way in ways]

    def translated(source, *targets):
        (found,) = Pipeline(batchers, Request(source, targets)).translate([read_line("Text")])
        return [one.hypotheses[0].text for one in found]

    assert translated("de", "en", "fr") == ["Text en", "Text en fr"]
    assert translated("en", "de", "fr", "en") == ["Text de", "Text fr", "Text"]
    with pytest.raises(NoRoute, match="from de to ru"):
        Pipeline([batchers[0], Batcher(StandIn(pairs=[("fr", "ru")]))], Request("de", ["ru"]))


def test_characters_that_fine_tuning_added_keep_their_safety_net():
    habits = Habits(language="de", readable="abcdefghijklmnopqrstuvwxyz", added="Ä{λ")
    assert habits.reads("Äλ") and not habits.reads("{")
    assert fill_gaps("⁇ndern", "change", habits) == "Ändern"
    written = "Ändern, Ästerreich, Äsop, PeÄa, λ"
    assert fill_gaps(written, "Peña", habits) == "Ändern, Österreich, Äsop, Peña, λ"
    assert fill_gaps("{ a", "¥ a", habits) == "¥ a" and fill_gaps("{ a", "a", habits) == "{ a"


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("It costs {currency}7 here", "Es sind 7 X1 hier", "Es sind 7 {currency} hier"),
        ("It costs {currency}7 here", "Es sind X1 7 hier", "Es sind {currency}7 hier"),
        ("It costs 7{currency} here", "Es sind X1 7 hier", "Es sind {currency} 7 hier"),
    ],
)
def test_a_span_that_touched_a_number_is_joined_to_no_word(text, written, expected):
    engine = StandIn(lambda _: written)
    assert engine(text, "en", "de") == expected


@pytest.mark.parametrize(("rows", "sizes"), [(6, [6]), (41, [20, 21]), (130, [2, 64, 64])])
def test_even_a_few_sentences_keep_every_core_busy(monkeypatch, rows, sizes):
    monkeypatch.setenv("TFNMT_THREADS", "2")
    batches = []
    work = Work(lambda queries: batches.append(len(queries)) or queries)
    queries = [Query(str(number)) for number in range(rows)]
    assert Batcher(StandIn()).run(work, queries, "en") == queries
    assert sorted(batches) == sizes


def test_the_cores_get_equal_shares_of_the_pieces_and_not_of_the_rows(monkeypatch):
    monkeypatch.setenv("TFNMT_THREADS", "2")
    batches = []
    work = Work(lambda queries: batches.append(len(queries)) or queries)
    queries = [Query("long " * 18), *[Query("a short one" + " " * 16)] * 3] * 10
    assert Batcher(StandIn()).run(work, queries, "en") == queries
    assert sorted(batches) == [10, 30]
