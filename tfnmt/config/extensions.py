"""The keys that name a user's own classes."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, NonNegativeFloat, ValidationInfo, model_validator

from tfnmt.config.data import anchored
from tfnmt.config.section import Section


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
