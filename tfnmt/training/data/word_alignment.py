"""Which words translate which: IBM model 1 with a diagonal prior, as in Dyer et al. 2013."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Words = Sequence[Sequence[str]]  # for each sentence
Link = tuple[int, int]

_ROUNDS, _TENSION, _UNALIGNED = 5, 2.0, 1e-3


class Links(NamedTuple):
    """From a word of the first sentence to one of the second."""

    sure: set[Link]  # found in both directions
    possible: set[Link]  # found in either


def _ids(sentences: Words) -> tuple[np.ndarray, np.ndarray]:
    """Each word's id, end to end, and the number in each sentence."""
    known: dict[str, int] = {}
    ids = [known.setdefault(word.casefold(), len(known)) for words in sentences for word in words]
    return np.array(ids), np.array([len(words) for words in sentences])


def _posteriors(
    pairs: np.ndarray, given: np.ndarray, explained: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """By EM. Each cell has the id of its word pair, and the place of the word that it explains.

    `given` has, for each word pair, the id of the word that explains.
    """
    table = np.ones(len(given))
    for _ in range(_ROUNDS):
        weights = table[pairs] * prior
        posteriors = weights / (np.bincount(explained, weights) + _UNALIGNED)[explained]
        counts = np.bincount(pairs, posteriors)
        # The constant keeps a rare word from explaining all the words that it meets.
        table = counts / (np.bincount(given, counts) + 5)[given]
    return posteriors


def align_words(first: Words, second: Words) -> list[Links]:
    """No sentence is empty."""
    (ids1, sizes1), (ids2, sizes2) = _ids(first), _ids(second)
    # A cell for each word of a sentence with each word of its translation.
    areas = sizes1 * sizes2
    row = np.repeat(np.arange(len(areas)), areas)
    i, j = np.divmod(np.arange(areas.sum()) - (np.cumsum(areas) - areas)[row], sizes2[row])
    place1, place2 = (np.cumsum(sizes1) - sizes1)[row] + i, (np.cumsum(sizes2) - sizes2)[row] + j
    kinds, pairs = np.unique(ids1[place1] * len(ids2) + ids2[place2], return_inverse=True)
    word1, word2 = np.divmod(kinds, len(ids2))
    prior = np.exp(-_TENSION * np.abs((i + 0.5) / sizes1[row] - (j + 0.5) / sizes2[row]))
    forward = _posteriors(pairs, word1, place2, prior) > 0.5
    backward = _posteriors(pairs, word2, place1, prior) > 0.5

    links = [Links(set(), set()) for _ in first]
    cells = np.stack([row, i, j, forward & backward], 1)[forward | backward]
    for sentence, one, other, sure in cells.tolist():
        links[sentence].possible.add((one, other))
        if sure:
            links[sentence].sure.add((one, other))
    return links
