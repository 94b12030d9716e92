"""Names and characters that training never saw. A model cannot spell them, so they are spans."""

from collections.abc import Iterator, Mapping, Set
from functools import cache

import regex

from tfnmt.text.habits import WORDS, Habits, is_title_case
from tfnmt.text.segments import MARKS, Range, Segment

_LATIN = regex.compile(r"[\p{Latin}\p{M}]+")
_WORD_OR_SIGN = regex.compile(rf"[\p{{L}}\p{{M}}]+|[^\s\p{{STerm}},:;…'‘’\"“”„«»\-{MARKS}]")
_SHORTEST_PART, _LONGEST_WORD = 4, 60
_LINKS = ("", "s", "e", "n", "es", "en", "er", "ed")


def _is_derived(word: str, known: Mapping[str, str]) -> bool:
    """Whether a case-folded word is known words and endings: `Fahrradhelme`, `Kayakers`."""

    @cache
    def reads_from(start: int) -> bool:
        for end in range(len(word), start + _SHORTEST_PART - 1, -1):
            if word[start:end] not in known:
                continue
            if end - start > _SHORTEST_PART and len(word) - end <= 2:
                return True
            after = [end + len(link) for link in _LINKS if word.startswith(link, end)]
            if any(place == len(word) or reads_from(place) for place in after):
                return True
        return False

    return len(word) <= _LONGEST_WORD and reads_from(0)


def _unseen(text: str, source: Habits, writable: Set[str]) -> Iterator[Range]:
    words = WORDS.findall(text)
    if source.forms.issuperset(words) and source.alphabet.issuperset(text):
        return
    any_word_has_a_capital = source.capitalizes_nouns or is_title_case(words)
    for match in _WORD_OR_SIGN.finditer(text):
        word = match[0]
        if word.casefold() in source.usual:
            continue
        if source.alphabet.isdisjoint(word):
            yield Range(*match.span())
        elif word != word.lower() and (_LATIN.fullmatch(word) or set(word) <= writable):
            doubtful = any_word_has_a_capital or word == words[0]
            if not (doubtful and _is_derived(word.casefold(), source.usual)):
                yield Range(*match.span())


def hide_names(sentence: Segment, source: Habits, writable: Set[str]) -> Segment:
    """`writable` has the target's letters. A name in another script is left to be transcribed."""
    if not source.characters:
        return sentence
    return sentence.hide(list(_unseen(sentence.text, source, writable)))
