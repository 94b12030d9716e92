"""A published tokenizer as one SentencePiece model whose ids are the published model's."""

import base64
from collections.abc import Iterator
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.importers.hub import Published

Piece = ModelProto.SentencePiece


def _normalizers(normalizer: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if normalizer:
        yield normalizer
        for inner in normalizer.get("normalizers", []):
            yield from _normalizers(inner)


def _from_json(tokenizer: dict[str, Any]) -> ModelProto:
    """transformers 5 saves a SentencePiece model only in this form."""
    cutter, model = tokenizer["model"], ModelProto()
    if cutter["type"] == "Unigram":
        scored, unknown = cutter["vocab"], cutter["vocab"][cutter["unk_id"]][0]
    elif cutter["type"] == "BPE" and cutter["unk_token"]:  # its pieces are in the order of merging
        model.trainer_spec.model_type, unknown = TrainerSpec.BPE, cutter["unk_token"]
        scored = [(piece, -i) for piece, i in sorted(cutter["vocab"].items(), key=lambda x: x[1])]
    else:
        raise TfnmtError("The model's tokenizer.json was not made from a SentencePiece model.")
    model.trainer_spec.byte_fallback = bytes_too = bool(cutter.get("byte_fallback"))
    for piece, score in scored:
        is_byte = bytes_too and len(piece) == 6 and piece.startswith("<0x")
        kind = Piece.UNKNOWN if piece == unknown else Piece.BYTE if is_byte else Piece.NORMAL
        model.pieces.add(piece=piece, score=score, type=kind)
    for one in _normalizers(tokenizer["normalizer"]):
        if one["type"] == "Precompiled":
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(
                one["precompiled_charsmap"]
            )
    return model


def _in_fairseqs_order(model: ModelProto) -> None:
    """Four symbols of its own take the place of SentencePiece's first three."""
    pieces = list(model.pieces[3:])
    del model.pieces[:]
    for symbol in ("<s>", "<pad>", "</s>"):
        model.pieces.add(piece=symbol, type=Piece.CONTROL)
    model.pieces.add(piece="<unk>", type=Piece.UNKNOWN)
    model.pieces.extend(pieces)


def _added_tokens(published: Published, known: list[str]) -> dict[int, tuple[str, bool]]:
    """By id: each token, and whether it is special."""
    config = published.json("tokenizer_config.json")
    added = {one["id"]: one for one in published.json("tokenizer.json").get("added_tokens", [])}
    added |= {int(index): one for index, one in config.get("added_tokens_decoder", {}).items()}
    if added:
        return {index: (one["content"], one["special"]) for index, one in added.items()}
    config |= published.json("special_tokens_map.json")
    listed = config.get("additional_special_tokens") or []
    tokens = [one["content"] if isinstance(one, dict) else one for one in listed]
    new = [token for token in tokens if token not in known]
    return {index: (token, True) for index, token in enumerate(new, len(known))}


def read_pieces(published: Published, name: str, rows: int, *, fairseq: bool) -> ModelProto:
    """With a piece for each of the model's `rows`. No text is cut into a special or a spare one."""
    published.fetch(name, "special_tokens_map.json", "tokenizer.json")
    if (path := published.folder / name).is_file():
        with reading(path):
            model = ModelProto.FromString(path.read_bytes())
        if fairseq:
            _in_fairseqs_order(model)
    elif tokenizer := published.json("tokenizer.json"):
        with reading(published.folder / "tokenizer.json"):
            model = _from_json(tokenizer)
    else:
        raise TfnmtError(f"{published.name} has no {name} and no tokenizer.json.")
    added = _added_tokens(published, [one.piece for one in model.pieces])
    if len(model.pieces) > rows:
        raise TfnmtError(
            f"The tokenizer of {published.name} has {len(model.pieces):,} pieces, and the model "
            f"only {rows:,}."
        )
    for index in range(len(model.pieces), rows):
        token, special = added.get(index, (f"<spare {index}>", True))
        model.pieces.add(piece=token, type=Piece.CONTROL if special else Piece.USER_DEFINED)
    for index, (_, special) in added.items():
        if special and index < rows and model.pieces[index].type != Piece.UNKNOWN:
            model.pieces[index].type = Piece.CONTROL
    return model
