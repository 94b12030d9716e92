"""Corpora whose files hold units of text, each labelled with its languages."""

from collections.abc import Callable, Iterable

from tfnmt.corpus.aligned import Columns, columns_of
from tfnmt.corpus.labels import require_label
from tfnmt.errors import TfnmtError

Unit = tuple[int, dict[str, str]]  # its line or its number, and its text by label


def _spelled(label: str) -> str:
    return label.strip().lower().replace("_", "-")


def align_units(read: Callable[[], Iterable[Unit]], languages: list[str], name: str) -> Columns:
    """A unit that lacks a language gives a blank.

    The units are read twice, since the choice of labels depends on all of them.
    """
    labels = sorted(set(map(_spelled, {label for _, unit in read() for label in unit})))
    chosen = [labels[require_label(code, labels, name)] for code in languages]
    if len(set(chosen)) < len(chosen):
        raise TfnmtError(f"{name} does not tell {' and '.join(languages)} apart.")
    units = ((n, {_spelled(label): text for label, text in unit.items()}) for n, unit in read())
    rows = ((line, [unit.get(label, "") for label in chosen]) for line, unit in units)
    return columns_of(languages, name, rows)
