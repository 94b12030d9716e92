"""A Marian model's files, as OPUS-MT ships them and as Hugging Face stores them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sentencepiece
import yaml

from tfnmt.config.specs import Framing, TokenizerSpec
from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.importers import hub
from tfnmt.importers.marian_weights import Arrays
from tfnmt.importers.saving import Text, Tokenizer
from tfnmt.languages import choose, ordinary_codes

_TAG = re.compile(r">>([a-z]{2,3}(?:_[A-Za-z\d]{1,8}){0,2})<<")
# On one line or, as PyYAML writes some keys, on several.
_YAML_ENTRY = re.compile(r"(?:\? (?P<long>(?s:.+?))\n|(?P<key>.*)): (?P<id>\d+)\n")
_LEAST_COVERED = 0.5  # of SentencePiece's pieces, in the vocabulary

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


class Side(NamedTuple):
    symbols: list[str]  # by id
    sentencepiece: bytes  # only cuts text


class MarianModel(NamedTuple):
    arrays: Arrays  # under Marian's names
    heads: int
    activation: str
    source: Side
    target: Side


def _by_id(ids: dict[str, int]) -> list[str]:
    symbols = [""] * (max(ids.values()) + 1)
    for symbol, index in ids.items():
        symbols[index] = symbol
    return symbols


def _yaml_entries(text: str) -> Iterator[tuple[str, int]]:
    """One by one, since a YAML reader takes `no` for false, and refuses `=` and `<<`."""
    place = 0
    while place < len(text):
        if not (entry := _YAML_ENTRY.match(text, place)):
            raise ValueError(f"no entry in line {text.count(chr(10), 0, place) + 1}")
        symbol, place = entry["long"] or entry["key"], entry.end()
        quoted = len(symbol) > 1 and symbol[0] == symbol[-1] and symbol[0] in "\"'"
        yield yaml.load(symbol, yaml.BaseLoader) if quoted else symbol, int(entry["id"])


def _read_symbols(path: Path) -> list[str]:
    with reading(path):
        if path.suffix == ".spm":
            processor = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
            return processor.id_to_piece(list(range(len(processor))))
        text = path.read_text("utf-8-sig")
        if path.suffix == ".json":
            return _by_id(json.loads(text))
        if path.suffix in (".yml", ".yaml"):
            return _by_id(dict(_yaml_entries(text.rstrip("\n") + "\n")))
        return text.rstrip("\n").split("\n")


def read_side(vocabulary: Path, cutter: Path) -> Side:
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
    symbols, pieces = _read_symbols(vocabulary), processor.id_to_piece(list(range(len(processor))))
    if (covered := len({*pieces} & {*symbols}) / len(pieces)) < _LEAST_COVERED:
        raise TfnmtError(
            f"{vocabulary} has only {covered:.0%} of the pieces of {cutter.name}. They belong to "
            "different models."
        )
    if missing := sorted({"</s>", "<unk>"} - set(symbols)):
        raise TfnmtError(f"{vocabulary} lacks {' and '.join(missing)}.")
    return Side(symbols, cutter.read_bytes())


def read_opus(folder: Path) -> MarianModel:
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
    hub.refuse_variants(models[0], options, _SUPPORTED)
    return MarianModel(
        arrays,
        options["transformer-heads"],
        options.get("transformer-ffn-activation", "swish"),
        read_side(vocabularies[0], folder / "source.spm"),
        read_side(vocabularies[1], folder / "target.spm"),
    )


def read_sides_on_hugging_face(folder: Path) -> tuple[Side, Side]:
    common, own = folder / "vocab.json", folder / "target_vocab.json"
    return (
        read_side(common, folder / "source.spm"),
        read_side(own if own.exists() else common, folder / "target.spm"),
    )


def tags_of(symbols: list[str]) -> dict[str, int]:
    """A model with several targets has an id for each. They are given by ordinary code."""
    ids = {found[1]: i for i, one in enumerate(symbols) if (found := _TAG.fullmatch(one))}
    return {code: ids[own] for code, own in ordinary_codes(ids).items()}


def _tokenizer(side: Side, start: int | None) -> Tokenizer:
    symbols, unknown = side.symbols, side.symbols.index("<unk>")
    spec = TokenizerSpec(
        kind="mapped",
        end=symbols.index("</s>"),
        start=unknown if start is None else start,
        unknown=unknown,
        special=[i for i, one in enumerate(symbols) if re.fullmatch("<s>|<pad>|>>.+<<", one)],
    )
    return Tokenizer(spec, side.sentencepiece, symbols)


def text_of(
    source: Side, target: Side, sources: list[str], targets: list[str], start: int | None
) -> Text:
    """Without a `start` symbol, the decoder starts from zeros. The encoder reads any tag first."""
    tags, reads = tags_of(source.symbols), Framing()
    if tags and targets[1:]:
        before = {f"*->{code}": [tags[code]] for code in targets}
        reads = Framing(languages=sorted({*sources, *targets}), before=before)
    elif tags:
        reads = Framing(before={"*->*": [tags[choose(targets[0], tags, "target")]]})
    directions = [(one, other) for one in sources for other in targets if one != other]
    return Text(directions, _tokenizer(source, None), _tokenizer(target, start), reads)
