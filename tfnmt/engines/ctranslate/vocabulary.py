"""A converted module's tokenizer: what the graphs do with text, in Python."""

from collections.abc import Sequence
from pathlib import Path

import sentencepiece

from tfnmt.engines.ctranslate.stored import CUTTER, read_description
from tfnmt.files import reading
from tfnmt.text.cleaning import clean
from tfnmt.text.symbols import RESERVED


class Vocabulary:
    def __init__(self, folder: Path, max_length: int) -> None:
        description = read_description(folder)
        self.spec, self.habits = description.tokenizer, description.habits
        self.spelled = [symbol.encode() for symbol in description.symbols]
        self._symbols, self._max_length = description.symbols, max_length
        special = {self.spec.start, self.spec.end, self.spec.unknown, *self.spec.prefix}
        self._ids = {one: i for i, one in enumerate(self._symbols) if one and i not in special}
        self._unspeakable = {self.spec.start, self.spec.unknown, *description.unspeakable}
        if self.spec.kind != "moses":
            with reading(folder / CUTTER):
                model = (folder / CUTTER).read_bytes()
                self._cutter = sentencepiece.SentencePieceProcessor(model_proto=model)

    def encode(self, text: str) -> tuple[list[int], bool]:
        """The ids without the end symbol, and whether the text was cut."""
        text = clean(text)
        if self.spec.kind == "sentencepiece":
            ids = self._cutter.encode(text)
        else:
            is_cut = self.spec.kind == "moses"
            pieces = text.split() if is_cut else self._cutter.encode(text, out_type=str)
            ids = [self._ids.get(piece, self.spec.unknown) for piece in pieces]
        return ids[: self._max_length], len(ids) > self._max_length

    def decode(self, ids: Sequence[int]) -> str:
        if self.spec.kind == "sentencepiece":  # bytes that form no character come back as U+FFFD
            return clean(self._cutter.decode(list(ids)).replace("\ufffd", "").replace("▁", ""))
        pieces = [self._symbols[index] for index in ids]
        if self.spec.kind == "moses":
            return clean(" ".join(pieces))
        return clean(" ".join("".join(pieces).replace("▁", " ").split()))

    def barred(self, owed: str) -> list[int]:
        """What search must not write, if the reserved symbols in `owed` are to be written."""
        pairs = zip(self.spec.reserved, RESERVED, strict=False)
        return sorted(self._unspeakable | {index for index, one in pairs if one not in owed})
