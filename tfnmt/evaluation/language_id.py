"""Telling which language an output is in."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence


def _trigrams(sentence: str) -> list[str]:
    padded = f" {sentence.lower()} "
    return [padded[i : i + 3] for i in range(len(padded) - 2)]


class LanguageIdentifier:
    """Naive Bayes over character trigrams, among the languages of `texts` only."""

    def __init__(self, texts: Mapping[str, Iterable[str]]) -> None:
        self._counts = {
            language: Counter(gram for sentence in sentences for gram in _trigrams(sentence))
            for language, sentences in texts.items()
        }
        kinds = len(set().union(*self._counts.values()))
        self._totals = {language: grams.total() + kinds for language, grams in self._counts.items()}

    def identify(self, sentence: str) -> str | None:
        """None for a blank sentence."""
        grams = _trigrams(sentence)

        def likelihood(language: str) -> float:
            counts, total = self._counts[language], self._totals[language]
            return sum(math.log((counts[gram] + 1) / total) for gram in grams)

        return max(self._counts, key=likelihood) if grams else None

    def off_target_rate(self, outputs: Sequence[str], target: str) -> float:
        return sum(self.identify(output) != target for output in outputs) / len(outputs)
