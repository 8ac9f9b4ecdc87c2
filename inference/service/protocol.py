"""LibreTranslate's requests and answers."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from data.corpora.cleaning import NOT_TEXT
from inference.inspection import Inspection
from inference.output import Found

MAX_ALTERNATIVES = 10
LINE_END = re.compile(r"(\r\n|\n|\r)")


class Detect(BaseModel):
    q: str | list[str] = Field(description="A text, or several.", examples=["Ein Hund rennt."])
    api_key: str | None = None

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Translate(Detect):
    source: str = Field(description="A code such as de or de-DE, or auto.", examples=["de"])
    target: str = Field(examples=["en"])
    format: Literal["text"] = "text"
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, description="At most this many more.")
    alignments: bool = Field(False, description="Add the source word of each word.")


Fields = TypeVar("Fields", bound=Detect)


def documented(fields: type[Detect]) -> dict[str, Any]:
    """FastAPI cannot take one body as JSON or as a form, so OpenAPI is told by hand."""
    kinds = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
    content = {kind: {"schema": fields.model_json_schema()} for kind in kinds}
    return {"requestBody": {"required": True, "content": content}}


async def read_fields(request: Request, max_bytes: int) -> dict[str, Any]:
    """From the query string, and from a body in JSON or as a form."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise HTTPException(413, f"The request is over the limit of {max_bytes:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "Invalid request: it was broken off") from None

    async def again() -> dict[str, Any]:
        return {"type": "http.request", "body": bytes(body)}

    kind = request.headers.get("content-type", "").split(";")[0].strip().lower()
    try:
        if kind == "multipart/form-data":
            async with Request(request.scope, again).form(max_files=0) as form:
                fields = dict(form)
        elif kind.endswith("json"):
            fields = json.loads(body)
        else:  # Starlette's parser would read the UTF-8 that curl sends as Latin-1
            fields = dict(parse_qsl(body.decode(), errors="strict"))
    except (ValueError, RecursionError) as error:
        raise HTTPException(
            400, f"Invalid request: not JSON or a form in UTF-8 ({error})"
        ) from None
    if not isinstance(fields, dict):
        raise HTTPException(400, "Invalid request: the JSON must be an object")
    return dict(request.query_params) | fields


def checked(fields: dict[str, Any], kind: type[Fields]) -> Fields:
    given = {name: value for name, value in fields.items() if value not in (None, "", [])}
    try:
        result = kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        cause = {
            "q": "q must be a string, or a list of strings",
            "format": f"the format {given.get('format')!r:.40} is not supported, only text",
        }.get(str(name), f"{name}: {first['msg']}")
        cause = f"missing {name} parameter" if first["type"] == "missing" else cause
        raise HTTPException(400, f"Invalid request: {cause}") from None
    if any(map(NOT_TEXT.search, result.texts)):
        raise HTTPException(400, "Invalid request: q holds a NUL or half of a surrogate pair")
    return result


def lines_of(text: str) -> list[str]:
    return LINE_END.split(text)[::2]


def answer_for(text: str, lines: Sequence[Found], request: Translate) -> dict[str, Any]:
    """From the translations of the text's lines, whose breaks are kept."""
    ends = [*LINE_END.findall(text), ""]
    best, *others = dict.fromkeys(
        "".join(own[min(n, len(own) - 1)].text + end for own, end in zip(lines, ends, strict=True))
        for n in range(request.alternatives + 1)
    )
    answer: dict[str, Any] = {"translatedText": best}
    if request.alternatives:
        answer["alternatives"] = others
    if request.alignments:
        sources, words, links = list[str](), list[str](), list[tuple[int, int]]()
        for line in (own[0] for own in lines if isinstance(own[0], Inspection)):
            links += [(len(sources) + i, len(words) + j) for i, j in line.alignment]
            sources += line.source_words
            words += line.words
        answer["alignments"] = {"sourceWords": sources, "words": words, "links": links}
    return answer
