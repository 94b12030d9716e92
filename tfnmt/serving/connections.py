"""Closing connections whose request never ends. uvicorn has no time limit for that."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol


def impatient_protocol(seconds: float) -> type[H11Protocol]:
    """With h11, the parser that limits the size of headers."""

    class Impatient(H11Protocol):
        _deadline: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._watch()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            self._watch()

        def on_response_complete(self) -> None:
            super().on_response_complete()  # which may begin the next request
            self._watch()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            if self._deadline:
                self._deadline.cancel()

        def _watch(self) -> None:
            unfinished = self.conn.their_state in (h11.IDLE, h11.SEND_BODY)
            if unfinished and not self._deadline:
                self._deadline = self.loop.call_later(seconds, self.transport.close)
            elif self._deadline and not unfinished:
                self._deadline.cancel()
                self._deadline = None

    return Impatient
