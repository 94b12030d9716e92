"""The gateway's requests and replies: LibreTranslate's, and some fields of our own."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from starlette.datastructures import UploadFile

from tfnmt.text.glossary import LONGEST_TERM

MAX_ALTERNATIVES, MAX_TERMS = 15, 2000

# A length makes pydantic refuse lone surrogates, which are not text.
Text = Annotated[str, Field(min_length=0)]
Term = Annotated[str, Field(max_length=LONGEST_TERM)]


def _from_a_form(given: Any) -> Any:
    try:
        return json.loads(given or "{}") if isinstance(given, str) else given
    except (ValueError, RecursionError):
        raise ValueError("expected a JSON object") from None


Terms = Annotated[
    dict[Term, Term],
    Field(max_length=MAX_TERMS, description="Terms and their translations. In a form, as JSON."),
    BeforeValidator(_from_a_form),
]


class Request(BaseModel):
    model_config = ConfigDict(extra="allow", arbitrary_types_allowed=True)

    api_key: Text | None = None


class DetectRequest(Request):
    q: Text | list[Text]

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class Ask(DetectRequest):
    source: Text


class TranslateRequest(Ask):
    target: Text
    alternatives: int = Field(default=0, le=MAX_ALTERNATIVES, description="Below 0 counts as 0.")
    format: Literal["text", "html"] = "text"
    via: Text | None = None
    glossary: Terms = {}
    details: bool = Field(False, description="Add `confidence`, `flags` and `origin`.")


class AlignRequest(Ask):
    q: Text
    targets: list[Text] = Field(min_length=1)
    glossary: Terms = {}
    details: bool = Field(
        False,
        description="Words in place of pieces; each sentence's text, confidence, flags.",
    )


class SuggestRequest(Request):
    q: Text
    s: Text = Field(description="The right translation.")
    source: Text
    target: Text


class FileRequest(Request):
    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
    source: Text
    target: Text
    via: Text | None = None
    glossary: Terms = {}


class Reply(BaseModel):
    warnings: list[str] | None = Field(
        None, description="Present if a sentence was cut short, or a field is unknown."
    )

    def as_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


class Detection(BaseModel):
    confidence: float = Field(description="From 0 to 100.")
    language: str


class TranslateReply(Reply):
    translatedText: str | list[str]
    alternatives: list[str] | list[list[str]] | None = None
    detectedLanguage: Detection | list[Detection] | None = None
    confidence: float | list[float] | None = Field(None, description="From 0 to 1.")
    flags: list[str] | list[list[str]] | None = None
    origin: str | list[str] | None = Field(None, description="`memory` or `model`.")


class FileReply(Reply):
    translatedFileUrl: str


class SuggestReply(Reply):
    success: bool = True


class EmbedReply(Reply):
    embedding: list[float] | list[list[float]]


class AlignedSentence(BaseModel):
    sourcePieces: list[str]
    targetPieces: list[str]
    weights: list[list[float]] = Field(description="A row for each target piece.")
    text: str | None = None
    confidence: float | None = None
    flags: list[str] | None = None


class NearMatch(BaseModel):
    source: str
    target: str
    similarity: float


class Aligned(BaseModel):
    target: str
    zeroShot: bool
    translatedText: str
    origin: str
    nearMatches: list[NearMatch]
    sentences: list[AlignedSentence]


def _ending_in_a_list(model: BaseModel, name: str, items: list[str]) -> str:
    others = model.model_dump_json(exclude={name}, exclude_none=True)[1:-1]
    return f'{{{others}{"," if others else ""}"{name}":[{",".join(items)}]}}'


class AlignReply(Reply):
    translations: list[Aligned]

    def as_json(self) -> str:
        """A sentence at a time. No other thread runs during a call, and this has many numbers."""
        translations = [
            _ending_in_a_list(
                one,
                "sentences",
                [each.model_dump_json(exclude_none=True) for each in one.sentences],
            )
            for one in self.translations
        ]
        return _ending_in_a_list(self, "translations", translations)


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]
    zeroShot: list[str] = Field(description="The targets that it was not trained with.")
    via: dict[str, str] = Field(description="For targets that no model has with it, the pivot.")
    neverTrained: bool = Field(description="Only a pretrained encoder has seen this language.")


class Error(BaseModel):
    error: str
