"""From a text to its sentences, and from their translations back to a text of the same layout."""

import re
from collections.abc import Iterator

from sentencex import segment

from tfnmt.text.cleaning import clean

_LINE = re.compile(r"\S(?:[^\n\r\v\f\x85\u2028\u2029]*\S)?")  # without its margins
_UNSPACED = ("ja", "zh")


def _primary(language: str) -> str:
    return language.partition("-")[0]


class Paragraphs:
    """Line breaks, and the spaces around each line, are kept. No sentence spans two lines."""

    def __init__(self, text: str, language: str) -> None:
        self._gaps = _LINE.split(text)
        self._lines = [
            list(filter(None, map(clean, segment(_primary(language), clean(line)))))
            for line in _LINE.findall(text)
        ]
        self.sentences = [sentence for line in self._lines for sentence in line]

    def joined(self, translations: Iterator[str], language: str) -> str:
        """Takes one of `translations` for each sentence."""
        space = "" if _primary(language) in _UNSPACED else " "
        lines = [space.join([next(translations) for _ in line]) for line in self._lines]
        return "".join(gap + line for gap, line in zip(self._gaps, [*lines, ""], strict=True))
