"""Finding a config's language among the labels that a file uses."""

from collections.abc import Sequence
from functools import cache

from babel import Locale, UnknownLocaleError

from tfnmt.corpus.aligned import Columns
from tfnmt.errors import TfnmtError


def _spelled(label: str) -> str:
    return label.strip().lower().replace("_", "-")


@cache
def _names(code: str) -> set[str]:
    """`german` and `deutsch` for `de`."""
    try:
        locale = Locale.parse(code, sep="-")
    except (UnknownLocaleError, ValueError):
        return set()
    return {name.lower() for name in (locale.english_name, locale.display_name) if name}


def find_label(code: str, labels: Sequence[str], place: str) -> int | None:
    """The index of the label for `code`: the code in any case, its name, or a regional form."""
    wanted = code.lower()
    spelled = [_spelled(label) for label in labels]
    found = [i for i, label in enumerate(spelled) if label == wanted or label in _names(code)] or [
        i
        for i, label in enumerate(spelled)
        if " " not in label and (label.startswith(f"{wanted}-") or wanted.startswith(f"{label}-"))
    ]
    if len(found) > 1:
        rivals = " or ".join(repr(labels[i]) for i in found)
        raise TfnmtError(f"{place}: {code} could be {rivals}. Name one of them exactly, once.")
    return found[0] if found else None


def require_label(code: str, labels: Sequence[str], place: str) -> int:
    index = find_label(code, labels, place)
    if index is None:
        raise TfnmtError(f"{place}: no text in {code}; it has {', '.join(labels) or 'none'}.")
    return index


def align_units(units: Sequence[dict[str, str]], languages: list[str], name: str) -> Columns:
    """Columns from units that hold text by label. A unit that lacks a language gives a blank."""
    units = [{_spelled(label): text for label, text in unit.items()} for unit in units]
    labels = sorted({label for unit in units for label in unit})
    chosen = {code: labels[require_label(code, labels, name)] for code in languages}
    if len(set(chosen.values())) < len(chosen):
        raise TfnmtError(f"{name} does not tell {' and '.join(languages)} apart.")
    return {code: [unit.get(label, "") for unit in units] for code, label in chosen.items()}
