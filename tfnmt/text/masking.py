"""A sentence's spans as a model reads them: as they are, as symbols, or as stand-ins."""

from itertools import count
from typing import NamedTuple

import regex

from tfnmt.text import symbols
from tfnmt.text.habits import Habits
from tfnmt.text.segments import CLOSE, ICON, MARK, OPEN, SPACED, WORD, Segment, Span

TAGS_AND_SPACES = regex.compile(rf"[ {OPEN}{CLOSE}]{{2,}}")
WORDLIKE = regex.compile(rf"{SPACED}|{WORD}", regex.V1)

_INSIDE_A_WORD = regex.compile(
    rf"(?<!{SPACED}){SPACED}++(?:[{OPEN}{CLOSE}]++{SPACED}++)+", regex.V1
)
BRACKETS = "[", "]"
_LONGEST_SHOWN, _MOST_STAND_INS = 30, 100
_LIKE_A_STAND_IN = regex.compile(r"X?\d+")
_NOT_SHOWN = regex.compile(r"[\s<>&`\[\]\p{C}]|://")


class Slot(NamedTuple):
    """Where a span stands in the model's text."""

    token: str  # that stands for it; empty if it is to be placed by attention
    offset: int
    touches_left: str  # the character of a word that it touches in the user's text, if any
    touches_right: str
    is_shown: bool = False  # the token is the span itself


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


def _space_outside_tags(match: regex.Match) -> str:
    if " " not in match[0]:
        return match[0]
    closing, opening, others = match[0].replace(" ", "").partition(OPEN)
    return f"{closing} {opening}{others}"


def tighten_tags(text: str) -> str:
    """So that they enclose words, and no space at either end."""
    return TAGS_AND_SPACES.sub(_space_outside_tags, text)


def arrange_tags(text: str) -> str:
    """Move tags so that the words have the pieces that they would have without them."""
    if OPEN not in text and CLOSE not in text:
        return text
    return TAGS_AND_SPACES.sub(_space_after_tags, _INSIDE_A_WORD.sub(_tags_round_the_word, text))


def _symbols(sentence: Segment, *, tags: bool) -> list[str]:
    tokens = [""] * len(sentence.spans)
    single = [index for index, span in enumerate(sentence.spans) if not span.is_tag]
    for index, token in zip(single, symbols.SPANS, strict=False):
        tokens[index] = token
    pairs = sentence.pairs().items() if tags else ()
    for pair, *both in zip(pairs, symbols.OPENING, symbols.CLOSING, strict=False):
        tokens[pair[0]], tokens[pair[1]] = both
    return tokens


def _can_be_shown(span: Span, habits: Habits) -> bool:
    is_plain = len(span.text) <= _LONGEST_SHOWN and not _NOT_SHOWN.search(span.text)
    return is_plain and not span.example and habits.reads(span.text)


def _stand_ins(sentence: Segment, habits: Habits, *, show: bool) -> list[str]:
    """For a model without symbols: a number for a number, and a made-up name for all else.

    A good model takes square brackets along with their words (Chen et al. 2023), so they stand for
    the innermost tags.
    """
    taken, tokens, brackets = set(_LIKE_A_STAND_IN.findall(sentence.render())), [], {}
    if show and not habits.is_learned and habits.reads("[]") and not {*BRACKETS} & {*sentence.text}:
        pairs = sentence.pairs()
        for opening, closing in pairs.items():
            if not any(index in pairs for index in range(opening + 1, closing)):
                brackets[opening], brackets[closing] = BRACKETS
    for index, span in enumerate(sentence.spans):
        if span.is_tag or span.mark == ICON or index >= _MOST_STAND_INS:
            tokens.append(brackets.get(index, ""))
        elif show and _can_be_shown(span, habits):
            tokens.append(span.text)
        else:
            # A model that was trained here copies numbers better than names.
            first = span.example or ("17" if habits.is_learned else "")
            choices = (
                map(str, count(int(first), 10))
                if first.isdecimal()
                else (f"X{n}" for n in count(1))
            )
            tokens.append(next(one for one in choices if one not in taken))
            taken.add(tokens[-1])
    return tokens


def token_pattern(token: str) -> regex.Pattern:
    """Finds it where it is no part of a longer number or name."""
    before = r"(?<!\d|\d[.,])" if token[0].isdigit() else r"(?<!\w)" if token[0].isalpha() else ""
    after = r"(?!\d)" if token[-1].isdigit() else r"(?!\w\w)" if token[-1].isalpha() else ""
    after += r"(?![.,]\d)" if token.isdigit() else ""
    return regex.compile(before + regex.escape(token) + after)


def mask(sentence: Segment, habits: Habits, *, reserved: bool, show: bool) -> Masked:
    """With `show`, a model without `reserved` symbols reads those spans itself that it can.

    One with symbols sees tags only if its training text had some. Attention places them better than
    a model does that has met only made-up ones.
    """
    tags = reserved and habits.tags
    if not sentence.spans:
        return Masked(sentence.text, sentence, [], reserved, tags)
    arranged = arrange_tags(sentence.text)
    sentence = sentence.with_text(arranged if reserved else tighten_tags(arranged))
    gaps = MARK.split(sentence.text)
    parts, size, slots = [gaps[0]], len(gaps[0]), []
    tokens = _symbols(sentence, tags=tags) if reserved else _stand_ins(sentence, habits, show=show)
    for index, token in enumerate(tokens):
        span, before, after = sentence.spans[index], gaps[index], gaps[index + 1]
        # `2nd` stays one word, and `%sfiles` becomes two.
        is_shown = token == span.text and not reserved
        apart = not (span.is_tag or is_shown or span.text.isdigit())
        left, right = (
            side if apart and WORDLIKE.match(side) else "" for side in (before[-1:], after[:1])
        )
        slots.append(Slot(token, size + 1 if left else size, left, right, is_shown))
        if token:
            parts.append((" " if left else "") + token + (" " if right else "") + after)
        else:
            parts.append((" " if left and right else "") + after)
        size += len(parts[-1])
    return Masked("".join(parts), sentence, slots, reserved, tags)
