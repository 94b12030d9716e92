"""Merging the sentences of concurrent requests into batches."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from tfnmt.runtime import THREADS

MAX_BATCH = 64
# A search of one sentence costs a good part of what one of 16 does, so a few ms of waiting pay.
_WORTHWHILE, _PAUSE, _LONGEST_WAIT = 16, 0.005, 0.03

# From sentences to a result for each. Requests share a batch if their work is equal.
Work = Callable[[list[str]], Sequence[Any]]


class _Job(NamedTuple):
    work: Work
    sentences: list[str]
    results: Future[Sequence[Any]]


class Batcher:
    """A free thread waits while jobs keep coming, and then takes the oldest with all that can
    share its batch."""

    def __init__(self, max_queue: int, on_batch: Callable[[int], None]) -> None:
        self._max_queue, self._on_batch = max_queue, on_batch
        self._jobs: list[_Job] = []
        self._change = threading.Condition()
        self._gathering = threading.Lock()  # so that two threads do not halve a batch
        self._closed = False
        self.waiting = 0  # sentences
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(THREADS)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Work, sentences: list[str]) -> list[Future[Sequence[Any]]]:
        """The results come in parts, in order. Raises `queue.Full` without taking any."""
        starts = range(0, len(sentences), MAX_BATCH)
        jobs = [_Job(work, sentences[start : start + MAX_BATCH], Future()) for start in starts]
        with self._change:
            if self.waiting + len(sentences) > self._max_queue:
                raise queue.Full
            self._jobs += jobs
            self.waiting += len(sentences)
            self._change.notify()
        return [job.results for job in jobs]

    def close(self) -> None:
        """Returns when the jobs that were submitted are done."""
        with self._change:
            self._closed = True
            self._change.notify_all()
        for thread in self._threads:
            thread.join()

    def _take(self) -> list[_Job]:
        with self._gathering, self._change:
            self._change.wait_for(lambda: self._jobs or self._closed)
            deadline = time.monotonic() + _LONGEST_WAIT
            while self.waiting < _WORTHWHILE and time.monotonic() < deadline:
                if not self._change.wait(_PAUSE):
                    break
            taken, left, room = [], [], MAX_BATCH
            for job in self._jobs:
                if job.work == self._jobs[0].work and len(job.sentences) <= room:
                    taken.append(job)
                    room -= len(job.sentences)
                else:
                    left.append(job)
            self._jobs = left
            self.waiting -= MAX_BATCH - room
        return taken

    def _run(self, jobs: list[_Job]) -> None:
        sentences = [sentence for job in jobs for sentence in job.sentences]
        self._on_batch(len(sentences))
        try:
            results = iter(jobs[0].work(sentences))
        except Exception as error:
            for job in jobs:
                job.results.set_exception(error)
            return
        for job in jobs:
            job.results.set_result([next(results) for _ in job.sentences])

    def _serve_one(self) -> bool:
        """False once closed. A function of its own, so that an idle thread holds no old model."""
        jobs = self._take()
        if wanted := [job for job in jobs if job.results.set_running_or_notify_cancel()]:
            self._run(wanted)
        return bool(jobs)

    def _serve(self) -> None:
        while self._serve_one():
            pass
