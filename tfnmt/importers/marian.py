"""`tfnmt.import_marian`: a Marian Transformer, such as one of OPUS-MT's, as a run."""

import logging
import tempfile
import zipfile
from os import PathLike
from pathlib import Path

from tfnmt.config.specs import Side
from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.importers import families, hub, marian_files
from tfnmt.importers.marian_weights import depth_of, rename
from tfnmt.importers.published import warn_of_licences
from tfnmt.importers.saving import Halves, save_transformer
from tfnmt.languages import distinct_codes
from tfnmt.runs.folder import Run, require_room

log = logging.getLogger(__name__)

Sides = tuple[marian_files.Side, marian_files.Side]


def _read_opus(folder: Path) -> tuple[Halves, Sides]:
    found, halves = marian_files.read_opus(folder), {}
    sides: dict[Side, marian_files.Side] = {"encoder": found.source, "decoder": found.target}
    for side, text in sides.items():
        weights = rename(found.arrays, side, len(text.symbols))
        width, inner = weights["block0.feed_forward.inner/kernel"].shape
        options = {
            "hidden_dim": width,
            "num_layers": depth_of(found.arrays, side),
            "num_heads": found.heads,
            "intermediate_dim": inner,
            "dropout": 0.1,
            "activation": found.activation,
            "normalize_first": False,
        }
        halves[side] = options, weights
    return halves, (found.source, found.target)


def _read_hugging_face(model: hub.Published) -> tuple[Halves, Sides]:
    """Without the last row, `<pad>`, which Marian's softmax never had."""
    if not (config := model.json("config.json")):
        raise TfnmtError(
            f"{model.name} is no Marian model: it has no decoder.yml, as OPUS-MT's have, and no "
            "config.json, as those on Hugging Face have."
        )
    hub.refuse_variants(model.name, config, {"model_type": ("marian",)})
    model.fetch("*vocab.json", "source.spm", "target.spm")
    sides = marian_files.read_sides_on_hugging_face(model.folder)
    halves = families.convert(config, hub.read_weights(model))
    for (_, weights), (symbols, _) in zip(halves.values(), sides, strict=True):
        if symbols[-1] == "<pad>":
            symbols.pop()
        for path in filter(lambda path: path.startswith(("encoder/", "decoder/")), weights):
            weights[path] = weights[path][: len(symbols)]
    return halves, sides


def _import(model: hub.Published, path: Path, source: str, target: str) -> None:
    is_opus = (model.folder / "decoder.yml").is_file()
    halves, sides = _read_opus(model.folder) if is_opus else _read_hugging_face(model)
    for (side, (options, weights)), (symbols, _) in zip(halves.items(), sides, strict=True):
        rows = len(weights[f"{side}/embeddings"])
        options |= {"vocabulary_size": rows, "positions": "marian"}
        if side == "decoder":
            options |= {"tied_embeddings": "decoder/output" not in weights, "zero_start": True}
        del symbols[rows:]
    text = marian_files.text_of(*sides, [source], [target], start=None)
    licence = hub.read_card(model.folder).licence
    save_transformer(path, halves, text, model.name, model.revision, licence)


def import_marian(
    model: str | PathLike[str], run: str | PathLike[str], *, source: str, target: str
) -> None:
    """Make a run from OPUS-MT's folder or zip, or from Hugging Face's layout by folder or name.

    Of a model with several targets, the run translates into `target`. It computes as Marian does,
    where `import_hf` computes as transformers does.
    """
    path, (source, target) = Path(run), distinct_codes(source, target)
    require_room(path)
    if Path(model).is_file():
        with tempfile.TemporaryDirectory() as temporary:
            with reading(Path(model)), zipfile.ZipFile(model) as archive:
                archive.extractall(temporary)
            files = Path(temporary).rglob("*")
            folders = (file.parent for file in files if file.name in ("decoder.yml", "config.json"))
            unpacked = hub.Published(
                str(Path(model).resolve()), min(folders, default=Path(temporary))
            )
            _import(unpacked, path, source, target)
    else:
        _import(hub.find(str(model)), path, source, target)
    warn_of_licences(Run.open(path))
    log.info("Imported %s into %s.", model, path)
