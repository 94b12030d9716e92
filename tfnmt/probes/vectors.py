"""Vectors with their labels."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np


class Vectors(NamedTuple):
    values: np.ndarray  # [n, width]
    source: np.ndarray  # [n] language codes
    target: np.ndarray
    group: np.ndarray  # [n]: common to a sentence and all its translations
    held: np.ndarray  # [n]: out of training

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: np.ndarray) -> "Vectors":
        return Vectors(*(part[rows] for part in self))

    def by_target(self) -> dict[str, "Vectors"]:
        """Those of each target that has several sources, and vectors both to train and to test."""
        parts = {str(code): self.only(self.target == code) for code in np.unique(self.target)}
        return {
            code: part
            for code, part in parts.items()
            if len(set(part.source[~part.held])) > 1 and part.held.any()
        }
