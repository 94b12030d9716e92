"""A run's own copy of what training logs."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from tfnmt.errors import TfnmtError

LOG = "train.log"


class RunLog(logging.Handler):
    """Holds lines back until `begin`, so that a refused call leaves the folder as it was."""

    def __init__(self, run: Path, usual: logging.Logger) -> None:
        super().__init__()
        self.setFormatter(
            logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
        )
        self._path, self._usual = run / LOG, usual
        self._pending, self._begun = list[str](), False

    def emit(self, record: logging.LogRecord) -> None:
        self.write(record)
        if record.levelno >= self._usual.getEffectiveLevel():
            self._usual.callHandlers(record)

    def write(self, record: logging.LogRecord) -> None:
        self._pending.append(self.format(record) + "\n")
        if self._begun:
            self.begin()

    def begin(self) -> None:
        self._begun = True
        # A full disk is for the checkpoints to report.
        with contextlib.suppress(OSError), self._path.open("a", encoding="utf-8") as file:
            file.writelines(self._pending)
        self._pending = []


@contextlib.contextmanager
def keeping_a_log(run: Path) -> Iterator[RunLog]:
    """The file gets every level. The caller's own handlers get what they would have got."""
    logger, usual = logging.getLogger("tfnmt"), logging.Logger("tfnmt")
    before = logger.level, logger.handlers, logger.propagate
    usual.level, usual.handlers, usual.propagate = before
    usual.parent = logger.parent
    handler = RunLog(run, usual)
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.DEBUG)
    try:
        yield handler
    except TfnmtError as error:
        handler.write(logging.makeLogRecord({"levelname": "ERROR", "msg": str(error)}))
        raise
    finally:
        level, logger.handlers, logger.propagate = before
        logger.setLevel(level)
