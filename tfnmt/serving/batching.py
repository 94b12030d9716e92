"""Merging the sentences of concurrent requests into batches."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from tfnmt.runtime import THREADS

MAX_BATCH = 64
# A search of one sentence costs a quarter of what one of 16 does, so waiting for company pays.
_LONGEST_WAIT = 0.03
_REMEMBERED = 4  # batches, whose load tells how many sentences to wait for

# From sentences to a result for each. Requests share a batch if their work is equal.
Work = Callable[[Sequence[Any]], Sequence[Any]]


class _Job(NamedTuple):
    work: Work
    sentences: Sequence[Any]
    results: Future[Sequence[Any]]


class Batcher:
    """A free thread waits for its share of the recent load, and then takes the oldest job with all
    that can share its batch. So a lone client does not wait, and many fill even batches."""

    def __init__(self, max_queue: int, on_batch: Callable[[int], None]) -> None:
        self._max_queue, self._on_batch = max_queue, on_batch
        self._jobs: list[_Job] = []
        self._change = threading.Condition()
        self._gathering = threading.Lock()  # so that two threads do not halve a batch
        self._closed = False
        self.waiting, self._running = 0, 0  # sentences
        self._peaks = deque([0], _REMEMBERED)  # of their sum, from one batch to the next
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(THREADS)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Work, sentences: Sequence[Any]) -> list[Future[Sequence[Any]]]:
        """The results come in parts, in order. Raises `queue.Full` without taking any."""
        starts = range(0, len(sentences), MAX_BATCH)
        jobs = [_Job(work, sentences[start : start + MAX_BATCH], Future()) for start in starts]
        with self._change:
            if self.waiting + len(sentences) > self._max_queue:
                raise queue.Full
            self._jobs += jobs
            self.waiting += len(sentences)
            self._peaks[-1] = max(self._peaks[-1], self.waiting + self._running)
            self._change.notify()
        return [job.results for job in jobs]

    def close(self) -> None:
        """Returns when the jobs that were submitted are done."""
        with self._change:
            self._closed = True
            self._change.notify_all()
        for thread in self._threads:
            thread.join()

    def _has_share(self) -> bool:
        load = max(self._peaks)
        return self._closed or self.waiting >= min(load / THREADS, load - self._running, MAX_BATCH)

    def _take(self) -> list[_Job]:
        with self._gathering, self._change:
            self._change.wait_for(lambda: self._jobs or self._closed)
            self._change.wait_for(self._has_share, _LONGEST_WAIT)
            taken, left, room = [], [], MAX_BATCH
            for job in self._jobs:
                if job.work == self._jobs[0].work and len(job.sentences) <= room:
                    taken.append(job)
                    room -= len(job.sentences)
                else:
                    left.append(job)
            self._jobs = left
            self.waiting -= MAX_BATCH - room
            self._running += MAX_BATCH - room
            self._peaks.append(0)
        return taken

    def _run(self, jobs: list[_Job]) -> Iterator[Any] | Exception:
        sentences = [sentence for job in jobs for sentence in job.sentences]
        if not sentences:
            return iter(())
        self._on_batch(len(sentences))
        try:
            return iter(jobs[0].work(sentences))
        except Exception as error:
            return error

    def _serve_one(self) -> bool:
        """False once closed. A function of its own, so that an idle thread holds no old model."""
        jobs = self._take()
        wanted = [job for job in jobs if job.results.set_running_or_notify_cancel()]
        results = self._run(wanted)
        with self._change:  # before the answers, or a client's next request would count twice
            self._running -= sum(len(job.sentences) for job in jobs)
        for job in wanted:
            if isinstance(results, Exception):
                job.results.set_exception(results)
            else:
                job.results.set_result([next(results) for _ in job.sentences])
        return bool(jobs)

    def _serve(self) -> None:
        while self._serve_one():
            pass
