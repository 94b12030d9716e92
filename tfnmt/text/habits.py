"""What is known of the text that a model can read: its characters, capitals, stops and words.

Habits go into exports, so they list no words. They hold short hashes of the common ones.
"""

import base64
import unicodedata
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import regex
from pydantic import BaseModel, model_validator

from tfnmt.files import read_record, write_text
from tfnmt.languages import primary

FORMAT = 2
HABITS = "habits.json"

WORDS = regex.compile(r"[\p{L}\p{M}]+")
ENDED = regex.compile(r"""[\p{STerm}…:;,][\p{Pe}\p{Pf}\p{Pi}"'\s\ufdd3]*$""")
ENDING = regex.compile(r"[.!?:;,…]+$")
_ABBREVIATED = regex.compile(r"\b(\p{L}+)\. [\p{Ll}\d]")

_PAIRED = '()（）"“”„«»「」'
TYPESET_QUOTES = "“”„«»"
_LEAST_OF_A_CHARACTER = 3
_LEAST_OF_A_QUOTE = 0.1  # of the plain ones
LEAST_OF_A_WORD = 3  # sentences. A model has not learned a rarer word, and it may be private.
_COMMON_SHARE = 0.4  # of the words of a corpus, about so many are as common as that
_HASH_BYTES = 3
_NEARLY_ALL, _SOME = 0.85, 0.02  # shares of the sentences


def _hash(entry: str) -> bytes:
    return zlib.crc32(entry.encode()).to_bytes(4)[:_HASH_BYTES]


def _packed(hashes: Iterable[bytes]) -> str:
    return base64.b64encode(b"".join(sorted(set(hashes)))).decode()


def hashed_words(forms: Iterable[str], abbreviations: Iterable[str] = ()) -> str:
    """`forms` are the ways that words were written, with each word's usual one first."""

    def entries() -> Iterator[str]:
        seen = set()
        for form in forms:
            yield form
            if form.casefold() not in seen:
                seen.add(form.casefold())
                yield f"usual {form}"
        yield from (f"{word}." for word in abbreviations)

    return _packed(map(_hash, entries()))


