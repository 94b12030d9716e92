"""Running a request's work in a thread, for as long as its client is there."""

import asyncio
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.serving.batching import Batcher, Ticket
from tfnmt.serving.messages import Reply

log = logging.getLogger(__name__)

DOWN = "The model server is not available. Try again."
GONE = 499  # nginx's status for a client that left


def _as_json(work: Callable[[Ticket], Any], ticket: Ticket) -> str:
    reply = work(ticket)
    if isinstance(reply, Reply):
        return reply.as_json()
    return json.dumps([one.model_dump() for one in reply])


async def _departure(request: Request) -> None:
    """The body has been read, so only a disconnection can still come."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


class Answerer:
    def __init__(self, batcher: Batcher, threads: int) -> None:
        self._batcher, self._threads = batcher, ThreadPoolExecutor(threads)  # each mostly waits

    async def answer(self, request: Request, work: Callable[[Ticket], Any]) -> Response:
        """An error's own words are not logged: a library or a server may quote the user's text."""
        ticket = Ticket(request.client.host if request.client else "")
        reply = asyncio.wrap_future(self._threads.submit(_as_json, work, ticket))
        departure = asyncio.ensure_future(_departure(request))
        try:
            either: list[asyncio.Future[Any]] = [reply, departure]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not reply.done():
                return Response(status_code=GONE)
            return Response(reply.result(), media_type="application/json")
        except HTTPException:
            raise
        except Unavailable:
            raise HTTPException(503, DOWN, {"Retry-After": "1"}) from None
        except Exception as error:
            log.warning("A request failed with %s.", type(error).__name__)
            detail = str(error) if isinstance(error, TfnmtError) else None
            raise HTTPException(500, detail) from None
        finally:
            departure.cancel()
            if reply.cancel():
                self._batcher.cancel(ticket)
