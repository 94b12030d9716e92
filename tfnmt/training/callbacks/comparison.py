"""Measuring a fine-tuned system against its parent, on the new text and on other text."""

import logging

from pydantic import BaseModel

from tfnmt.corpus import Corpus
from tfnmt.engines.engine import Engine
from tfnmt.evaluation.pairs import Pairs
from tfnmt.files import reading, write_record
from tfnmt.languages import Direction
from tfnmt.runs.changes import Change, Text, table_of, warning_of
from tfnmt.runs.checkpoints import Progress
from tfnmt.runs.folder import COMPARISON, Run
from tfnmt.tables import aligned
from tfnmt.training.callbacks.callback import Callback, Scores, Step, Training
from tfnmt.training.callbacks.validation import Validation

log = logging.getLogger(__name__)


class OtherText(BaseModel):
    """Text that fine-tuning does not train on, and should translate as well as before."""

    text: Text
    direction: Direction
    pairs: Pairs  # general text gets the parent's translations as its references


class _Stored(BaseModel):
    """`comparison.json`, so that a resumed run needs no parent."""

    others: list[OtherText]


def _translate(validation: Validation, other: OtherText) -> list[str]:
    return validation.translate([source for source, _ in other.pairs], other.direction)


def _bleu(validation: Validation, other: OtherText, outputs: list[str]) -> float:
    return validation.bleu(outputs, [reference for _, reference in other.pairs], other.direction)


def measure_the_parent(
    run: Run, parent: Engine, new: list[Corpus], kind: Text, others: list[OtherText]
) -> Progress:
    """That of `run` before its first step. A checkpoint is `best` only if it beats the parent."""
    log.info("Measuring the parent.")
    validation, progress = Validation(run, parent, new), Progress()
    found: list[tuple[Text, Direction, int, float]] = []
    if validation.text:
        for way, bleu in validation.validate(progress).figures["bleu"].items():
            found.append((kind, way, len(validation.text[way]), bleu))
        log.info("The parent's validation BLEU is %.2f.", progress.bleu[0])
    for other in others:
        outputs = _translate(validation, other)
        if other.text == "general":
            other.pairs = [
                (pair[0], output) for pair, output in zip(other.pairs, outputs, strict=True)
            ]
        bleu = _bleu(validation, other, outputs)
        found.append((other.text, other.direction, len(other.pairs), bleu))
    write_record(run.path / COMPARISON, _Stored(others=others))
    progress.changes[0] = [
        Change(text=text, direction=way, sentences=count, before=bleu, after=bleu)
        for text, way, count, bleu in found
    ]
    return progress


class Comparison(Callback):
    """At each validation. Without validation text, at the last step."""

    def __init__(self, run: Run, validation: Validation) -> None:
        self._validation = validation
        with reading(run.path / COMPARISON):
            self._others = _Stored.model_validate_json((run.path / COMPARISON).read_bytes()).others

    def _compare(self, progress: Progress, new: dict[Direction, float]) -> None:
        after = {
            (other.text, other.direction): _bleu(
                self._validation, other, _translate(self._validation, other)
            )
            for other in self._others
        }
        for kind in ("held-out", "training"):
            after |= {(kind, way): bleu for way, bleu in new.items()}
        progress.changes[progress.step] = [
            one.model_copy(update={"after": after[one.text, one.direction]})
            for one in progress.changes[0]
            if (one.text, one.direction) in after
        ]

    def on_validation(self, training: Training, scores: Scores) -> None:
        self._compare(training.progress, scores.figures["bleu"])

    def on_step_end(self, training: Training, step: Step) -> None:
        if not self._validation.text and step.number == training.config.train.steps:
            self._compare(training.progress, {})


def log_changes(progress: Progress) -> None:
    """At the end of a fine-tuning."""
    if not progress.best_step:
        log.warning(
            "No step has beaten the parent on the new text, so `best` is step 0, with the "
            "parent's weights. `--checkpoint last` gives the trained ones."
        )
    step = progress.best_step or max(progress.changes)
    if changes := progress.changes.get(step):
        log.info("The parent, and step %d:\n%s", step, "\n".join(aligned(table_of(changes))))
        if progress.best_step and (warning := warning_of(changes)):
            log.warning("%s", warning)
