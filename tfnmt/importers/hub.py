"""A model in Hugging Face's layout: finding its files, and reading its config, card and weights."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple

import numpy as np
import yaml

from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.languages import name_of, primary
from tfnmt.runtime import require

log = logging.getLogger(__name__)

NAME = re.compile(r"(hf:/+)?(?P<repository>\w[\w.-]*/[\w.-]+)(@(?P<revision>[\w./-]+))?")
_FRONT_MATTER = re.compile(r"---\n(.*?)\n---", re.DOTALL)
_BACKBONES = ("bert", "xlm-roberta")


class Published(NamedTuple):
    """A folder, or a model on the Hub with those of its files that have been fetched."""

    name: str
    folder: Path
    revision: str | None = None

    def fetch(self, *files: str) -> bool:
        """Whether the folder has any of these files afterwards."""
        if self.revision:
            _download(self.name, self.revision, files)
        return any(any(self.folder.glob(pattern)) for pattern in files)

    def json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        path = self.folder / name
        with reading(path):
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}


class Card(NamedTuple):
    licence: str | None = None
    languages: Sequence[str] = ()


def is_hub_name(source: str) -> bool:
    return bool(NAME.fullmatch(source)) and not Path(source).exists()


def _download(source: str, revision: str | None, files: Sequence[str]) -> Path:
    import huggingface_hub

    name = NAME.fullmatch(source)
    assert name
    try:
        folder = huggingface_hub.snapshot_download(
            name["repository"],
            revision=revision or name["revision"],
            allow_patterns=list(files),
            ignore_patterns=["*/*"],
        )
    except Exception as error:  # its own errors, and those of its HTTP client
        reason = str(error).strip().splitlines()[0]
        raise TfnmtError(
            f"{source} is no folder here, and could not be fetched from Hugging Face: {reason}"
        ) from None
    return Path(folder)


def find(source: str) -> Published:
    """`source` is a folder or `OWNER/NAME[@REVISION]`. Only its configs and card are fetched."""
    if is_hub_name(source):
        source = re.sub("^hf:/+", "", source)
        log.info("Fetching %s from Hugging Face.", source)
        folder = _download(source, None, ["*config.json", "README.md"])
        return Published(source, folder, revision=folder.name)
    if not Path(source).is_dir():
        raise TfnmtError(
            f"{source} is no folder, and no Hugging Face name such as google-t5/t5-small."
        )
    return Published(str(Path(source).resolve()), Path(source))


def require_backbone(source: str) -> None:
    """Refuses a model in Hugging Face's layout that is of another kind."""
    if is_hub_name(source) or Path(source).is_dir():
        kind = find(source).json("config.json").get("model_type", _BACKBONES[0])
        if kind not in _BACKBONES:
            raise TfnmtError(
                f"{source} is of the kind {kind}. A pretrained encoder must be a BERT, an "
                "XLM-RoBERTa or a run. For a translation model, see `tfnmt import-hf`."
            )


def refuse_variants(where: object, options: Mapping[str, Any], known: Mapping[str, tuple]) -> None:
    """`known` has the values that we import. The first of each is its default."""
    for name, values in known.items():
        if options.get(name, values[0]) not in values:
            raise TfnmtError(
                f"{where} has {name}: {options[name]!r}. tfnmt imports only "
                f"{' or '.join(map(repr, values))}."
            )


def _from_safetensors(path: Path) -> dict[str, np.ndarray]:
    import ml_dtypes  # noqa: F401  (tells NumPy of bfloat16)
    from safetensors import safe_open

    with reading(path), safe_open(path, "numpy") as file:
        return {key: file.get_tensor(key).astype(np.float32, copy=False) for key in file.keys()}  # noqa: SIM118


def _from_pickle(path: Path) -> dict[str, np.ndarray]:
    """`weights_only` builds tensors and plain containers, and calls nothing else."""
    import torch

    with reading(path):
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        except UnpicklingError:
            raise TfnmtError(f"{path} is damaged, or holds code beside its weights.") from None
        return {key: value.detach().float().numpy() for key, value in stored.items()}


def read_weights(model: Published) -> dict[str, np.ndarray]:
    """In float32, from one file or from shards."""
    for name, read in (
        ("model.safetensors", _from_safetensors),
        ("pytorch_model.bin", _from_pickle),
    ):
        if read is _from_pickle:
            require("pytorch", f"{model.name} has no model.safetensors, and reading {name}")
        if model.fetch(name):
            return read(model.folder / name)
        if model.fetch(index := f"{name}.index.json"):
            with reading(model.folder / index):
                shards = sorted(
                    {Path(one).name for one in model.json(index)["weight_map"].values()}
                )
            model.fetch(*shards)
            return {k: v for shard in shards for k, v in read(model.folder / shard).items()}
    raise TfnmtError(
        f"{model.name} has no model.safetensors and no pytorch_model.bin. tfnmt reads no "
        "tf_model.h5 and no flax_model.msgpack."
    )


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
