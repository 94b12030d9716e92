"""Serving clients in turn, and merging the sentences of their requests into batches."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from tfnmt.engines.batching import FEWEST_SHARED, Batch, Work
from tfnmt.runtime import chains

MAX_COST = 8192  # half of what a lone caller's batch may have, since others wait for it
_LONG = 64  # tokens. A shorter sentence never waits in one batch with a longer one.
# A search of one sentence costs a quarter of what one of 16 does, so waiting for company pays.
_LONGEST_WAIT = 0.03
_REMEMBERED = 4  # batches, whose load tells how many sentences to wait for
# A batch cannot be interrupted. So a spare thread takes a small job that has waited this long.
_SMALL, _PATIENCE = 1024, 0.25
_WAIT_FOR_THE_FLOOR = 0.05  # at most, since the text of a large request takes seconds


class Ticket:
    """One request of a client. Within `with`, it has the floor, except while its rows wait.

    A batch's requests all wake at once. If they then shared Python, which changes threads at each
    match of a pattern, that would cost several times their work. A request that has waited for the
    floor in vain does not ask again, so a large request holds it up only once.
    """

    _floor = threading.Lock()

    def __init__(self, client: str) -> None:
        self.client, self.gone, self._has_floor = client, False, False

    def __enter__(self) -> None:
        self._has_floor = self._floor.acquire(timeout=_WAIT_FOR_THE_FLOOR)

    def __exit__(self, *_: object) -> None:
        if self._has_floor:
            self._has_floor = False
            self._floor.release()

    def wait_for(self, event: threading.Event) -> None:
        had_floor = self._has_floor
        self.__exit__()
        event.wait()
        if had_floor:
            self.__enter__()


class _Job:
    """A request's rows for one work. They wait in the order of their lengths."""

    def __init__(
        self, ticket: Ticket, work: Work, rows: Sequence[Any], tokens: list[int], batch_size: int
    ) -> None:
        self.ticket, self.work, self.rows = ticket, work, rows
        self.tokens, self.batch_size = tokens, batch_size
        self.waiting = deque(sorted(range(len(rows)), key=self.tokens.__getitem__))
        self.results: dict[int, Any] = {}
        self.error: BaseException | None = None
        self.done, self.since = threading.Event(), time.monotonic()

    @property
    def next_length(self) -> int:
        return self.tokens[self.waiting[0]]

    @property
    def is_small(self) -> bool:
        return len(self.rows) * max(self.tokens) * self.work.beam <= _SMALL


Taken = list[tuple[_Job, int]]  # each row of a batch


