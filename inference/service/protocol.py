"""LibreTranslate's requests and answers: their fields, how they are read, and their OpenAPI."""

import asyncio
import json
from collections.abc import Iterable
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError, create_model
from starlette.requests import ClientDisconnect
from starlette.types import Message

from data.corpora.cleaning import NOT_TEXT

MAX_ALTERNATIVES = 10
MAX_FORM_FIELDS = 100_000
BODY_TYPES = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
ERRORS = {
    400: "A field is missing or wrong, or the pair of languages is not served.",
    403: "The API key is missing or wrong, or the calling page's origin is not allowed.",
    408: "The body did not arrive in time.",
    413: "The request is over a limit.",
    429: "Too many requests are waiting.",
    500: "The translation failed.",
}

Span = tuple[int, int]


class Detect(BaseModel):
    q: str | list[str] = Field(description="A text, or several.", examples=["Ein Hund rennt."])
    api_key: str | None = None

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Translate(Detect):
    source: str = Field(description="A code such as de or de-DE, or auto.", examples=["de"])
    target: str = Field(examples=["en"])
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, description="At most this many more.")
    alignments: bool = Field(False, description="Add the source word of each word.")
    sentences: bool = Field(False, description="Add each sentence of a text, with its details.")


class Detection(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class Alignments(BaseModel):
    sourceWords: list[str] = []
    words: list[str] = []
    links: list[Span] = Field(default=[], description="Positions in sourceWords and in words.")


class SentenceTranslation(BaseModel):
    text: str
    confidence: float
    doubtful: bool
    warnings: list[str]
    sourceWords: list[Span] = Field(description="Each word's start and end in the source sentence.")
    words: list[Span] = Field(description="Each word's start and end in text.")
    links: list[Span] = Field(description="Positions in sourceWords and in words.")


class Sentence(BaseModel):
    source: Span = Field(description="Its start and end in q, counted in code points.")
    target: Span = Field(description="Its start and end in translatedText.")
    translations: list[SentenceTranslation] = Field(description="The best one, and alternatives.")


class Answer(BaseModel):
    """The answer for one text. The optional fields are there if they were asked for."""

    translatedText: str
    confidence: float = Field(description="From 0 to 1.")
    doubtful: bool = Field(description="Whether a person should check it; warnings says why.")
    warnings: list[str]
    detectedLanguage: Detection | None = None
    alternatives: list[str] | None = None
    alignments: Alignments | None = None
    sentences: list[Sentence] | None = None


COLUMNS: dict[str, Any] = {
    name: (list[field.annotation], field.default)  # type: ignore[name-defined]
    for name, field in Answer.model_fields.items()
}
Answers = create_model("Answers", __doc__="For a list of texts, each field is a list.", **COLUMNS)


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


class ServedDirection(BaseModel):
    source: str
    target: str
    trainedOn: str | None = Field(description="The model's training data, in a few words.")
    example: str | None = Field(description="A sentence to try.")


class Settings(BaseModel):
    language: dict[Literal["source", "target"], Language] = Field(description="The default pair.")
    pairs: list[ServedDirection]
    charLimit: int = Field(description="For each text.")
    apiKeys: bool
    keyRequired: bool
    frontendTimeout: int = Field(default=200, description="Milliseconds to wait after a key press.")
    suggestions: bool = False
    filesTranslation: bool = False
    supportedFilesFormat: list[str] = []


class Error(BaseModel):
    error: str


Fields = TypeVar("Fields", bound=Detect)


def describe_route(fields: type[Detect], answer: Any) -> dict[str, Any]:
    """Return the arguments that tell OpenAPI of a route's body, answer and errors."""
    # FastAPI cannot take one body as JSON or as a form, so the body is described by hand.
    content = {kind: {"schema": fields.model_json_schema()} for kind in BODY_TYPES}
    errors = {status: {"model": Error, "description": cause} for status, cause in ERRORS.items()}
    body = {"requestBody": {"required": True, "content": content}}
    return {"openapi_extra": body, "response_model": answer, "responses": errors}


def invalid(cause: str) -> HTTPException:
    return HTTPException(400, f"Invalid request: {cause}")


async def read_fields(request: Request, max_bytes: int, seconds: float) -> dict[str, Any]:
    """Return the fields of the query string and of the body, which has a limited size and time."""
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        if (size := size + len(message.get("body", b""))) > max_bytes:
            raise HTTPException(413, f"The request is over the limit of {max_bytes:,} bytes.")
        return message

    try:
        pairs = await asyncio.wait_for(read_body(Request(request.scope, receive)), seconds)
    except TimeoutError:
        message = f"The request's body did not arrive within {seconds:g} seconds."
        raise HTTPException(408, message, {"Connection": "close"}) from None
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise invalid(f"not JSON or a form in UTF-8 ({error})") from None
    return merge([*request.query_params.multi_items(), *pairs])


async def read_body(request: Request) -> Iterable[tuple[str, Any]]:
    """Return the body's names and values, those that are repeated too."""
    kind = request.headers.get("content-type", "").split(";")[0].strip().lower()
    if kind == "multipart/form-data":
        return (await request.form(max_files=0)).multi_items()
    body = await request.body()
    if not kind.endswith("json"):  # Starlette would read the UTF-8 that curl sends as Latin-1
        return parse_qsl(body.decode(), True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
    if not isinstance(pairs := json.loads(body, object_pairs_hook=tuple), tuple):
        raise invalid("the JSON must be an object")
    return pairs


def merge(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the fields that have a value. Several q become a list; others must agree."""
    fields, texts = dict[str, Any](), []
    for name, value in pairs:
        if name == "q":
            texts.append(value)
        elif value not in (None, "") and fields.setdefault(name, value) != value:
            raise invalid(f"{name!r:.40} is given twice, with different values")
    q = texts[0] if len(texts) == 1 else texts
    return fields if q in (None, "", [], ()) else fields | {"q": q}


def validate(fields: dict[str, Any], kind: type[Fields]) -> Fields:
    try:
        result = kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        cause = "Input should be a string, or a list of strings" if name == "q" else first["msg"]
        message = f"{name}: {cause}" if name in fields else f"missing {name} parameter"
        raise invalid(message) from None
    if any(map(NOT_TEXT.search, result.texts)):
        raise invalid("q contains a NUL or half of a surrogate pair")
    if isinstance(result, Translate) and result.sentences and result.format != "text":
        raise invalid("sentences is only for the format text")
    return result
