"""A sentence's spans as the symbols that a model reads."""

from typing import NamedTuple

import regex

from tfnmt.text import symbols
from tfnmt.text.segments import CLOSE, MARK, OPEN, SPACED, WORD, Segment

TAGS_AND_SPACES = regex.compile(rf"[ {OPEN}{CLOSE}]{{2,}}")
WORDLIKE = regex.compile(rf"{SPACED}|{WORD}", regex.V1)

_INSIDE_A_WORD = regex.compile(
    rf"(?<!{SPACED}){SPACED}++(?:[{OPEN}{CLOSE}]++{SPACED}++)+", regex.V1
)
# Without reserved symbols, a span is given as a number, which most models copy.
_STAND_INS = [str(number) for number in (17, 23, 34, 41, 56, 62, 78, 85)]


class Slot(NamedTuple):
    """Where a span stands in the model's text."""

    token: str  # that stands for it; empty if it is to be placed by attention
    offset: int
    touches_left: bool  # a word, in the user's text
    touches_right: bool


class Masked(NamedTuple):
    text: str  # that the model reads
    sentence: Segment
    slots: list[Slot]  # one for each span
    reserved: bool  # the tokens are reserved symbols
    tags: bool  # have tokens too

    @property
    def owed(self) -> str:
        """The symbols that the model must write."""
        return "".join(slot.token for slot in self.slots) if self.reserved else ""


def _tags_round_the_word(match: regex.Match) -> str:
    tags, letters = "".join(MARK.findall(match[0])), MARK.sub("", match[0])
    later = tags.lstrip(OPEN)
    return tags[: len(tags) - len(later)] + letters + later


def _space_after_tags(match: regex.Match) -> str:
    return match[0].replace(" ", "") + " " if " " in match[0] else match[0]


def arrange_tags(text: str) -> str:
    """Move tags so that the words have the pieces that they would have without them."""
    if OPEN not in text and CLOSE not in text:
        return text
    return TAGS_AND_SPACES.sub(_space_after_tags, _INSIDE_A_WORD.sub(_tags_round_the_word, text))


def _tokens(sentence: Segment, *, reserved: bool, tags: bool) -> list[str]:
    tokens = [""] * len(sentence.spans)
    single = [index for index, span in enumerate(sentence.spans) if not span.is_tag]
    for index, token in zip(single, symbols.SPANS if reserved else _STAND_INS, strict=False):
        tokens[index] = token
    pairs = sentence.pairs().items() if reserved and tags else ()
    for pair, *both in zip(pairs, symbols.OPENING, symbols.CLOSING, strict=False):
        tokens[pair[0]], tokens[pair[1]] = both
    return tokens


def mask(sentence: Segment, *, reserved: bool, tags: bool) -> Masked:
    """Without `tags`, the model does not see them: attention places them better than a model does
    that has met only made-up ones."""
    if not sentence.spans:
        return Masked(sentence.text, sentence, [], reserved, tags)
    sentence = sentence.with_text(arrange_tags(sentence.text))
    gaps = MARK.split(sentence.text)
    parts, size, slots = [gaps[0]], len(gaps[0]), []
    for index, token in enumerate(_tokens(sentence, reserved=reserved, tags=tags)):
        span, before, after = sentence.spans[index], gaps[index], gaps[index + 1]
        # `2nd` stays one word, and `%sfiles` becomes two.
        apart = not span.is_tag and not (reserved and span.text.isdigit())
        left, right = (apart and bool(WORDLIKE.match(side)) for side in (before[-1:], after[:1]))
        slots.append(Slot(token, size + 1 if left else size, left, right))
        parts.append((" " if left else "") + token + (" " if right else "") + after)
        size += len(parts[-1])
    return Masked("".join(parts), sentence, slots, reserved, tags)
