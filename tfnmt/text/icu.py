"""ICU messages with `plural` and `select`, laid out so that each branch is a whole sentence."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

from tfnmt.languages import locale_of
from tfnmt.text.segments import BREAK, WORD, Range, Segment, Span

_HEAD = regex.compile(
    r"\{\s*[\w.]{1,80}\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?"
)
_BRANCH = regex.compile(r"\s*(=?[\w\-]{1,80})\s*(\{((?:[^{}]++|(?2))*+)\})")
_END = regex.compile(r"\s*\}")
_QUOTED = regex.compile(r"''|'[{}#][^']{0,200}'")
_BEFORE_SYNTAX = regex.compile(f"'(?=[{WORD}{BREAK}])")
_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_LONGEST = 5000  # characters of a message
# Moving text into branches, and adding branches, multiply a message's size.
_MOST_MOVED, _MOST_BRACES, _MOST_PLURALS = 300, 16, 3


class _Choice(NamedTuple):
    before: Segment
    head: str
    kind: str
    branches: dict[str, Segment]
    after: Segment


def has_choice(text: str) -> bool:
    return "{" in text and len(text) <= _LONGEST and bool(_HEAD.search(text))


def _first_choice(message: Segment) -> _Choice | None:
    if not (head := _HEAD.search(message.text)):
        return None
    place, branches = head.end(), {}
    while branch := _BRANCH.match(message.text, place):
        branches[branch[1]], place = message.cut(branch.span(3))[1], branch.end()
    if not (end := _END.match(message.text, place)) or "other" not in branches:
        return None
    before, _, after = message.cut([head.start(), end.end()])
    return _Choice(before, head[0], head[1], branches, after)


@cache
def plural_categories(language: str, kind: str = "plural") -> dict[str, list[int]]:
    """Each with its whole numbers up to 200. Some categories have only fractions or millions."""
    rule = locale_of(language).plural_form if kind == "plural" else locale_of(language).ordinal_form
    own = [name for name in _CATEGORIES if name in rule.tags or name == "other"]
    return {name: [n for n in range(200) if rule(n) == name] for name in own}


def example_of(numbers: list[int]) -> str:
    """One that a model is likely to copy."""
    return str(1 if 1 in numbers else next((n for n in numbers if n > 20), next(iter(numbers), 25)))


def _branches(choice: _Choice, target: str) -> Iterator[tuple[str, Segment, str]]:
    """The target's, each with the source's text for it and a number that it is for."""
    given = choice.branches
    for key, branch in given.items():
        if choice.kind == "select" or key.startswith("="):
            yield key, branch, key.removeprefix("=") if choice.kind != "select" else ""
    if choice.kind == "select":
        return
    for key, numbers in plural_categories(target, choice.kind).items():
        left = [n for n in numbers if f"={n}" not in given]
        if numbers and not left and key != "other":
            continue
        branch = given.get(key, given["other"])
        # A category that also serves 21, or 0, needs the number that "one file" lacks.
        if key == "one" and left[1:] and not regex.search(f"[#{{{WORD}]", branch.text):
            yield "=1", branch, "1"
            branch = given["other"]
        yield key, branch, example_of(left)


def _with_example(branch: Segment, example: str) -> Segment:
    """`#` stands for the number, except in a plural inside this one."""
    inner = regex.search(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal)", branch.text)
    signs = regex.finditer("#", branch.text, endpos=inner.start() if inner else None)
    return branch.hide(
        [Range(sign.start(), sign.end(), example=example) for sign in signs] if example else []
    )


def _laid_out(message: Segment, target: str, moving: bool) -> Segment:
    if not (choice := _first_choice(message)):
        return message

    def syntax(text: str) -> Segment:
        return Segment(BREAK, (Span(message.escape(text), BREAK),), message.escape)

    round_it = choice.before.text + choice.after.text
    moves = moving and round_it.strip() and len(round_it) <= _MOST_MOVED and "#" not in round_it
    parts = [syntax(choice.head)]
    for key, branch, example in _branches(choice, target):
        branch = _with_example(branch, example)
        whole = Segment.join([choice.before, branch, choice.after]) if moves else branch
        parts += [syntax(f" {key} {{"), _laid_out(whole, target, moving), syntax("}")]
    parts.append(syntax("}"))
    return Segment.join(
        parts if moves else [choice.before, *parts, _laid_out(choice.after, target, moving)]
    )


def _nested_plurals(text: str) -> int:
    """How deep they lie in one another."""
    starts = {head.start() for head in _HEAD.finditer(text) if head[1] != "select"}
    is_plural, deepest = list[bool](), 0
    for brace in regex.finditer("[{}]", text):
        is_plural = [*is_plural, brace.start() in starts] if brace[0] == "{" else is_plural[:-1]
        deepest = max(deepest, sum(is_plural))
    return deepest


def lay_out(message: Segment, target: str) -> Segment:
    """Its syntax becomes spans, and its plurals get the target's categories."""
    if not has_choice(message.text) or not _first_choice(message):
        return message
    if _nested_plurals(message.text) > _MOST_PLURALS:
        return message
    quoted = [Range(*m.span()) for m in _QUOTED.finditer(message.text) if m[0] != "''"]
    message = message.hide(quoted)
    message = message.with_text(message.text.replace("''", "'"))
    return _laid_out(
        message,
        target,
        message.text.count("{") <= _MOST_BRACES
        and len(_HEAD.findall(message.text)) <= _MOST_PLURALS,
    )


def with_apostrophes(translation: Segment) -> Segment:
    """One before a brace would start a quotation."""
    return translation.with_text(_BEFORE_SYNTAX.sub("''", translation.text))