class Habits(BaseModel):
    """The defaults are for a published model, which is trusted with text as it is written."""

    format: int = FORMAT
    language: str
    common: str = ""  # `hashed_words`
    characters: str = ""  # of the training text, if that is known
    readable: str = ""  # else those that the vocabulary has, unless it can spell all
    added: str = ""  # to those by fine-tuning. Signs among them are still carried over as spans.
    capitals: bool = False  # nearly every sentence starts with one
    stops: bool = False  # nearly every sentence ends in one
    endings: list[str] = []  # other than a full stop, that some have: the model knows them
    headings: bool = False  # some are in Title Case, so the model knows what to do with that
    tags: bool = False  # some have inline tags, so the model has learned where translators put them
    pairs: bool = True  # some have brackets or quotes, so the model can carry those over
    copies: bool = True  # it has learned to copy numbers, names and signs, and needs no symbol
    apostrophe: str = "'"

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: Any) -> Any:
        """That listed every word, commonest first. Its model read symbols for most numbers."""
        if not isinstance(given, dict) or given.get("format") != 1:
            return given
        words = given["words"] if given["characters"] else []
        common = hashed_words(words[: int(_COMMON_SHARE * len(words))], given["abbreviations"])
        return given | {"format": FORMAT, "common": common, "copies": not given["characters"]}

    @cached_property
    def _hashes(self) -> frozenset[bytes]:
        packed = base64.b64decode(self.common)
        return frozenset(packed[i : i + _HASH_BYTES] for i in range(0, len(packed), _HASH_BYTES))

    def has_form(self, word: str) -> bool:
        return _hash(word) in self._hashes

    def is_abbreviation(self, word: str) -> bool:
        """Whether it mostly had a full stop in mid-sentence."""
        return self.has_form(f"{word}.")

    def usual(self, word: str) -> str | None:
        """How a common word is cased in mid-sentence."""
        lower = word.lower()
        for spelling in (lower, lower.replace("ss", "ß")) if word.isupper() else (lower,):
            for form in (spelling, spelling.capitalize(), spelling.upper(), word):
                if self.has_form(f"usual {form}"):
                    return form
        return None

    @property
    def is_learned(self) -> bool:
        """Whether the model was trained here, and so knows only the ways of its own text."""
        return bool(self.characters)

    def reads(self, text: str) -> bool:
        if self.is_learned:
            return self.alphabet.issuperset(text.replace(" ", ""))
        return not self.readable or self._readable.issuperset(unicodedata.normalize("NFKC", text))

    @cached_property
    def _readable(self) -> frozenset[str]:
        return frozenset([*self.readable, *WORDS.findall(" ".join(self.added)), " "])

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return frozenset(self.characters + self.characters.upper() + self.characters.lower())

    @property
    def capitalizes_nouns(self) -> bool:
        return primary(self.language) in ("de", "lb", "gsw", "nds")

    def with_capitals_of(self, sentences: Iterable[str]) -> Self:
        """A common word that they have in capitals, however seldom, is then read so."""
        words = {word for text in sentences for word in WORDS.findall(text) if word.isupper()}
        hashes = (_hash(word) for word in words if self.usual(word))
        return self.model_validate(
            self.model_dump() | {"common": _packed([*self._hashes, *hashes])}
        )

    def joined(self, later: Self) -> Self:
        """The habits after training on more text."""
        return self.model_validate(
            self.model_dump()
            | {
                "common": _packed(self._hashes | later._hashes),
                "characters": "".join(sorted({*self.characters, *later.characters})),
                "capitals": self.capitals and later.capitals,
                "stops": self.stops and later.stops,
                "endings": sorted({*self.endings, *later.endings}),
                "tags": self.tags or later.tags,
                "pairs": self.pairs or later.pairs,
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


def _learned(characters: Counter[str]) -> str:
    """A typeset quote that is rare beside the plain one is left out, and so is read as that."""
    least = dict.fromkeys(TYPESET_QUOTES, _LEAST_OF_A_QUOTE * characters['"'])
    return "".join(
        character
        for character, count in sorted(characters.items())
        if count >= max(_LEAST_OF_A_CHARACTER, least.get(character, 0))
    )


def learn_habits(language: str, sentences: Iterable[str], names: Container[str] = ()) -> Habits:
    """`names`, which are case-folded, are left out of its words wherever they have a capital."""
    sentences_with = Counter[str]()
    anywhere, mid_sentence, characters = Counter[str](), Counter[str](), Counter[str]()
    titles, abbreviated, endings = [], Counter[str](), Counter[str]()
    total = capitals = stops = 0
    for sentence in sentences:
        if not (words := WORDS.findall(sentence)):
            continue
        anywhere.update(words)
        sentences_with.update({word.casefold() for word in words})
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
    lowered = [
        word.lower()
        for word in anywhere
        if word.istitle() and word.casefold() not in inside and word.casefold() not in names
    ]
    ranked = [word for word, _ in mid_sentence.most_common()]
    headings = sum(mid_sentence[last.lower()] > mid_sentence[last] for last in titles)
    forms = (w for w in (*ranked, *lowered, *anywhere) if w.islower() or w.casefold() not in names)
    common = {word for word, count in sentences_with.items() if count >= LEAST_OF_A_WORD}
    return Habits(
        language=language,
        common=hashed_words(
            (word for word in forms if word.casefold() in common),
            (w for w, n in abbreviated.items() if 2 * n > anywhere[w] and w.casefold() in common),
        ),
        characters=_learned(characters),
        capitals=capitals > _NEARLY_ALL * total,
        stops=stops > _NEARLY_ALL * total,
        endings=sorted(one for one, n in endings.items() if one != "." and n > _SOME * total),
        headings=headings > _SOME * total,
        pairs=sum(map(characters.__getitem__, _PAIRED)) > 2 * _SOME * total,
        apostrophe="’" if characters["’"] > characters["'"] else "'",
    )


def read_habits(folder: Path) -> Habits | None:
    return read_record(folder / HABITS, Habits, FORMAT) if (folder / HABITS).exists() else None


def write_habits(folder: Path, habits: Habits) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / HABITS, habits.model_dump_json())
