import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfnmt
from tests.helpers import PHRASES, UNSEEN
from tests.serving.servers import REAL_SERVER, free_port, model_server
from tfnmt import TfnmtError, Unavailable
from tfnmt.engines.grpc_transport import Grpc

EN = [*(phrase.en for phrase in UNSEEN[:5]), "", "A “hat” <b>日本</b>\t\\."]
DE = [*(phrase.de for phrase in UNSEEN[:5]), "", "Ein Hut."]
PROTOCOLS = pytest.mark.parametrize("protocol", ["grpc", "rest"])
stand_in_only = pytest.mark.skipif(bool(REAL_SERVER), reason="looks inside the stand-in")


@pytest.fixture(scope="module")
def served(built):
    with ExitStack() as stack:
        servers = {}

        def serve(name):
            export = built(name) / "export"
            if name not in servers:
                servers[name] = stack.enter_context(model_server(export))
            return export, servers[name]

        yield serve


@pytest.fixture
def watch(monkeypatch):
    def requests_to(server):
        seen = []
        monkeypatch.setattr(server, "on_request", lambda *request: seen.append(request))
        return seen

    return requests_to


@PROTOCOLS
@pytest.mark.parametrize("system", ["transformer", "dvq", "shared"])
def test_a_server_gives_what_the_run_gives(served, system, protocol):
    export, server = served(system)
    remote, local = (
        tfnmt.connect(export, getattr(server, protocol)),
        tfnmt.load(export.parent / "run"),
    )
    assert remote.translate(EN, "en", "de") == local.translate(EN, "en", "de")
    for ours, theirs in zip(
        *(m.search(EN, "en", "de", n_best=3) for m in (remote, local)), strict=True
    ):
        assert [one.text for one in ours] == [one.text for one in theirs]
    assert_allclose(*(m.score(EN, DE, "en", "de") for m in (remote, local)), atol=1e-3)
    assert_allclose(remote.embed(EN, "en"), local.embed(EN, "en"), atol=1e-4)
    for ours, theirs in zip(*(m.align(EN, "en", "de") for m in (remote, local)), strict=True):
        assert ours[:3] == theirs[:3]
        assert_allclose(ours.weights, theirs.weights, atol=1e-4)


@stand_in_only
@PROTOCOLS
def test_one_encoding_serves_many_targets_and_codes_replace_states(served, watch, protocol):
    export, server = served("dvq")
    seen, remote = watch(server), tfnmt.connect(export, getattr(server, protocol))
    remote.translate_many(EN[:1], "en", ["de", "EN"])  # fetches the habits
    seen.clear()
    found = remote.translate_many(EN, "en", ["de", "EN"])
    seen = [call for call in seen if call[1] != "pieces"][:3]  # repairs may follow
    assert [model for model, *_ in seen] == ["encoder-en", "decoder-de", "decoder-en"]
    assert [set(inputs) for *_, inputs in seen[1:]] == [{"codes", "lengths", "space", "beam"}] * 2
    assert [signature for _, signature, _ in seen] == ["codes", *["search_codes"] * 2]
    assert found == {code: remote.translate(EN, "en", code) for code in ("de", "EN")}


@stand_in_only
@PROTOCOLS
def test_requests_that_the_server_merges_get_what_they_get_alone(served, model, protocol):
    export, server = served("transformer")
    remote, sentences = (
        tfnmt.connect(export, getattr(server, protocol)),
        ["A hat.", " ".join(EN[:2])],
    )
    remote.translate(sentences, "en", "de")  # fetches the habits
    decoder, window = server.models["decoder-de", 1], server.batching.batch_timeout_micros
    before, usual, window.value = decoder.merged, window.value, 500_000
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(lambda one: remote.translate([one], "en", "de")[0], sentences))
    window.value = usual
    assert decoder.merged == before + 1
    assert found == [model.translate([one], "en", "de")[0] for one in sentences]


def test_large_batches_are_split_and_large_replies_arrive(served, model):
    export, server = served("transformer")
    lines = [phrase.en for phrase in PHRASES[:300]]
    found = tfnmt.connect(export, server.grpc).embed(lines, "en", batch_size=1000)
    assert_allclose(found, model.embed(lines, "en"), atol=1e-4)
    inputs = {"text": ["man " * 300] * 128}
    states = Grpc(server.grpc).predict("encoder-en", 1, "serving_default", inputs, 60)["states"]
    assert states.nbytes > 4 * 2**20 and states.dtype == np.float32


def test_encoders_and_decoders_on_different_servers_with_the_manifest_alone(built, tmp_path):
    export = built("dvq") / "export"
    shutil.copy(export / "manifest.json", tmp_path)
    with model_server(export, "encoders.config") as a, model_server(export, "decoders.config") as b:
        found = tfnmt.connect(tmp_path, a.grpc, decoders_at=b.rest).translate(EN, "en", "de")
        with pytest.raises(Unavailable, match="decoder-de"):
            tfnmt.connect(tmp_path, a.grpc, retries=0).translate(EN, "en", "de")
    assert found == tfnmt.load(export).translate(EN, "en", "de")


@stand_in_only
@PROTOCOLS
def test_retries_are_bounded_and_a_call_has_a_deadline(served, monkeypatch, protocol):
    export, server = served("transformer")
    address, real, attempts = getattr(server, protocol), server.model, []

    def absent_twice(name, version):
        attempts.append(name)
        return real(name if attempts[2:] else "absent", version)

    with monkeypatch.context() as patch:
        patch.setattr(server, "model", absent_twice)
        assert tfnmt.connect(export, address).embed(EN, "en").any()
        attempts.clear()
        with pytest.raises(Unavailable, match="not found"):
            tfnmt.connect(export, address, retries=1).embed(EN, "en")
    assert len(attempts) == 2

    released = threading.Event()
    monkeypatch.setattr(server, "on_request", lambda *_: released.wait())
    with pytest.raises(Unavailable, match=r"Deadline|timed out"):
        tfnmt.connect(export, address, timeout=0.2).embed(EN, "en")
    released.set()


def test_mistakes_in_connecting(export, run):
    for address in (f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"):
        with pytest.raises(Unavailable, match="refused"):
            tfnmt.connect(export, address).translate(EN, "en", "de")
    for address in ("", "localhost", "ftp://localhost:1", "localhost:port"):
        with pytest.raises(TfnmtError, match="not a server's address"):
            tfnmt.connect(export, address)
    with pytest.raises(TfnmtError, match="is not an export"):
        tfnmt.connect(run, "127.0.0.1:1")
