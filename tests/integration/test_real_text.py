"""Text as people write it, through whole models."""

import json
import random
import re
import tarfile

import polib
import pytest

import tfnmt
from tests.helpers import PHRASES, ROOT, UNSEEN, contents, one_way, write_config, write_corpus
from tests.published import Reference
from tests.text.test_documents import CATALOG
from tests.text.test_text import is_well_nested, random_html

EN = [phrase.en for phrase in UNSEEN]
SPANS = [
    "4077719",
    "12.03.2021",
    "https://example.org/a?b=7",
    "a@example.org",
    "🐕",
    "%1$d",
    "{{x}}",
]
SPANS += ["$(X)", "%PRODUCTNAME", "/usr/bin", "\ue001"]


@pytest.fixture(
    scope="module",
    params=[
        "untrained",
        "on CTranslate2",
        "published",
        "shared",
        "released run",
        "released export",
    ],
)
def any_model(request, tmp_path_factory, built):
    folder = tmp_path_factory.mktemp("model")
    if request.param == "published":
        tfnmt.import_hf(Reference("t5", folder / "hub").folder, folder / "run")
        return tfnmt.load(folder / "run")
    if request.param in ("untrained", "on CTranslate2"):
        settings = one_way(folder)
        for side in (folder / "a.en", folder / "a.de"):  # so that it writes the tags itself
            side.write_text(re.sub(r"(?m)^(\w+)", r"<b>\1</b>", side.read_text()))
        tfnmt.train(write_config(folder, settings), folder / "run")
        if request.param == "untrained":
            return tfnmt.load(folder / "run")
        tfnmt.export(folder / "run", folder / "export", format="ctranslate2")
        return tfnmt.load(folder / "export")
    if request.param == "shared":
        return tfnmt.load(built("shared") / "export")
    with tarfile.open(ROOT / "tests/fixtures/format1-transformer.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return tfnmt.load(folder / request.param.split()[1])


def test_every_span_and_term_comes_out_once(any_model):
    rng, lines, chosen = random.Random(0), [], []
    for _ in range(60):
        words, spans = " ".join(rng.sample(EN, 2)).split(), rng.sample(SPANS, rng.randrange(11))
        for span in [*spans, "gadget"]:
            words.insert(rng.randrange(len(words) + 1), span)
        lines.append(" ".join(words))
        chosen.append([*spans, "Dingsbums"])
    outputs = any_model.translate(lines, "en", "de", glossary={"gadget": "Dingsbums"})
    for output, spans in zip(outputs, chosen, strict=True):
        assert [output.count(span) for span in spans] == [1] * len(spans), output
        assert "⁇" not in output


def test_every_tag_comes_out_once_and_well_nested(any_model):
    rng = random.Random(1)
    lines = [random_html(rng) for _ in range(60)]
    for line, output in zip(
        lines, any_model.translate(lines, "en", "de", format="html"), strict=True
    ):
        assert sorted(re.findall("<[^<>]*>", output)) == sorted(re.findall("<[^<>]*>", line))
        assert re.findall("%[sd]", output) == re.findall("%[sd]", line)
        assert is_well_nested(output)


def test_casing_and_sentences_do_not_change_the_wording(model):
    clean = model.translate(EN, "en", "de")
    assert model.translate([line.upper() for line in EN], "en", "de") == [x.upper() for x in clean]
    assert model.translate([" ".join(EN[:4])], "en", "de") == [" ".join(clean[:4])]
    assert model.translate([f" {EN[0]}\n\n{EN[1]}\n"], "en", "de") == [
        f" {clean[0]}\n\n{clean[1]}\n"
    ]
    (alignment,) = model.align([" ".join(EN[:2])], "en", "de")
    assert alignment.text == " ".join(clean[:2]) and alignment.source_pieces.count("</s>") == 2


def test_raw_turns_it_all_off(model):
    assert model.translate(["12345"], "en", "de") == ["12345"]
    (output,) = model.translate(["12345"], "en", "de", raw=True)
    assert "12345" not in output and output.isprintable()
    with pytest.raises(tfnmt.TfnmtError, match="Raw translation takes no glossary"):
        model.translate(EN, "en", "de", raw=True, glossary={"a": "b"})


def test_a_term_passes_through_a_pivot(model):
    (output,) = model.translate(
        [UNSEEN[0].de + " Ding"], "de", "fr", via="en", glossary={"Ding": "Truc"}
    )
    assert output.endswith(" Truc")


def test_detection_confidence_and_flags_on_the_command_line(cli, run, model):
    lines = [UNSEEN[0].de, UNSEEN[0].fr, "7"]
    stdin = "\n".join(lines).encode()
    _, out, _ = cli("translate", run, "--from", "auto", "--to", "eng", "--json", stdin=stdin)
    german, french, number = map(json.loads, out.splitlines())
    assert (german["source"], french["source"]) == ("de", "fr")
    assert french["text"] == model.translate(lines[1:2], "fr", "en")[0]
    assert (number["text"], number["confidence"], german["flags"]) == ("7", 1, [])
    right, wrong = model.translate_with_details(lines[:2], "de", "en")
    assert wrong.confidence < right.confidence < 1
    assert "wrong_language" in wrong.flags


def test_a_span_that_was_placed_by_attention_is_flagged(any_model):
    line = "The man " + " sees ".join(f"{{x{number}}}" for number in range(9))
    (translation,) = any_model.translate_with_details([line], "en", "de")
    assert "span_fallback" in translation.flags


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.tsv", "fr\tde\ten\nx\tDings, Bums\that\n\t\tbag\n"),
        ("terms.csv", '\ufeffEnglish;German\r\n"hat";Dings, Bums\r\n'),
    ],
)
def test_a_glossary_file(cli, run, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    arguments = ["translate", run, "--from", "en", "--glossary", tmp_path / name]
    assert "Dings, Bums" in cli(*arguments, "--to", "de", stdin=b"The man buys a hat.").out
    if name == "terms.csv":
        assert "the glossary has no column for fr" in cli(*arguments, "--to", "fr").err


def test_translate_file(cli, export, model, tmp_path):
    source, out = tmp_path / "a.po", tmp_path / "out.po"
    source.write_text(f'{CATALOG}\nmsgid "{EN[0]}"\nmsgstr ""\n')
    arguments = ["translate-file", export, source, "--from", "en", "--to", "de", "--out", out]
    assert cli(*arguments).status == 0
    entry = polib.pofile(str(out)).find(EN[0])
    assert entry.fuzzy and [entry.msgstr] == model.translate(EN[:1], "en", "de")

    written = out.read_bytes()
    source.write_text(CATALOG + "nonsense\n")
    status, _, err = cli(*arguments)
    assert status == 2 and "is not a gettext catalog" in err
    assert out.read_bytes() == written and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("kind", "engine"), [("sentencepiece", "savedmodel"), ("moses", "ctranslate2")]
)
def test_an_export_holds_no_rare_word_and_no_path(tmp_path, kind, engine):
    planted = PHRASES[0]._replace(en="The patient Zwickelbart has porphyria.")
    corpus = write_corpus(tmp_path, "a", ["en", "de"], [*PHRASES[:300], planted])
    settings = one_way(tmp_path / "unused") | {"text.kind": kind, "text.merges": 100}
    settings["data.train"] = [corpus | {"directions": ["en-de"]}]
    tfnmt.train(write_config(tmp_path, settings), tmp_path / "run")
    tfnmt.export(tmp_path / "run", tmp_path / "out", format=engine)
    for name, content in contents(tmp_path / "out").items():
        assert not re.search(b"(?i)Zwickelbart|porphyria|" + re.escape(bytes(tmp_path)), content), (
            name
        )


def test_an_export_of_a_released_run_has_no_list_of_words(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format3-tied-stopped.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert "words" in json.loads((tmp_path / "run/vocabularies/en/habits.json").read_bytes())
    tfnmt.export(tmp_path / "run", tmp_path / "out", format="ctranslate2")
    (habits,) = json.loads((tmp_path / "out/encoder-en/1/module.json").read_bytes())[
        "habits"
    ].values()
    assert "words" not in habits and habits["common"]
