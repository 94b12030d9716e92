"""The bottleneck's part in training: bringing it in, and moving its tables."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfnmt.config import BOTTLENECK
from tfnmt.models.dvq import Usage, perplexity, running_means
from tfnmt.runs.folder import Record
from tfnmt.training.engine.layout import Layout

_TABLES, _COUNTS = f"{BOTTLENECK}/tables", f"{BOTTLENECK}/counts"


def quantization(record: Record, step: int) -> float:
    """How far states are moved to their codes, from 0 to 1. Inherited modules need no warm-up."""
    warmup = record.config.model.dvq.warmup_steps
    return 1.0 if record.parent or step >= warmup else step / warmup


def update_codebook(
    record: Record, layout: Layout, weights: tf.Variable, usages: Sequence[Usage]
) -> None:
    """`usages` are those of one update's batches."""
    if record.config.train.frozen(BOTTLENECK):
        return
    counts, sums, samples = zip(*usages, strict=True)
    usage, old = Usage(tf.add_n(counts), tf.add_n(sums), samples[0]), layout.split(weights)
    new = running_means(record.config.model.dvq, old[_TABLES], old[_COUNTS], usage)
    weights.assign(layout.join(dict(zip((_TABLES, _COUNTS), new, strict=True))))


def code_figures(counts: np.ndarray) -> dict[str, float]:
    """From the choices [tables, codes] of some steps."""
    return {"dvq/code_usage": float((counts > 0).mean()), "dvq/perplexity": perplexity(counts)}
