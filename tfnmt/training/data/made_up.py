"""Made-up examples, from which a model learns spans, tags and fragments that its corpus lacks.

Word alignment finds a phrase and its translations. A symbol then takes their place or goes before
them, tags go round them, or they become an example by themselves.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from tfnmt.corpus.aligned import Row
from tfnmt.text import casing, symbols
from tfnmt.text.habits import Habits
from tfnmt.text.segments import SPACED, UNSPACED
from tfnmt.training.data.word_alignment import Links, align_words

MOST_WORDS = 30  # in a sentence that is aligned

WORDS = regex.compile(
    rf"\p{{Han}}{{1,2}}|[\p{{Katakana}}ー]+|{UNSPACED}|{SPACED}+(?:-{SPACED}+)*(?:(?<=\b\w)['’])?",
    regex.V1,
)
_UNSPACED = regex.compile(UNSPACED)
_LAST_STOP = regex.compile(r"[\p{STerm} ]*$")

_KINDS = {"replace": 0.36, "insert": 0.42, "append": 0.05, "tags": 0.15, "nested": 0.02}
_EDITS = {1: 0.5, 2: 0.25, 3: 0.12, 5: 0.08, 8: 0.05}  # in a sentence
_IN_ORDER = 0.7  # of the rows use the first symbols, as translation does; the others, any
_FRAGMENTS = 2  # for each sentence that is made up; they are short

Range = tuple[int, int]
Phrase = list[Range]  # its characters in each language


class _Aligned(NamedTuple):
    row: Row
    words: list[list[Range]]  # for each language
    links: list[Links]  # from the first language to each other one

    def phrase(self, first: int, last: int) -> Phrase | None:
        """From word `first` to word `last` of the first language, if it translates as a whole."""
        phrase = [(self.words[0][first][0], self.words[0][last][1])]
        for words, links in zip(self.words[1:], self.links, strict=True):
            inside = [j for i, j in links.possible if first <= i <= last]
            if not {first, last} <= {i for i, _ in links.sure}:
                return None
            low, high = min(inside), max(inside)
            leaves = any(low <= j <= high and not first <= i <= last for i, j in links.possible)
            if leaves or high - low > last - first + 2:
                return None
            phrase.append((words[low][0], words[high][1]))
        return phrase


def _overlap(one: Phrase, other: Phrase) -> bool:
    return any(a[0] < b[1] and b[0] < a[1] for a, b in zip(one, other, strict=True))


def _edited(text: str, edits: Sequence[tuple[Range, str, str]]) -> str:
    """An edit has a range, a kind, and its symbols."""
    space = "" if _UNSPACED.search(text) else " "
    for (start, end), kind, own in sorted(edits, reverse=True):
        before, inside, after = text[:start], text[start:end], text[end:]
        if kind == "replace":
            text = before + own + after
        elif kind == "insert":
            text = before + own + space + inside + after
        elif kind == "append":
            stop = _LAST_STOP.search(text).start()
            text = text[:stop] + space + own + text[stop:]
        else:  # an opening tag goes before the space, as in `masking.arrange_tags`
            opening, closing = own[: len(own) // 2], own[len(own) // 2 :]
            gap = " " if before.endswith(" ") else ""
            text = before.removesuffix(" ") + opening + gap + inside + closing + after
    return text


class ExampleMaker:
    """`rows` have no symbols and no blank side. `habits` are those of their languages."""

    def __init__(self, rows: Sequence[Row], habits: Sequence[Habits], rng: random.Random) -> None:
        self._habits, self._rng = habits, rng
        found = [[list(WORDS.finditer(text)) for text in row] for row in rows]
        usable = [
            n for n, sides in enumerate(found) if all(0 < len(s) <= MOST_WORDS for s in sides)
        ]
        first, *others = (
            [[word[0] for word in found[n][side]] for n in usable] for side in range(len(habits))
        )
        links = [align_words(first, other) for other in others] if usable else []
        self._counts = Counter(word.casefold() for words in first for word in words)
        self._aligned = [
            _Aligned(
                rows[n], [[w.span() for w in side] for side in found[n]], [x[i] for x in links]
            )
            for i, n in enumerate(usable)
        ]

    def rows(self, count: int) -> Iterator[Row]:
        """Up to `count` sentences with symbols, and some fragments for each."""
        if not self._aligned:
            return
        yield from filter(None, map(self._with_symbols, self._rng.choices(self._aligned, k=count)))
        fragments = map(self._fragment, self._rng.choices(self._aligned, k=_FRAGMENTS * count))
        yield from filter(None, fragments)

    def _phrase(self, aligned: _Aligned, sizes: Sequence[int]) -> Phrase | None:
        """It is more likely to end in a rare word, such as a noun, than in a common one."""
        words = [aligned.row[0][start:end].casefold() for start, end in aligned.words[0]]
        weights = [min(len(word), 4) ** 2 * self._counts[word] ** -0.15 for word in words]
        for last in self._rng.choices(range(len(words)), weights, k=6):
            first = max(last + 1 - self._rng.choice(sizes), 0)
            if phrase := aligned.phrase(first, last):
                return phrase
        return None

    def _fragment(self, aligned: _Aligned) -> Row | None:
        if not (phrase := self._phrase(aligned, (1, 1, 1, 2, 2, 3, 4))):
            return None
        parts = zip(aligned.row, phrase, self._habits, strict=True)
        return [casing.normalize(text[a:b], habits)[0] for text, (a, b), habits in parts]

    def _with_symbols(self, aligned: _Aligned) -> Row | None:
        rng, edits = self._rng, list[tuple[Phrase, str]]()
        (count,) = rng.choices(list(_EDITS), list(_EDITS.values()))
        for kind in rng.choices(list(_KINDS), list(_KINDS.values()), k=count):
            phrase = self._phrase(aligned, (1, 1, 2, 2, 3))
            if kind == "append":
                phrase = [(len(text), len(text) + 1) for text in aligned.row]
            if phrase and not any(_overlap(phrase, other) for other, _ in edits):
                edits.append((phrase, kind))
        spans, tags = list(symbols.SPANS), list(zip(symbols.OPENING, symbols.CLOSING, strict=True))
        if rng.random() > _IN_ORDER:
            rng.shuffle(spans)
            rng.shuffle(tags)
        chosen = []
        for phrase, kind in sorted(edits):
            if kind in ("tags", "nested"):
                pairs = [tags.pop(0) for _ in range(min(1 if kind == "tags" else 2, len(tags)))]
                own = "".join(a for a, _ in pairs) + "".join(b for _, b in reversed(pairs))
            else:
                own = spans.pop(0)
            chosen.append((phrase, kind, own))
        if not chosen:
            return None
        return [
            _edited(text, [(phrase[side], kind, own) for phrase, kind, own in chosen])
            for side, text in enumerate(aligned.row)
        ]
