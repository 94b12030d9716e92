"""What a pretrained encoder's frozen layers give for the training text: computed once, and mapped.

A sentence that comes twice, also in two corpora, is stored once.
"""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfnmt.config.specs import PRETRAINED
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.models.pretrained import PretrainedEncoder
from tfnmt.progress import Meter
from tfnmt.runs.folder import CACHE, Record
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runtime import side_by_side
from tfnmt.training.data.sentences import Features, Sentences
from tfnmt.training.data.tasks import Examples
from tfnmt.training.synthetic.pivoting import SYNTHETIC_SIDE, pivoted_tasks

log = logging.getLogger(__name__)

_TOKENS_IN_A_BATCH, _BATCHES_AT_ONCE = 1024, 16
_BESIDE_THE_PIECES = 2  # positions: the start and the end

Needs = dict[Sentences, np.ndarray]  # whether each row is encoded


def _needs(examples: list[Examples], record: Record) -> dict[str, Needs]:
    """By module."""
    system, needs = record.system, dict[str, Needs]()
    for one in examples:
        tasks = [one.task, *(pivoted.task for pivoted in pivoted_tasks(one.task, record))]
        sides = {encoding.side for task in tasks for encoding in task.encodings}
        for side in sorted(sides - {SYNTHETIC_SIDE}):
            name = system.trainee("encoder", one.task.languages[side])
            if name and system.modules[name].type == PRETRAINED:
                column, own = one.sides[side].source, needs.setdefault(name, {})
                own.setdefault(column, np.zeros(len(column.counts), bool))[one.rows] = True
    return needs


def _batches(sentences: list[bytes], end: int) -> Iterator[np.ndarray]:
    """`sentences` are sorted by length. A batch has one length, so nothing is padding."""
    batch: list[np.ndarray] = []
    for ids in (np.append(np.frombuffer(one, np.int32), end) for one in sentences):
        if batch and (len(ids) > len(batch[0]) or len(batch) * len(ids) >= _TOKENS_IN_A_BATCH):
            yield np.array(batch, np.int32)
            batch = []
        batch.append(ids)
    yield np.array(batch, np.int32)


def _write(path: Path, encoder: PretrainedEncoder, batches: list[np.ndarray], size: int) -> None:
    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)], autograph=False)
    def features(ids: tf.Tensor) -> tf.Tensor:
        lengths = tf.fill(tf.shape(ids)[:1], tf.shape(ids)[1])
        return tf.cast(encoder.features(ids, lengths), tf.float16)

    if size > shutil.disk_usage(path.parent).free:
        raise TfnmtError(
            f"The pretrained encoder's states need {size / 1e9:.1f} GB in {path.parent}. Make "
            "room, give a corpus a `limit`, or take fewer model.pretrained.layers."
        )
    log.info("Computing the pretrained encoder's states once: %.1f GB.", size / 1e9)
    traced, meter = features.get_concrete_function(), Meter("Sentences", sum(map(len, batches)))
    with atomic_file(path) as file:
        for start in range(0, len(batches), _BATCHES_AT_ONCE):
            some = map(tf.constant, batches[start : start + _BATCHES_AT_ONCE])
            for values in side_by_side(traced, some):
                file.write(values.numpy().tobytes())
                meter.advance(len(values))


def _attach(loaded: LoadedRun, name: str, needs: Needs) -> None:
    texts = {
        column: [column.row(int(row)).astype(np.int32).tobytes() for row in np.flatnonzero(wanted)]
        for column, wanted in needs.items()
    }
    distinct = sorted({one for some in texts.values() for one in some}, key=lambda x: (len(x), x))
    sizes = np.array([len(one) // 4 + _BESIDE_THE_PIECES for one in distinct])
    starts = dict(zip(distinct, np.cumsum(sizes) - sizes, strict=True))
    spec, encoder = loaded.system.spec, loaded.system.module(name).encoder
    digest = hashlib.sha256(spec.modules[name].model_dump_json().encode() + sizes.tobytes())
    digest.update(b"".join(distinct))
    path = loaded.run.path / CACHE / f"{name}.{digest.hexdigest()[:16]}.features"
    shape = int(sizes.sum()), encoder.feature_dim
    size = 2 * shape[0] * shape[1]
    if not (path.is_file() and path.stat().st_size == size):
        _write(path, encoder, list(_batches(distinct, spec.tokenizer_of(name).end)), size)
    table = np.memmap(path, np.float16, "r", shape=shape)
    for column, wanted in needs.items():
        own = np.zeros(len(wanted), np.int64)
        own[wanted] = [starts[one] for one in texts[column]]
        column.features = Features(table, own)


def attach_features(loaded: LoadedRun, examples: list[Examples]) -> None:
    """Give the columns that a pretrained encoder reads their `features`."""
    for name, needs in _needs(examples, loaded.run.record).items():
        _attach(loaded, name, needs)
