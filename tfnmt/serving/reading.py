"""From an HTTP request to one of `messages`, or to a refusal that does not repeat its text."""

import hmac
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from tfnmt.serving import messages

Kind = TypeVar("Kind", bound=messages.Request)

FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
_LISTS = ("targets",)


def _limited(request: Request, most: int) -> Request:
    """Refuses by the announced length if there is one, and otherwise as the body arrives."""
    too_large = HTTPException(413, f"A request may hold {most:,} bytes. Send the text in parts.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > most:
            raise too_large
        return message

    return Request(request.scope, receive)


async def _fields(request: Request) -> dict[str, Any]:
    body = await request.body()
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise HTTPException(400, "The request is not UTF-8.") from None
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == FORMS[1]:
        async with request.form(max_files=0) as form:
            pairs = form.multi_items()
    elif not text or (kind == FORMS[0] and not text.lstrip().startswith("{")):  # JSON, from curl -d
        try:
            pairs = list(parse_qsl(text, keep_blank_values=True, errors="strict"))
        except UnicodeDecodeError:
            raise HTTPException(400, "The form is not UTF-8.") from None
    else:
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise HTTPException(400, "Expected a JSON object or a form.")
        return fields
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: some if some[1:] or name in _LISTS else some[0] for name, some in lists.items()}


def _require_key(request: Request, fields: dict[str, Any], key: str) -> None:
    header = request.headers.get("authorization", "").removeprefix("Bearer ")
    given = [str(one) for one in (fields.get("api_key"), header) if one]
    # Clients match these two messages exactly.
    if not given:
        raise HTTPException(403, "Please contact the server operator to obtain an API key")
    if not any(hmac.compare_digest(one.encode(errors="replace"), key.encode()) for one in given):
        raise HTTPException(403, "Invalid API key")


def _validated(request: Request, fields: dict[str, Any], kind: type[Kind], key: str | None) -> Kind:
    fields = dict(request.query_params) | fields
    if key:
        _require_key(request, fields, key)
    try:
        # A form sends a field that was left alone as an empty one.
        optional = {name for name, field in kind.model_fields.items() if not field.is_required()}
        given = {
            k: v for k, v in fields.items() if v is not None and not (v == "" and k in optional)
        }
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{name}: " for name in problem["loc"][:1] if name in kind.model_fields)
        raise HTTPException(400, f"Invalid request: {place}{problem['msg']}.") from None


async def read(request: Request, kind: type[Kind], most: int, key: str | None) -> Kind:
    try:
        return _validated(request, await _fields(_limited(request, most)), kind, key)
    except ClientDisconnect:
        raise HTTPException(400, "The request broke off.") from None


@asynccontextmanager
async def read_upload(
    request: Request, most: int, key: str | None
) -> AsyncIterator[messages.FileRequest]:
    try:
        async with _limited(request, most).form(max_files=1) as form:
            yield _validated(request, dict(form), messages.FileRequest, key)
    except ClientDisconnect:
        raise HTTPException(400, "The request broke off.") from None
