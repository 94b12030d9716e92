"""The bottleneck's part in training: bringing it in, and moving its tables."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfnmt.config import DvqConfig
from tfnmt.models.dvq import Dvq, Usage, perplexity, running_means
from tfnmt.runs.folder import Record
from tfnmt.training.objectives.forward import ForwardPass


def quantization(record: Record, step: int) -> float:
    """How far states are moved to their codes, from 0 to 1. Inherited modules need no warm-up."""
    warmup = record.config.model.dvq.warmup_steps
    return 1.0 if record.parent or step >= warmup else step / warmup


def usage_of(forward: ForwardPass, seed: tf.Tensor, first: tf.Tensor) -> tuple[Usage, ...]:
    """One, with a bottleneck. `first` is 1 in the part of the batch that gives the samples."""
    if not forward.config.model.quantized:
        return ()
    dvq = forward.bottleneck
    sources = [forward.encoded[one] for one in forward.task.decoded_encodings]
    usages = [dvq.usage(tf.stop_gradient(s.states), s.codes, s.mask, seed) for s in sources]
    counts, sums, samples = zip(*usages, strict=True)
    # The encoders take turns in giving a code's sample.
    turns = tf.one_hot(tf.range(dvq.tables.shape[1]) % len(sources), len(sources), axis=0)
    sample = first * tf.reduce_sum(turns[:, None, :, None] * tf.stack(samples), 0)
    return (Usage(tf.add_n(counts), tf.add_n(sums), sample),)


def update_codebook(dvq: Dvq, config: DvqConfig, usages: Sequence[Usage]) -> None:
    """`usages` are those of one update's batches."""
    counts, sums, samples = zip(*usages, strict=True)
    usage = Usage(tf.add_n(counts), tf.add_n(sums), samples[0])
    tables, counts = running_means(config, dvq.tables.value, dvq.counts.value, usage)
    dvq.tables.assign(tables)
    dvq.counts.assign(counts)


def code_figures(counts: np.ndarray) -> dict[str, float]:
    """From the choices [tables, codes] of some steps."""
    return {"dvq/code_usage": float((counts > 0).mean()), "dvq/perplexity": perplexity(counts)}
