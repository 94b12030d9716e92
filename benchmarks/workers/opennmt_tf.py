"""OpenNMT-tf. The arguments are one of these functions' names, and then its own."""

import json
import sys
from pathlib import Path

import opennmt
import tensorflow as tf

from benchmarks.workers import reports


def _runner(path: str) -> opennmt.Runner:
    config = json.loads(Path(path).read_bytes())
    size = config.pop("model")

    def model() -> opennmt.models.Model:
        tied = opennmt.models.EmbeddingsSharingLevel.TARGET
        return opennmt.models.Transformer(**size, share_embeddings=tied)

    return opennmt.Runner(model, config, auto_config=True, seed=1)


def train(config: str) -> None:
    def counting(self: opennmt.training.TrainingStats, _: bool) -> None:
        reports.report(self._last_step, int(self._get_words_counters()["target"]))

    opennmt.training.TrainingStats.log = counting
    _runner(config).train()


def export(config: str, step: str, kind: str, out: str) -> None:
    runner = _runner(config)
    runner.export(
        out, f"{runner.model_dir}/ckpt-{step}", opennmt.utils.exporters.make_exporter(kind)
    )


def export_average(config: str, count: str, out: str) -> None:
    runner = _runner(config)
    runner.average_checkpoints(f"{out}-checkpoint", int(count))  # which becomes its `model_dir`
    runner.export(out, exporter=opennmt.utils.exporters.make_exporter("ctranslate2"))


def translate(model: str, source: str, out: str) -> None:
    loaded = tf.saved_model.load(model)

    def batch(lines: list[str]) -> list[str]:
        tokens = tf.strings.split(lines, " ")
        outputs = loaded.signatures["serving_default"](
            tokens=tokens.to_tensor(), length=tf.cast(tokens.row_lengths(), tf.int32)
        )
        best = zip(outputs["tokens"].numpy()[:, 0], outputs["length"].numpy()[:, 0], strict=True)
        return [b" ".join(pieces[:length]).decode() for pieces, length in best]

    reports.translate_until_stopped(reports.in_sorted_batches(batch), source, out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
