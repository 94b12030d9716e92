"""A gateway while its export changes, its server fails, and it is told to stop."""

import json
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import tfnmt
from tests.helpers import ROOT, UNSEEN
from tests.serving.servers import REAL_SERVER, eventually, gateway, model_server
from tests.system.processes import ended

ASK = {"q": UNSEEN[0].en, "source": "en", "target": "de"}


def pinned(export):
    config = text_format.Parse((export / "models.config").read_text(), ModelServerConfig())
    return {
        one.name: list(one.model_version_policy.specific.versions)
        for one in config.model_config_list.config
    }


def test_no_request_fails_across_a_new_export_and_a_roll_back(built, run, tmp_path, cli):
    export, stopped = (
        shutil.copytree(built("dvq") / "export", tmp_path / "export"),
        threading.Event(),
    )
    ask = ASK | {"alternatives": 3}  # which tell the two systems apart

    def keep_asking(api):
        replies = []
        while not stopped.wait(0.05):
            replies.append(api.post("/translate", **ask))
        return replies

    def settled(version):
        eventually(lambda: all(api.get("/ready")[1].get("version") == version for api in apis))
        local, remote = (api.post("/translate", **ask) for api in apis)
        assert local == remote and local[0] == 200
        return local

    with (
        model_server(export) as server,
        gateway(export) as own,
        gateway(export, "--tf-serving", server.grpc) as calling,
        ThreadPoolExecutor(2) as threads,
    ):
        apis = own, calling
        old, asking = settled(1), [threads.submit(keep_asking, api) for api in apis]
        try:
            tfnmt.export(run, export)
            assert pinned(export)["encoder-en"] == [1, 2] and pinned(export)["decoder-fr"] == [2]
            new = settled(2)
            assert new != old
            assert [api.post("/translate", **ASK | {"target": "fr"})[0] for api in apis] == [
                200
            ] * 2
            assert cli("roll-back", export).status == 0
            assert settled(1) == old
            assert [api.post("/translate", **ASK | {"target": "fr"})[0] for api in apis] == [
                400
            ] * 2
        finally:
            stopped.set()
        for replies in (future.result() for future in asking):
            assert replies and all(reply in (old, new) for reply in replies)

        assert "It has: 1, 2" in cli("roll-back", export, "--to", 3).err


