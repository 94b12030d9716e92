"""What a model offers: an export's table of contents, and the same description of a run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tfnmt.config import SearchConfig
from tfnmt.errors import TfnmtError
from tfnmt.files import read_record
from tfnmt.languages import Direction
from tfnmt.runs.card import Info

FORMAT = 2
MANIFEST = "manifest.json"
# Within a model's version. Holds a folder for each language, with `moses` text only.
MOSES_ASSETS = "assets.extra/moses"
MAX_SERVER_BATCH = 128  # rows; a server with our batching parameters refuses a larger request
EXTRA_LENGTH = 10  # an output may have `search.length_ratio` × the source's length, plus this

Engine = Literal["savedmodel", "ctranslate2"]

# The `status` of a row. An assertion would fail every request in a server's batch.
OK, TRUNCATED, FOREIGN = "ok", "truncated", "foreign"


# What not every model has: text that goes through Moses, the reserved symbols, and two signatures.
Feature = Literal["moses", "reserved", "habits", "constrained"]


def on_codes(signature: str) -> str:
    """The name of the decoder's signature that takes DVQ's codes in place of states."""
    return "codes" if signature == "serving_default" else f"{signature}_codes"


class Manifest(BaseModel):
    format: int = FORMAT
    engine: Engine = "savedmodel"
    quantization: Literal["int8"] | None = None
    space: str
    width: int
    sharing: Literal["per_language", "shared"]
    text: Literal["sentencepiece", "moses"]  # moses if any model needs it
    max_length: int
    search: SearchConfig
    encoders: dict[str, str]  # language to the model that serves it
    decoders: dict[str, str]
    trained: list[Direction]
    unseen: list[str] = []  # languages that a pretrained encoder reads, and was never trained on
    dvq_tables: int | None = None  # the codes for each state, with DVQ
    features: dict[str, list[Feature]] = {}  # by model
    keep: list[str] = []  # regular expressions for the user's own spans
    tokenized: bool = False  # the user's text is in tokens already
    card: Info | None = None  # of the newest run in it
    versions: dict[str, dict[int, str]] = {}  # model to version to space

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([*self.encoders.values(), *self.decoders.values()]))

    def has(self, model: str, feature: Feature) -> bool:
        return feature in self.features.get(model, ())

    def tags(self, rows: int, **languages: str) -> dict[str, list[str]]:
        """The inputs that name each row's languages. Only a shared system takes them."""
        shared = self.sharing == "shared"
        return {name: [code] * rows for name, code in languages.items()} if shared else {}

    def languages_of(self, model: str) -> list[str]:
        served = [*self.encoders.items(), *self.decoders.items()]
        return [language for language, name in served if name == model]

    def version(self, model: str) -> int:
        """The model's newest version in the newest space."""
        return max(number for number, space in self.versions[model].items() if space == self.space)

    @property
    def pins(self) -> dict[str, int]:
        """The version of each model that is in service."""
        return {model: self.version(model) for model in self.models}

    @property
    def number(self) -> int:
        """Of the export that this manifest was written by."""
        return max(self.pins.values())


def _from_format_1(manifest: dict[str, Any]) -> None:
    manifest["search"]["stop_loops"] = False
    moses = manifest["versions"] if manifest["text"] == "moses" else ()
    manifest |= {
        "features": {model: ["moses"] for model in moses},
        "engine": "savedmodel",
        "quantization": None,
        "unseen": [],
        "keep": [],
        "tokenized": False,
        "card": None,
    }


def read_manifest_file(path: Path) -> Manifest:
    return read_record(path, Manifest, FORMAT, {1: _from_format_1})


def read_manifest(export: Path) -> Manifest:
    if not (export / MANIFEST).is_file():
        problem = f"it has no {MANIFEST}" if export.exists() else "it does not exist"
        raise TfnmtError(f"{export} is not an export: {problem}. `tfnmt export` makes one.")
    return read_manifest_file(export / MANIFEST)
