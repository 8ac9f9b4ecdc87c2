"""A request's fields, from its query string and from a body in JSON or as a form."""

import asyncio
import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

MAX_FORM_FIELDS = 100_000


def invalid(cause: str) -> HTTPException:
    return HTTPException(400, f"Invalid request: {cause}")


async def read_fields(request: Request, max_bytes: int, seconds: float) -> dict[str, Any]:
    body = await read_body(request, max_bytes, seconds)
    try:
        pairs = await parse_body(request, body)
    except (ValueError, RecursionError) as error:
        raise invalid(f"not JSON or a form in UTF-8 ({error})") from None
    return merge([*request.query_params.multi_items(), *pairs])


async def read_body(request: Request, max_bytes: int, seconds: float) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    message = f"The request is over the limit of {max_bytes:,} bytes."
                    raise HTTPException(413, message)
    except TimeoutError:
        message = f"The request's body did not arrive within {seconds:g} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    except ClientDisconnect:
        raise invalid("it was broken off") from None
    return bytes(body)


async def parse_body(request: Request, body: bytes) -> Iterable[tuple[str, Any]]:
    """Return the body's names and values, those that are repeated too."""

    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    kind = request.headers.get("content-type", "").split(";")[0].strip().lower()
    if kind == "multipart/form-data":
        async with Request(request.scope, replay).form(max_files=0) as form:
            return form.multi_items()
    if kind.endswith("json"):
        pairs = json.loads(body, object_pairs_hook=tuple)
        if not isinstance(pairs, tuple):
            raise invalid("the JSON must be an object")
        return pairs
    # Starlette's parser would read the UTF-8 that curl sends as Latin-1.
    return parse_qsl(
        body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS
    )


def merge(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the fields that have a value. Several q become a list; others must agree."""
    fields: dict[str, Any] = {}
    texts = []
    for name, value in pairs:
        if name == "q":
            texts.append(value)
        elif value not in (None, "") and fields.setdefault(name, value) != value:
            raise invalid(f"{name!r:.40} is given twice, with different values")
    q = texts[0] if len(texts) == 1 else texts
    return fields if q in (None, "", [], ()) else fields | {"q": q}
