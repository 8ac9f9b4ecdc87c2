"""The routes."""

import hmac
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException as AnyRefusal

from config import VERSION, ServiceLimits
from inference.service import protocol
from inference.service.batcher import Batcher, QueueFull
from inference.service.languages import Languages, detect
from inference.service.protocol import Detect, Fields, Translate, documented
from inference.translator import Translator

PAGE = Path(__file__).parent / "page"
BYTES_PER_CHARACTER = 12  # of an emoji, escaped in JSON or in a form


class Service:
    """What the routes do. Their docstrings are the OpenAPI page's text."""

    def __init__(
        self, translators: Sequence[Translator], limits: ServiceLimits, api_key: str | None
    ) -> None:
        self.models, self.limits, self.api_key = Languages(translators), limits, api_key
        self.batchers = {each: Batcher(each, limits.max_queue) for each in translators}

    async def admit(self, request: Request, kind: type[Fields]) -> Fields:
        limits = self.limits
        most = BYTES_PER_CHARACTER * (limits.max_characters + limits.max_texts) + 4096
        fields = await protocol.read_fields(request, most)
        keys = (str(key).encode(errors="replace") for key in (fields.get("api_key"), self.api_key))
        if self.api_key and not ("api_key" in fields and hmac.compare_digest(*keys)):
            raise HTTPException(403, "Invalid API key")
        asked = protocol.checked(fields, kind)
        for count, limit, unit in (
            (len(asked.texts), limits.max_texts, "texts"),
            (sum(map(len, asked.texts)), limits.max_characters, "characters"),
        ):
            if count > limit:
                raise HTTPException(
                    413, f"The request has {count:,} {unit}; the limit is {limit:,}."
                )
        return asked

    async def translate(self, request: Request) -> JSONResponse:
        """Translate a text, or a list of texts. For a list, each field of the answer is a list."""
        asked = await self.admit(request, Translate)
        fitting = self.models.fitting(asked.source, asked.target)
        translator, extra = fitting[0], {}
        if asked.source == "auto":
            translator, extra["detectedLanguage"] = detect(" ".join(asked.texts), fitting)
        split = list(map(protocol.lines_of, asked.texts))
        lines = [line for own in split for line in own]
        try:
            found = iter(
                await self.batchers[translator].translate(
                    lines, asked.alternatives + 1, asked.alignments
                )
            )
        except QueueFull:
            message = f"Slow down: the queue of {self.limits.max_queue:,} requests is full."
            raise HTTPException(429, message, {"Retry-After": "1"}) from None
        answers = [
            protocol.answer_for(text, list(islice(found, len(own))), asked) | extra
            for text, own in zip(asked.texts, split, strict=True)
        ]
        columns = {name: [answer[name] for answer in answers] for name in answers[0]}
        return JSONResponse(answers[0] if isinstance(asked.q, str) else columns)

    async def detect(self, request: Request) -> list[dict[str, Any]]:
        """Which of the models' source languages a text is in."""
        asked = await self.admit(request, Detect)
        return [detect(" ".join(asked.texts), list(self.batchers))[1]]

    async def languages(self) -> list[dict[str, Any]]:
        """Each language, with those that it can be translated into."""
        return self.models.listed()

    async def settings(self) -> dict[str, Any]:
        """What a client may want to know beforehand."""
        source, target = (
            {k: each[k] for k in ("code", "name")} for each in self.models.listed()[:2]
        )
        return {
            "language": {"source": source, "target": target},
            "charLimit": self.limits.max_characters,
            "frontendTimeout": 200,
            **dict.fromkeys(("apiKeys", "keyRequired"), bool(self.api_key)),
            **dict.fromkeys(("suggestions", "filesTranslation"), False),
            "supportedFilesFormat": [],
        }

    async def health(self) -> dict[str, str]:
        """It answers once the models are loaded."""
        return {"status": "ok"}


async def page() -> FileResponse:
    policy = {"Content-Security-Policy": "default-src 'self'; img-src data:"}
    return FileResponse(PAGE / "index.html", headers=policy)


async def not_offered(request: Request) -> None:
    raise HTTPException(400, f"{request.url.path} is not supported; /translate takes plain text.")


async def as_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, AnyRefusal):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": "Cannot translate the text; the server's log says why."}, 500)


def create_app(
    translators: Sequence[Translator], limits: ServiceLimits, api_key: str | None = None
) -> FastAPI:
    service, routes = Service(translators, limits, api_key), APIRouter()
    routes.post("/translate", openapi_extra=documented(Translate))(service.translate)
    routes.post("/detect", openapi_extra=documented(Detect))(service.detect)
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
        CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"]
    )
    for kind in (AnyRefusal, Exception):
        app.add_exception_handler(kind, as_error)
    return app