def test_a_version_that_arrives_late_or_damaged_is_shown_and_tried_again(built, tmp_path):
    run, export = (
        built("dvq") / "run",
        shutil.copytree(built("dvq") / "export", tmp_path / "export"),
    )
    source = shutil.copytree(export, tmp_path / "source")
    tfnmt.export(run, source)
    variables = "decoder-de/2/variables/variables.data-00000-of-00001"

    def behind(reason):
        status, ready = api.get("/ready")
        return status == 200 and reason in ready.get("error", "") and ready

    with gateway(export) as api:
        shutil.copy(source / "manifest.json", export)
        ready = eventually(lambda: behind("The export lacks"))
        assert (ready["status"], ready["version"], ready["wantedVersion"]) == ("behind", 1, 2)
        whole = (source / variables).read_bytes()
        (source / variables).write_bytes(whole[: len(whole) // 2])
        shutil.copytree(source, export, dirs_exist_ok=True)
        eventually(lambda: behind(f"{variables} is damaged"))
        assert api.metric("tfnmt_export_behind") == 1 < api.metric("tfnmt_export_load_failures")
        assert api.post("/translate", **ASK)[0] == 200
        (export / variables).write_bytes(whole)
        eventually(lambda: api.get("/ready")[1]["version"] == 2)
        assert api.get("/ready")[1]["status"] == "ok" and api.metric("tfnmt_export_behind") == 0

    # On TF Serving, the broken version must neither stay pinned nor unpin the one in service.
    tfnmt.roll_back(source)
    assert pinned(source)["decoder-de"] == [1]
    tfnmt.roll_back(source, 2)
    tfnmt.export(run, source)
    assert pinned(source)["decoder-de"] == [1, 3]


@pytest.mark.skipif(bool(REAL_SERVER), reason="holds up the stand-in's requests")
def test_an_outage_a_client_that_leaves_a_full_queue_and_sigterm(built):
    export, limits = built("dvq") / "export", ["--max-queue", 2, "--max-sentences", 2]
    with (
        model_server(export) as server,
        gateway(export, "--tf-serving", server.grpc, *limits) as api,
    ):
        expected = api.post("/translate", **ASK)
        assert expected[0] == 200
        server.stop()
        assert api.post("/translate", **ASK)[0] == 503
        eventually(lambda: api.get("/ready")[0] == 503)
        assert api.get("/health")[0] == 200
        server.start()
        eventually(lambda: api.get("/ready")[0] == 200)
        assert api.post("/translate", **ASK) == expected

        held, released = [], threading.Event()
        server.on_request = lambda *request: (held.append(request), released.wait())
        with ThreadPoolExecutor(5) as threads:
            pending = []
            try:
                for count in range(1, 4):  # one for each of the gateway's threads
                    pending.append(threads.submit(api.post, "/translate", **ASK))
                    eventually(lambda n=count: len(held) == n)
                with api.connect() as leaving:
                    body = json.dumps(ASK)
                    head = f"POST /translate HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
                    leaving.sendall(f"{head}\r\n{body}".encode())
                    eventually(lambda: api.metric("tfnmt_queue_sentences") == 1)
                eventually(lambda: api.metric("tfnmt_queue_sentences") == 0)
                assert api.metric('tfnmt_requests_total{route="/translate",status="499"}') == 1
                pending += [threads.submit(api.post, "/translate", **ASK) for _ in range(2)]
                eventually(lambda: api.metric("tfnmt_queue_sentences") == 2)
                assert api.post("/translate", **ASK)[0] == 429
                api.process.terminate()
                eventually(lambda: not api.listens())
            finally:
                released.set()
            assert [future.result() for future in pending] == [expected] * 5
        ended(api.process)
        assert "Not ready" in api.log.read_text() and ASK["q"] not in api.log.read_text()


def test_a_file_that_is_done_after_sigterm_is_not_promised(export):
    with model_server(export) as server, gateway(export, "--tf-serving", server.grpc) as api:
        eventually(lambda: api.get("/ready")[0] == 200)
        held, released = threading.Event(), threading.Event()
        server.on_request = lambda *_: (held.set(), released.wait())
        fields = {"file": ("a.txt", ASK["q"]), "source": ASK["source"], "target": ASK["target"]}
        with ThreadPoolExecutor(1) as threads:
            try:
                pending = threads.submit(api.request, "POST", "/translate_file", fields=fields)
                eventually(held.is_set)
                api.process.terminate()
                eventually(lambda: not api.listens())
            finally:
                released.set()
            assert pending.result()[0] == 503


def test_several_models_are_served_and_a_missing_pair_is_pivoted(built, tmp_path):
    """One translates between English and German, and the other from English into French."""
    with tarfile.open(ROOT / "tests/fixtures/marian.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    tfnmt.import_marian(tmp_path / "opus", tmp_path / "en-fr", source="en", target="fr")
    first, second = built("dvq") / "export", tmp_path / "en-fr"
    english = tfnmt.load(first).translate([UNSEEN[0].de], "de", "en")
    with gateway(first, second) as api:
        languages = {one["code"]: one for one in api.get("/languages")[1]}
        assert (languages["de"]["via"], languages["en"]["via"]) == ({"fr": "en"}, {})
        assert "fr" in languages["de"]["targets"] and not languages["fr"]["targets"]
        _, reply = api.post("/translate", q=UNSEEN[0].de, source="de", target="fr")
        assert [reply["translatedText"]] == tfnmt.load(second).translate(english, "en", "fr")
        assert api.post("/translate", q="Un homme.", source="fr", target="de")[0] == 400
        assert len(api.get("/ready")[1]["models"]) == 2
