"""Changes that probes and steering make to a run's vectors."""

from typing import NamedTuple, Self

import numpy as np


class Affine(NamedTuple):
    matrix: np.ndarray  # [width, width]
    shift: np.ndarray  # [width]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.matrix + self.shift


class Edit(NamedTuple):
    """A change to a decoder's context vectors, or to the states that it reads."""

    change: Affine
    of_states: bool = False

    @classmethod
    def shift(cls, vector: np.ndarray) -> Self:
        return cls(Affine(np.eye(len(vector), dtype=np.float32), vector))
