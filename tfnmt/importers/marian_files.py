"""A Marian model's files, as OPUS-MT ships them and as Hugging Face stores them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sentencepiece
import yaml

from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.importers import hub
from tfnmt.importers.marian_weights import Arrays, from_hugging_face

HUB_FILES = ["config.json", "model.safetensors", "*vocab.json", "source.spm", "target.spm"]

# The values that we have, by Marian's option. The first is its default.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "type": ("transformer",),
    "transformer-preprocess": ("",),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-emb": ("d", ""),
    "transformer-postprocess-top": ("",),
    "transformer-ffn-activation": ("swish", "relu"),
    "transformer-ffn-depth": (2,),
    "transformer-decoder-ffn-depth": (0, 2),
    "transformer-decoder-autoreg": ("self-attention",),
    "transformer-no-projection": (False,),
    "transformer-tied-layers": ([],),
    "transformer-train-position-embeddings": (False,),
    "right-left": (False,),
    "lemma-dim-emb": (0,),
    "ulr": (False,),
}
_SUPPORTED_ON_HUGGING_FACE: dict[str, tuple[Any, ...]] = {
    "model_type": ("marian",),
    "activation_function": ("swish", "silu", "relu"),
    "scale_embedding": (True,),
    "normalize_before": (False,),
    "normalize_embedding": (False,),
    "add_final_layer_norm": (False,),
    "static_position_embeddings": (True,),
}


class Side(NamedTuple):
    symbols: list[str]  # by id
    sentencepiece: bytes  # only cuts text


class MarianModel(NamedTuple):
    arrays: Arrays  # under Marian's names
    heads: int
    activation: str
    source: Side
    target: Side


def _refuse_variants(path: Path, options: dict[str, Any], known: dict[str, tuple]) -> None:
    for name, values in known.items():
        if options.get(name, values[0]) not in values:
            raise TfnmtError(
                f"{path} has {name}: {options[name]!r}. tfnmt imports only "
                f"{' or '.join(map(repr, values))}."
            )


def _by_id(ids: dict[str, int]) -> list[str]:
    symbols = [""] * (max(ids.values()) + 1)
    for symbol, index in ids.items():
        symbols[index] = symbol
    return symbols


def _yaml_entry(line: str) -> tuple[str, int]:
    """Line by line, since a YAML reader takes `no` for false, and refuses `=` and `<<`."""
    symbol, _, index = line.rpartition(": ")
    quoted = len(symbol) > 1 and symbol[0] == symbol[-1] and symbol[0] in "\"'"
    return yaml.load(symbol, yaml.BaseLoader) if quoted else symbol, int(index)


def _read_symbols(path: Path) -> list[str]:
    with reading(path):
        if path.suffix == ".spm":
            processor = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
            return processor.id_to_piece(list(range(len(processor))))
        text = path.read_text("utf-8-sig")
        if path.suffix == ".json":
            return _by_id(json.loads(text))
        lines = text.rstrip("\n").split("\n")
        return _by_id(dict(map(_yaml_entry, lines))) if path.suffix in (".yml", ".yaml") else lines


def _side(vocabulary: Path, cutter: Path) -> Side:
    cutter = vocabulary if vocabulary.suffix == ".spm" else cutter
    if not cutter.is_file():
        raise TfnmtError(
            f"There is no {cutter.name} beside the model. tfnmt imports models that use "
            "SentencePiece, and not OPUS-MT's older ones with BPE."
        )
    with reading(cutter):
        processor = sentencepiece.SentencePieceProcessor(model_proto=cutter.read_bytes())
    if processor.is_byte(processor.piece_to_id("<0x41>")):
        raise TfnmtError(f"{cutter} has byte_fallback, which tfnmt does not import.")
    return Side(_read_symbols(vocabulary), cutter.read_bytes())


def _read_opus(folder: Path) -> MarianModel:
    with reading(folder / "decoder.yml"):
        listed = yaml.safe_load((folder / "decoder.yml").read_bytes())
        models, vocabularies = (
            [folder / Path(name).name for name in listed[key]] for key in ("models", "vocabs")
        )
    if len(models) != 1 or len(vocabularies) != 2:
        raise TfnmtError(
            f"{folder / 'decoder.yml'} names an ensemble or several sources. tfnmt imports one "
            "model with two vocabularies."
        )
    with reading(models[0]), np.load(models[0]) as archive:
        arrays = dict(archive)
        options = yaml.safe_load(arrays.pop("special:model.yml").tobytes().rstrip(b"\0"))
    _refuse_variants(models[0], options, _SUPPORTED)
    return MarianModel(
        arrays,
        options["transformer-heads"],
        options.get("transformer-ffn-activation", "swish"),
        _side(vocabularies[0], folder / "source.spm"),
        _side(vocabularies[1], folder / "target.spm"),
    )


def _without_padding(side: Side) -> Side:
    """Hugging Face adds a last row, which Marian's softmax never had."""
    return side._replace(symbols=side.symbols[:-1]) if side.symbols[-1] == "<pad>" else side


def _read_hugging_face(folder: Path, name: str) -> MarianModel:
    with reading(folder / "config.json"):
        options = json.loads((folder / "config.json").read_bytes())
        _refuse_variants(folder / "config.json", options, _SUPPORTED_ON_HUGGING_FACE)
        heads = options["encoder_attention_heads"]
    _refuse_variants(folder / "config.json", options, {"decoder_attention_heads": (heads,)})
    hub.require_safetensors(folder, name)
    from safetensors.numpy import load_file

    with reading(folder / "model.safetensors"):
        arrays = from_hugging_face(load_file(folder / "model.safetensors"))
    own = folder / "target_vocab.json"
    return MarianModel(
        arrays,
        heads,
        "relu" if options.get("activation_function") == "relu" else "swish",
        _without_padding(_side(folder / "vocab.json", folder / "source.spm")),
        _without_padding(
            _side(own if own.exists() else folder / "vocab.json", folder / "target.spm")
        ),
    )


def read_model(folder: Path, name: str) -> MarianModel:
    if (folder / "decoder.yml").is_file():
        return _read_opus(folder)
    if (folder / "config.json").is_file():
        return _read_hugging_face(folder, name)
    raise TfnmtError(
        f"{name} is no Marian model: it has no decoder.yml, as OPUS-MT's have, and no config.json, "
        "as those on Hugging Face have."
    )
