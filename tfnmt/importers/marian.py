"""`tfnmt.import_marian`: a Marian Transformer, such as one of OPUS-MT's, as a run."""

import logging
import re
import tempfile
import zipfile
from os import PathLike
from pathlib import Path

from tfnmt.config import Config, Settings, resolve
from tfnmt.config.defaults import IMPORTED
from tfnmt.config.modules import module_spec
from tfnmt.config.specs import Framing, Provenance, Side, SystemSpec, TokenizerSpec
from tfnmt.errors import TfnmtError
from tfnmt.files import reading, sole_writer
from tfnmt.importers import hub, marian_files
from tfnmt.importers.marian_files import MarianModel
from tfnmt.importers.marian_weights import Arrays, depth_of, rename
from tfnmt.importers.saving import save_imported
from tfnmt.languages import choose, distinct_codes
from tfnmt.models.system import System
from tfnmt.runs.checkpoints import space_of
from tfnmt.runs.folder import VOCABULARIES, claim
from tfnmt.tokenizers.vocabulary import write_foreign

log = logging.getLogger(__name__)

_TAG = re.compile(r">>(\w+)<<")


def _read(name: str) -> tuple[MarianModel, str | None, str | None]:
    """The model, its revision and its licence."""
    path = Path(name)
    if path.is_file():
        with tempfile.TemporaryDirectory() as temporary:
            with reading(path), zipfile.ZipFile(path) as archive:
                archive.extractall(temporary)
            markers = (
                p for p in Path(temporary).rglob("*") if p.name in ("decoder.yml", "config.json")
            )
            folder = min((marker.parent for marker in markers), default=Path(temporary))
            return marian_files.read_model(folder, name), None, hub.read_card(folder).licence
    if hub.is_hub_name(name):
        path, revision = hub.download(name, marian_files.HUB_FILES)
    elif path.is_dir():
        revision = None
    else:
        raise TfnmtError(f"{name} does not exist.")
    return marian_files.read_model(path, name), revision, hub.read_card(path).licence


def _config(model: MarianModel, encoder: Arrays, name: str) -> Config:
    width, inner = encoder["block0.feed_forward.inner/kernel"].shape
    transformer = {
        "encoder_layers": depth_of(model.arrays, "encoder"),
        "decoder_layers": depth_of(model.arrays, "decoder"),
        "heads": model.heads,
        "feed_forward": inner,
        "dropout": 0.1,
    }
    tree = {"model": {"width": width, "transformer": transformer}}
    return resolve(Settings(tree, Path(), name), IMPORTED)


def _tokenizer(symbols: list[str], target: str | None) -> TokenizerSpec:
    """An encoder of a model with several targets reads the tag of its `target` first."""
    if missing := sorted({"</s>", "<unk>"} - set(symbols)):
        raise TfnmtError(f"The model's vocabulary lacks {' and '.join(missing)}.")
    tags = {found[1]: i for i, one in enumerate(symbols) if (found := _TAG.fullmatch(one))}
    prefix = [tags[choose(target, tags, "target")]] if tags and target else []
    end, unknown = symbols.index("</s>"), symbols.index("<unk>")
    # The decoder starts from zeros, whatever it reads.
    return TokenizerSpec(kind="mapped", end=end, start=unknown, unknown=unknown, special=prefix)


def import_marian(
    model: str | PathLike[str], run: str | PathLike[str], *, source: str, target: str
) -> None:
    """Make a run from OPUS-MT's folder or zip, or from Hugging Face's layout by folder or name.

    Of a model with several targets, the run translates into `target`.
    """
    name, path = str(model), Path(run)
    source, target = distinct_codes(source, target)
    found, revision, licence = _read(name)
    name = str(Path(name).resolve()) if Path(name).exists() else name
    sides: dict[Side, tuple[str, marian_files.Side]] = {
        "encoder": (source, found.source),
        "decoder": (target, found.target),
    }
    weights = {
        f"{side}-{code}": rename(found.arrays, side, len(text.symbols))
        for side, (code, text) in sides.items()
    }
    config = _config(found, weights[f"encoder-{source}"], name)
    system, vocabularies = SystemSpec(width=config.model.width), {}
    origin = Provenance(source=name, revision=revision, checksum=space_of(weights), licence=licence)
    for side, (code, text) in sides.items():
        own = weights[f"{side}-{code}"]
        symbols = text.symbols[: len(own[f"{side}/embeddings"])]
        module = module_spec(config, side, [code], code, len(symbols))
        module.provenance = origin
        module.options |= {
            "intermediate_dim": len(own["block0.feed_forward.inner/bias"]),
            "activation": found.activation,
            "normalize_first": False,
            "positions": "marian",
        }
        if side == "decoder":
            module.options |= {"tied_embeddings": "decoder/output" not in own, "zero_start": True}
            symbols = ["" if _TAG.fullmatch(one) or one == "<s>" else one for one in symbols]
        system.modules[f"{side}-{code}"], system.serving(side)[code] = module, f"{side}-{code}"
        system.tokenizers[code] = _tokenizer(symbols, target if side == "encoder" else None)
        if prefix := system.tokenizers[code].special:
            module.framing = Framing(before={"*->*": prefix})
        vocabularies[code] = symbols, text.sentencepiece
    System(system, config.train.seed).assign(weights)  # checks every shape

    with sole_writer(path):
        claim(path)
        for code, vocabulary in vocabularies.items():
            write_foreign(path / VOCABULARIES / code, *vocabulary)
        save_imported(path, config, system, weights, origin=name)
    log.info("Imported %s into %s.", name, path)
