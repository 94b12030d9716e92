"""A gateway while its export changes, its server fails, and it is told to stop."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import tfnmt
from tests.helpers import UNSEEN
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

        (export / "decoder-fr/2/saved_model.pb").write_bytes(b"damaged")
        server.stop()
        tfnmt.roll_back(export, 2)
        eventually(lambda: "Staying with version 1" in own.log.read_text())
        assert own.post("/translate", **ask) == old
        assert "It has: 1, 2" in cli("roll-back", export, "--to", 3).err


@pytest.mark.skipif(bool(REAL_SERVER), reason="holds up the stand-in's requests")
def test_an_outage_a_full_queue_and_sigterm(built):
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
        with ThreadPoolExecutor(4) as threads:
            pending = []
            try:
                for count in range(1, 5):  # two at the server, and two in the queue
                    pending.append(threads.submit(api.post, "/translate", **ASK))
                    eventually(lambda n=count: len(held) + api.metric("tfnmt_queue_sentences") == n)
                assert api.post("/translate", **ASK)[0] == 429
                api.process.terminate()
                eventually(lambda: not api.listens())
            finally:
                released.set()
            assert [future.result() for future in pending] == [expected] * 4
        ended(api.process)
        assert "Not ready" in api.log.read_text() and ASK["q"] not in api.log.read_text()
