"""Finding a published model's files, and what its card says."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from tfnmt.errors import TfnmtError
from tfnmt.languages import name_of, primary
from tfnmt.runtime import require

log = logging.getLogger(__name__)

_NAME = re.compile(r"(hf://)?(?P<repository>\w[\w.-]*/[\w.-]+)(@(?P<revision>[\w./-]+))?")
_FRONT_MATTER = re.compile(r"---\n(.*?)\n---", re.DOTALL)


class Published(NamedTuple):
    folder: Path
    revision: str | None = None


class Card(NamedTuple):
    licence: str | None = None
    languages: Sequence[str] = ()


def is_hub_name(source: str) -> bool:
    return bool(_NAME.fullmatch(source)) and not Path(source).exists()


def download(source: str, files: list[str]) -> Published:
    """`source` is `OWNER/NAME`, with or without `@REVISION`. Only `files` are fetched."""
    require("pretrained", "A model from Hugging Face")
    import huggingface_hub

    name = _NAME.fullmatch(source)
    assert name
    log.info("Fetching %s from Hugging Face.", name["repository"])
    try:
        folder = huggingface_hub.snapshot_download(
            name["repository"],
            revision=name["revision"],
            allow_patterns=[*files, "README.md"],
            ignore_patterns=["*/*"],
        )
    except Exception as error:  # its own errors, and those of its HTTP client
        reason = str(error).strip().splitlines()[0]
        raise TfnmtError(
            f"{source} is no folder here, and could not be fetched from Hugging Face: {reason}"
        ) from None
    return Published(Path(folder), revision=Path(folder).name)


def require_safetensors(folder: Path, source: str) -> None:
    if not any(folder.glob("model*.safetensors")):
        raise TfnmtError(
            f"{source} has no model.safetensors. tfnmt reads no pytorch_model.bin, since "
            "unpickling can run code, and no tf_model.h5. Convert the weights to safetensors."
        )
    require("pretrained", "A model in safetensors")


def read_card(folder: Path) -> Card:
    path = folder / "README.md"
    front = _FRONT_MATTER.match(path.read_text("utf-8-sig")) if path.is_file() else None
    try:
        fields = yaml.load(front[1], yaml.BaseLoader) if front else {}  # so `no` is Norwegian
    except yaml.YAMLError as error:
        raise TfnmtError(f"Cannot read the top of {path}: {error}") from None
    if not isinstance(fields, dict):
        return Card()
    codes = set()
    for key in ("language", "language_bcp47"):
        listed = fields.get(key, [])
        codes |= set(map(primary, [listed] if isinstance(listed, str) else listed))
    licence = fields.get("license")
    return Card(licence and str(licence), sorted(code for code in codes if name_of(code) != code))
