import queue
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pytest

from tests.serving.servers import COMPOSE, eventually
from tfnmt.engines.batching import Work
from tfnmt.serving import downloads, scheduling
from tfnmt.serving.scheduling import MAX_COST, Scheduler, Ticket
from tfnmt.text.alignments import Alignment, by_words


@dataclass(frozen=True)
class Shouting:
    """A work whose tokens are characters. It notes its batches, and waits for a `permit`."""

    name: str = ""
    beam: int = 1
    batches: list = field(default_factory=list, compare=False)
    permit: threading.Semaphore | None = field(default=None, compare=False)

    def __call__(self, rows):
        self.batches.append(rows)
        if self.permit:
            self.permit.acquire()
        return [row.upper() for row in rows] if self.name != "failing" else 1 / 0


def run(scheduler, ticket, work, rows, batch_size=64):
    return scheduler.run(ticket, work, rows, list(map(len, rows)), batch_size)


class Rig:
    """Both of its threads are busy until `finish`."""

    def __init__(self, max_queue=1000):
        self.scheduler, self.threads = (
            Scheduler(max_queue, 4, lambda _: None),
            ThreadPoolExecutor(50),
        )
        self.holding = Shouting("holding", permit=threading.Semaphore(0))
        for count in (1, 2):
            self.threads.submit(run, self.scheduler, Ticket(""), self.holding, ["x"])
            eventually(lambda n=count: len(self.holding.batches) == n)

    def ask(self, ticket, work, rows, batch_size=64):
        before = self.scheduler.waiting
        future = self.threads.submit(run, self.scheduler, ticket, work, rows, batch_size)
        eventually(lambda: self.scheduler.waiting != before or future.done())
        return future

    def finish(self):
        """One thread does all the rest, so that the order is known."""
        self.holding.permit.release()
        eventually(lambda: not self.scheduler.waiting)
        self.holding.permit.release()
        self.scheduler.close()
        self.threads.shutdown()


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(scheduling, "_SMALL", 0)  # so the spare thread takes nothing


def test_jobs_that_wait_are_merged_by_their_work_and_fail_only_together(patient):
    rig, work = Rig(), Shouting()
    first, failing, second = (
        rig.ask(Ticket(client), one, rows)
        for client, one, rows in [
            ("a", work, ["a"]),
            ("b", Shouting("failing"), ["b"]),
            ("c", work, ["dd", "c"]),
        ]
    )
    rig.finish()
    assert (first.result(), second.result()) == (["A"], ["DD", "C"])
    assert isinstance(failing.exception(), ZeroDivisionError)
    assert work.batches == [["a", "c", "dd"]]


def test_sentences_of_like_length_share_a_batch_when_there_is_a_choice(patient):
    rig, work = Rig(), Shouting()
    for client, length in enumerate([20, 3, 22, 4, 2, 19]):
        rig.ask(Ticket(str(client)), work, ["x" * length], batch_size=3)
    rig.finish()
    assert [sorted(map(len, batch)) for batch in work.batches] == [[19, 20, 22], [2, 3, 4]]


def test_one_request_is_divided_among_the_threads(patient):
    rig, work = Rig(), Shouting()
    rig.ask(Ticket("a"), work, ["x" * length for length in range(30, 0, -1)])
    rig.finish()
    assert [(len(batch[0]), len(batch[-1])) for batch in work.batches] == [(1, 16), (17, 30)]


def test_clients_take_turns_and_so_do_the_requests_of_each(patient):
    rig, batches = Rig(), []
    for client, name in ("a1", "a2", "b3"):
        rig.ask(Ticket(client), Shouting(name, batches=batches), [name] * 32, batch_size=16)
    rig.finish()
    assert [batch[0] for batch in batches] == list("132312")


