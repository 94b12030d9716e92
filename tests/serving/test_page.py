"""The gateway's page in a browser, in front of a model server that is slow, down and restarting."""

import threading

import pytest
from playwright.sync_api import expect

import tfnmt
from tests.helpers import MARKUP, PHRASES, UNSEEN
from tests.serving.servers import REAL_SERVER, eventually, gateway, model_server

pytestmark = pytest.mark.skipif(bool(REAL_SERVER), reason="holds up the stand-in's requests")

KEY, GERMAN = "sésame", [phrase.de for phrase in UNSEEN]


@pytest.fixture(scope="module")
def served(export):
    with (
        model_server(export) as server,
        gateway(
            export, "--tf-serving", server.grpc, "--max-sentences", 20, TFNMT_API_KEY=KEY
        ) as api,
    ):
        eventually(lambda: api.get("/ready")[0] == 200)
        yield server, api


@pytest.fixture
def form(served, page):
    """From German into English."""
    page.goto(served[1].url)
    page.get_by_label("From").select_option("de")
    page.get_by_label("French", exact=True).uncheck()
    page.get_by_label("API key").fill(KEY)
    return page


def test_a_first_visit(served, model, page):
    failures = iter([True])
    page.route(
        "**/languages", lambda route: route.abort() if next(failures, 0) else route.continue_()
    )
    page.goto(served[1].url)
    expect(page.get_by_role("alert")).to_have_text("The gateway does not answer.")
    page.get_by_label("Text", exact=True).fill(GERMAN[0])
    expect(page.get_by_role("alert")).to_contain_text("needs an API key")
    page.get_by_label("API key").fill(KEY)
    expect(page.get_by_role("status")).to_have_text("Detected: German")
    expected = model.translate_many(GERMAN[:1], "de", ["en", "fr"])
    expect(page.locator(".translation")).to_have_text([*expected["en"], *expected["fr"]])
    expect(page.locator("h2")).to_have_text(
        ["English", "French untrained pair"], use_inner_text=True
    )

    page.get_by_label("Text", exact=True).fill(MARKUP)
    expect(page.locator(".translation").first).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0


def test_choices_outlast_the_api_docs_whose_example_works(served, form):
    form.get_by_label("Text", exact=True).fill(GERMAN[0])
    form.get_by_role("link", name="API").click()
    form.get_by_text("Translate", exact=True).click()
    form.get_by_role("button", name="Try it out").click()
    example = form.locator("textarea.body-param__text")
    example.fill(example.input_value().replace('""', f'"{KEY}"'))
    with form.expect_response("**/translate") as reply:
        form.get_by_role("button", name="Execute").click()
    assert reply.value.status == 200
    form.goto(served[1].url)
    expect(form.get_by_label("From")).to_have_value("de")
    expect(form.locator("h2")).to_have_text(["English"], use_inner_text=True)
    assert all(url.startswith((served[1].url, "data:")) for url in form.requested)


def test_a_long_text_goes_in_parts_and_every_alignment_is_in_words(model, form):
    lines = [phrase.de for phrase in PHRASES[:45]]
    form.get_by_label("Text", exact=True).fill("\n".join(lines))
    expected = model.translate(lines, "de", "en")
    expect(form.locator(".translation")).to_have_text("\n".join(expected))
    assert form.locator("td").count() == 0
    expect(form.get_by_role("button", name="Correct")).to_be_hidden()
    form.get_by_text("Which words it looked at").click()
    form.get_by_label("Sentence").select_option(index=44)
    expect(form.locator("th[scope=col]")).to_have_text(lines[44].split())
    expect(form.locator("th[scope=row]")).to_have_text(expected[44].split())


