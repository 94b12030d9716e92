"""The mark before the letter that chooses a menu item: `_Open`, `E&xit`, `開く(~O)`."""

from collections.abc import Iterable
from typing import NamedTuple

import regex

from tfnmt.text.icu import has_choice
from tfnmt.text.segments import Segment
from tfnmt.text.spans import hide_verbatim

_MARKERS = "_&~"
_MOST_WORDS = 12  # in a label
_IN_BRACKETS = regex.compile(r" ?\(([_&~])([A-Za-z0-9])\)")
_IDENTIFIER = regex.compile(r"\b\p{Lu}{2,}_\p{Lu}{2,}|(?<![\w\-])\p{Ll}+_\w{3,}")


class Accelerator(NamedTuple):
    marker: str
    key: str


def markers_in(sources: Iterable[str], declared: str) -> str:
    """Those that a catalog declares, or that start one of its strings' words."""
    text = "\n".join(sources)
    used = (m for m in _MARKERS if regex.search(rf"(?<!\S){m}\p{{Lu}}\p{{Ll}}*(?![\w;])", text))
    return "".join(sorted({*declared.strip(), *used} & {*_MARKERS}))


def take_accelerator(label: Segment, markers: str) -> tuple[Segment, Accelerator | None]:
    """A label has one at most, and none inside a placeholder or an address."""
    if has_choice(label.text) or not any(marker in label.text for marker in markers):
        return label, None
    whole, label = label, hide_verbatim(label)
    text = label.text
    if (added := _IN_BRACKETS.search(text)) and added[1] in markers:
        return label.with_text(text.replace(added[0], "", 1)), Accelerator(added[1], added[2])
    found = list(regex.finditer(rf"(?<![{markers}])[{markers}][\p{{L}}\d]", text))
    if len(found) != 1 or len(text.split()) > _MOST_WORDS:
        return whole, None
    start = found[0].start()
    is_identifier = _IDENTIFIER.match(text, text.rfind(" ", 0, start) + 1)
    if (is_identifier and text[0].islower()) or (is_identifier and not is_identifier[0].islower()):
        return label, None
    return label.with_text(text[:start] + text[start + 1 :]), Accelerator(*found[0][0])


def put_accelerator(label: Segment, accelerator: Accelerator) -> Segment:
    """On the same letter if the translation has it, else on its first; else in brackets."""
    marker, key = accelerator
    for pattern in (rf"(?i)\b{key}", f"(?i){key}", r"[\p{Latin}\p{Cyrillic}\p{Greek}]"):
        if letter := regex.search(pattern, label.text):
            return label.with_text(
                label.text[: letter.start()] + marker + label.text[letter.start() :]
            )
    end = len(label.text.rstrip(" :.…："))
    return label.with_text(f"{label.text[:end]}({marker}{key.upper()}){label.text[end:]}")
