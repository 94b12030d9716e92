"""`tfnmt serve` with the models in its own process."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from libretranslatepy import LibreTranslateAPI
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import PHRASES, UNSEEN, write_lines
from tests.serving.servers import HTTP, gateway

KEY = "sésame"
EN = [phrase.en for phrase in UNSEEN]
ASK = {"q": EN[0], "source": "en", "target": "de", "api_key": KEY}
FORUM = "https://forum.example"
MORE_OPTIONS = ["--max-file", 9000, "--read-timeout", 2, "--cors-origin", FORUM]


@pytest.fixture(scope="module")
def api(export):
    with gateway(
        export, "--max-body", 20_000, "--max-sentences", 100, *MORE_OPTIONS, TFNMT_API_KEY=KEY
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
    long = translate(api, q=f"{EN[0][:-1]}, " * 60, details=True)  # of over 256 pieces
    assert "cut" not in long["flags"] and "warnings" not in long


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
        ({"via": "zt"}, 400, "zh-Hant is not supported"),
        ({"glossary": "terms.csv"}, 400, "glossary: Value error, expected a JSON object"),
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
    assert api.post("/suggest", q="a") == (400, {"error": "Suggesting is not offered."})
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


def test_mastodon(api, model):
    """Its `libre_translate.rb` always sends a list of HTML, and `auto` if it knows no language."""
    targets = {one["code"]: one["targets"] for one in api.get("/languages")[1]}
    posts = [f"<p>{UNSEEN[0].de}</p>", "", f"<p>{UNSEEN[1].en} <a href='x'>#hats</a></p>"]
    reply = translate(api, q=posts, source="auto", target="en", format="html")
    assert "en" in targets["de"]
    assert reply["translatedText"] == [
        *model.translate(posts[:2], "de", "en", format="html"),
        posts[2],
    ]
    assert [reply["detectedLanguage"][i]["language"] for i in (0, 2)] == ["de", "en"]


def test_discourse(api, model):
    """Its translator plug-in posts forms: first to `/detect`, and then HTML."""

    def post(path, **fields):
        return api.request("POST", path, fields=fields | {"api_key": KEY}, encode_multipart=False)[
            1
        ]

    source, cooked = post("/detect", q=UNSEEN[0].fr)[0]["language"], f"<p>{UNSEEN[0].fr}</p>"
    reply = post("/translate", q=cooked, source=source, target="en", format="html")
    assert [reply["translatedText"]] == model.translate([cooked], "fr", "en", format="html")


def test_dialect(api):
    """It checks the title and the key, reads the settings, and matches the words of errors."""
    assert api.get("/spec")[1]["info"]["title"] == "LibreTranslate"
    settings = api.get("/frontend/settings")[1]
    assert settings["apiKeys"] and settings["keyRequired"] and settings["charLimit"] > 1000
    checks = [
        api.request(
            "POST", "/detect", fields={"q": "hello", "api_key": key}, encode_multipart=False
        )[1]
        for key in (KEY, "wrong", "")
    ]
    assert "confidence" in checks[0][0] and checks[1] == {"error": "Invalid API key"}
    assert checks[2] == {"error": "Please contact the server operator to obtain an API key"}
    assert "is not supported" in api.post("/translate", **ASK | {"target": "cs"})[1]["error"]


def test_the_firefox_extension(api, model):
    """Its source is `auto` by default."""
    reply = translate(api, q=UNSEEN[0].de, source="auto", target="en")
    assert [reply["translatedText"]] == model.translate([UNSEEN[0].de], "de", "en")
    assert reply["detectedLanguage"]["language"] == "de"
    assert 90 < reply["detectedLanguage"]["confidence"] <= 100


def test_only_pages_of_the_named_origins_may_call(api):
    def allowed(origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "content-type",
        }
        replies = (
            HTTP.request("OPTIONS", f"{api.url}/translate", headers=headers),
            HTTP.request("POST", f"{api.url}/translate", headers={"Origin": origin}),
        )
        return [reply.headers.get("Access-Control-Allow-Origin") for reply in replies]

    assert (allowed(FORUM), allowed("https://other.example")) == ([FORUM] * 2, [None] * 2)


def test_our_own_fields_and_unknown_ones(api, model):
    german, terms = ["Der Mann kauft einen Hut.", EN[0]], {"Hut": "béret"}
    expected = list(model.translate_with_details(german, "de", "fr", via="en", glossary=terms))
    fields = {"source": "de-AT", "target": "fr", "via": "en", "glossary": terms, "details": True}
    reply = translate(api, q=german, **fields, tone="formal")
    assert reply["translatedText"] == [one.text for one in expected] and "béret" in expected[0].text
    assert reply["confidence"] == pytest.approx([one.confidence for one in expected], abs=1e-3)
    assert (
        reply["flags"] == [one.flags for one in expected] and "wrong_language" in reply["flags"][1]
    )
    assert reply["warnings"] == ["The field 'tone' is unknown, and was ignored."]


def test_a_file_is_uploaded_and_downloaded(api, model, tmp_path):
    def upload(name, content):
        fields = {"file": (name, content), "source": "en", "target": "de", "api_key": KEY}
        return api.request("POST", "/translate_file", fields=fields)

    source = write_lines(tmp_path / "notes.txt", EN * 6)  # more than a request may hold
    tfnmt.translate_file(model, source, tmp_path / "out.txt", source="en", target="de")
    address = upload("../notes.txt", source.read_bytes())[1]["translatedFileUrl"]
    assert address.startswith(f"{api.url}/download_file/") and "notes" not in address
    download = HTTP.request("GET", address)
    assert download.data == (tmp_path / "out.txt").read_bytes()
    assert download.headers["Content-Disposition"] == "attachment; filename*=UTF-8''notes_de.txt"
    assert api.get("/download_file/notes_de.txt")[0] == 404
    assert upload("a.txt", b"a" * 9001) == (413, {"error": "A file may hold 9,000 bytes."})
    assert ".odt files cannot be translated" in upload("a.odt", b"PK")[1]["error"]
    assert api.post("/translate_file", **ASK)[0] in (400, 403)


@pytest.mark.parametrize(
    "start", [b"", b"POST /translate HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"]
)
def test_a_request_that_never_ends_is_closed(api, start):
    with api.connect() as connection:
        connection.sendall(start)
        assert connection.recv(1) == b""


def test_mistakes_in_starting(api, export, run, cli):
    port = api.url.rpartition(":")[2]
    for message, arguments in {
        "is not an export": [run.parent, "--port", 0],
        "Cannot listen": [export, "--port", port],
        "not a server's address": [export, "--tf-serving", "nowhere"],
        "needs --tf-serving": [export, "--decoders-at", "127.0.0.1:1"],
        "is no origin": [export, "--cors-origin", "example.org"],
        "at least --max-sentences": [export, "--max-queue", 1],
    }.items():
        status, _, err = cli("serve", *arguments)
        assert status == 2 and message in err


def test_suggestions_are_off_unless_asked_for(api):
    assert api.post("/suggest", **ASK, s="Anders.")[0] == 400


def test_a_memory_a_glossary_and_corrections_that_outlast_a_restart(export, tmp_path):
    write_lines(tmp_path / "memory.tsv", ["en\tde", f"{EN[1]}\tWie gehabt."])
    write_lines(tmp_path / "terms.tsv", ["en\tde", "hat\tKappe"])
    options = ["--memory", tmp_path / "memory.tsv", "--suggestions", tmp_path / "fixes.jsonl"]
    with gateway(export, *options, "--glossary", tmp_path / "terms.tsv", TFNMT_API_KEY=KEY) as api:
        reply = translate(api, q=EN[:2], details=True)
        assert reply["origin"] == ["model", "memory"]
        assert "Kappe" in translate(api, q="The man buys a hat.")["translatedText"]
        assert api.post("/suggest", **ASK | {"api_key": "wrong"}, s="Falsch.")[0] == 403
        assert api.post("/suggest", **ASK, s="Anders.") == (200, {"success": True})
        assert translate(api)["translatedText"] == "Anders."
    with gateway(export, *options) as api:
        assert translate(api, q=EN[:2])["translatedText"] == ["Anders.", "Wie gehabt."]


@pytest.mark.parametrize("glossary", [{"." * 5000: "a"}, {"x": "a" * 5000}], ids=["term", "gloss"])
def test_a_glossary_cannot_multiply_a_request(api, glossary):
    assert api.post("/translate", **ASK, glossary=glossary)[0] == 400


def test_what_libretranslate_lets_pass(api):
    assert translate(api, format="", alternatives=-1) == translate(api)