def test_a_glossary_a_file_and_a_doubtful_sentence(export, form, tmp_path):
    doubtful = (  # far longer than anything that this model writes
        "Le chat de ma voisine dort toujours dans la cuisine pendant la journée et ne sort "
        "jamais avant la nuit même quand il fait très beau dehors."
    )
    (details,) = tfnmt.load(export).translate_with_details([doubtful], "de", "en")
    assert "omission" in details.flags
    form.get_by_label("Text", exact=True).fill(f"{GERMAN[0]} {doubtful}")
    expect(form.locator("mark")).to_have_text([details.text])

    form.get_by_text("Glossary", exact=True).click()
    form.get_by_label("Terms").fill("Hut = bonnet")
    (tmp_path / "a.txt").write_text(f"Der Mann kauft einen Hut.\n\n{doubtful}")
    form.get_by_label("Or translate a file").set_input_files(tmp_path / "a.txt")
    with form.expect_download() as download:
        form.get_by_role("link", name="Download English").click()
    assert download.value.suggested_filename == "a_en.txt"
    assert "bonnet" in download.value.path().read_text()
    expect(form.locator("#downloads")).to_contain_text("Check 'Le chat de ma voisine")


def test_a_glossary_goes_to_a_target_that_is_not_the_detected_source(served, page):
    page.goto(served[1].url)
    page.get_by_label("API key").fill(f"{KEY} ")
    page.get_by_label("Text", exact=True).fill("Der Mann kauft einen Hut.")
    page.get_by_text("Glossary", exact=True).click()
    page.get_by_label("Terms").fill("Hut => sombrero\nMann: hombre\nkauft buys")
    for term in ("hombre", "sombrero"):  # in whatever order so small a model puts them
        expect(page.locator(".translation").first).to_contain_text(term, ignore_case=True)
    expect(page.get_by_label("They apply to")).to_have_value("en")
    expect(page.locator("#glossary-problem")).to_contain_text("“kauft buys” is not used")
    for source in ("de", "en", "de"):
        page.get_by_label("From").select_option(source)
    expect(page.get_by_label("English", exact=True)).to_be_checked()


def test_a_memory_a_correction_and_a_copy(export, page, tmp_path):
    (tmp_path / "a.tsv").write_text(f"de\ten\n{GERMAN[0]}\tAs a translator has it.\n")
    options = ["--memory", tmp_path / "a.tsv", "--suggestions", tmp_path / "fixes.jsonl"]
    with gateway(export, *options) as api:
        page.goto(api.url)
        page.get_by_label("From").select_option("de")
        page.get_by_label("French", exact=True).uncheck()
        page.get_by_label("Text", exact=True).fill(GERMAN[0] + " So")
        expect(page.locator(".near")).to_contain_text("→ As a translator has it.")
        expect(page.get_by_text("from the memory")).to_be_hidden()
        page.get_by_role("button", name="Correct").click()
        page.get_by_label("Correction").fill(MARKUP)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("from the memory")).to_be_visible()
        expect(page.locator(".translation")).to_have_text(MARKUP)
        page.context.grant_permissions(["clipboard-read"])
        page.get_by_role("button", name="Copy").click()
        assert page.evaluate("navigator.clipboard.readText()") == MARKUP
    assert (tmp_path / "fixes.jsonl").read_text().count("\n") == 1


def test_no_stale_translation_is_shown_and_it_recovers(served, model, form):
    (server, _), text, shown = (
        served,
        form.get_by_label("Text", exact=True),
        form.locator(".translation"),
    )
    expected = model.translate(GERMAN[:4], "de", "en")
    text.fill(GERMAN[0])
    expect(shown).to_have_text(expected[0])

    held, released = threading.Event(), threading.Event()
    server.on_request = lambda *_: (held.set(), released.wait())
    try:
        text.fill(GERMAN[1])
        eventually(held.is_set)
        expect(form.get_by_role("status")).to_have_text("Translating…")
        expect(shown).to_have_count(0)
        text.fill(GERMAN[2])
    finally:
        released.set()
    expect(shown).to_have_text(expected[2])

    server.stop()
    text.fill(GERMAN[3])
    expect(form.get_by_role("alert")).to_contain_text("model server is not available")
    expect(shown).to_have_count(0)
    server.start()
    expect(shown).to_have_text(expected[3])
    expect(form.get_by_role("alert")).to_be_empty()


def test_a_gateway_that_hangs_is_given_up_on(form):
    form.clock.install()
    form.route("**/align", lambda route: None)
    with form.expect_request("**/align"):
        form.get_by_label("Text", exact=True).fill(GERMAN[0])
    form.clock.fast_forward(21_000)
    expect(form.get_by_role("alert")).to_have_text("The gateway takes too long to answer.")
