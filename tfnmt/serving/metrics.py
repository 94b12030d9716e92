"""The gateway's Prometheus metrics. No label holds anything that a user wrote."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "tfnmt_requests", "Requests answered", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "tfnmt_request_seconds", "Time to answer", ["route"], registry=registry
        )
        self.batches = Histogram(
            "tfnmt_batch_sentences",
            "Sentences in a batch",
            buckets=[1, 2, 4, 8, 16, 32, 64],
            registry=registry,
        )
        self.waiting = Gauge("tfnmt_queue_sentences", "Sentences that wait", registry=registry)
        self.ready = Gauge("tfnmt_ready", "1 if every model answers", registry=registry)
        self.version = Gauge("tfnmt_export_version", "The version in service", registry=registry)
        self.behind = Gauge(
            "tfnmt_export_behind", "1 while the wanted version has not loaded", registry=registry
        )
        self.failures = Gauge(
            "tfnmt_export_load_failures", "Failed attempts to load a version", registry=registry
        )

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "other")
                    self.requests.labels(route, message["status"]).inc()
                    self.seconds.labels(route).observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, sending)

        return measured
