"""Closed forms: erasing a concept, and comparing two representations."""

import numpy as np

from tfnmt.engines.run import Affine

_NEGLIGIBLE = 1e-9  # of the largest variance; layer normalisation leaves a direction without any


def leace(x: np.ndarray, labels: np.ndarray) -> Affine:
    """The least change of `x` [n, width] after which all classes have one mean, so that no linear
    classifier beats a constant (Belrose et al. 2023): x − W⁺ P W (x − mean), where W whitens and P
    projects onto the whitened class means."""
    mean = x.mean(0, np.float64)
    centered = x - mean
    variances, axes = np.linalg.eigh(centered.T @ centered / len(x))
    kept = variances > _NEGLIGIBLE * variances.max()
    axes, deviations = axes[:, kept], np.sqrt(variances[kept])
    means = np.array([centered[labels == one].mean(0) for one in np.unique(labels)[1:]])
    whitened = means @ axes / deviations
    projection = np.linalg.pinv(whitened) @ whitened
    removed = (axes / deviations) @ projection @ (axes * deviations).T
    return Affine(*(x.astype(np.float32) for x in (np.eye(len(mean)) - removed, mean @ removed)))


def linear_cka(x: np.ndarray, y: np.ndarray) -> float:
    """1 if the rows of `x` and `y` lie alike up to rotation and scale (Kornblith et al. 2019)."""
    x, y = x - x.mean(0, np.float64), y - y.mean(0, np.float64)
    scale = np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
    return float(np.linalg.norm(x.T @ y) ** 2 / scale) if scale else 0.0
