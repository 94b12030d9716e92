"""A module's symbols, and the graph code between them and text."""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfnmt.config.specs import TokenizerSpec
from tfnmt.files import reading
from tfnmt.text.cleaning import BREAKS, MARGINS
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.foreign import MappedPieces, WordPieces
from tfnmt.tokenizers.pieces import ListedPieces, Pieces, SentencePieces

CODING = "coding.npy"


def clean_in_graph(text: tf.Tensor) -> tf.Tensor:
    """What `text.cleaning.clean` does."""
    text = tf.strings.regex_replace(tensorflow_text.normalize_utf8(text, "NFC"), BREAKS, " ")
    return tf.strings.regex_replace(text, MARGINS, "")


def load_pieces(folder: Path, spec: TokenizerSpec) -> Pieces:
    if spec.kind == "mapped":
        return MappedPieces(folder, spec)
    if spec.kind == "wordpiece":
        return WordPieces(folder, spec)
    return SentencePieces(folder) if spec.kind == "sentencepiece" else ListedPieces(folder)


class Tokenizer:
    """Ids are the pieces, then any language-coded pieces, then any target tags.

    A `language` argument [batch] indexes `spec.tags`, and is 0 if there are none.
    """

    def __init__(self, folder: Path, spec: TokenizerSpec) -> None:
        self.spec, self.pieces, self._coding = spec, load_pieces(folder, spec), None
        symbols = list(self.pieces.symbols)
        piece_of = list(range(len(symbols)))
        if spec.language_coding:
            with reading(folder / CODING):
                self._coding = np.load(folder / CODING)
            for piece in np.nonzero(self._coding >= len(symbols))[1]:  # in the order of their ids
                symbols.append(self.pieces.symbols[piece])
                piece_of.append(int(piece))
        self.first_tag = len(symbols)
        self.size = self.first_tag + len(spec.tags)
        self.symbols = np.array([*symbols, *(f"@{code}" for code in spec.tags)], dtype=object)
        self._piece_of = np.array(piece_of, dtype=np.int32)

    def index(self, language: str) -> int:
        return self.spec.tags.index(language) if self.spec.tags else 0

    def encode(self, text: tf.Tensor, language: tf.Tensor) -> tf.RaggedTensor:
        """`text` [batch] to ids [batch, (pieces)], without the end symbol."""
        ids = self.pieces.tokenize(clean_in_graph(text))
        if self._coding is None:
            return ids
        places = tf.stack([tf.gather(language, ids.value_rowids()), ids.values], -1)
        coded = tf.gather_nd(self._coding, places)
        return ids.with_values(tf.where(coded < 0, ids.values, coded))

    def decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        if self._coding is not None:
            ids = ids.with_values(tf.gather(self._piece_of, ids.values))
        return clean_in_graph(self.pieces.detokenize(ids))

    def reserved_in(self, text: tf.Tensor) -> tf.Tensor:
        """[batch, characters]: the id of each reserved symbol in `text` [batch], and else −1."""
        places = tf.strings.unicode_decode(text, "UTF-8").to_tensor() - ord(RESERVED[0])
        places = tf.where((places >= 0) & (places < len(RESERVED)), places, len(RESERVED))
        return tf.gather([*self.spec.reserved, -1], places)

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.constant(self.symbols), ids)

    def allowed(self, language: tf.Tensor, *, own_symbols_only: bool) -> tf.Tensor:
        """[batch, size]: the symbols that search may choose."""
        spec = self.spec
        allowed = np.zeros((max(len(spec.tags), 1), self.size), bool)
        if self._coding is not None and own_symbols_only:
            for row, ids in zip(allowed, self._coding, strict=True):
                row[ids[ids >= 0]] = True
        else:
            allowed[:, : self.first_tag] = True
        allowed[:, [spec.start, spec.unknown, *spec.reserved, *self.pieces.unspeakable]] = False
        return tf.gather(allowed, language)
