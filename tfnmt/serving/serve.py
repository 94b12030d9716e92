"""`tfnmt.serve`."""

import logging
import re
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from tfnmt.engines.tf_serving import TIMEOUT, Servers
from tfnmt.errors import TfnmtError
from tfnmt.formats.glossaries import Glossaries
from tfnmt.runtime import collect_cycles_later, require
from tfnmt.serving.deployment import POLL_SECONDS, Deployment
from tfnmt.serving.scheduling import Scheduler
from tfnmt.serving.suggestions import Suggestions
from tfnmt.text.detection import detector_of
from tfnmt.translation.memory import Memory, Paths

log = logging.getLogger(__name__)


_MOST_READ_AHEAD = 30  # directions of a memory; with more, each is read at its first request
_ORIGIN = re.compile(r"\*|[A-Za-z][\w+.-]*://[^/\s]+/?")


def _keep_doing(chores: list[Callable[[], None]], stopped: threading.Event) -> None:
    while True:
        for chore in chores:
            chore()
        if stopped.wait(POLL_SECONDS):
            return


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise TfnmtError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    export: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    port: int = 5000,
    host: str = "127.0.0.1",
    tf_serving: str | None = None,
    decoders_at: str | None = None,
    api_key: str | None = None,
    timeout: float = TIMEOUT,
    max_body: int = 2**18,
    max_sentences: int = 256,
    max_queue: int = 2048,
    max_file: int = 2**20,
    read_timeout: float = 30.0,
    cors_origins: Sequence[str] = (),
    memory: Paths = (),
    glossary: str | PathLike[str] | None = None,
    suggestions: str | PathLike[str] | None = None,
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl-C, and follow the export as it changes.

    `export` is an export, a run or `hf://NAME`, or a list of these. A pair that none of them has
    goes through another language, by choice English.

    The models run in this process, unless `tf_serving` is a server's address; that, `decoders_at`
    and `timeout` are as for `connect`. A request may hold `max_body` bytes and `max_sentences`
    sentences, a file `max_file` bytes, and `max_queue` sentences may wait. A request must arrive
    within `read_timeout` seconds. Web pages of `cors_origins` may call the gateway.

    `memory` and `glossary` serve every request. With `suggestions`, clients may send corrections,
    which are added to that file.
    """
    require("serve")
    import uvicorn

    from tfnmt.serving.app import create_app
    from tfnmt.serving.connections import impatient_protocol
    from tfnmt.serving.metrics import Metrics
    from tfnmt.serving.service import Knowledge, Limits, Service

    if decoders_at and not tf_serving:
        raise TfnmtError("--decoders-at needs --tf-serving, for the encoders.")
    if max_queue < max_sentences:
        raise TfnmtError(f"--max-queue must be at least --max-sentences, which is {max_sentences}.")
    for origin in cors_origins:
        if not _ORIGIN.fullmatch(origin):
            raise TfnmtError(f"{origin!r} is no origin such as https://example.org, and not *.")
    models = [export] if isinstance(export, str | PathLike) else list(export)
    if not models or (tf_serving and models[1:]):
        raise TfnmtError("Name one or more models or, with --tf-serving, exactly one export.")
    servers = Servers(tf_serving, decoders_at, timeout) if tf_serving else None
    known = Memory(memory) if memory or suggestions else None
    knowledge = Knowledge(
        known,
        Glossaries(glossary) if glossary else None,
        Suggestions(Path(suggestions), known) if known and suggestions else None,
    )
    with _listen(host, port) as listener:
        deployments, metrics = [Deployment(Path(one), servers) for one in models], Metrics()
        scheduler = Scheduler(max_queue, max_sentences, metrics.batches.observe)
        metrics.waiting.set_function(lambda: scheduler.waiting)
        metrics.ready.set_function(lambda: all(one.ready for one in deployments))
        metrics.version.set_function(lambda: deployments[0].engine.manifest.number)
        metrics.behind.set_function(lambda: any(one.failure for one in deployments))
        metrics.failures.set_function(lambda: sum(one.failures for one in deployments))
        service = Service(
            deployments, scheduler, Limits(max_body, max_file, max_sentences, max_queue), knowledge
        )
        if len(trained := service.routes.trained) <= _MOST_READ_AHEAD:
            for direction in trained:
                if known:
                    known.load(*direction)
                if knowledge.glossaries:
                    knowledge.glossaries.between(*direction, optional=True)
        detector_of(tuple(service.routes.sources))  # slow to load
        # No access log, since a query string may hold the user's text.
        config = uvicorn.Config(
            create_app(service, metrics, api_key, cors_origins),
            access_log=False,
            http=impatient_protocol(read_timeout),
            log_level="warning",
            timeout_graceful_shutdown=60,
        )
        stopped, chores = (
            threading.Event(),
            [*(one.refresh for one in deployments), service.downloads.forget_the_old],
        )
        threading.Thread(target=_keep_doing, args=[chores, stopped], daemon=True).start()
        shown = f"[{host}]" if ":" in host else host
        log.info(
            "Serving %s at http://%s:%d",
            ", ".join(map(str, models)),
            shown,
            listener.getsockname()[1],
        )
        sys.setswitchinterval(0.0003)  # or a search waits 5 ms each time that it returns to Python
        collect_cycles_later()
        server = uvicorn.Server(config)
        service.is_stopping = lambda: server.should_exit
        try:
            server.run([listener])
        finally:
            stopped.set()
            scheduler.close()
