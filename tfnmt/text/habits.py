"""How a language was written in a model's training text: its words, capitals and stops."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import regex
from pydantic import BaseModel

from tfnmt.files import read_record, write_text
from tfnmt.languages import primary

FORMAT = 1
HABITS = "habits.json"

WORDS = regex.compile(r"[\p{L}\p{M}]+")
ENDED = regex.compile(r"""[\p{STerm}…:;,][\p{Pe}\p{Pf}\p{Pi}"'\s\ufdd3]*$""")
ENDING = regex.compile(r"[.!?:;,…]+$")
_ABBREVIATED = regex.compile(r"\b(\p{L}+)\. [\p{Ll}\d]")

_LEAST_OF_A_CHARACTER = 3
_NEARLY_ALL, _SOME = 0.85, 0.02  # shares of the sentences


class Habits(BaseModel):
    """The defaults are for a model whose training text is not known."""

    format: int = FORMAT
    language: str
    words: list[str] = []  # each way that a word was written; its usual one comes first
    characters: str = ""  # empty if `words` may be incomplete
    abbreviations: list[str] = []  # words that mostly had a full stop in mid-sentence
    capitals: bool = False  # nearly every sentence starts with one
    stops: bool = False  # nearly every sentence ends in one
    endings: list[str] = []  # other than a full stop, that some have: the model knows them
    headings: bool = False  # some are in Title Case, so the model knows what to do with that
    tags: bool = False  # some have inline tags, so the model has learned where translators put them
    apostrophe: str = "'"

    @cached_property
    def usual(self) -> dict[str, str]:
        """By the case-folded word."""
        return {word.casefold(): word for word in reversed(self.words)}

    @cached_property
    def forms(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return frozenset(self.characters + self.characters.upper() + self.characters.lower())

    @property
    def capitalizes_nouns(self) -> bool:
        return primary(self.language) in ("de", "lb", "gsw", "nds")

    def joined(self, later: Self) -> Self:
        """The habits after training on more text."""
        return self.model_copy(
            update={
                "words": list(dict.fromkeys(self.words + later.words)),
                "characters": "".join(sorted({*self.characters, *later.characters})),
                "abbreviations": sorted({*self.abbreviations, *later.abbreviations}),
                "capitals": self.capitals and later.capitals,
                "stops": self.stops and later.stops,
                "endings": sorted({*self.endings, *later.endings}),
                "tags": self.tags or later.tags,
                "headings": self.headings or later.headings,
            }
        )


def is_title_case(words: list[str]) -> bool:
    """Headlines leave short words in lower case, but not the first or the last."""
    if len(words) < 2:
        return False
    return all(word[0].isupper() for word in (words[0], words[-1])) and not any(
        word[0].islower() and len(word) > 4 for word in words
    )


def learn_habits(language: str, sentences: Iterable[str]) -> Habits:
    anywhere, mid_sentence, characters = Counter[str](), Counter[str](), Counter[str]()
    titles, abbreviated, endings = [], Counter[str](), Counter[str]()
    total = capitals = stops = 0
    for sentence in sentences:
        if not (words := WORDS.findall(sentence)):
            continue
        anywhere.update(words)
        characters.update(sentence)
        if ". " in sentence:
            abbreviated.update(_ABBREVIATED.findall(sentence))
        if is_title_case(words):
            titles.append(words[-1])
        else:
            mid_sentence.update(words[1:])
        total += 1
        endings.update(ENDING.findall(sentence[-10:]))
        capitals += words[0][0].isupper()
        stops += bool(ENDED.search(sentence[-10:]))
    # A capital that only the start of a sentence has explained is no habit of the word's.
    inside = {word.casefold() for word in mid_sentence}
    lowered = [w.lower() for w in anywhere if w.istitle() and w.casefold() not in inside]
    ranked = [word for word, _ in mid_sentence.most_common()]
    headings = sum(mid_sentence[last.lower()] > mid_sentence[last] for last in titles)
    return Habits(
        language=language,
        words=list(dict.fromkeys([*ranked, *lowered, *anywhere])),
        characters="".join(sorted(c for c, n in characters.items() if n >= _LEAST_OF_A_CHARACTER)),
        abbreviations=sorted(word for word, n in abbreviated.items() if 2 * n > anywhere[word] > 1),
        capitals=capitals > _NEARLY_ALL * total,
        stops=stops > _NEARLY_ALL * total,
        endings=sorted(one for one, n in endings.items() if one != "." and n > _SOME * total),
        headings=headings > _SOME * total,
        apostrophe="’" if characters["’"] > characters["'"] else "'",
    )


def read_habits(folder: Path) -> Habits | None:
    return read_record(folder / HABITS, Habits, FORMAT) if (folder / HABITS).exists() else None


def write_habits(folder: Path, habits: Habits) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / HABITS, habits.model_dump_json())
