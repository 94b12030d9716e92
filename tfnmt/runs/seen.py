"""Hashes of the sentences that a run was trained on, so that evaluation can count overlap."""

import zipfile
from pathlib import Path

import numpy as np

from tfnmt.corpus.hashes import Hashes
from tfnmt.files import atomic_file

SEEN = "seen.npz"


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
