"""`tfnmt serve` with the models in its own process."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from libretranslatepy import LibreTranslateAPI
from numpy.testing import assert_allclose
from playwright.sync_api import expect

from tests.helpers import MARKUP, PHRASES, UNSEEN
from tests.serving.servers import HTTP, gateway

KEY = "sésame"
EN = [phrase.en for phrase in UNSEEN]
ASK = {"q": EN[0], "source": "en", "target": "de", "api_key": KEY}


@pytest.fixture(scope="module")
def api(export):
    with gateway(
        export, "--max-body", 20_000, "--max-sentences", 100, TFNMT_API_KEY=KEY
    ) as running:
        at_start = running.log.read_text()
        yield running
        assert running.log.read_text() == at_start  # no request left a trace


def translate(api, **fields):
    status, reply = api.post("/translate", **ASK | fields)
    assert status == 200, reply
    return reply


def test_a_libretranslate_client_translates_every_pair(api, model):
    client = LibreTranslateAPI(api.url, KEY)
    languages = client.languages()
    assert [(one["code"], one["name"]) for one in languages] == [
        ("de", "German"),
        ("en", "English"),
        ("fr", "French"),
    ]
    assert [one["zeroShot"] for one in languages] == [["fr"], [], ["de"]]
    for source, target in ((one["code"], t) for one in languages for t in one["targets"]):
        text = getattr(UNSEEN[0], source)
        assert [client.translate(text, source, target)] == model.translate([text], source, target)
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(api.url, "wrong").translate(EN[0], "en", "de")


def test_json_and_forms_lists_and_alternatives(api, model):
    expected = model.translate(EN[:2], "en", "de")
    assert translate(api) == {"translatedText": expected[0]}
    assert translate(api, q=[EN[0], "", EN[1]]) == {
        "translatedText": [expected[0], "", expected[1]]
    }
    assert translate(api, q=[]) == {"translatedText": []}
    form = [*ASK.items(), ("q", EN[1])]
    for multipart in (True, False):
        reply = api.request("POST", "/translate", fields=form, encode_multipart=multipart)
        assert reply == (200, {"translatedText": expected})
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    body = b"\xef\xbb\xbf" + json.dumps(ASK).encode()
    assert api.request("POST", "/translate", body=body, headers=as_curl_sends)[0] == 200

    (found,) = model.search(EN[:1], "en", "de", n_best=3)
    others = list(dict.fromkeys(one.text for one in found))[1:]
    assert others and translate(api, alternatives=2)["alternatives"] == others
    assert translate(api, q=EN[:1], alternatives=2)["alternatives"] == [others]


def test_paragraphs_are_split_and_their_layout_is_kept(api, model):
    a, b, c = model.translate(EN[:3], "en", "de")
    reply = translate(api, q=f"\n  {EN[0]} {EN[1]}\r\n\r\n\t{EN[2]} \n")
    assert reply == {"translatedText": f"\n  {a} {b}\r\n\r\n\t{c} \n"}
    warnings = translate(api, q=[EN[0], "man " * 300])["warnings"]
    assert warnings[0] == "Sentence 2: the en text was cut to 256 pieces."


def test_html_spans_and_detection_are_the_translators(api, model):
    html = "<p>The man buys <b>%s</b> at <a href='x'>the market</a>. THE CHILD SEES 7 HATS.</p>"
    (expected,) = model.translate([html], "en", "de", format="html")
    assert translate(api, q=html, format="html", source="auto")["translatedText"] == expected


def test_embeddings(api, model):
    assert_allclose(
        api.post("/embed", **ASK | {"q": EN})[1]["embedding"], model.embed(EN, "en"), atol=1e-4
    )
    assert len(api.post("/embed", **ASK)[1]["embedding"]) == 32


def test_concurrent_requests_share_batches_and_get_what_they_get_alone(api, model):
    asks = [(p.en, ["de", "fr"][i % 2]) for i, p in enumerate(PHRASES[3000:3096])]
    before = api.metric("tfnmt_batch_sentences_count")
    with ThreadPoolExecutor(32) as threads:
        found = threads.map(lambda ask: translate(api, q=ask[0], target=ask[1]), asks)
        texts = [reply["translatedText"] for reply in found]
    assert api.metric("tfnmt_batch_sentences_count") - before < len(asks)
    assert texts == [model.translate([text], "en", target)[0] for text, target in asks]


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"target": "cs"}, 400, "This model has: de, en, fr"),
        ({"target": None}, 400, "target: Field required"),
        ({"format": "pdf"}, 400, "format: Input should be 'text' or 'html'"),
        ({"alternatives": 99}, 400, "alternatives"),
        ({"q": 5}, 400, "q: Input should be a valid string"),
        ({"api_key": None}, 403, "API key"),
        ({"q": ["a"] * 101}, 413, "100 sentences"),
        ({"q": "He sees it. " * 101}, 413, "100 sentences"),
        ({"q": "a" * 20_000}, 413, "20,000 bytes"),
    ],
)
def test_refusals_name_their_cause(api, change, status, message):
    found, reply = api.post("/translate", **ASK | change)
    assert (found, list(reply)) == (status, ["error"])
    assert message in reply["error"]


def test_bodies_that_are_no_request(api):
    surrogate = json.dumps(ASK | {"q": "\ud800"}).encode()
    for body in (b"[]", b"{", b"[" * 9000, b'{"q": "caf\xe9"}', surrogate):
        assert api.request("POST", "/translate", body=body)[0] == 400
    unannounced = iter([b" " * 15_000] * 2)
    assert api.request("POST", "/translate", body=unannounced, chunked=True)[0] == 413
    assert api.post("/detect", q="a") == (400, {"error": "Language detection is not offered."})
    assert api.get("/absent") == (404, {"error": "Not Found"})


def test_health_metrics_and_the_description_of_the_api(api):
    assert api.get("/health")[0] == api.get("/ready")[0] == 200
    assert api.metric('tfnmt_requests_total{route="/health",status="200"}') == 1
    assert api.metric("tfnmt_ready") == api.metric("tfnmt_export_version") == 1
    body = api.get("/openapi.json")[1]["paths"]["/translate"]["post"]["requestBody"]
    assert set(body["content"]["application/json"]["schema"]["required"]) == {
        "q",
        "source",
        "target",
    }
    headers = {"Authorization": f"Bearer {KEY}"}
    assert (
        HTTP.request(
            "POST", f"{api.url}/embed", json=ASK | {"api_key": None}, headers=headers
        ).status
        == 200
    )


def test_the_page_in_a_browser(api, model, page):
    page.goto(api.url)
    page.get_by_label("Encoder").select_option("de")
    page.get_by_label("Text").fill(UNSEEN[0].de)
    expect(page.get_by_role("alert")).to_contain_text("API key")
    page.get_by_label("API key").fill(KEY)
    expected = model.translate_many([UNSEEN[0].de], "de", ["en", "fr"])
    expect(page.locator(".translation")).to_have_text([*expected["en"], *expected["fr"]])
    expect(page.locator("h2")).to_have_text(["English", "French zero-shot"], use_inner_text=True)
    (alignment,) = model.align([UNSEEN[0].de], "de", "fr")
    expect(page.locator("table").last.locator("th[scope=row]")).to_have_text(
        alignment.target_pieces
    )

    page.get_by_label("Text").fill(MARKUP)
    expect(page.locator(".translation").first).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0
    page.goto(f"{api.url}/docs")
    expect(page.get_by_text("A vector for each text")).to_be_visible()
    assert all(url.startswith((api.url, "data:")) for url in page.requested)


def test_mistakes_in_starting(api, export, run, cli):
    port = api.url.rpartition(":")[2]
    for message, arguments in {
        "is not an export": [run, "--port", 0],
        "Cannot listen": [export, "--port", port],
        "not a server's address": [export, "--tf-serving", "nowhere"],
        "needs --tf-serving": [export, "--decoders-at", "127.0.0.1:1"],
        "at least --max-sentences": [export, "--max-queue", 1],
    }.items():
        status, _, err = cli("serve", *arguments)
        assert status == 2 and message in err