def test_batches_are_bounded_by_tokens_and_beam_and_short_rows_keep_apart(patient):
    rig, work = Rig(), Shouting(beam=16)
    rig.ask(Ticket("a"), work, ["x" * 200] * 5)
    rig.ask(Ticket("b"), work, ["y"])
    rig.finish()
    assert [len(batch) for batch in work.batches] == [2, 1, 2, 1] and work.batches[1] == ["y"]
    assert 2 * 200 * 16 <= MAX_COST < 3 * 200 * 16


def test_a_small_job_is_served_while_every_thread_is_busy():
    rig = Rig()
    large = rig.ask(Ticket("a"), Shouting("large"), ["x" * 100] * 100)
    assert rig.ask(Ticket("b"), Shouting(), ["short"]).result(60) == ["SHORT"]
    assert not large.done()
    rig.finish()


def test_the_work_of_a_client_that_left_is_dropped(patient):
    rig, work, ticket = Rig(), Shouting(), Ticket("a")
    abandoned = rig.ask(ticket, work, ["x"] * 100)
    rig.scheduler.cancel(ticket)
    assert isinstance(abandoned.exception(), CancelledError) and rig.scheduler.waiting == 0
    rig.finish()
    assert work.batches == []


def test_a_client_that_fills_the_queue_keeps_no_other_out(patient):
    rig, work = Rig(max_queue=8), Shouting()
    answers = [rig.ask(Ticket(client), work, ["x"] * 4) for client in "aaabcd"]
    rig.finish()
    refused = [isinstance(answer.exception(), queue.Full) for answer in answers]
    assert refused == [False, False, True, False, False, True]


def test_a_thread_waits_for_its_share_of_the_recent_load_and_no_more(monkeypatch, patient):
    monkeypatch.setattr(scheduling, "_LONGEST_WAIT", 600)
    scheduler, work = Scheduler(100, 100, lambda _: None), Shouting()
    for rows in (["a"], ["b"], ["d"] * 8):
        run(scheduler, Ticket(""), work, rows)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda row: run(scheduler, Ticket(""), work, [row]), "efgh"))
    scheduler.close()
    assert list(map(len, work.batches)) == [1, 1, 8, 4]


def test_one_request_has_the_floor_until_it_waits_and_none_waits_for_it_for_ever(patient):
    scheduler, floor = Scheduler(100, 100, lambda _: None), Ticket._floor
    work = Work(lambda rows: [floor.acquire(timeout=60) and not floor.release()])
    with (first := Ticket("a")):
        with Ticket("b"):
            pass
        assert floor.locked()
        assert run(scheduler, first, work, ["x"]) == [True]
        assert floor.locked()
    scheduler.close()
    assert not floor.locked()


def test_a_download_is_forgotten_when_it_is_old_or_room_is_needed(monkeypatch):
    monkeypatch.setattr(downloads, "_MOST_BYTES", 5)
    store = downloads.Downloads()
    first, second = store.add("a.txt", b"123"), store.add("a.txt", b"456")
    assert (store.get(first), store.get(second).content, len(second)) == (None, b"456", 32)
    monkeypatch.setattr(downloads, "LIFE", -1)
    assert store.get(second) is None


def test_an_alignment_by_words():
    source, target = (
        ["@de", "▁Ein", "▁H", "<0xC3>", "<0xBC>", "t", "</s>"],
        ["a", "h@@", "at", "</s>"],
    )
    weights = np.arange(28.0).reshape(4, 7)
    words = by_words(Alignment("a hat", source, target, weights))
    assert (words.source_pieces, words.target_pieces) == (["Ein", "Hüt"], ["a", "hat"])
    assert words.weights.tolist() == [[1, 14], [11.5, 56]]


def test_compose_publishes_the_gateway_alone_and_on_loopback():
    ports = {name: service.get("ports") for name, service in COMPOSE["services"].items()}
    assert ports["tf-serving"] is None
    assert [port.startswith("${TFNMT_HOST:-127.0.0.1}:") for port in ports["gateway"]] == [True]
