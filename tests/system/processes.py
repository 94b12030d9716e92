"""Real `tfnmt` processes, to be stopped and starved."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

_PATIENCE = 300  # seconds; only a hang takes so long


@contextmanager
def started(log, *arguments, file_limit=None, **environment):
    """With `file_limit`, writing fails once a file has that many bytes, as on a full disk."""
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({file_limit},) * 2); "
    program = limit * bool(file_limit) + "from tfnmt.cli import main; main()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stderr=output, env=os.environ | environment) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def finished(log, *arguments, **options):
    """The exit status and the log."""
    with started(log, *arguments, **options) as process:
        return process.wait(_PATIENCE), log.read_text()


def ended(process):
    return process.wait(_PATIENCE)


def wait_until(condition, *processes):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert all(process.poll() is None for process in processes), "a process ended early"
        assert time.monotonic() < deadline
        time.sleep(0.001)
