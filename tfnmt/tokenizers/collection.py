"""A system's tokenizers, and what is known of its languages, kept in one folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tfnmt.config.specs import SHARED, SystemSpec
from tfnmt.runtime import Once
from tfnmt.text.habits import Habits, hashed_words, read_habits
from tfnmt.tokenizers.vocabulary import Vocabulary

if TYPE_CHECKING:
    from tfnmt.tokenizers.graph import GraphTokenizer


class Pretokenizer(Protocol):
    """What happens to a sentence outside the graphs."""

    def prepare(self, sentence: str) -> str:
        """A clean sentence to the text that a graph takes."""

    def restore(self, pieces: str) -> str:
        """The text that a graph gives to a sentence."""


class Unchanged:
    """SentencePiece graphs take and give plain text."""

    def prepare(self, sentence: str) -> str:
        return sentence

    def restore(self, pieces: str) -> str:
        return pieces


def load_moses(folder: Path) -> Pretokenizer:
    from tfnmt.tokenizers.moses import Moses  # sacremoses is slow to import

    return Moses(folder)


class Tokenizers:
    """`folder` has a subfolder for each tokenizer and for each language. Mostly they are one."""

    def __init__(self, folder: Path, system: SystemSpec) -> None:
        self.folder, self._system = folder, system
        self._vocabularies = Once[str, Vocabulary](
            lambda name: Vocabulary.read(folder / name, system.tokenizers[name])
        )
        self.graph = Once(self._make_graph)
        self.moses = Once(load_moses)  # by folder
        self.habits = Once(self._read_habits)  # by language

    def __getitem__(self, name: str) -> Vocabulary:
        return self._vocabularies(name)

    def _make_graph(self, name: str) -> "GraphTokenizer":
        import tensorflow as tf

        from tfnmt.tokenizers.graph import GraphTokenizer

        with tf.init_scope():
            return GraphTokenizer(self[name])

    def forget(self, name: str) -> None:
        """After its files have changed."""
        self._vocabularies.made.pop(name)
        self.graph.made.pop(name, None)

    def of(self, module: str) -> Vocabulary:
        return self[self._system.modules[module].tokenizer]

    def graph_of(self, module: str) -> "GraphTokenizer":
        return self.graph(self._system.modules[module].tokenizer)

    def pretokenizer_folder(self, name: str, language: str) -> Path:
        return self.folder / (language if name == SHARED else name)

    def pretokenizer(self, name: str, language: str) -> Pretokenizer:
        if self._system.tokenizers[name].kind != "moses":
            return Unchanged()
        return self.moses(self.pretokenizer_folder(name, language))

    def _read_habits(self, language: str) -> Habits:
        system = self._system
        name = (
            system.encoders[language]
            if system.has_own_encoder(language)
            else system.decoders.get(language)
        )
        known = read_habits(self.folder / language)
        if name is None or known:
            return known or Habits(language=language)
        if system.modules[name].provenance:
            added = self.of(name).spec.added
            readable = "".join(one for one in self.of(name).characters if one not in added)
            return Habits(language=language, readable=readable, added=added)
        # The runs of early releases have no habits. Their vocabularies tell how words are cased.
        own = self.of(name)
        start = "" if own.spec.kind == "moses" else "▁"
        words = (piece.removeprefix(start) for piece in own.pieces if piece.startswith(start))
        return Habits(language=language, common=hashed_words(filter(str.isalpha, words)))
