"""Sentences as hashes, to count overlap. A run keeps those of its training text."""

import hashlib
import html
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tfnmt.corpus import Corpus
from tfnmt.files import atomic_file
from tfnmt.text.spans import without_tags

Hashes = dict[str, np.ndarray]  # by language; sorted
SEEN = "seen.npz"


def _hash(sentence: str) -> int:
    digest = hashlib.blake2b(sentence.encode(), digest_size=8).digest()
    return int.from_bytes(digest) if sentence else 0


def hashes_of(sentences: Iterable[str]) -> np.ndarray:
    """Equal for sentences that differ only in tags, escapes and spaces. 0 for a blank one."""
    plain = (html.unescape(without_tags(s)) if "<" in s or "&" in s else s for s in sentences)
    return np.fromiter((_hash(sentence.replace(" ", "")) for sentence in plain), np.uint64)


def sentences_in(corpora: Sequence[Corpus]) -> Hashes:
    codes = dict.fromkeys(code for corpus in corpora for code in corpus.columns)
    return {
        code: np.unique(np.concatenate([hashes_of(one.columns.get(code, ())) for one in corpora]))
        for code in codes
    }


def among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which of `hashes` are in `known`, which is sorted. A blank sentence is in nothing."""
    if not len(known):
        return np.zeros(len(hashes), bool)
    places = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
    return (known[places] == hashes) & (hashes != 0)


def read_seen(run: Path) -> Hashes | None:
    try:
        with np.load(run / SEEN) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def write_seen(run: Path, own: Hashes, parent: Path | None) -> None:
    """What the parent saw counts too."""
    every = dict(own)
    for code, hashes in ((read_seen(parent) if parent else None) or {}).items():
        every[code] = np.union1d(hashes, own.get(code, hashes))
    with atomic_file(run / SEEN) as file:
        np.savez(file, allow_pickle=False, **every)
