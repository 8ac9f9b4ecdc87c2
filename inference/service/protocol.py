"""LibreTranslate's requests and answers, and their description for OpenAPI."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from data.corpora.cleaning import NOT_TEXT
from inference.service.body import invalid

MAX_ALTERNATIVES = 10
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
    sourceWords: list[str]
    words: list[str]
    links: list[Span] = Field(description="A position in sourceWords, and one in words.")


class SentenceTranslation(BaseModel):
    text: str
    confidence: float
    warnings: list[str]
    doubtful: bool = Field(description="Whether it has a warning or a low confidence.")
    sourceWords: list[Span] = Field(description="Each word's start and end in the source sentence.")
    words: list[Span] = Field(description="Each word's start and end in text.")
    links: list[Span] = Field(description="A position in sourceWords, and one in words.")


class Sentence(BaseModel):
    source: Span = Field(description="Its start and end in q, counted in code points.")
    target: Span = Field(description="Its start and end in translatedText.")
    translations: list[SentenceTranslation] = Field(description="The best one, and alternatives.")


class Answer(BaseModel):
    """The answer for one text. The optional fields are there if they were asked for."""

    translatedText: str
    confidence: float = Field(description="From 0 to 1.")
    warnings: list[str]
    detectedLanguage: Detection | None = None
    alternatives: list[str] | None = None
    alignments: Alignments | None = None
    sentences: list[Sentence] | None = None


class Answers(BaseModel):
    """The answer for a list of texts. Each field has an item for each text."""

    translatedText: list[str]
    confidence: list[float]
    warnings: list[list[str]]
    detectedLanguage: list[Detection] | None = None
    alternatives: list[list[str]] | None = None
    alignments: list[Alignments] | None = None
    sentences: list[list[Sentence]] | None = None


class Named(BaseModel):
    code: str
    name: str


class Language(Named):
    targets: list[str]


class ServedDirection(BaseModel):
    source: str
    target: str
    trainedOn: str | None = Field(description="The model's training data, in a few words.")
    example: str | None = Field(description="A sentence to try.")


class Settings(BaseModel):
    language: dict[Literal["source", "target"], Named] = Field(description="The default pair.")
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
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "response_model": answer,
        "responses": {
            status: {"model": Error, "description": cause} for status, cause in ERRORS.items()
        },
    }


def validate(fields: dict[str, Any], kind: type[Fields]) -> Fields:
    try:
        result = kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        if first["type"] == "missing":
            raise invalid(f"missing {name} parameter") from None
        if name == "q":
            raise invalid("q must be a string, or a list of strings") from None
        raise invalid(f"{name}: {first['msg']}") from None
    if any(map(NOT_TEXT.search, result.texts)):
        raise invalid("q holds a NUL or half of a surrogate pair")
    if isinstance(result, Translate) and result.sentences and result.format != "text":
        raise invalid("sentences is only for the format text")
    return result
