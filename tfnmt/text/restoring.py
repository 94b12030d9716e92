"""Spans put back into a translation: each once and well nested, whatever the model wrote."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, permutations
from typing import NamedTuple

import numpy as np
import regex

from tfnmt.text import symbols
from tfnmt.text.cleaning import clean
from tfnmt.text.masking import BRACKETS, WORDLIKE, Masked, Slot, tighten_tags, token_pattern
from tfnmt.text.placing import Placer
from tfnmt.text.segments import CLOSE, ICON, MARK, MARKS, Segment

Place = tuple[int, int]  # of the model's output

_RESERVED = regex.compile(f"[{symbols.RESERVED}{MARKS}]")
# The search makes a model that forgot a symbol write it after the full stop.
_AFTER_THE_STOP = regex.compile(
    rf"(?<=[.!?。][{symbols.CLOSING}]*) ?[{symbols.SPANS}{symbols.OPENING}]"
    rf"[{symbols.RESERVED} .!?。]*$"
)
_STOP_TWICE = regex.compile(rf"\.(?={CLOSE}+\.$)")
_LOOSE_STOP = regex.compile(rf"(?<={CLOSE}) (?=[.,](?!\S))")
_SOMETHING = regex.compile(rf"[\w{symbols.SPANS}]")
_ORDINAL_ENDING = regex.compile(r"\p{Ll}{1,4}\b")
_MOST_MATCHED = 5  # pairs of brackets; more are taken in their order
_GONE = "\0"


class Restored(NamedTuple):
    sentence: Segment
    by_fallback: bool  # the model did not put every span in a possible place


def _find(masked: Masked, output: str) -> list[Place | None]:
    """Where the model wrote each span's token. One token may be part of another, or come twice."""
    found: list[Place | None] = [None] * len(masked.slots)
    for index, slot in sorted(enumerate(masked.slots), key=lambda one: -len(one[1].token)):
        if slot.token and (match := token_pattern(slot.token).search(output)):
            found[index] = start, end = match.span()
            output = output[:start] + _GONE * (end - start) + output[end:]
    return found


def _matched(masked: Masked, found: list[Place | None], placer: Placer) -> list[Place | None]:
    """All brackets look alike, so attention tells which pair stands for which tags."""
    pairs = [
        pair
        for pair in masked.sentence.pairs().items()
        if masked.slots[pair[0]].token == BRACKETS[0]
    ]
    written = [
        (a, b) for first, last in pairs if (a := found[first]) and (b := found[last]) and a < b
    ]
    if len(written) < len(pairs) or len(pairs) > _MOST_MATCHED:
        return found
    shares = {
        (pair, own): placer.share(
            masked.slots[pair[0]].offset + 1, masked.slots[pair[1]].offset, own[0][1], own[1][0]
        )
        for pair in pairs
        for own in written
    }
    best = max(
        permutations(written),
        key=lambda order: sum(map(shares.__getitem__, zip(pairs, order, strict=True))),
    )
    found = list(found)
    for (first, last), own in zip(pairs, best, strict=True):
        found[first], found[last] = own
    return found


def _by_attention(masked: Masked, found: Sequence[Place | None], placer: Placer) -> list[Place]:
    """A range for every span. It is empty unless a word of the output gives way."""
    ranges = {index: one for index, one in enumerate(found) if one}
    for opening, closing in masked.sentence.pairs().items():
        if opening not in ranges or closing not in ranges:
            start, end = placer.around(masked.slots[opening].offset, masked.slots[closing].offset)
            ranges[opening], ranges[closing] = (start, start), (end, end)
    for index, (span, slot) in enumerate(zip(masked.sentence.spans, masked.slots, strict=True)):
        if index in ranges:
            continue
        if slot.token and not masked.reserved:
            ranges[index] = placer.instead_of(slot.offset, is_number=slot.token.isdigit())
        else:
            follows = span.mark == CLOSE or (span.mark == ICON and not slot.touches_right)
            place = placer.after(slot.offset) if follows else placer.before(slot.offset)
            ranges[index] = place, place
    return [ranges[index] for index in range(len(found))]


