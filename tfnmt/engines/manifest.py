"""What a model offers: an export's table of contents, and the same description of a run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tfnmt.config import SearchConfig
from tfnmt.config.specs import MANY_TARGETS, Side
from tfnmt.errors import TfnmtError
from tfnmt.files import read_record
from tfnmt.languages import Direction
from tfnmt.runs.card import Info
from tfnmt.runs.folder import MANIFEST, Run

FORMAT = 3
# Within a model's version. Holds a folder for each language, with `moses` text only.
MOSES_ASSETS = "assets.extra/moses"
SPEC_ASSETS = "assets.extra/module"  # of a SavedModel: what fine-tuning needs beside its variables
MAX_SERVER_BATCH = 128  # rows; a server with our batching parameters refuses a larger request

ExportFormat = Literal["savedmodel", "ctranslate2"]
Feature = Literal[
    "moses",  # its text goes through Moses
    "reserved",  # it has the reserved symbols
    "languages",  # it is told each row's languages
    "targeted",  # its states depend on the target
    "habits",  # it has the signature of this name
    "constrained",  # likewise
    "gaps",  # likewise
    "shortlist",  # likewise
]


class Manifest(BaseModel):
    format: int = FORMAT
    engine: ExportFormat = "savedmodel"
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

    def model(self, side: Side, language: str) -> str:
        return (self.encoders if side == "encoder" else self.decoders)[language]

    def aim(self, source: str, target: str) -> str:
        """As `SystemSpec.aim`."""
        return target if self.decoders.get(target) == MANY_TARGETS else source

    def has_symbols(self, source: str, targets: Iterable[str]) -> bool:
        """Whether the modules of these languages all have the reserved symbols."""
        models = self.encoders[source], *(self.decoders[target] for target in targets)
        return all(self.has(model, "reserved") for model in models)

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
        """Of the export that this manifest was written by. A run's is 0."""
        return max(self.pins.values()) if self.versions else 0


def _features(run: Run, name: str, *, shortlisted: bool) -> list[Feature]:
    module, tokenizer = run.record.system.modules[name], run.record.system.tokenizer_of(name)
    holds: dict[Feature, object] = {
        "habits": True,
        "moses": tokenizer.kind == "moses",
        "reserved": tokenizer.reserved,
        "constrained": module.role == "decoder",
        "gaps": module.role == "decoder" and tokenizer.gaps,
        "shortlist": module.role == "decoder" and shortlisted,
        "languages": module.framing.languages,
        "targeted": module.role == "encoder" and module.framing.names_the_target,
    }
    return [feature for feature, has in holds.items() if has]


def manifest_of(
    run: Run, space: str, search: SearchConfig, *, shortlisted: bool = False
) -> Manifest:
    model, text, system = run.config.model, run.config.text, run.record.system
    features = {
        name: _features(run, name, shortlisted=shortlisted)
        for name, one in system.modules.items()
        if one.tokenizer
    }
    return Manifest(
        space=space,
        width=system.width,
        sharing=model.sharing,
        text="moses" if any("moses" in own for own in features.values()) else "sentencepiece",
        max_length=text.max_length,
        search=search,
        encoders=system.encoders,
        decoders=system.decoders,
        trained=run.record.trained,
        unseen=system.unseen,
        features=features,
        keep=text.keep,
        tokenized=text.tokenized,
        dvq_tables=model.dvq.tables if model.quantized else None,
    )


def _from_format_1(manifest: dict[str, Any]) -> None:
    moses = manifest["text"] == "moses"
    manifest["features"] = {model: ["moses"] if moses else [] for model in manifest["versions"]}


def _from_format_2(manifest: dict[str, Any]) -> None:
    manifest["search"].pop("stop_loops", None)
    if data := (manifest.get("card") or {}).get("data_config"):
        data["hold_out"]["commonest"] = None
    if manifest["sharing"] == "shared":
        manifest["features"]["encoder"] += ["languages", "targeted"]
        manifest["features"]["decoder"] += ["languages"]


def read_manifest_file(path: Path) -> Manifest:
    return read_record(path, Manifest, FORMAT, {1: _from_format_1, 2: _from_format_2})


def read_manifest(export: Path) -> Manifest:
    if not (export / MANIFEST).is_file():
        problem = f"it has no {MANIFEST}" if export.exists() else "it does not exist"
        raise TfnmtError(f"{export} is not an export: {problem}. `tfnmt export` makes one.")
    return read_manifest_file(export / MANIFEST)


def folder_of(export: Path, manifest: Manifest, model: str) -> Path:
    """Of the model's version that is in service."""
    folder = export / model / str(manifest.version(model))
    if not folder.is_dir():
        raise TfnmtError(f"The export lacks {folder}, which its manifest lists.")
    return folder
