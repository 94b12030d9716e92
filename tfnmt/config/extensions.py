"""The keys that name a user's own classes, and encoders from elsewhere."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from tfnmt.config.data import anchored
from tfnmt.config.section import Language, Section


def _file_or_module(source: str, info: ValidationInfo) -> str:
    return str(anchored(Path(source), info)) if source.endswith(".py") else source


Plugin = Annotated[str, AfterValidator(_file_or_module)]


class CallbackConfig(Section):
    type: str
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _take_a_bare_name(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given


class TermConfig(CallbackConfig):
    weight: NonNegativeFloat = 1.0


def _folder_or_name(source: str, info: ValidationInfo) -> str:
    folder = anchored(Path(source), info)
    return str(folder) if folder.exists() else source


class PretrainedConfig(Section):
    source: Annotated[str, AfterValidator(_folder_or_name)] | None = None
    languages: list[Language] = []
    layers: list[PositiveInt] = []
    trainable_layers: NonNegativeInt = 0
    pace: PositiveFloat = 0.02
    bridge_layers: NonNegativeInt = 2
    dropout: float = Field(default=0.1, ge=0, lt=1)
