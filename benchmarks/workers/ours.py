"""tfnmt. The arguments are one of these functions' names, and then its own."""

import json
import sys
from functools import partial

import tfnmt
from benchmarks.workers import reports
from tfnmt.runtime import start_tensorflow


def train(config: str, run: str, turn: str) -> None:
    start_tensorflow(to_train=True)
    from tfnmt.training.callbacks.callback import Callback, Step, Training

    class Counting(Callback):
        tokens = 0

        def on_step_end(self, training: Training, step: Step) -> None:
            self.tokens += step.tokens
            if step.number % int(turn) == 0:
                reports.report(step.number, self.tokens)
                self.tokens = 0

    tfnmt.train(config, run, {"train.callbacks": [Counting.name]})


def saved_models(export: str, source: str, out: str) -> None:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  (registers the ops that saved graphs use)

    encoder, decoder = (
        tf.saved_model.load(f"{export}/{model}/1") for model in ("encoder-en", "decoder-de")
    )

    def translate(lines: list[str]) -> list[str]:
        encoded = encoder.signatures["serving_default"](text=tf.constant(lines))
        inputs = {name: encoded[name] for name in ("states", "lengths", "space")}
        outputs = decoder.signatures["serving_default"](**inputs)["text"]
        return [text.decode() for text in outputs.numpy()]

    reports.translate_until_stopped(reports.in_sorted_batches(translate), source, out)


def translator(export: str, source: str, out: str, options: str) -> None:
    translate = partial(
        tfnmt.load(export).translate, source="en", target="de", **json.loads(options)
    )
    reports.translate_until_stopped(translate, source, out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
