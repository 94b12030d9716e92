"""Translating training text from ids to ids, with the weights that are being trained."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from tfnmt.config import changed
from tfnmt.decoding.scorers import DecoderInput
from tfnmt.decoding.search import length_caps, search
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runtime import side_by_side
from tfnmt.training.data.sentences import Sentences

_TOKENS_IN_A_BATCH = 4096
_LONGEST_LOOP = 4  # pieces

# From ids [batch, time] and their lengths to ids that are padded with the end symbol.
Greedy = Callable[[np.ndarray, np.ndarray], tf.Tensor]


def _owed(ids: tf.Tensor, read: list[int], written: list[int]) -> tf.Tensor | None:
    """The source's reserved symbols as the decoder's ids, and −1 for all else."""
    if not (read and written):
        return None
    return tf.reduce_max(tf.where(ids[:, :, None] == read, written, -1), 2)


def greedy_translator(loaded: LoadedRun, source: str, target: str) -> Greedy:
    system, longest = loaded.system, loaded.config.train.max_length
    encoder, decoder = system.spec.trainee("encoder", source), system.spec.decoders[target]
    assert encoder  # the source is a side of a task
    reader, writer = loaded.tokenizers.of(encoder), loaded.tokenizers.of(decoder)
    # A sentence that loops is left out, which is better than one that was forced to end.
    settings = changed(loaded.config.search, stop_loops=False, target_symbols_only=True)

    def translate(ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        tags = tf.fill(tf.shape(lengths), reader.first_tag + reader.index(target))
        encoded = system.encode(encoder, ids, lengths, tags)
        found, _ = search(
            [DecoderInput(system.module(decoder), encoded.states, encoded.lengths)],
            writer,
            settings,
            language=tf.fill(tf.shape(lengths), writer.index(target)),
            beam=tf.ones_like(lengths),
            caps=tf.minimum(length_caps(encoded.lengths, settings), longest),
            owed=_owed(ids, reader.spec.reserved, writer.spec.reserved),
        )
        return found.ids[:, 0]

    specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
    traced = tf.function(translate, autograph=False).get_concrete_function(*specs)
    return lambda ids, lengths: traced(tf.constant(ids, tf.int32), tf.constant(lengths, tf.int32))


def loops(ids: np.ndarray) -> bool:
    """Whether a few pieces come three times in a row."""
    for period in range(1, min(_LONGEST_LOOP, len(ids) // 3) + 1):
        repeats = ids[period:] == ids[:-period]
        if sliding_window_view(repeats, 2 * period).all(1).any():
            return True
    return False


def translate_rows(
    greedy: Greedy, source: Sentences, rows: np.ndarray, end: int
) -> list[np.ndarray]:
    """The rows that are kept, their translations' ids end to end, and the number in each.

    A decoder that is trained on its own loops makes more of them in each round, so they are left
    out, unless there is nothing else.
    """
    order = np.argsort(source.counts[rows], kind="stable")
    ends = np.cumsum(source.counts[rows[order]] + 1) // _TOKENS_IN_A_BATCH
    batches = np.split(order, np.flatnonzero(np.diff(ends)) + 1)

    def translate(places: np.ndarray) -> np.ndarray:
        lengths = source.counts[rows[places]] + 1
        return greedy(source.padded(rows[places], lengths.max()), lengths).numpy()

    outputs = side_by_side(translate, batches)
    sentences = [ids[ids != end] for output in outputs for ids in output]
    sentences = [sentences[place] for place in np.argsort(order)]
    kept = [place for place, ids in enumerate(sentences) if not loops(ids)] or range(len(rows))
    sentences = [sentences[place] for place in kept]
    return [rows[kept], np.concatenate(sentences), np.array(list(map(len, sentences)), np.int32)]
