"""Vocabularies that others made: a list gives each symbol its id, and something else cuts text."""

import json
from collections.abc import Sequence
from pathlib import Path

import sentencepiece
import tensorflow as tf
import tensorflow_text
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfnmt.config.specs import TokenizerSpec
from tfnmt.files import atomic_file, reading, write_text
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.pieces import SENTENCEPIECE, Pieces

SYMBOLS = "symbols.json"


def write_foreign(folder: Path, symbols: Sequence[str], model: bytes | None) -> None:
    """An empty symbol leaves its id unused. A SentencePiece `model` learns the reserved ones."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / SYMBOLS, json.dumps(list(symbols), ensure_ascii=False, indent=0))
    if model is None:
        return
    proto = ModelProto.FromString(model)
    known = {piece.piece for piece in proto.pieces}
    for symbol in sorted({*RESERVED} & {*symbols} - known):
        proto.pieces.add(piece=symbol, type=ModelProto.SentencePiece.USER_DEFINED)
    with atomic_file(folder / SENTENCEPIECE) as file:
        file.write(proto.SerializeToString())


class _Listed(Pieces):
    """No text finds a special symbol's id by its name."""

    def __init__(self, folder: Path, spec: TokenizerSpec) -> None:
        with reading(folder / SYMBOLS):
            symbols: list[str] = json.loads((folder / SYMBOLS).read_bytes())
        special = {spec.end, spec.start, spec.unknown, *spec.prefix}
        ids = {symbol: i for i, symbol in enumerate(symbols) if symbol and i not in special}
        unused = [i for i, symbol in enumerate(symbols) if not symbol]
        spelled = list(map(self.spelling, symbols))
        spelled[spec.end], spelled[spec.unknown] = "</s>", "<unk>"
        super().__init__(spelled, [*unused, *spec.prefix])
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), list(ids.values()), tf.string, tf.int64
        )
        self._table, self._unknown = tf.lookup.StaticHashTable(entries, -1), spec.unknown

    @staticmethod
    def spelling(symbol: str) -> str:
        """As SentencePiece would write it."""
        return symbol

    def _known(self, ids: tf.RaggedTensor) -> tf.RaggedTensor:
        return ids.with_values(
            tf.where(ids.values < 0, self._unknown, tf.cast(ids.values, tf.int32))
        )

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        joined = tf.strings.reduce_join(tf.gather(tf.constant(self.symbols), ids), -1)
        return tf.strings.regex_replace(joined, "▁+", " ")


class MappedPieces(_Listed):
    """Cut by SentencePiece, as for XLM-RoBERTa and Marian."""

    def __init__(self, folder: Path, spec: TokenizerSpec) -> None:
        super().__init__(folder, spec)
        with reading(folder / SENTENCEPIECE):
            model = (folder / SENTENCEPIECE).read_bytes()
            sentencepiece.SentencePieceProcessor().LoadFromSerializedProto(model)
        self._cutter = tensorflow_text.SentencepieceTokenizer(model, out_type=tf.string)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._known(
            tf.ragged.map_flat_values(self._table.lookup, self._cutter.tokenize(text))
        )


class WordPieces(_Listed):
    """Cut as for BERT."""

    def __init__(self, folder: Path, spec: TokenizerSpec) -> None:
        super().__init__(folder, spec)
        self._cutter = tensorflow_text.BertTokenizer(self._table, lower_case=spec.lowercase)

    @staticmethod
    def spelling(symbol: str) -> str:
        if not symbol or symbol in RESERVED:
            return symbol
        return symbol.removeprefix("##") if symbol.startswith("##") else f"▁{symbol}"

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        apart = tf.strings.regex_replace(text, f"[{RESERVED}]", r" \0 ")
        return self._known(self._cutter.tokenize(apart).merge_dims(1, 2))
