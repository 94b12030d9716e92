"""A tokenizer's symbols and files, and cutting text into them in Python. No TensorFlow."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfnmt.config.specs import TokenizerSpec
from tfnmt.files import atomic_file, reading, write_text
from tfnmt.text.cleaning import clean
from tfnmt.text.symbols import RESERVED, UNKNOWN

sentencepiece.set_min_log_level(2)

SENTENCEPIECE, CODING = "sentencepiece.model", "coding.npy"
PIECE_LIST = "pieces.json"  # of the kind `moses`: the pieces after the controls
SYMBOLS = "symbols.json"  # of a vocabulary that others made: every id's symbol
CONTROLS = ["</s>", "<s>", "<unk>"]  # at EOS, BOS and UNK
_CONTROL_BYTES = {f"<0x{byte:02X}>" for byte in range(32) if byte != 9}


def write_piece_list(folder: Path, pieces: list[str | None]) -> None:
    """`pieces` take the ids after the controls. None leaves an id unused."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / PIECE_LIST, json.dumps(pieces, ensure_ascii=False, indent=0))


def write_foreign(folder: Path, symbols: Sequence[str], model: bytes | None) -> None:
    """An empty symbol leaves its id unused. A SentencePiece `model` learns the reserved ones."""
    folder.mkdir(parents=True, exist_ok=True)
    if symbols:
        write_text(folder / SYMBOLS, json.dumps(list(symbols), ensure_ascii=False, indent=0))
    if model is None:
        return
    proto = ModelProto.FromString(model)
    known = {piece.piece for piece in proto.pieces}
    for symbol in sorted({*RESERVED} & {*symbols} - known):
        proto.pieces.add(piece=symbol, type=ModelProto.SentencePiece.USER_DEFINED)
    with atomic_file(folder / SENTENCEPIECE) as file:
        file.write(proto.SerializeToString())


def _as_sentencepiece_writes(word_piece: str) -> str:
    if not word_piece or word_piece in RESERVED:
        return word_piece
    return word_piece[2:] if word_piece.startswith("##") else f"▁{word_piece}"


class Vocabulary:
    """Ids are the pieces, then any language-coded pieces, then any tags.

    `folder` holds its files. `pieces` are by id, and an empty one leaves its id unused.
    """

    def __init__(self, folder: Path, spec: TokenizerSpec, pieces: Sequence[str] = ()) -> None:
        self.spec, self.coding = spec, None
        if spec.kind in ("sentencepiece", "mapped"):
            with reading(folder / SENTENCEPIECE):
                self.model = (folder / SENTENCEPIECE).read_bytes()
                self._cutter = sentencepiece.SentencePieceProcessor(model_proto=self.model)
        self.pieces = list(pieces) or self._cutter.id_to_piece(list(range(len(self._cutter))))
        self.piece_of = list(range(len(self.pieces)))  # by id
        if spec.language_coding:
            with reading(folder / CODING):
                self.coding = np.load(folder / CODING)
            self.piece_of += np.nonzero(self.coding >= len(self.pieces))[1].tolist()
        self.first_tag = len(self.piece_of)
        self.size = self.first_tag + len(spec.tags)

    @classmethod
    def read(cls, folder: Path, spec: TokenizerSpec) -> Self:
        if spec.kind == "sentencepiece":
            return cls(folder, spec)
        path = folder / (PIECE_LIST if spec.kind == "moses" else SYMBOLS)
        with reading(path):
            pieces = [piece or "" for piece in json.loads(path.read_bytes())]
        return cls(folder, spec, CONTROLS + pieces if spec.kind == "moses" else pieces)

    @cached_property
    def cuts_word_by_word(self) -> bool:
        """Whether SentencePiece gives a word the same pieces alone as in any sentence."""
        if self.spec.kind not in ("sentencepiece", "mapped"):
            return False
        model = ModelProto.FromString(self.model)
        has_phrases = any("▁" in one.piece[1:] for one in model.pieces)
        return model.normalizer_spec.add_dummy_prefix and not has_phrases

    @cached_property
    def symbols(self) -> list[str]:
        """How each id is spelled."""
        spelled = [self.pieces[piece] for piece in self.piece_of]
        if self.spec.kind == "wordpiece":
            spelled = list(map(_as_sentencepiece_writes, spelled))
        spelled[self.spec.end], spelled[self.spec.unknown] = "</s>", "<unk>"
        return spelled + [f"@{code}" for code in self.spec.tags]

    @cached_property
    def ids(self) -> dict[str, int]:
        """By piece. No text finds a special symbol's id by its name."""
        spec = self.spec
        special = {spec.end, spec.start, spec.unknown, *spec.special}
        return {piece: i for i, piece in enumerate(self.pieces) if piece and i not in special}

    @cached_property
    def characters(self) -> str:
        """Those that its pieces have. Empty if it spells the others in bytes."""
        return "" if "<0x41>" in self.ids else "".join(sorted({*"".join(self.ids)}))

    def index(self, language: str) -> int:
        """The language's row in `coding`, and in what `allowed` gives."""
        return 0 if self.coding is None else self.spec.tags.index(language)

    def allowed(self, *, own_symbols_only: bool) -> np.ndarray:
        """[languages, size]: the symbols that search may choose, but for the reserved ones."""
        spec = self.spec
        allowed = np.zeros((1 if self.coding is None else len(self.coding), self.size), bool)
        if self.coding is not None and own_symbols_only:
            for row, ids in zip(allowed, self.coding, strict=True):
                row[ids[ids >= 0]] = True
        else:
            allowed[:, : self.first_tag] = True
        unused = [i for i, piece in enumerate(self.pieces) if not piece or piece in _CONTROL_BYTES]
        allowed[:, [spec.start, spec.unknown, *spec.reserved, *spec.special, *unused]] = False
        allowed[:, spec.end] = True  # which may be the start symbol too
        return allowed

    def encode(self, text: str, language: str) -> list[int]:
        """Without the end symbol. Only the graphs can cut text of the kind `wordpiece`."""
        text, kind = clean(text), self.spec.kind
        if kind == "sentencepiece":
            ids = self._cutter.encode(text)
        else:
            pieces = text.split() if kind == "moses" else self._cutter.encode(text, out_type=str)
            ids = [self.ids.get(piece, self.spec.unknown) for piece in pieces]
        if self.coding is None:
            return ids
        coded = self.coding[self.index(language), ids]
        return np.where(coded < 0, ids, coded).tolist()

    def decode(self, ids: Sequence[int]) -> str:
        ids = [self.piece_of[index] for index in ids]
        if self.spec.kind == "sentencepiece":  # bytes that form no character come back as U+FFFD
            return clean(self._cutter.decode(ids).replace("\ufffd", "").replace("▁", ""))
        pieces = [UNKNOWN if i == self.spec.unknown else self.symbols[i] for i in ids]
        return clean(
            " ".join(pieces) if self.spec.kind == "moses" else "".join(pieces).replace("▁", " ")
        )
