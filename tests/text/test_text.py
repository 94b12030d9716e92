"""What a model is given of a text, and how the text is put together again."""

import random
import re

import numpy as np
import pytest

from tests.text.stand_in import LEARNED, StandIn, own, read
from tfnmt import TfnmtError
from tfnmt.formats.text import read_text
from tfnmt.languages import choose
from tfnmt.text.detection import Detector, detect, prose_of
from tfnmt.text.habits import Habits, learn_habits
from tfnmt.text.symbols import RESERVED

SPANS = [
    *["€", "#PAGENUMBER#", "$t(file.open)", ":smile:", ":class:`Dog`", "%#@dogs@", "%<count>d"],
    *[":count", "Ctrl+Shift+Left", "``red ball``", "*.jpg", "%Ln", "docs\\notes.txt"],
    *[
        "https://example.org/a_(b)?id=7&x=%20",
        "www.example.org",
        "info@example.org",
        "example.org/a",
    ],
    *[
        "/usr/share/doc",
        "~/notes.txt",
        "C:\\Users\\me",
        "report.pdf",
        "docs/index.html",
        "max_size",
    ],
    *["%s", "%1$d", "%5.2f", "%(name)s", "%{x}", "{x}", "{}", "{0:.1f}", "{{x}}", "{% x %}", "%1"],
    *["$(X)", "${x}", "$NAME", "%PRODUCTNAME", "%%", "--all"],
    *["🐕", "👩‍👩‍👧", "🇩🇪", "👍🏽", "1️⃣", "@ann@example.org", "#dogs", "`x = y`", "&nbsp;"],
    *["<code>a man</code>", "<br/>", "\ue000", "\ufdd0", "你好"],
]


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_one_symbol_and_the_final_stop_is_no_part_of_it(span):
    assert read(f"A man is riding to {span} with dogs.") == ["A man is riding to [0] with dogs."]
    assert read(f"A man is riding to {span}.") == ["A man is riding to [0]."]
    read(f"A man is riding to {span} with dogs.", StandIn())


@pytest.mark.parametrize(
    "text", ["12345", "...", "🐕", " https://example.org/a ", "%s: {x}", "1. 2."]
)
def test_a_line_with_nothing_to_translate_comes_back_as_it_is(text):
    assert not read(text)


@pytest.mark.parametrize(
    "text",
    [
        "The dogs, a man's red-beach (hello)!",
        "The 2nd man is 50% of 1,000.50 dogs from Trondheim.",
        "We flew from Nice to Turkey.",
    ],
)
def test_numbers_and_names_are_read_as_they_are(text):
    assert read(text) == read(text, StandIn()) == [text]


def test_a_published_model_reads_all_that_it_can():
    for text in (
        "Storm Leaves Town Without Power",
        "STOP",
        "no capital",
        '"Go," he said.',
        "Open %s in %PRODUCTNAME",
    ):
        assert read(text, StandIn()) == [text]
    assert read("See {x} at https://a.org → <b>now</b> ok", StandIn()) == [
        "See X1 at X2 X3 [now] ok"
    ]


def test_own_patterns():
    assert read("A man with a red bicycle.", keep=[r"red \w+", "x*"]) == ["A man with a [0]."]
    with pytest.raises(TfnmtError, match=r"'\(' is not a regular expression"):
        read("A man.", keep=["("])


@pytest.mark.parametrize(
    ("text", "language", "count"),
    [
        ("Dr. Smith paid 3.50 dollars. He left!", "en", 2),
        ('"Go!" she said. "It is late. We must."', "en", 3),
        ("See No. 5, e.g. The Times. J. Smith says no. Then he left.", "en", 3),
        ("a dog runs. a cat sits.", "en", 2),
        ("A DOG RUNS. MR. SMITH SITS.", "en", 2),
        ("M. Dupont est là.", "fr", 1),
        ("Der 2. Mann sitzt.", "de", 1),
        ("Am 3. Mai kam er, z. B. hier. Gut.", "de-AT", 2),
        ("Přišel 3. října.", "cs", 1),
        ("Dl. Pop a venit.", "ro", 1),
        ("我来了。你好吗？", "zh", 2),
        ("One. Two.", "xx", 2),
        ("1. Open it\tClose it\nLeave", "en", 3),
        ("A dog runs.[1] Two play.[2] A woman reads.", "en", 3),
        ("**A dog runs.** Two play. _So_ do we.", "en", 3),
        (r"A dog runs.\nTwo play\n\nWe do", "en", 3),
        ("Pictures (*.jpg)|*.jpg|Books (*.epub;*.pdf)|*.epub;*.pdf", "en", 2),
        ("White hat\tSpace", "en", 1),
    ],
)
def test_sentences(text, language, count):
    assert len(read(text, StandIn(habits={}), language)) == count


