"""Making the next batch while the device works on this one."""

from concurrent.futures import ThreadPoolExecutor

from tfnmt.training.data.batches import Batch, Batches
from tfnmt.training.data.tasks import Task


class Prefetcher:
    """`drawn` counts only the batches that were handed out, so a run resumes exactly."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self.drawn = batches, list(batches.drawn)
        self._thread = ThreadPoolExecutor(1)
        self._next = self._thread.submit(batches.draw)

    def draw(self) -> tuple[Task, Batch]:
        ready = self._next.result()
        self.drawn = list(self._batches.drawn)
        self._next = self._thread.submit(self._batches.draw)
        return ready
