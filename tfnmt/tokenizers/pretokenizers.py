"""What happens to a sentence outside the graphs."""

from pathlib import Path
from typing import Protocol


class Pretokenizer(Protocol):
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


def load_pretokenizer(kind: str, folder: Path) -> Pretokenizer:
    if kind != "moses":
        return Unchanged()
    from tfnmt.tokenizers.moses import Moses  # sacremoses is slow to import

    return Moses(folder)
