"""All of a system's text processing, kept in one folder."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfnmt.config import Config
from tfnmt.storage import atomic_file
from tfnmt.text.multilingual import language_coding
from tfnmt.text.pieces import CONTROLS, learn_sentencepiece, write_piece_list
from tfnmt.text.pipeline import Pipeline, load_pipeline
from tfnmt.text.vocabulary import CODING, Vocabulary, load_pieces

SHARED = "_shared"  # no language is spelled so
_CHUNK = 20_000


class Lexicon:
    """`folder` has a subfolder for each language and, for a shared system, one for all."""

    def __init__(self, folder: Path, config: Config, languages: list[str]) -> None:
        self.folder, self.languages = folder, languages
        self._text, self._shared = config.text, config.model.shared
        self._vocabularies: dict[str, Vocabulary] = {}
        self._pipelines: dict[str, Pipeline] = {}

    def _owner(self, language: str) -> str:
        return SHARED if self._shared else language

    def vocabulary(self, language: str) -> Vocabulary:
        owner = self._owner(language)
        if owner not in self._vocabularies:
            tagged = self.languages if self._shared else []
            self._vocabularies[owner] = Vocabulary(self.folder / owner, self._text, tagged)
        return self._vocabularies[owner]

    def pipeline(self, language: str) -> Pipeline:
        if language not in self._pipelines:
            self._pipelines[language] = load_pipeline(self._text.kind, self.folder / language)
        return self._pipelines[language]

    def _prepared(self, language: str, sentences: list[str]) -> Iterator[tf.Tensor]:
        prepare = self.pipeline(language).prepare
        for start in range(0, len(sentences), _CHUNK):
            yield tf.constant([prepare(sentence) for sentence in sentences[start : start + _CHUNK]])

    def encode(self, language: str, sentences: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids of all sentences, end to end, and the number in each sentence."""
        vocabulary = self.vocabulary(language)
        chunks = [
            vocabulary.encode(text, tf.fill(tf.shape(text), vocabulary.index(language)))
            for text in self._prepared(language, sentences)
        ]
        return (
            np.concatenate([chunk.values for chunk in chunks]),
            np.concatenate([chunk.row_lengths() for chunk in chunks]),
        )

    def learn(self, texts: dict[str, list[str]]) -> None:
        """Write the folder from each language's training sentences."""
        groups: dict[str, list[str]] = {}
        for language in self.languages:
            groups.setdefault(self._owner(language), []).append(language)
        if self._text.kind == "moses":
            self._learn_moses(texts, groups)
        else:
            for owner, languages in groups.items():
                sentences = [sentence for language in languages for sentence in texts[language]]
                size = self._text.vocabulary_size
                learn_sentencepiece(self.folder / owner, sentences, size, ", ".join(languages))
        if self._text.language_coding:
            self._learn_coding(texts)

    def forget_text(self) -> None:
        """Free what the pipelines remember from `learn`."""
        self._pipelines = {}

    def _learn_moses(self, texts: dict[str, list[str]], groups: dict[str, list[str]]) -> None:
        from tfnmt.text.moses_learning import learn_moses

        learned = learn_moses(self.folder, self._text, texts)
        self._pipelines = {language: one.pipeline for language, one in learned.items()}
        most = None if self._text.merges else self._text.vocabulary_size - len(CONTROLS)
        for owner, languages in groups.items():
            total: Counter[str] = Counter()
            for language in languages:
                total.update(learned[language].pieces)
            write_piece_list(self.folder / owner, [piece for piece, _ in total.most_common(most)])

    def _learn_coding(self, texts: dict[str, list[str]]) -> None:
        pieces = load_pieces(self.folder / SHARED, self._text)
        counts = np.zeros((len(self.languages), len(pieces.symbols)), np.int64)
        for row, language in zip(counts, self.languages, strict=True):
            for text in self._prepared(language, texts[language]):
                row += np.bincount(pieces.tokenize(text).values, minlength=len(row))
        with atomic_file(self.folder / SHARED / CODING) as file:
            np.save(file, language_coding(list(pieces.symbols), counts))
