"""The `tfnmt` and `tfnmt-train` programs. They parse and print; `tfnmt`'s functions do the work."""

import atexit
import gc
import io
import logging
import os
import sys

import typer

from tfnmt.cli import commands
from tfnmt.errors import TfnmtError, WorkerLost
from tfnmt.runtime import collect_cycles_later, is_still_working

_INTERRUPTED = 130


class _StandardError(logging.Handler):
    """Looks the stream up for each line, since a progress bar replaces it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def _app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _run(app: typer.Typer) -> None:
    collect_cycles_later()
    atexit.register(gc.freeze)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR)
    log = logging.getLogger("tfnmt")
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        app()
    except SystemExit as stop:
        if stop.code == _INTERRUPTED and is_still_working():  # which Python would wait for
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
    except WorkerLost as error:
        log.warning("%s Starting again from the newest checkpoint.", error)
        sys.stderr.flush()
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    except (TfnmtError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def main() -> None:
    app = _app()
    app.callback()(commands.program)
    for command in commands.ALL:
        app.command()(command)
    _run(app)


def train_main() -> None:
    app = _app()
    app.command()(commands.train)
    _run(app)
