"""A corpus as translation will present its text: in sentences, with symbols for the spans."""

import random
import re
import string
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from tfnmt.config import Config
from tfnmt.corpus import Corpus
from tfnmt.corpus.aligned import Row
from tfnmt.runtime import in_processes
from tfnmt.text import sentences, symbols
from tfnmt.text.cleaning import clean, without_invisibles
from tfnmt.text.detection import prose_of
from tfnmt.text.habits import WORDS, Habits, learn_habits
from tfnmt.text.masking import arrange_tags
from tfnmt.text.passages import hide_all
from tfnmt.text.readings import Rules, hide_unreadable
from tfnmt.text.segments import MARK, Segment
from tfnmt.text.spans import compile_patterns, hide_verbatim, merge
from tfnmt.tokenizers.learning import distinct_sample
from tfnmt.training.data.made_up import ExampleMaker

_ROWS_READ = 250_000  # of a language, for its habits and its names
_ROWS_ALIGNED, _MOST_MADE_UP = 30_000, 30_000
_TAGGED = 2000  # lines are enough to learn tags from, and so is one line in fifty
_MOSTLY = 0.7
# A name is rare below this count or this share of the sentences, as a large text gets few passes.
_RARE, _RARE_SHARE = 20, 1 / 2000
# Of the rows that have some. Translation hides a number or a name only after the model has lost it.
_WITH_WORDS_HIDDEN, _WITH_TAGS = 0.3, 0.8

_NUMBER = re.compile(r"\d[\d\s.,'’%]*")
_MARKUP = re.compile(f"</?[A-Za-z][^<>]*>|[{symbols.RESERVED}]")
_SYMBOL = re.compile(f"[{symbols.RESERVED}]")

Key = tuple[str, int]  # a span, and how many of the same came before it


class _Sample(NamedTuple):
    language: str
    sentences: list[str]
    names: set[str]


def _copied_names(corpora: Iterable[Corpus], language: str, sample: set[str]) -> set[str]:
    """Rare words of `sample` with a capital that translators left as they were, case-folded."""
    seen, copied = Counter[str](), Counter[str]()
    for corpus in corpora:
        if language not in corpus.columns or len(corpus.columns) < 2:
            continue
        side = list(corpus.columns).index(language)
        for row in corpus.rows():
            if row[side] not in sample:
                continue
            others = [text for text in row if text and text != row[side]]
            for word in WORDS.findall(row[side]) if others else ():
                if not word.islower():
                    seen[word.casefold()] += 1
                    copied[word.casefold()] += all(word in text for text in others)
    rare = max(_RARE, _RARE_SHARE * len(sample))
    return {word for word, count in seen.items() if _MOSTLY * count <= copied[word] < rare}


def _habits(sample: _Sample) -> Habits:
    language, text, names = sample
    habits = learn_habits(language, (prose_of(without_invisibles(line)) for line in text), names)
    tagged = sum("</" in line for line in text)
    return habits.model_copy(update={"tags": tagged > min(len(text) / 50, _TAGGED)})


def habits_of(corpora: Sequence[Corpus], languages: Sequence[str]) -> dict[str, Habits]:
    """Rare names are left out of their words, so that they are names in training too."""

    def sample(code: str) -> _Sample:
        text = distinct_sample(chain(*(one.columns.get(code, ()) for one in corpora)), _ROWS_READ)
        return _Sample(code, text, _copied_names(corpora, code, set(text)))

    learned = in_processes(_habits, map(sample, languages), sum(map(len, corpora)))
    return dict(zip(languages, learned, strict=True))


def _keys(sentence: Segment) -> dict[int, Key]:
    """For each single span and each opening tag that has a partner. `1,000` equals `1.000`."""
    pairs, before, keys = sentence.pairs(), Counter[str](), {}
    for index, span in enumerate(sentence.spans):
        if index in pairs:
            name = f"<{span.name}"
        elif span.is_tag:
            continue
        else:
            name = re.sub(r"\D", "", span.text) if _NUMBER.fullmatch(span.text) else span.text
        keys[index] = name, before[name]
        before[name] += 1
    return keys


def _has_syntax(span: str) -> bool:
    """A placeholder or an address, as opposed to a number, a name, or one of those in tags."""
    text = _MARKUP.sub("", span)
    return not (text.isalnum() or _NUMBER.fullmatch(text.rstrip(string.ascii_letters)))