def test_habits_tell_where_a_sentence_ends():
    assert len(read("A man has approx. ten dogs. the dogs are walking.")) == 2
    assert len(read("Der Mann ist 30. Auf der Straße fährt der 2. Mann.", source="de")) == 2


def test_margins_stay_and_the_model_does_not_see_them():
    text = ' - "A man is riding." 🐕  <b>Two dogs are walking.</b>\r\n\n\t(The man says hello.) '
    assert read(text) == ["A man is riding.", "Two dogs are walking.", "The man says hello."]
    for label in ("a)", "(iv)", "1.", "2.1.", "b.", "- [x]", "##"):
        assert read(f"{label} A man is riding.") == ["A man is riding."]


def test_sentences_are_joined_as_the_target_joins_them():
    assert StandIn(lambda _: "人。")("A man. A dog.", "en", "zh") == "人。人。"
    assert StandIn(lambda _: "A man.")("人。人。", "zh", "en") == "A man. A man."


def test_a_sentence_past_the_limit_is_cut_at_clauses_and_nothing_is_dropped():
    text = ", ".join(["a man is riding to the beach"] * 30) + "."
    for engine in (own(), StandIn(lambda text: text.rstrip(",.") + ".")):
        assert engine(text) == text
        assert all(len(one.split()) < 64 and one[0] in "aA" for one in engine.read)
    words = " ".join(f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz" * 4)
    assert StandIn()(words) == words


WRAPPED = "A man in a red shirt is throwing a\nball to a small dog on the\nbeach.\n"


@pytest.mark.parametrize("margin", ["", "    ", "> "])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_wrapped_text_is_read_whole_and_wrapped_again(margin, line_break):
    text = "".join(f"{margin}{line}{line_break}" for line in WRAPPED.splitlines())
    engine = StandIn(
        lambda _: "Ein Mann in einem roten Hemd wirft am Strand einem kleinen Hund einen Ball zu."
    )
    lines = ["Ein Mann in einem roten Hemd wirft", "am Strand einem kleinen Hund einen", "Ball zu."]
    assert engine(text, "en", "de") == "".join(f"{margin}{line}{line_break}" for line in lines)
    assert engine.read == [" ".join(WRAPPED.split())]
    assert len(read_text(f"A title{line_break * 2}{text}").segments) == 2


@pytest.mark.parametrize(
    "text",
    [
        "You will need all of the following\n- a ball for the small dog to play\n- a red shirt",
        "Whose woods these are I think I know\nHis house is in the village though\n"
        "He will not see me stopping here",
        "The Office of the County Surveyor\n221 Baker Street\nLondon",
        "Usage: tool [options] file to be read\n  -a  show all of the entries here\n  -b  be brief",
        "cannot switch in the middle of a session\nConsider the other command for this.",
        "  %d  device number in decimal\n  %D  device number in hex",
        "a man in a red shirt throws a ball\na woman reads a book in the park",
    ],
)
def test_lists_verse_and_addresses_keep_their_lines(text):
    assert len(read(text, StandIn())) == text.count("\n") + 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "A woman reads [a red book](https://example.org/a_(b)) here.",
            "A woman reads [a red book] here.",
        ),
        ("![A dog](dog.png)", "A dog"),
        ("It is **very** *red*, `x * y * z`.", "It is [very] [red], X1."),
        ("Read :ref:`the red book <red-book>` now::", "Read [the red book] now:"),
        ("A girl reads `a book <https://example.org>`_ here.", "A girl reads [a book] here."),
        ("\x1b[32mTwo men play.\x1b[0m", "Two men play."),
        ("<Not localized>", "Not localized"),
        ("Choose <All> or <FILE>.", "Choose [All] or X1."),
        (r"A man\'s dog", "A man's dog"),
    ],
)
def test_the_words_inside_markup_are_translated(text, words):
    assert read(text, StandIn()) == [words]


