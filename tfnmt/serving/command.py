"""`tfnmt.serve`."""

import logging
import socket
import threading
from os import PathLike
from pathlib import Path

from tfnmt.errors import TfnmtError
from tfnmt.extras import require
from tfnmt.serving.batching import Batcher
from tfnmt.serving.deployment import Deployment
from tfnmt.serving.remote import TIMEOUT, Servers

log = logging.getLogger(__name__)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise TfnmtError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    export: str | PathLike[str],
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
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl-C, and follow the export as it changes.

    The models run in this process, unless `tf_serving` is a server's address; that, `decoders_at`
    and `timeout` are as for `connect`. A request may hold `max_body` bytes and `max_sentences`
    sentences, and `max_queue` sentences may wait.
    """
    require("serve")
    import uvicorn

    from tfnmt.serving.app import create_app
    from tfnmt.serving.metrics import Metrics
    from tfnmt.serving.service import Limits, Service

    if decoders_at and not tf_serving:
        raise TfnmtError("--decoders-at needs --tf-serving, for the encoders.")
    if max_queue < max_sentences:
        raise TfnmtError(f"--max-queue must be at least --max-sentences, which is {max_sentences}.")
    servers = Servers(tf_serving, decoders_at, timeout) if tf_serving else None
    with _listen(host, port) as listener:
        deployment, metrics = Deployment(Path(export), servers), Metrics()
        batcher = Batcher(max_queue, metrics.batches.observe)
        metrics.waiting.set_function(lambda: batcher.waiting)
        metrics.ready.set_function(lambda: deployment.ready)
        metrics.version.set_function(lambda: deployment.backend.manifest.number)
        service = Service(deployment, batcher, Limits(max_body, max_sentences, max_queue))
        # No access log, since a query string may hold the user's text.
        config = uvicorn.Config(
            create_app(service, metrics, api_key),
            access_log=False,
            http="h11",  # the parser that limits the size of headers
            log_level="warning",
            timeout_graceful_shutdown=60,
        )
        threading.Thread(target=deployment.follow, daemon=True).start()
        shown = f"[{host}]" if ":" in host else host
        log.info("Serving %s at http://%s:%d", export, shown, listener.getsockname()[1])
        try:
            uvicorn.Server(config).run([listener])
        finally:
            deployment.stopped.set()
            batcher.close()
