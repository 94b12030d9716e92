"""What a model has no means to spell: characters that it cannot read, and unseen names."""

from collections.abc import Iterator
from functools import cache

import regex

from tfnmt.languages import primary
from tfnmt.text.habits import WORDS, Habits, is_title_case
from tfnmt.text.segments import MARKS, Range

_LATIN = regex.compile(r"[\p{Latin}\p{M}]+")
_WORD_OR_SIGN = regex.compile(
    rf"[\p{{L}}\p{{M}}]+|[^\s\d\p{{STerm}}\p{{Pd}},:;…'‘’\"“”„«»()\[\]{MARKS}]+"
)
_SHORTEST_PART, _LONGEST_WORD = 4, 60
_ENDING = regex.compile(r"(?<=.{5})(ing|ion|able)$")
_LINKS = ("", "s", "e", "n", "es", "en", "er", "ed")
_NOT_DECLINING = ("ca", "en", "es", "fr", "gl", "it", "pt")  # a name takes at most an s there


def unreadable(text: str, source: Habits) -> Iterator[Range]:
    """Signs, and words of which the model cannot read a letter."""
    if source.reads(text):
        return
    for match in _WORD_OR_SIGN.finditer(text):
        readable = map(source.reads, match[0])
        if not (any(readable) if match[0][0].isalpha() else all(readable)):
            yield Range(*match.span())


def _is_derived(word: str, source: Habits) -> bool:
    """Whether a word is known words and endings: `fahrradhelme`, `kayakers`, `organizing`."""

    @cache
    def reads_from(start: int) -> bool:
        for end in range(len(word), start + _SHORTEST_PART - 1, -1):
            if not source.usual(word[start:end]):
                continue
            if end - start > _SHORTEST_PART and len(word) - end <= 2:
                return True
            after = [end + len(link) for link in _LINKS if word.startswith(link, end)]
            if any(place == len(word) or reads_from(place) for place in after):
                return True
        return False

    stem = _ENDING.sub("", word)
    has_known_stem = stem != word and bool(source.usual(stem) or source.usual(f"{stem}e"))
    return has_known_stem or (len(word) <= _LONGEST_WORD and reads_from(0))


def names_in(text: str, source: Habits, target: Habits) -> Iterator[Range]:
    """Those that must come out as they are. One in another script is left to be transcribed.

    A published model knows names, so only those count that it cannot read whole.
    """
    if not source.is_learned and source.reads(text):
        return
    unusual = {one for one in WORDS.findall(text) if one != one.lower() and not source.usual(one)}
    if not unusual:
        return
    matches = list(WORDS.finditer(text))
    any_word_has_a_capital = source.capitalizes_nouns or is_title_case([m[0] for m in matches])
    for match in matches:
        word = match[0]
        if word not in unusual:
            continue
        if not source.is_learned:
            is_name = not source.reads(word)
        elif any_word_has_a_capital or match is matches[0]:
            is_name = not _is_derived(word.lower(), source)
        else:
            is_name = True
        if is_name and (_LATIN.fullmatch(word) or target.reads(word)):
            yield Range(*match.span())


def has_name(output: str, name: str, language: str) -> bool:
    """In most languages it may have an ending, or be part of a compound."""
    if primary(language) not in _NOT_DECLINING:
        return name.casefold() in output.casefold()
    words = WORDS.findall(output.casefold())
    return name.casefold() in words or f"{name.casefold()}s" in words
