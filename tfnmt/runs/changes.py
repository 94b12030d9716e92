"""What fine-tuning has gained and lost against the parent."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from tfnmt.languages import Direction, label

# On general text, the references are the parent's own translations.
Text = Literal["held-out", "training", "parent's", "general"]

_NAMES: dict[Text, str] = {
    "held-out": "new text, held out",
    "training": "new text, trained on",
    "parent's": "the parent's validation text",
    "general": "agreement with the parent",
}
_TOLERATED: dict[Text, float] = {"held-out": 1, "training": 1, "parent's": 1, "general": 30}


class Change(BaseModel):
    """BLEU of greedy translations."""

    text: Text
    direction: Direction
    sentences: int
    before: float
    after: float


def table_of(changes: Sequence[Change]) -> list[list[str]]:
    rows = [
        [
            _NAMES[one.text],
            label(one.direction),
            f"{one.sentences:,}",
            f"{one.before:.1f}",
            f"{one.after:.1f}",
            f"{one.after - one.before:+.1f}",
        ]
        for one in changes
    ]
    return [["BLEU", "", "sentences", "before", "after", "change"], *rows]


def warning_of(changes: Sequence[Change]) -> str | None:
    """None if nothing was lost that is worth a warning."""
    losses = [
        f"{label(one.direction)} fell from {one.before:.1f} to {one.after:.1f} ({_NAMES[one.text]})"
        for one in changes
        if one.before - one.after > _TOLERATED[one.text]
    ]
    if not losses:
        return None
    return (
        f"Fine-tuning has cost BLEU: {'; '.join(losses)}. To lose less, raise "
        "objective.rehearsal_share or train.pull_back, or lower train.learning_rate."
    )
