"""From text to the ids of our own vocabularies, inside the graph: SentencePiece, and a list."""

import json
from pathlib import Path

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text

from tfnmt.files import reading, write_text
from tfnmt.tokenizers import UNK

sentencepiece.set_min_log_level(2)

SENTENCEPIECE, PIECE_LIST = "sentencepiece.model", "pieces.json"
CONTROLS = ["</s>", "<s>", "<unk>"]  # at EOS, BOS and UNK


class Pieces(tf.Module):
    """`symbols` spells each id, and `unspeakable` lists the ids that search must not choose."""

    def __init__(self, symbols: list[str], unspeakable: list[int]) -> None:
        super().__init__()
        self.symbols = np.array(symbols, dtype=object)  # arrays, since a tf.Module tracks lists
        self.unspeakable = np.array(unspeakable, int)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        raise NotImplementedError

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        raise NotImplementedError


class SentencePieces(Pieces):
    def __init__(self, folder: Path) -> None:
        processor = sentencepiece.SentencePieceProcessor()
        with reading(folder / SENTENCEPIECE):
            model = (folder / SENTENCEPIECE).read_bytes()
            processor.LoadFromSerializedProto(model)
        controls = [processor.piece_to_id(f"<0x{byte:02X}>") for byte in range(32) if byte != 9]
        super().__init__(processor.id_to_piece(list(range(len(processor)))), controls)
        self._tokenizer = tensorflow_text.SentencepieceTokenizer(model)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._tokenizer.tokenize(text)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        # Byte pieces that form no character come back as U+FFFD.
        return tf.strings.regex_replace(self._tokenizer.detokenize(ids), "[\ufffd\u2581]", "")


class ListedPieces(Pieces):
    """Text that is already in space-separated pieces. No text finds a control's id by its name."""

    def __init__(self, folder: Path) -> None:
        with reading(folder / PIECE_LIST):
            pieces: list[str | None] = json.loads((folder / PIECE_LIST).read_bytes())
        ids = {piece: i for i, piece in enumerate(pieces, len(CONTROLS)) if piece}
        unused = [i for i, piece in enumerate(pieces, len(CONTROLS)) if not piece]
        super().__init__([*CONTROLS, *(piece or "" for piece in pieces)], unused)
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), list(ids.values()), tf.string, tf.int32
        )
        self._table = tf.lookup.StaticHashTable(entries, UNK)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._table.lookup, tf.strings.split(text))

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return tf.strings.reduce_join(tf.gather(tf.constant(self.symbols), ids), -1, separator=" ")


def write_piece_list(folder: Path, pieces: list[str | None]) -> None:
    """`pieces` take the ids after the controls. None leaves an id unused."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / PIECE_LIST, json.dumps(pieces, ensure_ascii=False, indent=0))
