"""The text layers, round a stand-in for a model."""

import random
import re

import numpy as np
import pytest

from tfnmt import TfnmtError
from tfnmt.formats.html import read_html
from tfnmt.languages import choose
from tfnmt.text.detection import Detector, prose_of
from tfnmt.text.glossary import Glossary
from tfnmt.text.habits import Habits, learn_habits
from tfnmt.text.passages import Passage, Rules
from tfnmt.text.segments import TOKEN, Segment
from tfnmt.text.spans import compile_patterns
from tfnmt.text.symbols import RESERVED

ENGLISH = learn_habits(
    "en",
    [
        "A man is riding a red bicycle from the park to the beach.",
        "Two dogs are walking with the woman's children, approx. five of them.",
        'The man says "hello" to a kayaker in London (and approx. ten dogs).',
    ]
    * 3,
)
GERMAN = learn_habits("de", ["Ein Mann fährt mit dem Fahrrad und einem Helm auf der Straße."] * 3)
SHOWN = {ord(symbol): f"[{index}]" for index, symbol in enumerate(RESERVED)}


def passage(text, habits=ENGLISH, *, reserved=True, **rules):
    return Passage(Segment.of([text]), Rules(habits, reserved, **rules))


def read(text, habits=ENGLISH, **rules):
    return [one.text.translate(SHOWN) for one in passage(text, habits, **rules).sentences]


def diagonal(sentence, output):
    rows, columns = (len(TOKEN.findall(text)) for text in (output, sentence.text))
    return np.eye(columns)[np.arange(rows) * columns // max(rows, 1)]


def through(one, model=lambda text: text, target=ENGLISH):
    restored = []
    for sentence in one.sentences:
        output = model(sentence.text)
        restored.append(sentence.restore(output, diagonal(sentence, output), target))
    return one.joined([r.sentence for r in restored], target.language).render()


SPANS = [
    *["4077719", "12.03.2021", "1,000.50", "-3", "12%", "10km", "$5.99", "14:30", "A4", "€"],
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
    *["$(X)", "${x}", "$NAME", "%PRODUCTNAME", "%%", "{n, plural, one {# a} other {# b}}", "--all"],
    *["🐕", "👩‍👩‍👧", "🇩🇪", "👍🏽", "1️⃣", "@ann@example.org", "#dogs", "`x = y`", "&nbsp;"],
    *["<code>a man</code>", "<br/>", "\ue000", "\ufdd0", "Trondheim", "你好"],
]


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_one_symbol_and_the_final_stop_is_no_part_of_it(span):
    for text, expected in {
        f"A man is riding to {span} with dogs.": "A man is riding to [0] with dogs.",
        f"A man is riding to {span}.": "A man is riding to [0].",
    }.items():
        assert read(text) == [expected]
        assert through(passage(text)) == text


@pytest.mark.parametrize(
    "text", ["12345", "...", "🐕", " https://example.org/a ", "%s: {x}", "1. 2."]
)
def test_a_line_with_nothing_to_translate_comes_back_as_it_is(text):
    assert not read(text)
    assert through(passage(text)) == text


def test_what_only_looks_like_a_span_is_text():
    assert read("The dogs, a man's red-beach (hello)!") == ["The dogs, a man's red-beach (hello)!"]
    assert read("The 2nd man is 50% of them.") == ["The [0]nd man is [1] of them."]


def test_own_patterns():
    patterns = compile_patterns([r"red \w+", "x*"])
    assert read("A man with a red bicycle.", patterns=patterns) == ["A man with a [0]."]
    with pytest.raises(TfnmtError, match=r"'\(' is not a regular expression"):
        compile_patterns(["("])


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
    ],
)
def test_sentences(text, language, count):
    habits = Habits(language=language)
    assert len(read(text, habits)) == count
    assert through(passage(text, habits), target=habits) == text


def test_habits_tell_where_a_sentence_ends():
    assert len(read("A man has approx. ten dogs. the dogs are walking.")) == 2
    assert len(read("Der Mann ist 30. Auf der Straße fährt der 2. Mann.", GERMAN)) == 2


def test_margins_stay_and_the_model_does_not_see_them():
    text = ' - "A man is riding." 🐕  <b>Two dogs are walking.</b>\r\n\n\t(The man says hello.) '
    assert read(text) == ["A man is riding.", "Two dogs are walking.", "The man says hello."]
    assert through(passage(text)) == text


def test_sentences_are_joined_as_the_target_joins_them():
    chinese = Habits(language="zh")
    assert through(passage("A man. A dog."), lambda _: "人。", chinese) == "人。人。"
    assert through(passage("人。人。", chinese), lambda _: "A man.") == "A man. A man."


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
    assert read(text) == ["A man is riding a bicycle."]
    assert through(passage(text), lambda _: "Ein Mann fährt auf der Straße.", GERMAN) == expected


