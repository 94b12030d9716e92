"""The gateway's routes."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.serving import descriptions, messages
from tfnmt.serving.downloads import LIFE
from tfnmt.serving.messages import Reply
from tfnmt.serving.metrics import Metrics
from tfnmt.serving.reading import FORMS, read, read_upload
from tfnmt.serving.scheduling import Scheduler, Ticket
from tfnmt.serving.service import Service

_PAGE = Path(__file__).with_name("page")
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:"}
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Error, "description": meaning}
    for status, meaning in {
        400: "The request is invalid, or asks for what is not offered",
        403: "The API key is missing or wrong",
        413: "Too many bytes or sentences",
        429: "The queue is full",
        503: "The model server is not available",
    }.items()
}


async def _refusal(_: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


log = logging.getLogger(__name__)

DOWN = "The model server is not available. Try again."
GONE = 499  # nginx's status for a client that left


def _as_json(work: Callable[[Ticket], Any], ticket: Ticket) -> str:
    with ticket:
        reply = work(ticket)
    if isinstance(reply, Reply):
        return reply.as_json()
    return json.dumps([one.model_dump() for one in reply])


async def _departure(request: Request) -> None:
    """The body has been read, so only a disconnection can still come."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


class Answerer:
    def __init__(self, scheduler: Scheduler, threads: int) -> None:
        self._scheduler, self._threads = scheduler, ThreadPoolExecutor(threads)  # each mostly waits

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
                self._scheduler.cancel(ticket)


def _add_work(app: FastAPI, service: Service, api_key: str | None) -> None:
    limits = service.limits
    answerer = Answerer(service.scheduler, threads=2 * limits.queue + 256)

    def post(
        work: Callable[..., Any], summary: str, kind: type[messages.Request], reply: Any
    ) -> None:
        async def route(request: Request) -> Response:
            ask = await read(request, kind, limits.body, api_key)
            return await answerer.answer(request, partial(work, ask=ask))

        async def upload_route(request: Request) -> Response:
            address = f"{request.base_url}download_file"
            async with read_upload(request, limits.file + limits.body, api_key) as ask:
                return await answerer.answer(request, partial(work, ask=ask, address=address))

        uploads = kind is messages.FileRequest
        example = descriptions.example(kind, service.routes, has_key=bool(api_key))
        form = {"schema": descriptions.form_schema(kind, example), "example": example}
        content = dict.fromkeys(FORMS[1:] if uploads else FORMS, form)
        if not uploads:
            content = {
                "application/json": {"schema": kind.model_json_schema(), "example": example}
            } | content
        app.post(
            f"/{work.__name__}",
            summary=summary,
            operation_id=work.__name__,
            response_model=reply,
            responses=_ERRORS,
            openapi_extra={"requestBody": {"required": True, "content": content}},
        )(upload_route if uploads else route)

    post(service.translate, "Translate", messages.TranslateRequest, messages.TranslateReply)
    post(service.translate_file, "Translate a file", messages.FileRequest, messages.FileReply)
    post(service.detect, "Detect the language", messages.DetectRequest, list[messages.Detection])
    post(service.embed, "A vector for each text", messages.Ask, messages.EmbedReply)
    aligning = "Translate into several languages, with attention"
    post(service.align, aligning, messages.AlignRequest, messages.AlignReply)

    @app.get("/download_file/{token}", summary="A translated file", response_class=Response)
    async def download_file(token: str) -> Response:
        if not (file := service.downloads.get(token)):
            raise HTTPException(404, f"No such file. A file is kept for {LIFE // 60} minutes.")
        name = quote(file.name, errors="replace")
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(file.content, headers=headers, media_type="application/octet-stream")

    if service.knowledge.suggestions:
        post(
            service.suggest, "Correct a translation", messages.SuggestRequest, messages.SuggestReply
        )
        return

    @app.post("/suggest", include_in_schema=False)
    async def suggest() -> None:
        raise HTTPException(400, "Suggesting is not offered.")


def _add_descriptions(app: FastAPI, service: Service, metrics: Metrics, *, has_key: bool) -> None:
    @app.get("/languages")
    @app.post("/languages", include_in_schema=False)
    async def languages() -> list[messages.Language]:
        return descriptions.languages(service.routes)

    @app.get("/frontend/settings", summary="What a client may offer")
    async def frontend_settings() -> dict[str, Any]:
        return descriptions.frontend_settings(
            service.routes,
            service.limits,
            has_key=has_key,
            suggestions=bool(service.knowledge.suggestions),
        )

    @app.get("/spec", include_in_schema=False)
    async def spec() -> dict[str, Any]:
        """Clients tell the protocol by this title."""
        return app.openapi() | {"info": app.openapi()["info"] | {"title": "LibreTranslate"}}

    @app.get("/health", summary="The gateway is running")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/ready", summary="Every model answers", responses={503: _ERRORS[503]})
    async def ready() -> dict[str, Any]:
        if not all(one.ready for one in service.deployments):
            raise HTTPException(503, DOWN)
        return descriptions.readiness(service.deployments)

    @app.get("/metrics", summary="For Prometheus", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def create_app(
    service: Service, metrics: Metrics, api_key: str | None, origins: Sequence[str]
) -> FastAPI:
    app = FastAPIOffline(
        title="tfnmt",
        version=version("tfnmt"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_exception_handler(HTTPException, _refusal)
    app.add_middleware(metrics.middleware)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/").lower() for origin in origins],
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition", "Retry-After"],
        )
    _add_work(app, service, api_key)
    _add_descriptions(app, service, metrics, has_key=bool(api_key))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers=_POLICY)

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app
