"""Whether a translation has its source's brackets and quotes, and about as much to say."""

from collections.abc import Iterator

import regex

from tfnmt.languages import primary
from tfnmt.text import quotes
from tfnmt.text.segments import CLOSE, OPEN, WORD, Range

# By kind: the characters that open it, and those that close it. A quote may do either.
_QUOTES = '"“”„«»「」『』'
_BRACKETS = {"round": ("(（", ")）"), "square": ("[【", "]】")}
_ANY = regex.compile(rf"[{_QUOTES}(（)）\[\]【】]")
_ENDING = regex.compile(r"(?<=\p{L})\(\p{Ll}{1,3}\)")  # file(s)
_QUOTED_SPAN = regex.compile(f"['‘]{WORD}['’]")
_IN_ANY_QUOTES = regex.compile(rf"['‘‚’{_QUOTES}]\s?{WORD}\s?['‘’{_QUOTES}]")
_INCHES = regex.compile(r'(?<=\d)"')

# The length of a text ÷ that of its English, in FLORES-200's dev set.
_VERBOSITY = {"en": 1.0, "cs": 0.97, "de": 1.17, "fr": 1.19, "ro": 1.13, "tr": 1.03}
_USUAL_VERBOSITY = 1.0
_DENSE = regex.compile(r"[\p{Han}\p{Hangul}]")
_SHORTEST_JUDGED, _LEAST_SHARE = 30, 0.72


def _marks(text: str, output: str) -> list[list[regex.Match]]:
    """Those of each."""
    has_inches = text.count('"') % 2 and text.count('"') == len(_INCHES.findall(text))
    texts = (_ENDING.sub(lambda match: " " * len(match[0]), one) for one in (text, output))
    return [list(_ANY.finditer(_INCHES.sub(" ", one) if has_inches else one)) for one in texts]


def _counts(marks: list[regex.Match], characters: str) -> int:
    return sum(mark[0] in characters for mark in marks)


def _as_tags(marks: list[regex.Match], kind: str) -> Iterator[Range]:
    """One without a partner in the sentence is a tag too, and stays beside its word."""
    for mark in marks:
        if kind in _BRACKETS:
            opens = mark[0] in _BRACKETS[kind][0]
        else:
            opens = quotes.opens(mark.string, mark.start())
        yield Range(mark.start(), mark.end(), OPEN if opens else CLOSE, kind)


def lost_pairs(text: str, output: str) -> list[Range]:
    """All of each kind that `output` has fewer of, or has unpaired otherwise than `text`."""
    (given, written), lost = _marks(text, output), list[Range]()
    if not given:
        return []
    for kind, (opening, closing) in _BRACKETS.items():
        ours, theirs = (
            [_counts(marks, side) for side in (opening, closing)] for marks in (given, written)
        )
        if not 0 <= theirs[0] - ours[0] == theirs[1] - ours[1]:
            lost += _as_tags([mark for mark in given if mark[0] in opening + closing], kind)
    added = _counts(written, _QUOTES) - _counts(given, _QUOTES)
    if added < 0 or added % 2:
        lost += _as_tags([mark for mark in given if mark[0] in _QUOTES], "quote")
    return lost


def lost_single_quotes(text: str, output: str) -> list[Range]:
    """Round a span, as in `'%s'`. Elsewhere they cannot be told from apostrophes."""
    given = list(_QUOTED_SPAN.finditer(text))
    is_kept = not given or len(_IN_ANY_QUOTES.findall(output)) >= len(given)
    return [] if is_kept else [Range(*match.span()) for match in given]


def _unpaired(text: str, output: str) -> str:
    """The characters of each kind that the model has left one of without a partner."""
    given, written = _marks(text, output)

    def added(characters: str) -> int:
        return _counts(written, characters) - _counts(given, characters)

    brackets = (a + b for a, b in _BRACKETS.values() if added(a) != added(b))
    return "".join(brackets) + _QUOTES * (added(_QUOTES) % 2)


def has_stray_mark(text: str, output: str) -> bool:
    return bool(_unpaired(text, output))


def without_stray_marks(text: str, output: str) -> str:
    """Which of a kind is the stray one cannot be told, so all go. The source's can then be held."""
    return output.translate(dict.fromkeys(map(ord, _unpaired(text, output))))


def _size(text: str, language: str) -> float:
    """In letters of English. A character of Chinese or Korean says about as much as three."""
    return (len(text) + 2 * len(_DENSE.findall(text))) / _VERBOSITY.get(
        primary(language), _USUAL_VERBOSITY
    )


def seems_short(text: str, output: str, source: str, target: str) -> bool:
    """Whether the translation seems to leave out a part of `text`."""
    size = _size(text, source)
    return size >= _SHORTEST_JUDGED and _size(output, target) < _LEAST_SHARE * size
