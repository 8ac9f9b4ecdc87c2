"""The routes."""

import asyncio
import hmac
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException as StarletteHTTPException

from config import VERSION
from inference.service import protocol
from inference.service.access import AccessCheck
from inference.service.answers import BATCH_COST, answer_all, summary
from inference.service.languages import Languages
from inference.service.limits import ServiceLimits
from inference.service.protocol import Answer, Detect, Detection, Fields, Language, Translate
from inference.service.scheduler import Scheduler
from inference.translator import Translator
from utils.process import count_cores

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
        uses_torch = any(translator.engine.name == "torch" for translator in translators)
        self.scheduler = Scheduler(2 if uses_torch else count_cores(), BATCH_COST)

    async def read_request(self, request: Request, kind: type[Fields]) -> Fields:
        """Return a request's fields, once its key and size have been checked."""
        limits = self.limits
        max_bytes = BYTES_PER_CHARACTER * (self.max_total + limits.max_texts) + 4096
        fields = await protocol.read_fields(request, max_bytes, limits.body_seconds)
        if self.api_key and "api_key" not in fields:
            raise HTTPException(403, "This server needs an API key; send it as api_key.")
        sent, key = (str(key).strip() for key in (fields.get("api_key"), self.api_key))
        keys = sent.encode(errors="replace"), key.encode(errors="replace")
        if self.api_key and not hmac.compare_digest(*keys):
            raise HTTPException(403, "Invalid API key")
        asked = protocol.validate(fields, kind)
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
        # After the body, the only message that can still come is that the client has hung up.
        work = asyncio.create_task(self.answer(asked))
        gone = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.in_flight -= 1
            gone.cancel()
            work.cancel()
        if not work.done():
            raise protocol.invalid("it was broken off")
        rows = [answer.model_dump(exclude_none=True) for answer in work.result()]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return JSONResponse(rows[0] if isinstance(asked.q, str) else columns)

    async def answer(self, asked: Translate) -> list[Answer]:
        if asked.source.lower() == "auto":
            route, detected = self.models.choose(asked.texts, asked.target)
        else:
            route, detected = self.models.find(asked.source, asked.target), None
        if route:
            answers = await answer_all(asked, route, self.scheduler, self.max_total)
        else:
            note = "Left as it is: the text seems to be in the target language."
            answers = [summary(text, [], [note], asked) for text in asked.texts]
        for answer in answers:
            answer.detectedLanguage = detected
        if not route and asked.texts[1:]:  # most texts are in the target language, but not all
            for row, text in enumerate(asked.texts):
                if self.models.is_clearly_source(text, asked.target):
                    (answers[row],) = await self.answer(asked.model_copy(update={"q": text}))
        return answers

    async def detect(self, request: Request) -> list[Detection]:
        """Tell which language a text is in."""
        asked = await self.read_request(request, Detect)
        return [self.models.detect(asked.texts)]

    async def languages(self) -> list[Language]:
        """List each language, with those that it can be translated into."""
        return self.models.listed

    async def settings(self) -> protocol.Settings:
        """Give the limit, whether a key is needed, and what is known of each model."""
        return protocol.Settings(
            language={"source": self.models.listed[0], "target": self.models.listed[1]},
            pairs=self.models.pairs,
            charLimit=self.limits.max_characters,
            apiKeys=bool(self.api_key),
            keyRequired=bool(self.api_key),
        )

    async def health(self) -> dict[str, str]:
        """Answer once the models are loaded."""
        return {"status": "ok"}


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
    origins: Sequence[str] = (),
    hosts: Sequence[str] | None = (),
) -> FastAPI:
    """Build the application. `origins` and `hosts` are those of `AccessCheck`."""
    service = Service(translators, limits, api_key)
    app = FastAPIOffline(title="dolmetsch", version=VERSION, redoc_url=None)
    answer = Answer | protocol.Answers
    app.post("/translate", **protocol.describe_route(Translate, answer))(service.translate)
    app.post("/detect", **protocol.describe_route(Detect, list[Detection]))(service.detect)
    app.get("/languages")(service.languages)
    app.get("/frontend/settings")(service.settings)
    app.get("/health")(service.health)
    app.get("/", include_in_schema=False)(page)
    app.post("/languages", include_in_schema=False)(service.languages)  # as older clients ask
    for path in ("/translate_file", "/suggest"):
        app.post(path, include_in_schema=False)(not_offered)
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(
        CORSMiddleware, allow_origins=list(origins), allow_methods=["*"], allow_headers=["*"]
    )
    app.add_middleware(AccessCheck, origins=origins, hosts=hosts)
    for kind in (StarletteHTTPException, Exception):
        app.add_exception_handler(kind, as_error)
    return app
