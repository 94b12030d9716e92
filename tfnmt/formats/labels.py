"""Finding a config's language among the labels that a file uses."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from babel import Locale, UnknownLocaleError

from tfnmt.errors import OtherLanguages, TfnmtError
from tfnmt.formats.base import Pair, Rows
from tfnmt.languages import from_locale, matches, primary

Unit = tuple[int, dict[str, str]]  # its line or its number, and its text by label

# Words of a heading that name no language. The text is model-written.
SOURCE_WORDS = {"source", "src", "original", "quelle", "quelltext", "ausgangstext", "origen"}
TARGET_WORDS = {"target", "tgt", "trg", "translation", "ziel", "zieltext", "übersetzung", "cible"}
TARGET_WORDS |= {"traduction", "destino", "traducción", "reference", "ref"}
OTHER_WORDS = {"text", "sentence", "segment", "term", "string", "lang", "language", "column", "col"}
OTHER_WORDS |= {"satz", "begriff", "sprache", "texte", "phrase", "terme", "langue", "texto"}
HEADING_WORDS = SOURCE_WORDS | TARGET_WORDS | OTHER_WORDS
_NAMED_IN = ("en", "de", "fr", "es")  # beside the languages that are looked for


@cache
def _names(display: str) -> dict[str, str]:
    """From the name of each language in `display` to its code."""
    with suppress(UnknownLocaleError, ValueError):
        names = Locale.parse(display).languages
        return {name.casefold(): code.replace("_", "-") for code, name in names.items()}
    return {}


def heading_words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", label.casefold())


def language_of(label: str, wanted: Sequence[str]) -> str | None:
    """The code that a label such as `DE`, `deu`, `de_AT`, `Deutsch` or `Source (DE)` names."""
    spelled = label.strip().replace("_", "-")
    if " " not in spelled and matches(spelled, wanted):
        return spelled
    names = [_names(display) for display in (*map(primary, wanted), *_NAMED_IN)]
    words = [word for word in heading_words(label) if word not in HEADING_WORDS]
    if not 0 < len(words) <= 3:
        return None
    for name in (" ".join(words), words[0]):
        known = next((table[name] for table in names if name in table), None)
        if known and (name == " ".join(words) or "(" in label):
            return known
    is_code = words[0] in wanted or (
        len(words[0]) < 4 and primary(words[0]) in _names("en").values()
    )
    regional = all(len(word) in (2, 4) for word in words[1:]) and not re.search(r"\w \w+$", label)
    return "-".join(words) if is_code and (regional or not words[1:]) else None


def find_label(
    code: str, labels: Sequence[str], place: str, wanted: Sequence[str] = ()
) -> int | None:
    """The index of the label for `code`. `wanted` are all the languages that are looked for."""
    named = [language_of(label, [code, *wanted]) or "" for label in labels]
    codes = matches(code, [one for one in named if one])
    found = [index for index, one in enumerate(named) if one in codes]
    if len(found) > 1:
        rivals = " or ".join(repr(labels[i]) for i in found)
        raise TfnmtError(f"{place}: {code} could be {rivals}. Name one of them exactly, once.")
    return found[0] if found else None


def require_label(code: str, labels: Sequence[str], place: str) -> int:
    index = find_label(code, labels, place)
    if index is None:
        raise OtherLanguages(f"{place}: no text in {code}; it has {', '.join(labels) or 'none'}.")
    return index


def _spelled(label: str) -> str:
    return label.strip().lower().replace("_", "-")


def rows_of_units(read: Callable[[], Iterable[Unit]], languages: list[str], name: str) -> Rows:
    """A unit that lacks a language gives a blank.

    The units are read twice, since the choice of labels depends on all of them.
    """
    labels = sorted(set(map(_spelled, {label for _, unit in read() for label in unit})))
    chosen = [labels[require_label(code, labels, name)] for code in languages]
    if len(set(chosen)) < len(chosen):
        raise TfnmtError(f"{name} does not tell {' and '.join(languages)} apart.")
    units = ((n, {_spelled(label): text for label, text in unit.items()}) for n, unit in read())
    return ((line, [unit.get(label, "") for label in chosen]) for line, unit in units)


def rows_of_pairs(
    pairs: Iterable[tuple[int, Pair]], sides: tuple[str, str], codes: list[str], name: str
) -> Rows:
    """`sides` are the labels of the source and the target. Each row ends in its context."""
    ((_, places),) = rows_of_units(lambda: [(1, dict(zip(sides, "01", strict=True)))], codes, name)
    return ((line, [*(pair[int(place)] for place in places), pair.context]) for line, pair in pairs)


def two_sides(
    path: Path, codes: list[str], source: str | None, target: str | None
) -> tuple[str, str]:
    """The labels of a bilingual file. What it does not say follows from `codes`, source first."""
    if len(codes) > 2:
        raise TfnmtError(f"{path} has two languages, not {len(codes)}. List each pair by itself.")
    target = target and from_locale(target)
    for stated in filter(None, (source, target)):
        if len(codes) == 2 and not matches(stated, codes):
            raise OtherLanguages(
                f"{path} says that it is in {stated}, not in {' or '.join(codes)}."
            )
    others = [code for code in codes if not any(matches(s, [code]) for s in (source, target) if s)]
    source = source or (others.pop(0) if others else "source")
    return source, target or (others[0] if others else "target")
