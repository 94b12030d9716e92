"""A run's TensorBoard files. Failing to write them costs no training."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins import projector

log = logging.getLogger(__name__)


def _verbatim(lines: list[str]) -> str:
    """Indented, so that TensorBoard's Markdown shows the sentences as they are."""
    return "\n".join(f"    {line}" for line in lines)


class Board:
    """Without a `folder`, it writes nothing.

    TensorBoard forgets what a killed run wrote after the step `resumed_at`.
    """

    def __init__(self, folder: Path | None, resumed_at: int | None = None) -> None:
        self._folder, self._tracing = folder, False
        self._writer = tf.summary.create_noop_writer()
        if folder is None:
            return
        with self._giving_up_on_errors():
            self._writer = tf.summary.create_file_writer(str(folder))
            if resumed_at is not None:
                start = SessionLog(status="START")
                event = Event(step=resumed_at + 1, wall_time=time.time(), session_log=start)
                resource = self._writer._resource
                tf.raw_ops.ImportEvent(writer=resource, event=event.SerializeToString())

    @contextmanager
    def _giving_up_on_errors(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            log.warning("TensorBoard's files in %s end here: %s", self._folder, error.message)
            self._folder, self._writer = None, tf.summary.create_noop_writer()

    def scalars(self, step: int, values: dict[str, float]) -> None:
        with self._giving_up_on_errors(), self._writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    def text(self, step: int, name: str, lines: list[str]) -> None:
        with self._giving_up_on_errors(), self._writer.as_default(step):
            tf.summary.text(name, _verbatim(lines))

    def image(self, step: int, name: str, pixels: np.ndarray, lines: list[str]) -> None:
        """`pixels` [height, width] are from 0 to 1."""
        with self._giving_up_on_errors(), self._writer.as_default(step):
            tf.summary.image(name, pixels[None, :, :, None], description=_verbatim(lines))

    def embeddings(self, vectors: np.ndarray, labels: list[tuple[str, str]]) -> None:
        """For the projector, in place of earlier ones. A label is a language and a sentence."""
        if self._folder is None:
            return
        rows = [
            ("language", "sentence"),
            *((code, " ".join(text.split())) for code, text in labels),
        ]
        tables = {"embeddings.tsv": vectors.astype(str).tolist(), "sentences.tsv": rows}
        config = projector.ProjectorConfig()
        config.embeddings.add(
            tensor_name="sentences", tensor_path="embeddings.tsv", metadata_path="sentences.tsv"
        )
        with self._giving_up_on_errors():
            for name, table in tables.items():
                tf.io.write_file(
                    str(self._folder / name), "".join("\t".join(row) + "\n" for row in table)
                )
            projector.visualize_embeddings(str(self._folder), config)

    @contextmanager
    def tracing(self, step: int) -> Iterator[None]:
        """Add a step to the profiler's trace, which goes on until `end_trace`."""
        if self._folder and not self._tracing:
            tf.profiler.experimental.start(str(self._folder))
            self._tracing = True
        with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
            yield

    def end_trace(self) -> None:
        if self._tracing:
            self._tracing = False
            with self._giving_up_on_errors():
                tf.profiler.experimental.stop()

    def close(self) -> None:
        self.end_trace()
        with self._giving_up_on_errors():
            self._writer.close()
