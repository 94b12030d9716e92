"""Where sentences end, by the rules and the lists of abbreviations of Moses's splitter."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate

import regex

from tfnmt.languages import primary
from tfnmt.text.habits import Habits
from tfnmt.text.quotes import SPACED_CLOSING
from tfnmt.text.segments import BREAK, CLOSE, ICON, LETTER, MARK, OPEN, WORD, Segment

_CLOSERS = rf"""(?:[\p{{Pe}}\p{{Pf}}"'“‘«{ICON}]|\s?{CLOSE}|{SPACED_CLOSING}){{0,10}}"""
_END = regex.compile(
    rf"(?P<line>[\n\t{BREAK}]|(?<=\S)   +)"
    rf"|(?<![\p{{STerm}}…])(?P<stop>[\p{{STerm}}…]++){_CLOSERS}(?=\s)"
    rf"|[。！？।]++(?![」』）])"
)
_LAST_WORD = regex.compile(r"[\w.\-]*$")
_NEXT_WORD = regex.compile(rf"[\p{{L}}\p{{N}}{WORD}][\p{{L}}\p{{M}}]*")
_DOTTED = regex.compile(r"(\p{L}{1,2}\.)+\p{L}{1,2}")  # e.g., z.B., U.S.
_ORDINAL = regex.compile(r"\d{1,2}(\.\d{1,2})?")
_DOTTED_ORDINALS = "bs cs da de et fi fo hr hu is lb lv nb nn no pl sk sl sr tr".split()  # noqa: SIM905
_BEFORE_NUMBERS = " #NUMERIC_ONLY#"

_LABEL = (
    r"\(?(?:[a-zA-Z]|[ivx]{1,4}|\d{1,3})\)(?=\s)|(?:\d{1,3}(?:\.\d{1,3}){0,4}|[a-z])\.(?=\s+\p{Lu})"
)
# The first column of a command's help.
_OPTIONS = rf"(?:--?[\w?][^\n]{{0,50}}?|{WORD}\w{{0,3}})(?=  )"
_LEADING = regex.compile(
    rf"(?:[\s{ICON}{BREAK}•·▪►\u200b]|[\-–—*>#+]+(?=\s)|\[[ x]\](?=\s)|{_LABEL}|{_OPTIONS})*"
)
_TRAILING = regex.compile(rf"(?r)[\s{ICON}{BREAK}\u200b]*")
# From the best place to cut a long sentence to the worst. A cut comes before the space.
_CLAUSE_ENDS = [
    regex.compile(pattern)
    for pattern in (
        r"[;:；：]\K(?= |(?<=[；：]))| [–—]\K(?= )",
        r",\K(?= )|[，、]\K",
        r"(?= (?:and|but|while|which|because|that|und|aber|während|et|mais|qui|que) )",
        r"(?= )",
        r"\X\K",
    )
]
_BRACKETS = regex.compile(r'["“”„«»()\[\]]')
_LONG = 120  # characters
_SPAN_SIZE = 12  # bytes
_MOST_LAYERS = 50  # of tags and brackets round a sentence


@cache
def _abbreviations(language: str) -> frozenset[str]:
    from sacremoses.corpus import NonbreakingPrefixes  # takes half a second

    lists = NonbreakingPrefixes()
    return frozenset(lists.words(language if language in lists.available_langs.values() else "en"))


def _ends_sentence(before: str, stop: str, after: str, habits: Habits, *, lower: bool) -> bool:
    """`lower` says that the sentence began in lower case, so that the next may too."""
    following = _NEXT_WORD.search(after)
    first = following[0] if following else ""
    word, language = _LAST_WORD.search(before)[0], primary(habits.language)
    if stop == "." and not first.istitle() and habits.is_abbreviation(word):
        return False
    whole_word = stop == "." and len(word) > 3 and habits.is_learned and habits.has_form(word)
    if first[:1].islower() and not (lower or whole_word):
        return False
    if stop != ".":
        return True
    if _ORDINAL.fullmatch(word):
        needless_capital = first.istitle() and (habits.usual(first) or "").islower()
        return language not in _DOTTED_ORDINALS or needless_capital
    known = _abbreviations(language)
    spellings = {word, word.title(), word.lower()} if word.isupper() else {word}
    if first[:1].isdigit():
        spellings.add(word + _BEFORE_NUMBERS)
    return not (_DOTTED.fullmatch(word) or spellings & known)


def _boundaries(text: str, habits: Habits) -> Iterator[int]:
    start = 0
    for end in _END.finditer(text):
        if end["stop"]:
            before = text[max(start, end.start() - 30) : end.start()]
            first = LETTER.search(text, start, start + 30)
            after, lower = text[end.end() : end.end() + 30], bool(first and first[0].islower())
            label = before.strip()
            numbering = (
                label.replace(".", "").isdigit() or (len(label) == 1 and label.islower())
            ) and end.start() - start < 12
            if numbering or not _ends_sentence(before, end["stop"], after, habits, lower=lower):
                continue
        start = end.end()
        yield start


def split(segment: Segment, habits: Habits) -> list[Segment]:
    """Sentences with their margins. A line break or a tab ends one too."""
    return segment.cut(_boundaries(segment.text, habits))


def is_long(sentence: str) -> bool:
    """Whether it has clauses that could be translated apart."""
    middle = sentence[len(sentence) // 6 : len(sentence) * 2 // 3]
    return len(sentence) > _LONG and any(pattern.search(middle) for pattern in _CLAUSE_ENDS[:3])


def clauses(sentence: Segment, most: int) -> list[Segment]:
    """Parts of at most `most` bytes, with a span counted as a word."""
    points, text = [0], sentence.text
    while True:
        start, rest = points[-1], text[points[-1] : points[-1] + most + 1]
        sizes = accumulate(_SPAN_SIZE if MARK.match(one) else len(one.encode()) for one in rest)
        end = start + max(sum(size <= most for size in sizes), 1)
        if end >= len(text):
            return sentence.cut(points[1:])
        least = start + max((end - start) // 4, 1)
        for pattern in _CLAUSE_ENDS:
            if found := [
                m.end() for m in pattern.finditer(text, start, end + 12) if least <= m.end() <= end
            ]:
                break
        points.append(found[-1] if found else end)


def peel(sentence: Segment, *, brackets: bool) -> list[Segment]:
    """The margin before a sentence, the sentence itself, and the margin after it.

    Margins are spaces, bullets, labels, emoji, and the tags round all of it. With `brackets`, so
    are the quotes and brackets round all of it.
    """
    text, offsets = sentence.text, sentence.offsets()
    closing = {offsets[a]: offsets[b] for a, b in sentence.pairs().items()}
    paired = {*closing, *closing.values()}
    start, end = 0, len(text)
    for _ in range(_MOST_LAYERS):
        start = _LEADING.match(text, start, end).end()
        end = _TRAILING.match(text, start, end).start()
        if end - start < 2:
            break
        first, last = text[start], text[end - 1]
        outer_brackets = brackets and not _BRACKETS.search(text, start + 1, end - 1)
        if closing.get(start) == end - 1:
            start, end = start + 1, end - 1
        elif (first in OPEN + CLOSE and start not in paired) or (
            outer_brackets and _BRACKETS.match(first)
        ):
            start += 1
        elif (last in OPEN + CLOSE and end - 1 not in paired) or (
            outer_brackets and _BRACKETS.match(last)
        ):
            end -= 1
        else:
            break
    return sentence.cut([start, end])
