"""All of a system's text processing, kept in one folder."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfnmt.config import Config
from tfnmt.storage import atomic_file
from tfnmt.text.habits import Habits, read_habits
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.multilingual import language_coding
from tfnmt.tokenizers.pieces import CONTROLS, learn_sentencepiece, write_piece_list
from tfnmt.tokenizers.pretokenizers import Pretokenizer, load_pretokenizer
from tfnmt.tokenizers.tokenizer import CODING, Tokenizer, load_pieces

SHARED = "_shared"  # no language is spelled so
_CHUNK, _CHUNKS_AT_ONCE = 5000, 8
# Vocabularies are learned from this many sentences in all, or this many of each language.
_SAMPLE, _LEAST_SAMPLE = 1_000_000, 200_000


def distinct_sample(sentences: Iterable[str], most: int) -> list[str]:
    """The distinct sentences in their order; if there are over `most`, a part chosen by hash."""
    bound, kept = 2.0**32, dict[str, int]()
    for sentence in filter(None, sentences):
        if (code := zlib.crc32(sentence.encode())) < bound:
            kept[sentence] = code
            while len(kept) > most:
                bound *= 0.8
                kept = {sentence: code for sentence, code in kept.items() if code < bound}
    return list(kept)


class Tokenizers:
    """`folder` has a subfolder for each language and, for a shared system, one for all."""

    def __init__(self, folder: Path, config: Config, languages: list[str]) -> None:
        self.folder, self.languages = folder, languages
        self._text, self._shared = config.text, config.model.shared
        self._vocabularies: dict[str, Tokenizer] = {}
        self._pretokenizers: dict[str, Pretokenizer] = {}
        self._habits: dict[str, Habits] = {}

    def _owner(self, language: str) -> str:
        return SHARED if self._shared else language

    def vocabulary(self, language: str) -> Tokenizer:
        owner = self._owner(language)
        if owner not in self._vocabularies:
            tagged = self.languages if self._shared else []
            self._vocabularies[owner] = Tokenizer(self.folder / owner, self._text, tagged)
        return self._vocabularies[owner]

    def pretokenizer(self, language: str) -> Pretokenizer:
        if language not in self._pretokenizers:
            self._pretokenizers[language] = load_pretokenizer(
                self._text.kind, self.folder / language
            )
        return self._pretokenizers[language]

    def habits(self, language: str) -> Habits:
        """If the training text is not known, the vocabulary still tells how words are cased."""
        if language not in self._habits:
            self._habits[language] = read_habits(self.folder / language) or Habits(
                language=language, words=self._whole_words(language)
            )
        return self._habits[language]

    def _whole_words(self, language: str) -> list[str]:
        """Commonest first."""
        pieces = load_pieces(self.folder / self._owner(language), self._text).symbols
        start = "▁" if self._text.kind == "sentencepiece" else ""
        words = (piece.removeprefix(start) for piece in pieces if piece.startswith(start))
        return [word for word in words if word.isalpha()]

    def _prepared(self, language: str, sentences: Iterable[str]) -> Iterator[tf.Tensor]:
        prepared = map(self.pretokenizer(language).prepare, sentences)
        while chunk := list(islice(prepared, _CHUNK)):
            yield tf.constant(chunk)

    def encode(
        self, language: str, sentences: Iterable[str]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For one chunk after another: its ids end to end, and the number in each sentence."""
        vocabulary = self.vocabulary(language)

        def encoded(text: tf.Tensor) -> tuple[np.ndarray, np.ndarray]:
            ids = vocabulary.encode(text, tf.fill(tf.shape(text), vocabulary.index(language)))
            return ids.values.numpy(), ids.row_lengths().numpy()

        chunks = self._prepared(language, sentences)
        with ThreadPoolExecutor() as threads:
            while some := list(islice(chunks, _CHUNKS_AT_ONCE)):
                yield from threads.map(encoded, some)

    def learn(self, training_text: dict[str, Iterable[str]]) -> None:
        """Write the folders of the languages in `training_text`."""
        most = max(_SAMPLE // len(training_text), _LEAST_SAMPLE)
        texts = {code: distinct_sample(lines, most) for code, lines in training_text.items()}
        groups: dict[str, list[str]] = {}
        for language in texts:
            groups.setdefault(self._owner(language), []).append(language)
        if self._text.kind == "moses":
            self._learn_moses(texts, groups)
        else:
            for owner, languages in groups.items():
                sentences = [sentence for language in languages for sentence in texts[language]]
                size = self._text.vocabulary_size
                learn_sentencepiece(
                    self.folder / owner,
                    sentences,
                    size,
                    ", ".join(languages),
                    reserve=self._text.spans,
                )
        if self._text.language_coding:
            self._learn_coding(texts)

    def forget_text(self) -> None:
        """Free what the pretokenizers remember from `learn`."""
        self._pretokenizers = {}

    def _learn_moses(self, texts: dict[str, list[str]], groups: dict[str, list[str]]) -> None:
        from tfnmt.tokenizers.moses_learning import learn_moses

        learned = learn_moses(self.folder, self._text, texts)
        self._pretokenizers = {language: one.pretokenizer for language, one in learned.items()}
        most = None if self._text.merges else self._text.vocabulary_size - len(CONTROLS)
        for owner, languages in groups.items():
            total: Counter[str] = Counter()
            for language in languages:
                total.update(learned[language].pieces)
            reserved = RESERVED if self._text.spans else ""
            for symbol in reserved:
                del total[symbol]
            listed = [piece for piece, _ in total.most_common(most)]
            write_piece_list(self.folder / owner, [*reserved, *listed])

    def _learn_coding(self, texts: dict[str, list[str]]) -> None:
        pieces = load_pieces(self.folder / SHARED, self._text)
        counts = np.zeros((len(self.languages), len(pieces.symbols)), np.int64)
        for row, language in zip(counts, self.languages, strict=True):
            for text in self._prepared(language, texts[language]):
                row += np.bincount(pieces.tokenize(text).values, minlength=len(row))
        with atomic_file(self.folder / SHARED / CODING) as file:
            np.save(file, language_coding(list(pieces.symbols), counts))
