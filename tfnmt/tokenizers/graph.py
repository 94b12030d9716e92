"""A vocabulary's way between text and ids, as ops that an export can hold."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import tensorflow as tf
import tensorflow_text

from tfnmt.text.cleaning import BREAKS, MARGINS
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.vocabulary import Vocabulary

_CHUNK, _CHUNKS_AT_ONCE = 5000, 8


def clean_in_graph(text: tf.Tensor) -> tf.Tensor:
    """What `text.cleaning.clean` does."""
    text = tf.strings.regex_replace(tensorflow_text.normalize_utf8(text, "NFC"), BREAKS, " ")
    return tf.strings.regex_replace(text, MARGINS, "")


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
            own.cutter = tensorflow_text.BertTokenizer(own.table, lower_case=self.spec.lowercase)
        elif kind != "moses":
            gives = tf.int32 if kind == "sentencepiece" else tf.string
            own.cutter = tensorflow_text.SentencepieceTokenizer(vocabulary.model, out_type=gives)

    def _pieces(self, text: tf.Tensor) -> tf.RaggedTensor:
        own, kind = self.resources, self.spec.kind
        if kind == "sentencepiece":
            return own.cutter.tokenize(text)
        if kind == "wordpiece":
            apart = tf.strings.regex_replace(text, f"[{RESERVED}]", r" \0 ")
            ids = own.cutter.tokenize(apart).merge_dims(1, 2)
        else:
            pieces = tf.strings.split(text) if kind == "moses" else own.cutter.tokenize(text)
            ids = tf.ragged.map_flat_values(own.table.lookup, pieces)
        known = tf.where(ids.values < 0, self.spec.unknown, tf.cast(ids.values, tf.int32))
        return ids.with_values(known)

    def encode(self, text: tf.Tensor, language: tf.Tensor) -> tf.RaggedTensor:
        """`text` [batch] to ids [batch, (pieces)], without the end symbol."""
        ids = self._pieces(clean_in_graph(text))
        if self.vocabulary.coding is None:
            return ids
        places = tf.stack([tf.gather(language, ids.value_rowids()), ids.values], -1)
        coded = tf.gather_nd(self.vocabulary.coding, places)
        return ids.with_values(tf.where(coded < 0, ids.values, coded))

    def encode_corpus(
        self, sentences: Iterable[str], language: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For one chunk after another: its ids end to end, and the number in each sentence."""

        def encoded(chunk: list[str]) -> tuple[np.ndarray, np.ndarray]:
            ids = self.encode(tf.constant(chunk), tf.fill([len(chunk)], index))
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
            text = tf.strings.regex_replace(tf.strings.reduce_join(self.spell(ids), -1), "▁", " ")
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
