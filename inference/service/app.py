"""The routes."""

import asyncio
import hmac
from collections.abc import Collection, Coroutine, Sequence
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException as StarletteHTTPException

from config import VERSION, ServiceLimits
from inference.service.access import AccessCheck
from inference.service.answers import unchanged
from inference.service.body import invalid, read_fields
from inference.service.languages import Languages, sample_of
from inference.service.protocol import (
    Answer,
    Answers,
    Detect,
    Detection,
    Fields,
    Language,
    Named,
    Settings,
    Translate,
    describe_route,
    validate,
)
from inference.service.scheduler import Scheduler
from inference.service.work import BATCH_COST, answer_all
from inference.translator import Translator
from utils.cores import count_cores

PAGE = Path(__file__).parent / "page"
BYTES_PER_CHARACTER = 12  # of an emoji, escaped in JSON or in a form


class Service:
    """The routes' handlers. Their docstrings are the OpenAPI page's text."""

    def __init__(
        self, translators: Sequence[Translator], limits: ServiceLimits, api_key: str | None
    ) -> None:
        self.models, self.limits, self.api_key = Languages(translators), limits, api_key
        self.max_total = max(limits.max_characters, limits.max_request_characters)
        self.in_flight = 0
        # CTranslate2 gives a batch one core. torch spreads it over several.
        uses_torch = any(each.engine.name == "torch" for each in translators)
        self.scheduler = Scheduler(2 if uses_torch else count_cores(), BATCH_COST)

    async def read_request(self, request: Request, kind: type[Fields]) -> Fields:
        """Return a request's fields, once its key and size have been checked."""
        limits = self.limits
        max_bytes = BYTES_PER_CHARACTER * (self.max_total + limits.max_texts) + 4096
        fields = await read_fields(request, max_bytes, limits.body_seconds)
        if self.api_key and "api_key" not in fields:
            raise HTTPException(403, "This server needs an API key; send it as api_key.")
        keys = (str(key).encode(errors="replace") for key in (fields.get("api_key"), self.api_key))
        if self.api_key and not hmac.compare_digest(*keys):
            raise HTTPException(403, "Invalid API key")
        asked = validate(fields, kind)
        sizes = list(map(len, asked.texts))
        for what, count, unit, limit in (
            ("The request", len(sizes), "texts", limits.max_texts),
            ("A text", max(sizes), "characters", limits.max_characters),
            ("The request", sum(sizes), "characters", self.max_total),
        ):
            if count > limit:
                raise HTTPException(413, f"{what} has {count:,} {unit}; the limit is {limit:,}.")
        return asked

    async def translate(self, request: Request) -> JSONResponse:
        """Translate a text, or a list of texts. For a list, each field of the answer is a list."""
        asked = await self.read_request(request, Translate)
        if self.in_flight >= self.limits.max_queue:
            message = f"Slow down: the queue of {self.limits.max_queue:,} requests is full."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self.in_flight += 1
        try:
            answers = await while_connected(request, self.answer(asked))
        finally:
            self.in_flight -= 1
        rows = [answer.model_dump(exclude_none=True) for answer in answers]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return JSONResponse(rows[0] if isinstance(asked.q, str) else columns)

    async def answer(self, asked: Translate) -> list[Answer]:
        if asked.source == "auto":
            route, detected = self.models.choose(sample_of(asked.texts), asked.target)
        else:
            route, detected = self.models.find(asked.source, asked.target), None
        if route:
            answers = await answer_all(asked, route, self.scheduler, self.max_total)
        else:
            answers = [unchanged(text, asked) for text in asked.texts]
        for answer in answers:
            answer.detectedLanguage = detected
        return answers

    async def detect(self, request: Request) -> list[Detection]:
        """Tell which language a text is in."""
        asked = await self.read_request(request, Detect)
        return [self.models.detect(sample_of(asked.texts))]

    async def languages(self) -> list[Language]:
        """List each language, with those that it can be translated into."""
        return self.models.listed

    async def settings(self) -> Settings:
        """Give the limit, whether a key is needed, and what is known of each model."""
        source, target = (Named(**each.model_dump()) for each in self.models.listed[:2])
        return Settings(
            language={"source": source, "target": target},
            pairs=self.models.pairs,
            charLimit=self.limits.max_characters,
            apiKeys=bool(self.api_key),
            keyRequired=bool(self.api_key),
        )

    async def health(self) -> dict[str, str]:
        """Answer once the models are loaded."""
        return {"status": "ok"}


async def while_connected(
    request: Request, work: Coroutine[Any, Any, list[Answer]]
) -> list[Answer]:
    """Return the result of `work`, which is cancelled if the client hangs up."""
    # After the body, the only message that can still come is the disconnect.
    working, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, gone), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise invalid("it was broken off")
        return working.result()
    finally:
        working.cancel()
        gone.cancel()


async def page() -> FileResponse:
    policy = {"Content-Security-Policy": "default-src 'self'; img-src data:"}
    return FileResponse(PAGE / "index.html", headers=policy)


async def not_offered(request: Request) -> None:
    raise HTTPException(400, f"{request.url.path} is not supported; use /translate.")


async def as_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, StarletteHTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": "Cannot translate the text; the server's log says why."}, 500)


def create_app(
    translators: Sequence[Translator],
    limits: ServiceLimits,
    api_key: str | None = None,
    origins: Collection[str] = (),
    hosts: Collection[str] | None = (),
) -> FastAPI:
    """Build the application. `origins` and `hosts` are those of `AccessCheck`."""
    service, routes = Service(translators, limits, api_key), APIRouter()
    routes.post("/translate", **describe_route(Translate, Answer | Answers))(service.translate)
    routes.post("/detect", **describe_route(Detect, list[Detection]))(service.detect)
    routes.get("/languages")(service.languages)
    routes.get("/frontend/settings")(service.settings)
    routes.get("/health")(service.health)
    routes.get("/", include_in_schema=False)(page)
    routes.post("/languages", include_in_schema=False)(service.languages)  # as older clients ask
    for path in ("/translate_file", "/suggest"):
        routes.post(path, include_in_schema=False)(not_offered)
    app = FastAPIOffline(title="dolmetsch", version=VERSION, redoc_url=None)
    app.include_router(routes)
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(
        CORSMiddleware, allow_origins=list(origins), allow_methods=["*"], allow_headers=["*"]
    )
    app.add_middleware(AccessCheck, origins=origins, hosts=hosts)
    for kind in (StarletteHTTPException, Exception):
        app.add_exception_handler(kind, as_error)
    return app
