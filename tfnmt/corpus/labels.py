"""Finding a config's language among the labels that a file uses."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from babel import Locale, UnknownLocaleError

from tfnmt.corpus.aligned import Columns, columns_of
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


def align_units(
    read: Callable[[], Iterable[dict[str, str]]], languages: list[str], name: str
) -> Columns:
    """Columns from units that hold text by label. A unit that lacks a language gives a blank.

    The units are read twice, since the choice of labels depends on all of them.
    """
    labels = sorted(set(map(_spelled, {label for unit in read() for label in unit})))
    chosen = [labels[require_label(code, labels, name)] for code in languages]
    if len(set(chosen)) < len(chosen):
        raise TfnmtError(f"{name} does not tell {' and '.join(languages)} apart.")
    units = ({_spelled(label): text for label, text in unit.items()} for unit in read())
    return columns_of(languages, ([unit.get(label, "") for label in chosen] for unit in units))
