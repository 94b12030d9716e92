import queue
import threading
from concurrent.futures import wait

import pytest

from tests.serving.servers import COMPOSE
from tfnmt.serving.batching import MAX_BATCH, Batcher


def test_jobs_that_wait_are_merged_by_their_work_and_fail_only_together():
    sizes, released, busy = [], threading.Event(), threading.Semaphore(0)

    def blocking(sentences):
        busy.release()
        released.wait()
        return sentences

    def upper(sentences):
        return list(map(str.upper, sentences))

    batcher = Batcher(MAX_BATCH + 5, sizes.append)
    for _ in range(2):
        batcher.submit(blocking, ["x"])
        busy.acquire()
    (first,) = batcher.submit(upper, ["a"])
    (failing,) = batcher.submit(lambda sentences: 1 / 0, ["b"])
    (second,) = batcher.submit(upper, ["c", "d"])
    long = batcher.submit(upper, ["e"] * (MAX_BATCH + 1))
    with pytest.raises(queue.Full):
        batcher.submit(upper, ["f"])
    released.set()
    batcher.close()
    assert (first.result(), second.result()) == (["A"], ["C", "D"])
    assert [text for part in long for text in part.result()] == ["E"] * (MAX_BATCH + 1)
    assert isinstance(failing.exception(), ZeroDivisionError)
    assert sorted(sizes) == [1, 1, 1, 4, MAX_BATCH] and batcher.waiting == 0


def test_a_thread_waits_for_its_share_of_the_recent_load_and_no_more(monkeypatch):
    monkeypatch.setattr("tfnmt.serving.batching._LONGEST_WAIT", 600)
    sizes = []
    batcher = Batcher(100, sizes.append)
    for sentences in (["a"], ["b"], ["c"], ["d"] * 8):
        assert batcher.submit(list, sentences)[0].result(30) == sentences
    parts = [batcher.submit(list, ["e"])[0] for _ in range(3)]
    assert not wait(parts, 0.05).done
    assert batcher.submit(list, ["f"])[0].result(30) == ["f"]
    batcher.submit(list, ["g"] * 4)[0].result(30)
    assert sizes == [1, 1, 1, 8, 4, 4]
    batcher.submit(list, ["h"])
    batcher.close()
    assert sizes[6:] == [1]


def test_compose_publishes_the_gateway_alone_and_on_loopback():
    ports = {name: service.get("ports") for name, service in COMPOSE["services"].items()}
    assert ports["tf-serving"] is None
    assert [port.startswith("${TFNMT_HOST:-127.0.0.1}:") for port in ports["gateway"]] == [True]
