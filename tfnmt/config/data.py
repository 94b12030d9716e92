"""The `data` section: which text to train, validate and test on."""

from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tfnmt.config.section import Language, Section
from tfnmt.languages import Direction, canonical, label, spellings


def anchored(path: Path, info: ValidationInfo) -> Path:
    folder: Path | None = (info.context or {}).get("folder")
    return (folder / path.expanduser()).resolve() if folder else path


DataPath = Annotated[Path, AfterValidator(anchored)]


class CorpusConfig(Section):
    """Sentences aligned across one or more languages."""

    files: dict[Language, DataPath] = {}
    file: DataPath | None = None
    dataset: Literal["multi30k", "setimes2", "iwslt17"] | None = None
    split: Literal["train", "valid", "test"] | None = None
    format: str | None = None
    languages: list[Language] = []
    directions: list[str] | None = Field(default=None, min_length=1)
    weight: PositiveFloat = 1.0
    limit: PositiveInt | None = None
    header: bool | None = None
    columns: dict[Language, Annotated[str, BeforeValidator(str)]] = {}

    @field_validator("files", "languages", mode="before")
    @classmethod
    def _name_each_language_once(cls, given: Any) -> Any:
        codes = [canonical(str(code)) for code in given] if isinstance(given, dict | list) else []
        if repeated := {code for code in codes if codes.count(code) > 1}:
            raise ValueError(f"names {', '.join(sorted(repeated))} twice")
        return given

    @model_validator(mode="after")
    def _have_one_source(self) -> Self:
        if bool(self.files) == bool(self.file or self.dataset):
            raise ValueError("needs one of `files`, `file` and `dataset`")
        if self.files and self.languages:
            raise ValueError("takes its languages from `files`; remove `languages`")
        if not self.files and not self.languages:
            raise ValueError("needs `languages`, such as [en, de]")
        if self.dataset and self.file and self.dataset != "iwslt17":
            raise ValueError(f"{self.dataset} takes no `file`; set TFNMT_DATA to use a local copy")
        if self.split and not self.dataset:
            raise ValueError("`split` applies to a `dataset` only")
        if self.columns and set(self.columns) != set(self.languages):
            raise ValueError("`columns` needs an entry for each of `languages`, and no other")
        self.pairs()
        return self

    @property
    def codes(self) -> list[str]:
        return list(self.files) or self.languages

    def pairs(self) -> list[Direction]:
        """The directions to translate in: those listed, or else all among the languages."""
        every = [(source, target) for source, target in permutations(self.codes, 2)]
        if self.directions is None:
            return every
        named = {spell(pair): pair for pair in every for spell in (label, "-".join)}
        chosen = []
        for direction in self.directions:
            found = spellings(direction.replace(" ", ""), named)
            if not found:
                choices = ", ".join(map(label, every)) or "none, as it has one language"
                raise ValueError(f"has no direction {direction!r}; its directions: {choices}")
            chosen.append(named[found[0]])
        return list(dict.fromkeys(chosen))


class HoldOutConfig(Section):
    valid: NonNegativeInt | Literal["auto"] = 0
    test: NonNegativeInt = 0
    commonest: PositiveInt | None = 2  # the most times that a sentence may occur in a corpus


# In the order in which a row that fails several is counted.
_RECOMMENDED = [
    "copies",
    "language",
    "slipped",
    "overlap",
    "duplicates",
    "length_ratio",
    "placeholders",
]
FILTERS = [*_RECOMMENDED, "numbers", "tags", "entities"]


class CleanConfig(Section):
    copies: bool = False
    language: bool = False
    slipped: bool = False
    overlap: bool = False
    duplicates: bool = False
    length_ratio: bool = False
    placeholders: bool = False
    numbers: bool = False
    tags: bool = False
    entities: bool = False
    max_length_ratio: float = Field(default=3.0, gt=1)

    @property
    def filters(self) -> list[str]:
        return [name for name in FILTERS if getattr(self, name)]


def _all_or_nothing(given: Any) -> Any:
    """`true` stands for the recommended filters."""
    if given is None or isinstance(given, dict | CleanConfig):
        return given
    try:
        return dict.fromkeys(_RECOMMENDED, TypeAdapter(bool).validate_python(given))
    except ValidationError:
        raise ValueError(
            f"expected true, false, or filters such as {{copies: true}}, got {given!r}"
        ) from None


class DataConfig(Section):
    train: list[CorpusConfig] = []
    valid: list[CorpusConfig] = []
    test: list[CorpusConfig] = []
    hold_out: HoldOutConfig = HoldOutConfig()
    clean: Annotated[CleanConfig, BeforeValidator(_all_or_nothing)] = CleanConfig()
    temperature: float = Field(default=2.0, ge=1)

    @property
    def languages(self) -> list[str]:
        return sorted({code for corpus in self.train for code in corpus.codes})
