"""Refusing what is not a list of lines."""

from collections.abc import Iterable, Iterator

from tfnmt.errors import TfnmtError
from tfnmt.formats.lines import MAX_LINE_BYTES


def checked(sentences: Iterable[str]) -> Iterator[str]:
    if isinstance(sentences, str | bytes):
        raise TfnmtError("Expected a list of sentences, got one string. Put it in a list.")
    for number, sentence in enumerate(sentences, 1):
        if not isinstance(sentence, str):
            raise TfnmtError(f"Line {number} is {type(sentence).__name__}, not text.")
        try:
            size = len(sentence.encode())
        except UnicodeEncodeError:
            raise TfnmtError(f"Line {number} holds a lone surrogate, which is not text.") from None
        if size > MAX_LINE_BYTES:
            raise TfnmtError(f"Line {number} is longer than 1 MB. Give a paragraph at a time.")
        yield sentence