class Scheduler:
    """Clients take turns, and so do the requests of each. One with equal work may ride along.

    A free thread waits for its share of the recent load. So a lone client does not wait, and many
    fill even batches.
    """

    def __init__(self, max_queue: int, max_rows: int, on_batch: Callable[[int], None]) -> None:
        self._max_queue, self._max_rows, self._on_batch = max_queue, max_rows, on_batch
        self._jobs: dict[str, deque[_Job]] = {}  # by client; the next to be served come first
        self._change = threading.Condition()
        self._gathering = threading.Lock()  # so that two threads do not halve a batch
        self._closed = False
        self.waiting, self._running = 0, 0  # sentences
        self._peaks = deque([0], _REMEMBERED)  # of their sum, from one batch to the next
        takers = [self._take_in_turn] * chains() + [self._take_what_is_overdue]
        self._threads = [
            threading.Thread(target=self._serve, args=[take], daemon=True) for take in takers
        ]
        for thread in self._threads:
            thread.start()

    def run(
        self, ticket: Ticket, work: Work, rows: Sequence[Any], tokens: list[int], batch_size: int
    ) -> list[Any]:
        """Waits for the results. Raises `queue.Full`, or `CancelledError` if the client is gone."""
        if not rows:
            return []
        job = _Job(ticket, work, rows, tokens, batch_size)
        with self._change:
            if ticket.gone:
                raise CancelledError
            if not self._has_room(job):
                raise queue.Full
            self._jobs.setdefault(ticket.client, deque()).append(job)
            self.waiting += len(rows)
            self._peaks[-1] = max(self._peaks[-1], self.waiting + self._running)
            self._change.notify_all()
        ticket.wait_for(job.done)
        if job.error:
            raise job.error
        return [job.results[index] for index in range(len(rows))]

    def cancel(self, ticket: Ticket) -> None:
        with self._change:
            ticket.gone = True
            for job in [job for job in self._every_job() if job.ticket is ticket]:
                self._fail(job, CancelledError())

    def close(self) -> None:
        """Returns when the jobs that were submitted are done."""
        with self._change:
            self._closed = True
            self._change.notify_all()
        for thread in self._threads:
            thread.join()

    def _has_room(self, job: _Job) -> bool:
        """When others have filled the queue, a client still has room for one full request."""
        own = sum(len(one.waiting) for one in self._jobs.get(job.ticket.client, ()))
        modest = own + len(job.rows) <= self._max_rows
        return self.waiting + len(job.rows) <= self._max_queue * (2 if modest else 1)

    def _every_job(self) -> list[_Job]:
        return [job for jobs in self._jobs.values() for job in jobs]

    def _remove(self, job: _Job) -> None:
        jobs = self._jobs[job.ticket.client]
        jobs.remove(job)
        if not jobs:
            del self._jobs[job.ticket.client]

    def _fail(self, job: _Job, error: BaseException) -> None:
        if job.waiting:
            self.waiting -= len(job.waiting)
            job.waiting.clear()
            self._remove(job)
        job.error = error
        job.done.set()

    def _batch_of(self, first: _Job, others: list[_Job]) -> Taken:
        """Of the others with its work, those that are nearest in length ride along."""
        share = math.ceil(max(*self._peaks, len(first.rows)) / chains())
        most_rows = min(max(share, FEWEST_SHARED), first.batch_size)
        batch, length = Batch(first.work.beam, most_rows, MAX_COST), first.next_length
        riders = [job for job in others if job is not first and job.work == first.work]
        riders.sort(key=lambda job: abs(job.next_length - length))
        for job in (first, *riders):
            while job.waiting:
                alike = (job.next_length > _LONG) == (length > _LONG)
                if not (alike and batch.add((job, job.waiting[0]), job.next_length)):
                    break
                job.waiting.popleft()
            if not job.waiting:
                self._remove(job)
        self.waiting -= len(batch.rows)
        self._running += len(batch.rows)
        return batch.rows

    def _has_share(self) -> bool:
        load = max(self._peaks)
        full = next((jobs[0].batch_size for jobs in self._jobs.values()), load)
        return self._closed or self.waiting >= min(load / chains(), load - self._running, full)

    def _take_in_turn(self) -> Taken:
        with self._gathering, self._change:
            while not (self._closed and not self._jobs):
                self._change.wait_for(lambda: self._jobs or self._closed)
                self._change.wait_for(self._has_share, _LONGEST_WAIT)
                if self._jobs:
                    every, client = self._every_job(), next(iter(self._jobs))
                    self._jobs[client] = self._jobs.pop(client)  # to the back
                    self._jobs[client].rotate(-1)
                    self._peaks.append(0)
                    return self._batch_of(every[0], every)
        return []

    def _take_what_is_overdue(self) -> Taken:
        while not self._closed:
            with self._change:
                self._change.wait_for(lambda: self._jobs or self._closed)
                latest = time.monotonic() - _PATIENCE
                overdue = [job for job in self._every_job() if job.since < latest and job.is_small]
                if overdue:
                    return self._batch_of(overdue[0], overdue)
            time.sleep(_PATIENCE / 5)
        return []

    def _serve_one(self, taken: Taken) -> bool:
        """False once closed. A function of its own, so that an idle thread holds no old model."""
        if not taken:
            return False
        self._on_batch(len(taken))
        results: Sequence[Any] = []
        failure = None
        try:
            results = taken[0][0].work([job.rows[index] for job, index in taken])
        except Exception as error:
            failure = error
        with self._change:
            self._running -= len(taken)  # before the answers, or a next request would count twice
            for place, (job, index) in enumerate(taken):
                if failure:
                    self._fail(job, failure)
                    continue
                job.results[index] = results[place]
                if len(job.results) == len(job.rows):
                    job.done.set()
        return True

    def _serve(self, take: Callable[[], Taken]) -> None:
        while self._serve_one(take()):
            pass