def _well_nested(sentence: Segment, places: Sequence[int]) -> list[int]:
    """The spans in the order of their `places`, as far as the source's tags and `%s`s allow."""
    pairs, spans = sentence.pairs(), sentence.spans
    paired = {*pairs, *pairs.values()}
    ordered = [
        span.ordered or (span.is_tag and index not in paired) for index, span in enumerate(spans)
    ]

    def within(start: int, end: int) -> Iterator[int]:
        siblings = []
        while start < end:
            siblings.append(start)
            start = pairs.get(start, start) + 1
        fixed = [first for first in siblings if any(ordered[first : pairs.get(first, first) + 1])]
        in_order, is_fixed = iter(fixed), set(fixed)
        for first in sorted(siblings, key=places.__getitem__):
            index = next(in_order) if first in is_fixed else first
            yield index
            if index in pairs:
                yield from within(index + 1, pairs[index])
                yield pairs[index]

    return list(within(0, len(spans)))


def _still_touches(touched: str, neighbour: str) -> bool:
    """A sign that stood at a number may have changed sides, and then belongs to no word."""
    return bool(touched) and (neighbour.isdigit() or not touched.isdigit())


def _spaced(translation: Segment, slots: Sequence[Slot]) -> Segment:
    """A span touches a word only if it did in the source."""
    texts, spans = MARK.split(translation.text), translation.spans
    for index, (span, slot) in enumerate(zip(spans, slots, strict=True)):
        if span.is_tag or slot.is_shown:
            continue
        before, after = texts[index], texts[index + 1]
        follows_a_span = index > 0 and not before and not spans[index - 1].is_tag
        left = _still_touches(slot.touches_left, before.rstrip(" ")[-1:])
        right = _still_touches(slot.touches_right, after.lstrip(" ")[:1])
        if left and not right:
            before = before if WORDLIKE.match(after[:1]) else before.rstrip(" ")
        elif follows_a_span or WORDLIKE.match(before[-1:]):
            before += " "
        is_ordinal = span.text.isdigit() and _ORDINAL_ENDING.match(after)
        if right and not left:
            after = after.lstrip(" ")
        elif WORDLIKE.match(after[:1]) and not is_ordinal:
            after = f" {after}"
        texts[index], texts[index + 1] = before, after
    text = texts[0] + "".join(s.mark + after for s, after in zip(spans, texts[1:], strict=True))
    return translation.with_text(tighten_tags(text).strip(" "))


def restore(masked: Masked, output: str, attention: np.ndarray | None) -> Restored | None:
    """`attention` is [tokens of `output`, source tokens]. None if it is needed and absent."""
    source = masked.sentence
    if not source.spans:
        return Restored(source.with_text(clean(_RESERVED.sub("", output))), False)
    if (late := _AFTER_THE_STOP.search(output)) and not _AFTER_THE_STOP.search(masked.text):
        output = output[: late.start()]
    found = _find(masked, output)
    if attention is not None and masked.text.count(BRACKETS[0]) > 1:
        found = _matched(masked, found, Placer(masked.text, output, attention, []))
    for opening, closing in source.pairs().items():
        first, last = found[opening], found[closing]
        if first and last and not _SOMETHING.search(output, first[1], max(first[1], last[0])):
            found[opening] = found[closing] = None  # tags round nothing
    ranges = [one for one in found if one]
    if missing := None in found:
        if attention is None:
            return None
        ranges = _by_attention(masked, found, Placer(masked.text, output, attention, ranges))
    characters = [*_RESERVED.sub(_GONE, output), ""]
    for start, end in ranges:
        characters[start:end] = _GONE * (end - start)

    places = [start for start, _ in ranges]
    order = _well_nested(source, places)
    wanted = [places[index] for index in order]
    # Spans that the model wrote in a wrong order trade places. Guessed ones wait for their turn.
    possible = list(accumulate(wanted, max)) if missing else sorted(wanted)
    for index, place in reversed(list(zip(order, possible, strict=True))):
        characters[place] = source.spans[index].mark + characters[place]
    text, spans = "".join(characters).replace(_GONE, ""), tuple(source.spans[i] for i in order)
    if not _LOOSE_STOP.search(source.text):
        text = _LOOSE_STOP.sub("", text)
    translation = Segment(_STOP_TWICE.sub("", text), spans, source.escape)
    slots = [masked.slots[index] for index in order]
    meant = (  # to be placed by attention
        not (slot.token or masked.tags)
        if span.is_tag
        else span.mark == ICON and not masked.reserved
        for span, slot in zip(source.spans, masked.slots, strict=True)
    )
    missing = any(not place and not is_meant for place, is_meant in zip(found, meant, strict=True))
    written = [where for index in order if (where := found[index])]
    return Restored(_spaced(translation, slots), missing or written != sorted(written))
