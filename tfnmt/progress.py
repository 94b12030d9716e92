"""How far a long piece of work has come, as a line in the log now and then."""

import logging
import time
from datetime import timedelta

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10


class Meter:
    """Work that ends within a few seconds logs nothing."""

    def __init__(self, title: str, total: int) -> None:
        self._title, self._total, self._done = title, total, 0
        self._began = self._last_line = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if not 0 < self._done < self._total or now - self._last_line < _SECONDS_BETWEEN_LINES:
            return
        self._last_line = now
        left = timedelta(seconds=round((now - self._began) * (self._total / self._done - 1)))
        log.info("%s: %s of %s, %s left", self._title, f"{self._done:,}", f"{self._total:,}", left)