def _row_with_symbols(sides: Sequence[Segment], chance: float) -> Row:
    """Spans that stand on every side become symbols. Other tags go, and other spans are text."""
    keys = [_keys(side) for side in sides]
    shared = [key for key in keys[0].values() if all(key in other.values() for other in keys[1:])]
    tags = [key for key in shared if key[0].startswith("<") and not key[0].endswith(">")]
    spans = [
        key
        for key in shared
        if key not in tags and (chance < _WITH_WORDS_HIDDEN or _has_syntax(key[0]))
    ]
    tags = tags if chance < _WITH_TAGS else []
    opening = dict(zip(tags, symbols.OPENING, strict=False))
    closing = dict(zip(tags, symbols.CLOSING, strict=False))
    single = dict(zip(spans, symbols.SPANS, strict=False))
    row = []
    for side, own in zip(sides, keys, strict=True):
        tokens = [_MARKUP.sub("", span.text) for span in side.spans]
        pairs = side.pairs()
        for index, key in own.items():
            if index in pairs:
                tokens[index], tokens[pairs[index]] = opening.get(key, ""), closing.get(key, "")
            elif key in single:
                tokens[index] = single[key]
        texts = MARK.split(arrange_tags(side.text))
        row.append(clean("".join(chain(*zip(texts, [*tokens, ""], strict=True)))))
    return row


def _sentence_rows(row: Row, rules: Sequence[Rules]) -> list[Sequence[Segment]]:
    """A row for each sentence, if every side has as many and their lengths agree."""
    whole = [
        hide_verbatim(Segment.of([without_invisibles(text)]), own.patterns, own.source.language)
        for text, own in zip(row, rules, strict=True)
    ]
    parts = [sentences.split(side, own.source) for side, own in zip(whole, rules, strict=True)]
    if len({len(side) for side in parts}) > 1 or len(parts[0]) == 1:
        return [whole]
    for sides in zip(*parts, strict=True):
        shares = [len(part.text) / len(all_.text) for part, all_ in zip(sides, whole, strict=True)]
        if max(shares) > 2 * min(shares) or not all(part.has_words for part in sides):
            return [whole]
    return list(zip(*parts, strict=True))


def _as_first_read(sentence: Segment, rules: Rules) -> Segment:
    return merge(hide_unreadable(sentence, rules))


def _masked_rows(row: Row, rules: Sequence[Rules]) -> list[Row]:
    filled = [side for side, text in enumerate(row) if text]
    own = [rules[side] for side in filled]
    if not filled:
        return [row]
    rows: list[Row] = []
    for sides in _sentence_rows([row[side] for side in filled], own):
        chance = zlib.crc32("".join(side.text for side in sides).encode()) / 2**32
        hide = hide_all if chance < _WITH_WORDS_HIDDEN else _as_first_read
        hidden = list(map(hide, sides, own))
        texts: Row = [side.text for side in hidden]
        if any(side.spans for side in hidden):
            texts = _row_with_symbols(hidden, chance)
        by_side = dict(zip(filled, texts, strict=True))
        rows.append([by_side.get(side, "") for side in range(len(row))])
    return rows


def _masked(corpus: Corpus, habits: Mapping[str, Habits], config: Config) -> Corpus:
    patterns = compile_patterns(config.text.keep)
    rules = [Rules(habits[code], True, patterns=patterns) for code in corpus.columns]
    made = corpus.map_rows(partial(_masked_rows, rules=rules), "Rows searched for spans")
    return corpus.only(chain.from_iterable(made))


class _Material(NamedTuple):
    """What a corpus's made-up rows are made from."""

    translated: list[Row]
    habits: list[Habits]
    wanted: int  # sentences with symbols


def _material(masked: Corpus, habits: Mapping[str, Habits], share: float) -> _Material:
    wanted = min(round(share * len(masked)), _MOST_MADE_UP)
    sample = islice(masked.rows(), 0, None, -(-len(masked) // _ROWS_ALIGNED)) if wanted else ()
    plain = [row for row in sample if all(row) and not _SYMBOL.search("".join(row))]
    translated = [row for row in plain if len(set(row)) == len(row)]
    return _Material(translated, [habits[code] for code in masked.columns], wanted)


def _made_up_rows(material: _Material) -> list[Row]:
    """They do not follow `train.seed`, so that runs with other seeds have the same vocabularies."""
    maker = ExampleMaker(material.translated, material.habits, random.Random(1))
    return [list(map(clean, row)) for row in maker.rows(material.wanted)]


def with_symbols(
    corpora: Sequence[Corpus], habits: Mapping[str, Habits], config: Config
) -> list[Corpus]:
    """Each corpus with symbols for its spans, followed by made-up rows."""
    masked = [_masked(corpus, habits, config) for corpus in corpora]
    materials = (_material(corpus, habits, config.text.made_up_share) for corpus in masked)
    made_up = list(in_processes(_made_up_rows, materials, sum(map(len, masked))))
    for corpus, rows in zip(masked, made_up, strict=True):
        for row in rows:
            for column, text in zip(corpus.columns.values(), row, strict=True):
                column.append(text)
    return [replace(one, made_up=len(rows)) for one, rows in zip(masked, made_up, strict=True)]
