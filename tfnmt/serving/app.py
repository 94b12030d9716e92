"""The gateway's routes."""

import logging
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.serving import messages
from tfnmt.serving.metrics import Metrics
from tfnmt.serving.reading import FORMS, Kind, read
from tfnmt.serving.service import Service

log = logging.getLogger(__name__)

_PAGE = Path(__file__).with_name("page")
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:"}
_DOWN = "The model server is not available. Try again."
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Error, "description": meaning}
    for status, meaning in {
        400: "The request is invalid, or asks for what is not offered",
        403: "The API key is wrong",
        413: "Too many bytes or sentences",
        429: "The queue is full",
        503: "The model server is not available",
    }.items()
}
_NOT_OFFERED = {
    "detect": "Language detection",
    "translate_file": "Translating files",
    "suggest": "Suggesting",
}


async def _refusal(_: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _answer(reply: Awaitable[messages.Reply]) -> Response:
    """An error's own words are not logged: a library or the server may quote the user's text."""
    try:
        return Response(
            (await reply).model_dump_json(exclude_none=True), media_type="application/json"
        )
    except HTTPException:
        raise
    except Unavailable:
        raise HTTPException(503, _DOWN, {"Retry-After": "1"}) from None
    except Exception as error:
        log.warning("A request failed with %s.", type(error).__name__)
        raise HTTPException(500, str(error) if isinstance(error, TfnmtError) else None) from None


def create_app(service: Service, metrics: Metrics, api_key: str | None) -> FastAPI:
    app = FastAPIOffline(
        title="tfnmt",
        version=version("tfnmt"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_exception_handler(HTTPException, _refusal)
    app.add_middleware(metrics.middleware)

    def post(
        path: str,
        summary: str,
        kind: type[Kind],
        work: Callable[[Kind], Awaitable[Any]],
        reply: type,
    ) -> None:
        async def route(request: Request) -> Response:
            return await _answer(work(await read(request, kind, service.limits.body, api_key)))

        schema = {"schema": kind.model_json_schema()}
        body = {"required": True, "content": dict.fromkeys(["application/json", *FORMS], schema)}
        app.post(
            path,
            summary=summary,
            operation_id=work.__name__,
            response_model=reply,
            responses=_ERRORS,
            openapi_extra={"requestBody": body},
        )(route)

    post(
        "/translate",
        "Translate",
        messages.TranslateRequest,
        service.translate,
        messages.TranslateReply,
    )
    post("/embed", "A vector for each text", messages.Ask, service.embed, messages.EmbedReply)
    post(
        "/align",
        "Translate into several languages, with attention",
        messages.AlignRequest,
        service.align,
        messages.AlignReply,
    )

    async def not_offered(request: Request) -> None:
        raise HTTPException(
            400, f"{_NOT_OFFERED[request.url.path.rpartition('/')[2]]} is not offered."
        )

    for name in _NOT_OFFERED:
        app.post(f"/{name}", include_in_schema=False)(not_offered)

    @app.get("/languages")
    @app.post("/languages", include_in_schema=False)
    async def languages() -> list[messages.Language]:
        return service.languages()

    @app.get("/health", summary="The gateway is running")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/ready", summary="Every model answers", responses={503: _ERRORS[503]})
    async def ready() -> dict[str, str | int]:
        if not service.deployment.ready:
            raise HTTPException(503, _DOWN)
        manifest = service.deployment.backend.manifest
        return {"status": "ok", "version": manifest.number, "space": manifest.space}

    @app.get("/metrics", summary="For Prometheus", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers=_POLICY)

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app
