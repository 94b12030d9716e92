"""The gateway's requests and replies. `/translate` and `/languages` are LibreTranslate's."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

MAX_ALTERNATIVES = 15

# A length makes pydantic refuse lone surrogates, which are not text.
Text = Annotated[str, Field(min_length=0)]


class Ask(BaseModel):
    q: Text | list[Text]
    source: Text
    api_key: Text | None = None

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class TranslateRequest(Ask):
    target: Text
    alternatives: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)
    format: Literal["text", "html"] = "text"


class AlignRequest(Ask):
    q: Text
    targets: list[Text] = Field(min_length=1)


class Reply(BaseModel):
    warnings: list[str] | None = Field(None, description="Present if a sentence was cut short.")


class TranslateReply(Reply):
    translatedText: str | list[str]
    alternatives: list[str] | list[list[str]] | None = None


class EmbedReply(Reply):
    embedding: list[float] | list[list[float]]


class AlignedSentence(BaseModel):
    sourcePieces: list[str]
    targetPieces: list[str]
    weights: list[list[float]] = Field(description="A row for each target piece.")


class Aligned(BaseModel):
    target: str
    zeroShot: bool
    translatedText: str
    sentences: list[AlignedSentence]


class AlignReply(Reply):
    translations: list[Aligned]


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]
    zeroShot: list[str] = Field(description="The targets that it was not trained with.")


class Error(BaseModel):
    error: str
