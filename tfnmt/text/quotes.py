"""Which way a quote faces, and the plain one for a model whose text has no typeset ones."""

import regex

from tfnmt.text.habits import TYPESET_QUOTES, Habits
from tfnmt.text.segments import Range

# French has a space inside each guillemet. German has none, and turns them round: »so«.
SPACED_CLOSING = r"\s»(?!\w)"
_SPACED = regex.compile(rf"(?<![\w\p{{STerm}},])«\s|{SPACED_CLOSING}")
# As in "« Back" and "Read more »": it has no partner, and no whole sentence beside it.
_ARROW = regex.compile(r"^\s*«[^»\p{STerm}]*$|^[^«]*[^«\s](?<![^.]\p{STerm})\s*»\s*$")


def _with_its_space(text: str, place: int) -> tuple[int, int]:
    spaced = _SPACED.search(text, max(place - 1, 0), place + 2)
    return (
        spaced.span() if spaced and spaced.start() <= place < spaced.end() else (place, place + 1)
    )


def opens(text: str, place: int) -> bool:
    start, end = _with_its_space(text, place)
    if end - start > 1:
        return start == place
    return text[:place][-1:] in " ([—-:" and text[end:][:1] not in " "


def any_in(text: str) -> bool:
    """Whether it has typeset quotes. A guillemet may be an arrow instead."""
    return any(one in text for one in TYPESET_QUOTES) and not _ARROW.search(text)


def as_in(habits: Habits, text: str) -> str:
    """With a plain quote for each that the model's text lacks."""
    if not habits.reads('"'):
        return text
    if not habits.reads("«»"):
        text = _SPACED.sub('"', text)
    return text.translate({ord(one): '"' for one in TYPESET_QUOTES if not habits.reads(one)})


def held_as_in(habits: Habits, text: str, quote: Range) -> Range:
    """The same for one quote of `text`, which is to be held as a span."""
    if habits.reads(text[quote.start]) or not habits.reads('"'):
        return quote
    start, end = _with_its_space(text, quote.start)
    return quote._replace(start=start, end=end, replacement='"')
