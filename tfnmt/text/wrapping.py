"""Hard-wrapped prose: which line breaks only keep it narrow, and putting such breaks back."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from tfnmt.text.segments import BREAK, MARK, WORD, Segment

_BLOCK = regex.compile(r"(?m)(?:^[^\S\n]*\S[^\n]*(?:\n|\Z))+")
_LINE = regex.compile(r"[^\r\n]+")
_MARGIN = regex.compile(r"[ \t]*(?:(?:>+|//|#) +)?")
_ITEM = regex.compile(r"[-–—*+•·▪►|]|\(?(?:\d{1,3}|[a-zA-Z])[.)] |[\p{L} ]{1,20}:\s")
_ENDED = regex.compile(r"""[\p{STerm}:…][\p{Pe}\p{Pf}"'*_]*$""")
_COLUMNS = regex.compile(rf"\S\t|{BREAK}")
_NO_START = regex.compile(r"[\p{P}\s+>=]+|\d+[.)]")  # of a line, where it would look like a label
_NARROWEST, _WIDEST = 30, 132
_SHORT_WORD = 4  # letters of one such as `with`, in which no sentence ends
_FULL = 0.7  # of the width, with the next line's first word


class Paragraph(NamedTuple):
    start: int
    end: int
    width: int
    line_break: str  # with the margin of the next line


def _runs_on(line: str, following: str, width: int, *, is_verse: bool) -> bool | None:
    """None if the text does not tell, as where a sentence ends with a full line."""
    following, line = following[_MARGIN.match(following).end() :].rstrip(), line.rstrip()
    if not following or _ITEM.match(following) or _COLUMNS.search(line + following):
        return False
    if len(line) + 1 + len(following.split()[0]) < _FULL * width:
        return False
    if _ENDED.search(line) and not following[0].islower():
        return None
    if following[0].islower():
        return True
    if is_verse:
        return False
    last_word = line.split()[-1]
    if last_word.endswith(",") or (last_word.islower() and len(last_word) <= _SHORT_WORD):
        return True
    return None if len(line) + 1 + len(following.split()[0]) > width else False


def _paragraphs_of(lines: list[regex.Match]) -> Iterator[Paragraph]:
    # Nobody wraps an address, so a line with one tells nothing of the width.
    sizes = (len(line[0].rstrip()) for line in lines if "://" not in line[0])
    width, text = max(sizes, default=0), lines[0].string
    if not _NARROWEST <= width <= _WIDEST:
        return
    is_verse = not any(line[0][_MARGIN.match(line[0]).end() :][:1].islower() for line in lines)
    is_verse &= (
        len(lines) > 2
        or not _ENDED.search(lines[-1][0].rstrip())
        or lines[0][0].rstrip().endswith(",")
    )
    joints = [_runs_on(a[0], b[0], width, is_verse=is_verse) for a, b in pairwise(lines)]
    ends = [-1, *(place for place, joint in enumerate(joints) if joint is False), len(joints)]
    for before, last in pairwise(ends):
        own = lines[before + 1 : last + 1]
        first_letter = regex.search(r"\p{L}", own[0][0])
        is_prose = _ENDED.search(own[-1][0].rstrip()) or (
            first_letter and first_letter[0].isupper()
        )
        is_prose = is_prose or (own[1:] and _ITEM.match(own[0][0].lstrip()) and own[1][0][0] == " ")
        if any(joints[before + 1 : last]) and is_prose:
            line_break = text[own[0].end() : _MARGIN.match(text, own[1].start()).end()]
            yield Paragraph(own[0].start(), own[-1].end(), width, line_break)


def wrapped_paragraphs(text: str) -> Iterator[Paragraph]:
    """Lists, verse, addresses and tables have lines of their own, and are none."""
    for block in _BLOCK.finditer(text) if "\n" in text else ():
        yield from _paragraphs_of(list(_LINE.finditer(text, *block.span())))


def unwrap(paragraph: Segment) -> Segment:
    return paragraph.with_text(regex.sub(rf"[ \t]*\r?\n{_MARGIN.pattern}", " ", paragraph.text))


def wrap(translation: Segment, paragraph: Paragraph) -> Segment:
    """At spaces. textwrap would count a span as one character."""
    spans, margin = iter(translation.spans), len(paragraph.line_break.lstrip("\r\n"))
    parts, used = list[str](), 0
    for gap, word in regex.findall(r"( *)([^ ]+| $)", translation.text):
        inside = [next(spans) for _ in MARK.findall(word)]
        size = len(word) - len(inside) + sum(len(one.text) for one in inside if one.mark == WORD)
        if parts and used + len(gap) + size > paragraph.width and not _NO_START.fullmatch(word):
            gap, used = paragraph.line_break, margin - len(paragraph.line_break)
        parts += [gap, word]
        used += len(gap) + size
    return translation.with_text("".join(parts))
