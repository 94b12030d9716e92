"""A vocabulary's way between text and ids, as ops that an export can hold."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfnmt.text.cleaning import BREAKS, MARGINS
from tfnmt.text.symbols import RESERVED, UNKNOWN
from tfnmt.tokenizers.vocabulary import Vocabulary

_CHUNK, _CHUNKS_AT_ONCE = 20_000, 4
# BERT drops these, and makes a word of each of those.
_DROPPED = r"[\p{Cf}\x7f-\x9f\x{fffd}\x{e014}-\x{f8ff}]"
_APART = (
    r"[\p{P}!-/:-@\[-`{-~\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2fa1f}"
    rf"{RESERVED}]"
)
_LONGEST_WORD = 100  # characters


def clean_in_graph(text: tf.Tensor) -> tf.Tensor:
    """What `text.cleaning.clean` does."""
    text = tf.strings.regex_replace(tensorflow_text.normalize_utf8(text, "NFC"), BREAKS, " ")
    return tf.strings.regex_replace(text, MARGINS, "")


def _berts_words(text: tf.Tensor, *, lowercase: bool) -> tf.RaggedTensor:
    """tensorflow-text's own differ at joiners, and count a word's length in bytes."""
    text = tf.strings.regex_replace(text, _DROPPED, "")
    if lowercase:
        decomposed = tensorflow_text.normalize_utf8(tf.strings.lower(text, "utf-8"), "NFD")
        text = tf.strings.regex_replace(decomposed, r"\p{Mn}", "")
    words = tf.strings.split(tf.strings.regex_replace(text, _APART, r" \0 "))
    is_long = tf.strings.length(words.values, "UTF8_CHAR") > _LONGEST_WORD
    return words.with_values(tf.where(is_long, " ", words.values))  # which no vocabulary has


class GraphTokenizer:
    """A `language` argument [batch] indexes `spec.tags`. Only language coding looks at it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.spec, self.size = vocabulary, vocabulary.spec, vocabulary.size
        self._symbols = np.array(vocabulary.symbols, object)
        self.resources = own = tf.Module()  # what a SavedModel must hold
        kind = self.spec.kind
        if kind != "sentencepiece":
            ids = vocabulary.ids
            entries = tf.lookup.KeyValueTensorInitializer(
                list(ids), list(ids.values()), tf.string, tf.int64
            )
            own.table = tf.lookup.StaticHashTable(entries, -1)
        if kind == "wordpiece":
            own.cutter = tensorflow_text.WordpieceTokenizer(
                own.table, max_bytes_per_word=4 * _LONGEST_WORD
            )
        elif kind != "moses":
            gives = tf.int32 if kind == "sentencepiece" else tf.string
            own.cutter = tensorflow_text.SentencepieceTokenizer(vocabulary.model, out_type=gives)

    def _pieces(self, text: tf.Tensor) -> tf.RaggedTensor:
        own, kind = self.resources, self.spec.kind
        if kind == "sentencepiece":
            return own.cutter.tokenize(text)
        if kind == "wordpiece":
            words = _berts_words(text, lowercase=self.spec.lowercase)
            ids = own.cutter.tokenize(words).merge_dims(1, 2)
        else:
            pieces = tf.strings.split(text) if kind == "moses" else own.cutter.tokenize(text)
            ids = tf.ragged.map_flat_values(own.table.lookup, pieces)
        known = tf.where(ids.values < 0, self.spec.unknown, tf.cast(ids.values, tf.int32))
        return ids.with_values(known)

    def _pieces_of_many(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Cutting is slow, and in much text most words come again. Each is cut once."""
        if not self.vocabulary.cuts_word_by_word:
            return self._pieces(text)
        words = tf.strings.split(text, " ")
        distinct, places = tf.unique(words.values)
        return words.with_values(tf.gather(self._pieces(distinct), places)).merge_dims(1, 2)

    def encode(self, text: tf.Tensor, language: tf.Tensor) -> tf.RaggedTensor:
        """`text` [batch] to ids [batch, (pieces)], without the end symbol."""
        return self._coded(self._pieces(clean_in_graph(text)), language)

    def _coded(self, ids: tf.RaggedTensor, language: tf.Tensor) -> tf.RaggedTensor:
        if self.vocabulary.coding is None:
            return ids
        places = tf.stack([tf.gather(language, ids.value_rowids()), ids.values], -1)
        coded = tf.gather_nd(self.vocabulary.coding, places)
        return ids.with_values(tf.where(coded < 0, ids.values, coded))

    def encode_corpus(
        self, sentences: Iterable[str], language: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each chunk of clean `sentences`: its ids end to end, and how many each one has."""

        def encoded(chunk: list[str]) -> tuple[np.ndarray, np.ndarray]:
            pieces = self._pieces_of_many(tf.constant(chunk))
            ids = self._coded(pieces, tf.fill([len(chunk)], index))
            return ids.values.numpy(), ids.row_lengths().numpy()

        index, remaining = self.vocabulary.index(language), iter(sentences)
        chunks = iter(lambda: list(islice(remaining, _CHUNK)), [])
        with ThreadPoolExecutor() as threads:
            while some := list(islice(chunks, _CHUNKS_AT_ONCE)):
                yield from threads.map(encoded, some)

    def decode(self, ids: tf.RaggedTensor) -> tf.Tensor:
        if self.vocabulary.coding is not None:
            ids = ids.with_values(tf.gather(self.vocabulary.piece_of, ids.values))
        if self.spec.kind == "sentencepiece":  # bytes that form no character come back as U+FFFD
            text = tf.strings.regex_replace(self.resources.cutter.detokenize(ids), "[\ufffd▁]", "")
        elif self.spec.kind == "moses":
            text = tf.strings.reduce_join(self.spell(ids), -1, separator=" ")
        else:
            pieces = tf.where(ids.values == self.spec.unknown, UNKNOWN, self.spell(ids.values))
            text = tf.strings.regex_replace(
                tf.strings.reduce_join(ids.with_values(pieces), -1), "▁", " "
            )
        return clean_in_graph(text)

    def reserved_in(self, text: tf.Tensor) -> tf.Tensor:
        """[batch, characters]: the id of each reserved symbol in `text` [batch], and else −1."""
        places = tf.strings.unicode_decode(text, "UTF-8").to_tensor() - ord(RESERVED[0])
        places = tf.where((places >= 0) & (places < len(RESERVED)), places, len(RESERVED))
        return tf.gather([*self.spec.reserved, -1], places)

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.constant(self._symbols), ids)

    def allowed(self, language: tf.Tensor, *, own_symbols_only: bool) -> tf.Tensor:
        """[batch, size]: the symbols that search may choose."""
        allowed = self.vocabulary.allowed(own_symbols_only=own_symbols_only)
        return tf.gather(allowed, tf.minimum(language, len(allowed) - 1))
