"""Fine-tuning a T5 into German, some steps for each turn: `KIND MODEL FOLDER`.

Ours has the first turn, and leaves its batches in the folder, for transformers to train on.
"""

import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workers import reports
from benchmarks.workers.published import PREFIX

STEPS = 5  # in a turn
_IGNORED, _UNKNOWN = -100, 2  # as labels


def _ours(model: str, folder: Path) -> None:
    import tfnmt
    from tfnmt.runtime import start_tensorflow

    start_tensorflow(to_train=True)
    from tfnmt.training.data.batches import Batch, Batches
    from tfnmt.training.data.tasks import Task

    draw, numbers = Batches.draw, itertools.count()

    def recorded(batches: Batches) -> tuple[Task, Batch]:
        task, batch = draw(batches)
        source, target = task.decodings[0].source.side, task.decodings[0].side
        sides = batch.ids[source], batch.lengths[source]
        np.savez(
            folder / f"{next(numbers)}.npz",
            *sides,
            batch.target_ids[target],
            batch.target_lengths[target],
        )
        return task, batch

    class Reporting(tfnmt.Callback):
        tokens = 0

        def on_step_end(self, training: Any, step: Any) -> None:
            self.tokens += step.tokens
            if step.number % STEPS == 0:
                reports.report(step.number, self.tokens)
                self.tokens = 0

    Batches.draw = recorded  # type: ignore[method-assign, assignment]
    settings = {"objective.rehearsal_share": 0, "train.callbacks": ["Reporting"]}
    settings["train.valid_sentences"] = 1
    tfnmt.train(folder / "config.yaml", folder / "run", settings, init_from=f"hf://{model}")


def _transformers(name: str, folder: Path) -> None:
    import torch
    import transformers

    prefix = transformers.AutoTokenizer.from_pretrained(name)(PREFIX).input_ids[:-1]
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dropout_rate=0.0).train()
    optimizer, tokens = torch.optim.Adam(model.parameters(), 5e-4, fused=True), 0
    for step in itertools.count(1):
        ids, lengths, labels, sizes = np.load(folder / f"{step - 1}.npz").values()
        # Ours has added some pieces to the vocabulary.
        ids, labels = (np.where(x < model.config.vocab_size, x, _UNKNOWN) for x in (ids, labels))
        real = lengths > 0
        ids = np.hstack([np.tile(prefix, (real.sum(), 1)), ids[real, : lengths.max()]])
        mask = np.arange(ids.shape[1]) < lengths[real, None] + len(prefix)
        written = np.arange(sizes.max()) < sizes[real, None]
        labels = np.where(written, labels[real, : sizes.max()], _IGNORED)
        ids, mask, labels = (torch.tensor(one).long() for one in (ids, mask, labels))
        model(input_ids=ids, attention_mask=mask, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        tokens += int(sizes.sum())
        if step % STEPS == 0:
            reports.report(step, tokens)
            tokens = 0


if __name__ == "__main__":
    kind, model, folder = sys.argv[1:]
    {"ours": _ours, "transformers": _transformers}[kind](model, Path(folder))
