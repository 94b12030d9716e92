"""A module's symbols, and the graph code between them and text."""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfnmt.config import TextConfig
from tfnmt.text.cleaning import BREAKS, MARGINS
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers import EOS, RESERVED_IDS
from tfnmt.tokenizers.pieces import ListedPieces, Pieces, SentencePieces

CODING = "coding.npy"


def clean_in_graph(text: tf.Tensor) -> tf.Tensor:
    """What `text.cleaning.clean` does."""
    text = tf.strings.regex_replace(tensorflow_text.normalize_utf8(text, "NFC"), BREAKS, " ")
    return tf.strings.regex_replace(text, MARGINS, "")


def load_pieces(folder: Path, config: TextConfig) -> Pieces:
    return SentencePieces(folder) if config.kind == "sentencepiece" else ListedPieces(folder)


class Tokenizer(tf.Module):
    """Ids are the pieces, then any language-coded pieces, then any target tags.

    A shared vocabulary has `languages`, and a `language` argument [batch] indexes them. A
    language's own vocabulary has none, and ignores that argument.
    """

    def __init__(self, folder: Path, config: TextConfig, languages: list[str]) -> None:
        super().__init__()
        self._pieces = load_pieces(folder, config)
        self.languages = np.array(languages, dtype=object)
        self._coding = np.load(folder / CODING) if config.language_coding else None
        symbols = list(self._pieces.symbols)
        piece_of = list(range(len(symbols)))
        if self._coding is not None:
            for piece in np.nonzero(self._coding >= len(symbols))[1]:  # in the order of their ids
                symbols.append(self._pieces.symbols[piece])
                piece_of.append(int(piece))
        self.reserved = np.array(RESERVED_IDS if config.spans else [], np.int32)
        self.first_tag = len(symbols)
        self.size = self.first_tag + len(languages)
        self._symbols = np.array([*symbols, *(f"@{code}" for code in languages)], dtype=object)
        self._piece_of = np.array(piece_of, dtype=np.int32)

    def index(self, language: str) -> int:
        return list(self.languages).index(language) if len(self.languages) else 0

    def encode(self, text: tf.Tensor, language: tf.Tensor) -> tf.RaggedTensor:
        """`text` [batch] to ids [batch, (pieces)], without EOS."""
        ids = self._pieces.tokenize(clean_in_graph(text))
        if self._coding is None:
            return ids
        places = tf.stack([tf.gather(language, ids.value_rowids()), ids.values], -1)
        coded = tf.gather_nd(self._coding, places)
        return ids.with_values(tf.where(coded < 0, ids.values, coded))

    def decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        if self._coding is not None:
            ids = ids.with_values(tf.gather(self._piece_of, ids.values))
        return clean_in_graph(self._pieces.detokenize(ids))

    def reserved_in(self, text: tf.Tensor) -> tf.Tensor:
        """[batch, characters]: the id of each reserved symbol in `text` [batch], and else EOS."""
        places = tf.strings.unicode_decode(text, "UTF-8").to_tensor() - ord(RESERVED[0])
        places = tf.where((places >= 0) & (places < len(RESERVED)), places, len(RESERVED))
        return tf.gather(np.append(self.reserved, EOS).astype(np.int32), places)

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.constant(self._symbols), ids)

    def allowed(self, language: tf.Tensor, *, own_symbols_only: bool) -> tf.Tensor:
        """[batch, size]: the symbols that search may choose."""
        allowed = np.zeros((max(len(self.languages), 1), self.size), bool)
        if self._coding is not None and own_symbols_only:
            for row, ids in zip(allowed, self._coding, strict=True):
                row[ids[ids >= 0]] = True
        else:
            allowed[:, : self.first_tag] = True
        allowed[:, self._pieces.unspeakable] = False
        allowed[:, self.reserved] = False
        return tf.gather(allowed, language)
