"""A sentence in the form that the model was trained on, and its translation in the user's."""

from typing import NamedTuple

import regex

from tfnmt.languages import primary
from tfnmt.text import quotes
from tfnmt.text.habits import ENDED, ENDING, TYPESET_QUOTES, WORDS, Habits, is_title_case
from tfnmt.text.segments import CLOSE, UNSPACED, WORD

FRAGMENT = 2  # words; so few get neither a capital nor a full stop

_FIRST_WORD = regex.compile(rf"^[^\p{{L}}\p{{N}}{WORD}]*\K[\p{{L}}\p{{M}}]+")
_WHOLE_WORDS = regex.compile(r"[\p{L}\p{M}]+(?:['’\-][\p{L}\p{M}]+)*")
_WORDS_OR_SPANS = regex.compile(rf"{UNSPACED}|[\p{{L}}\p{{M}}'’\-]+|{WORD}")
_LAST_STOP = regex.compile(rf" ?[.。](?={CLOSE}*$)(?<!\.\.)")
_APOSTROPHE = regex.compile(r"(?<=\p{L})['’ʼ´]")
_QUOTE_OR_APOSTROPHE = regex.compile(f"['’ʼ´{TYPESET_QUOTES}]")
_LONG_LOWER_CASE_WORD = regex.compile(r" \p{Ll}{5}")
_CAPITALS = regex.compile(r"\p{Lu}{2}")


class Form(NamedTuple):
    """How the user wrote a sentence."""

    upper: bool = False
    title: int = 0  # in Title Case: words longer than `title` − 1 letters have a capital
    capital: bool | None = None  # of the first word, if the sentence starts with one
    ending: str | None = None  # what the translation should end in, if a model may not know it


def capitalize(word: str) -> str:
    return word[:1].title() + word[1:]


def _upper(text: str, language: str) -> str:
    return (text.replace("i", "İ") if primary(language) in ("tr", "az") else text).upper()


def _usual(word: str, habits: Habits) -> str:
    if primary(habits.language) in ("tr", "az"):
        word = word.replace("I", "ı").replace("İ", "i")
    unknown = word.capitalize() if habits.capitalizes_nouns else word.lower()
    return habits.usual(word) or unknown


def _title(text: str, habits: Habits) -> int:
    """`Zwei Hunde` is not Title Case: some word must have a capital that it usually lacks."""
    if habits.headings or _LONG_LOWER_CASE_WORD.search(text):
        return 0
    if not is_title_case(words := _WHOLE_WORDS.findall(text)):
        return 0
    later = WORDS.findall(text)[1:]
    unusual = sum(word.istitle() and _usual(word, habits).islower() for word in later)
    lower = [len(word) for word in words if word[0].islower()]
    return 1 + max(lower, default=0) if unusual > len(lower) else 0


def _usual_punctuation(text: str, habits: Habits) -> str:
    if not _QUOTE_OR_APOSTROPHE.search(text):
        return text
    if habits.is_learned or not habits.reads("’"):
        text = _APOSTROPHE.sub(habits.apostrophe, text)
    return quotes.as_in(habits, text)


def normalize(text: str, habits: Habits) -> tuple[str, Form]:
    text = _usual_punctuation(text, habits)
    if not (habits.common or habits.capitals or habits.stops):  # a published model
        return text, Form()
    first = _FIRST_WORD.search(text)
    capital = first[0][0].isupper() if first and first[0].swapcase() != first[0] else None
    upper = text.isupper() and len(max(WORDS.findall(text), key=len)) > 1
    title = 0 if upper else _title(text, habits)

    lower = text.islower() and habits.capitals

    def plain(match: regex.Match) -> str:
        word = match[0]
        known = habits.is_learned and habits.usual(word) is not None
        shouted = known and word.isupper() and len(word) > 1 and not habits.has_form(word)
        if upper or shouted or (lower and known) or (title and word.istitle()):
            return _usual(word, habits)
        return word

    if lower or title or _CAPITALS.search(text):
        text = WORDS.sub(plain, text)
    ended, ending = ENDED.search(text[-10:]), ENDING.search(text[-10:])
    form = Form(
        upper, title, capital, ending[0] if ending and ending[0] not in habits.endings else None
    )
    if not habits.characters and not (upper or title):  # nothing is known of the model's ways
        form = Form(capital=None if capital else capital)
    if not ended and (habits.stops or not habits.characters):
        form = form._replace(ending="")
    words = len(_WORDS_OR_SPANS.findall(text))
    is_open = not ended or form.ending in (":", "…", "...")
    if habits.stops and words <= (FRAGMENT if is_open else 1) and (is_open or form.ending == "."):
        text = _FIRST_WORD.sub(lambda match: _usual(match[0], habits), text)
        return text.removesuffix(form.ending or "").rstrip(), form
    if (habits.capitals and not capital) or upper or title:
        text = _FIRST_WORD.sub(lambda match: _as_first(match[0], habits), text)
    if habits.stops and not ended:
        text += "。" if "。" in habits.alphabet else "."
    return text, form


def _as_first(word: str, habits: Habits) -> str:
    """With a capital, unless the training text was all in lower case."""
    return word if habits.characters.islower() else capitalize(word)


def _with_ending(text: str, ending: str, habits: Habits) -> str:
    """A full stop gives way to the source's ending. Any other is the model's own choice."""
    if ending != ".":
        text = _LAST_STOP.sub("", text)
    if ENDED.search(text[-10:]) or (ending == "." and not habits.stops):
        return text
    return text + ("。" if ending == "." and "。" in habits.alphabet else ending)


def imitate(text: str, form: Form, habits: Habits) -> str:
    """`text` is a translation, and `habits` are its language's."""
    if form.ending is not None:
        text = _with_ending(text, form.ending, habits)
    if form.upper:
        return _upper(text, habits.language)
    if form.title:
        text = _WHOLE_WORDS.sub(
            lambda m: capitalize(m[0]) if m[0][form.title - 1 :] else m[0], text
        )
    if form.capital and not text[:1].isupper():
        return _FIRST_WORD.sub(lambda match: capitalize(match[0]), text)
    if form.capital is False:
        return _FIRST_WORD.sub(lambda match: habits.usual(match[0]) or match[0], text)
    return text