def test_an_item_of_a_list_may_be_wrapped():
    text = "* apt-get for the retrieval of packages\n  and of information about them\n* apt-key"
    assert read(text, StandIn()) == [
        "apt-get for the retrieval of packages and of information about them",
        "apt-key",
    ]


def test_brackets_are_matched_to_their_tags_by_attention():
    engine = StandIn(lambda _: "[B] y [A]", attend=lambda rows, columns: np.eye(rows)[::-1])
    assert engine("<a>A</a> x <b>B</b>") == "<b>B</b> y <a>A</a>"


def test_each_branch_of_an_icu_message_is_a_sentence_with_the_targets_plurals():
    text = "You have {n, plural, =0 {no file} one {one file} other {# files}} of {who}."
    engine = StandIn(str.upper)
    many = "{YOU HAVE # FILES OF {who}.}"
    assert engine(text, "en", "ru") == (
        "{n, plural, =0 {YOU HAVE NO FILE OF {who}.} =1 {YOU HAVE ONE FILE OF {who}.} "
        f"one {many} few {many} many {many} other {many}}}"
    )
    assert "You have 22 files of X1." in engine.read
    assert (
        engine("{n, plural, one {# file} other {# files}}", "en", "zh")
        == "{n, plural, other {# FILES}}"
    )
    nested = "{g, select, male {{n, plural, one {his dog} other {his # dogs}}} other {it''s {x}}}"
    assert StandIn(lambda text: text.replace("his", "sein").replace("it's ", "l'"))(
        nested, "en", "de"
    ) == ("{g, select, male {{n, plural, one {sein dog} other {sein # dogs}}} other {l''{x}}}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A MAN IS RIDING A BICYCLE.", "EIN MANN FÄHRT AUF DER STRASSE."),
        ("A Man Is Riding A Bicycle.", "Ein Mann Fährt Auf Der Straße."),
        ("A Man is Riding a Bicycle", "Ein Mann Fährt Auf Der Straße"),
        ("a man is riding a bicycle", "ein Mann fährt auf der Straße"),
        ("A man is RIDING a bi\xadcy\u200bcle.", "Ein Mann fährt auf der Straße."),
    ],
)
def test_the_model_reads_the_clean_sentence_and_the_user_gets_their_casing(text, expected):
    engine = own(lambda _: "Ein Mann fährt auf der Straße.")
    assert engine(text, "en", "de") == expected
    assert engine.read == ["A man is riding a bicycle."]


def given(text, source="en", **options):
    engine = own(**options)
    engine(text, source, source)
    return engine.read


def test_german_nouns_get_their_capitals_back():
    for text in (
        "EIN MANN AUF DER STRASSE.",
        "ein mann auf der straße",
        "Ein Mann Auf Der Straße.",
    ):
        assert given(text, "de")[0] == "Ein Mann auf der Straße."


def test_a_fragment_is_not_made_a_sentence():
    assert given("Red") == given("RED") == given("red:") == given("Red.") == ["red"]
    assert own(lambda _: "rot.")("Red:", "en", "de") == "Rot:"
    assert own(lambda _: "Strand")("Beach.", "en", "de") == "Strand."
    assert (
        own(lambda text: {"two dogs": "zwei Hunde"}[text])("Two dogs…", "en", "de") == "Zwei Hunde…"
    )


def test_apostrophes_and_quotes_are_those_of_the_training_text_and_joiners_stay():
    assert given("The woman’s “dogs” are walking.") == ['The woman\'s "dogs" are walking.']
    assert given("می\u200cروم", "fa") == ["می\u200cروم"]


def test_a_model_that_knows_headings_reads_them_as_they_are():
    habits = learn_habits("en", ["Open the new file.", "Open a New File", "Close a file."] * 3)
    assert given("Open New File", habits={"en": habits}) == ["Open New File"]


def test_habits_list_no_word_and_know_no_rare_one():
    habits = learn_habits("en", ["The dog runs."] * 3 + ["Zelda has gout."] * 2)
    assert habits.usual("DOG") == "dog" and not habits.usual("gout") and not habits.usual("Zelda")
    old = {"format": 1, "language": "en", "characters": "abc", "abbreviations": ["approx"]}
    migrated = Habits.model_validate(old | {"words": ["dog", "London", "has", "Zelda", "gout"]})
    assert migrated.usual("london") == "London" and not migrated.usual("gout")
    assert migrated.is_abbreviation("approx")
    assert not re.search("dog|London|approx", habits.model_dump_json() + migrated.model_dump_json())