def test_german_nouns_get_their_capitals_back():
    for text in (
        "EIN MANN AUF DER STRASSE.",
        "ein mann auf der straße",
        "Ein Mann Auf Der Straße.",
    ):
        assert read(text, GERMAN) == ["Ein Mann auf der Straße."]


def test_a_fragment_is_not_made_a_sentence():
    assert read("Red") == read("RED") == read("red:") == ["red"]
    assert through(passage("Red:"), lambda _: "rot.", GERMAN) == "Rot:"


def test_apostrophes_and_quotes_are_those_of_the_training_text_and_joiners_stay():
    assert read("The woman’s “dogs” are walking.") == ['The woman\'s "dogs" are walking.']
    assert read("می\u200cروم", Habits(language="fa")) == ["می\u200cروم"]


def test_a_model_that_knows_headings_reads_them_as_they_are():
    habits = learn_habits("en", ["Open the new file.", "Open a New File", "Close a file."] * 3)
    assert read("Open New File", habits) == ["Open New File"]


def test_names_are_the_unseen_capitals_that_are_not_made_of_known_words():
    assert read("Anna Schmidt is walking from London to Tromsø.") == [
        "[0] is walking from London to [1]."
    ]
    assert read("Kayakers are walking.") == ["Kayakers are walking."]
    assert read("Ein Fahrradhelm auf Rügen.", GERMAN) == ["Ein Fahrradhelm auf [0]."]


def test_glossary_terms():
    terms = {"dog": "Köter", "red dog": "Rothund", "IT": "EDV", "man": "kerl", "C++": "C plus"}
    for text, expected in {
        "The red dog is a dog, dogs.": "The Rothund is a Köter, dogs.",
        "Man is it IT in C++?": "Kerl is it EDV in C plus?",
        "A MAN": "A KERL",
        "man": "kerl",
        "the red\ndog at https://a.org/dog": "the red\nKöter at https://a.org/dog",
    }.items():
        assert through(passage(text, glossary=Glossary(terms))) == expected


def test_unnumbered_placeholders_keep_their_order_and_others_may_move():
    def backwards(text):
        return " ".join(text.rstrip(".").split()[::-1]) + "."

    assert through(passage("%s with the %d."), backwards) == "%s the with %d."
    assert through(passage("%1$s with the %2$d."), backwards) == "%2$d the with %1$s."


def test_what_a_model_invents_is_dropped():
    output = "A \ue000 %d \ue000 <b>man</b> 17 \ue003 https://x.org"
    assert through(passage("A man with 17 dogs."), lambda _: output) == "A 17 man."


def test_a_span_that_the_model_left_until_after_the_stop_is_put_back():
    output = "The man is riding with the red dogs.\ue000."
    found = through(passage("The man {x} is riding with the red dogs."), lambda _: output)
    assert found.endswith(" the red dogs.") and found.count("{x}") == 1


def test_without_symbols_spans_and_tags_are_placed_by_attention():
    one = passage("The <b>red bicycle</b> is from {x} to the beach.", reserved=False)
    assert [s.text for s in one.sentences] == ["The red bicycle is from 17 to the beach."]
    assert through(one) == "The <b>red bicycle</b> is from {x} to the beach."
    assert through(one, lambda text: text.replace("17", "Lolo")) == through(one)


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


def test_tags_are_symbols_only_for_a_model_that_has_met_real_ones():
    text = "A <b>red</b> bicycle."
    assert read(text) == ["A red bicycle."]
    assert read(text, ENGLISH.model_copy(update={"tags": True})) == ["A[8] red[14] bicycle."]


@pytest.mark.parametrize(("reserved", "tags"), [(True, True), (True, False), (False, False)])
def test_whatever_a_model_writes_every_span_and_tag_comes_out_once(reserved, tags):
    rng, habits = random.Random(0), ENGLISH.model_copy(update={"tags": tags})
    words = [*RESERVED, *"Hund rot . < > & 17 23 <b> </i> {x} %s".split(), " ", " ", " ", " "]  # noqa: SIM905
    spans = re.compile(r"<[^<>]*>|\{x\}|%[sd]")
    for _ in range(400):
        html = random_html(rng)
        document = read_html(html)
        translations = []
        for segment in document.segments:
            one, restored = Passage(segment, Rules(habits, reserved)), []
            for sentence in one.sentences:
                output = "".join(rng.choices(words, k=rng.randrange(20)))
                shape = [len(TOKEN.findall(text)) for text in (output, sentence.text)]
                attention = np.random.default_rng(0).random(shape) ** 8
                restored.append(sentence.restore(output, attention, GERMAN).sentence)
            translations.append(one.joined(restored, "de"))
        found = document.render(translations)
        assert sorted(spans.findall(found)) == sorted(spans.findall(html)), html
        assert re.findall("%[sd]", found) == re.findall("%[sd]", html)
        assert is_well_nested(found) and not set(found) & set(RESERVED)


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
