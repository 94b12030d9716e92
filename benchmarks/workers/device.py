"""tfnmt on whatever device it finds. Prints JSON.

The arguments are one of these functions' names, and then its own.
"""

import json
import sys
import time
from typing import Any

import tfnmt
from benchmarks.texts import multi30k
from tfnmt.runtime import gpus, start_tensorflow

_WARMING = 20  # steps, in which every bucket is compiled


def count() -> int:
    start_tensorflow()
    return len(gpus())


def train(config: str, run: str, settings: str) -> dict[str, Any]:
    start_tensorflow(to_train=True)
    from tfnmt.training.callbacks.callback import Callback, Step, Training

    steps: list[Step] = []
    clock: list[float] = []

    class Recording(Callback):
        def on_step_end(self, training: Training, step: Step) -> None:
            steps.append(step)
            if step.number in (_WARMING, training.config.train.steps):
                _ = step.gradient_norm  # waits for the device
                clock.append(time.perf_counter())

    tfnmt.train(config, run, json.loads(settings) | {"train.callbacks": [Recording.name]})
    return {
        "losses": [step.losses[0]["total"] for step in steps],
        "norms": [step.gradient_norm for step in steps],
        "speed": sum(step.tokens for step in steps[_WARMING:]) / (clock[1] - clock[0]),
    }


def translate(run: str, batch_size: str) -> dict[str, Any]:
    model, lines = tfnmt.load(run), multi30k("valid")["en"]
    model.translate(lines[:1], "en", "de")
    start = time.perf_counter()
    outputs = model.translate(lines, "en", "de", batch_size=int(batch_size))
    return {"outputs": outputs, "speed": len(lines) / (time.perf_counter() - start)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