def random_html(rng, depth=0):
    parts = []
    for _ in range(rng.randrange(1, 5)):
        if depth < 3 and rng.random() < 0.3:
            name = rng.choice(["b", "i", "a"])
            parts.append(f"<{name} id='{rng.random()}'>{random_html(rng, depth + 1)}</{name}>")
        else:
            parts.append(
                rng.choice(["A man", "dogs.", "the red", "Two!", "%s", "%d", "{x}", "<img>"])
            )
    return rng.choice([" ", " ", ""]).join(parts)


def is_well_nested(html):
    stack = []
    for closing, name in re.findall(r"<(/?)([abi])\b", html):
        if not closing:
            stack.append(name)
        elif not stack or stack.pop() != name:
            return False
    return not stack


TAGGED = LEARNED | {"en": LEARNED["en"].model_copy(update={"tags": True})}


def test_tags_are_symbols_only_for_a_model_that_has_met_real_ones():
    assert given("A <b>red</b> bicycle.") == ["A red bicycle."]
    assert given("A <b>red</b> bicycle.", habits=TAGGED) == ["A[8] red[14] bicycle."]


@pytest.mark.parametrize(
    ("habits", "reserved"), [(TAGGED, True), (LEARNED, True), (LEARNED, False), (None, False)]
)
def test_whatever_a_model_writes_every_span_and_tag_comes_out_once(habits, reserved):
    rng = random.Random(0)
    words = [*RESERVED, *".<>&[][]⁇      ", "Hund", "rot", "17", "X1", "X2", "<b>", "</i>", "{x}"]
    words += [" %s ", " %d "]
    engine = StandIn(
        lambda _: ["".join(rng.choices(words, k=rng.randrange(20))) for _ in range(2)],
        habits,
        reserved=reserved,
        attend=lambda *shape: np.random.default_rng(0).random(shape) ** 8,
    )
    spans = re.compile(r"<[^<>]*>|\{x\}|%[sd]")
    for _ in range(300):
        html = random_html(rng)
        found = engine(html, "en", "de", format="html")
        assert sorted(spans.findall(found)) == sorted(spans.findall(html)), html
        assert re.findall("%[sd]", found) == re.findall("%[sd]", html)
        assert is_well_nested(found) and not set(found) & {*RESERVED, "⁇"}


@pytest.mark.parametrize(
    ("code", "known", "expected"),
    [
        ("en-US", "de en fr", "en"),
        ("de-Latn", "de en fr", "de"),
        ("fr_CA", "de en fr", "fr"),
        ("deu", "de en", "de"),
        ("de", "deu eng", "deu"),
        ("pt-PT", "pt pt-BR", "pt"),
        ("pt", "en pt-BR", "pt-BR"),
        ("zh-TW", "zh zh-Hant", "zh-Hant"),
        ("zh-Hans", "zh zh-Hant", "zh"),
    ],
)
def test_a_code_finds_its_language(code, known, expected):
    assert choose(code, known.split(), "source") == expected


def test_an_ambiguous_code_or_another_script_is_refused():
    with pytest.raises(TfnmtError, match="'pt' could be pt-BR or pt-PT"):
        choose("pt", ["pt-PT", "pt-BR"], "source")
    with pytest.raises(TfnmtError, match="Unknown source language 'sr-Latn'"):
        choose("sr-Latn", ["sr"], "source")


def test_detection_is_among_the_given_languages_and_ignores_markup():
    detector = Detector(["deu", "en-GB", "xx"])
    text = '<a href="https://example.org/the/best/of/the/week">Ein Hund</a>'
    assert detector.rank(prose_of(text))[0][0] == "deu"
    assert detector.other_than("deu", "The children are playing in the garden.") == "en-GB"
    assert detector.other_than("deu", "OK") is detector.other_than("xx", "The garden " * 9) is None


def test_detection_can_say_that_it_is_none_of_the_models_languages():
    for text in ("Это очень хорошая книга.", "Bugün hava çok güzel ve çocuklar parkta oynuyor."):
        assert detect(text, ("de", "en", "fr"))[0][0] == detect(text, ("en",))[0][0] == "und"
        found = StandIn(pairs=[("en", "de")]).details(text, "auto", "de")
        assert (found.text, found.source, found.flags) == (text, "und", ["wrong_language"])
    assert detect("Pizza Napoli", ("de", "en"))[0][0] != "und"
