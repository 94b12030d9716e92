"""A system's tokenizers, and what is known of its languages, kept in one folder."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfnmt.config.specs import SHARED, SystemSpec
from tfnmt.text.habits import Habits, read_habits
from tfnmt.tokenizers.pretokenizers import Pretokenizer, load_pretokenizer
from tfnmt.tokenizers.tokenizer import Tokenizer

_CHUNK, _CHUNKS_AT_ONCE = 5000, 8


def prepared_chunks(pretokenizer: Pretokenizer, sentences: Iterable[str]) -> Iterator[tf.Tensor]:
    prepared = map(pretokenizer.prepare, sentences)
    while chunk := list(islice(prepared, _CHUNK)):
        yield tf.constant(chunk)


class Tokenizers:
    """`folder` has a subfolder for each tokenizer and for each language. Mostly they are one."""

    def __init__(self, folder: Path, system: SystemSpec) -> None:
        self.folder, self._system = folder, system
        self._tokenizers: dict[str, Tokenizer] = {}
        self.pretokenizers: dict[Path, Pretokenizer] = {}
        self._habits: dict[str, Habits] = {}
        self._lock = threading.RLock()

    def __getitem__(self, name: str) -> Tokenizer:
        with self._lock, tf.init_scope():
            if name not in self._tokenizers:
                spec = self._system.tokenizers[name]
                self._tokenizers[name] = Tokenizer(self.folder / name, spec)
            return self._tokenizers[name]

    def forget(self, name: str) -> None:
        """After its files have changed."""
        del self._tokenizers[name]

    def of(self, module: str) -> Tokenizer:
        return self[self._system.modules[module].tokenizer]

    def pretokenizer_folder(self, name: str, language: str) -> Path:
        return self.folder / (language if name == SHARED else name)

    def pretokenizer(self, name: str, language: str) -> Pretokenizer:
        folder = self.pretokenizer_folder(name, language)
        with self._lock:
            if folder not in self.pretokenizers:
                kind = self._system.tokenizers[name].kind
                self.pretokenizers[folder] = load_pretokenizer(kind, folder)
            return self.pretokenizers[folder]

    def habits(self, language: str) -> Habits:
        """If the training text is not known, the vocabulary still tells how words are cased."""
        with self._lock:
            if language not in self._habits:
                self._habits[language] = read_habits(self.folder / language) or Habits(
                    language=language, words=self._whole_words(language)
                )
            return self._habits[language]

    def _whole_words(self, language: str) -> list[str]:
        """Commonest first."""
        if not self._system.is_native(language):  # its vocabulary is that of many languages
            return []
        tokenizer = self.of(self._system.decoders.get(language) or self._system.encoders[language])
        start = "" if tokenizer.spec.kind == "moses" else "▁"
        pieces = tokenizer.pieces.symbols
        words = (piece.removeprefix(start) for piece in pieces if piece.startswith(start))
        return [word for word in words if word.isalpha()]

    def encode(
        self, name: str, language: str, sentences: Iterable[str]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For one chunk after another: its ids end to end, and the number in each sentence."""
        tokenizer = self[name]

        def encoded(text: tf.Tensor) -> tuple[np.ndarray, np.ndarray]:
            ids = tokenizer.encode(text, tf.fill(tf.shape(text), tokenizer.index(language)))
            return ids.values.numpy(), ids.row_lengths().numpy()

        chunks = prepared_chunks(self.pretokenizer(name, language), sentences)
        with ThreadPoolExecutor() as threads:
            while some := list(islice(chunks, _CHUNKS_AT_ONCE)):
                yield from threads.map(encoded, some)
