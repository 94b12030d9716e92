"""One sentence: how a model reads it, the checks of an output, and the next reading to try."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import regex

from tfnmt.text import casing, checks, numbers, quotes
from tfnmt.text.cleaning import clean
from tfnmt.text.glossary import Glossary, lost_terms
from tfnmt.text.habits import Habits
from tfnmt.text.masking import BRACKETS, mask
from tfnmt.text.names import has_name, names_in, unreadable
from tfnmt.text.restoring import restore
from tfnmt.text.segments import Range, Segment
from tfnmt.text.spans import identifiers_in, inventions, merge, without_empty_tags

NO_GLOSSARY = Glossary({})
# How much is taken out of the model's hands. Each stage is tried if the one before fails.
AS_WRITTEN, TERMS_TRANSLATED, LOST_PARTS_HELD, ALL_HELD = range(4)

_SIGNS = regex.compile(r"[\p{Sc}\p{Sm}\p{So}\p{No}\p{Co}]+")


class Rules(NamedTuple):
    """What is needed to prepare text for one source language of one model."""

    source: Habits
    reserved: bool  # the model has symbols for spans
    patterns: Sequence[regex.Pattern] = ()
    glossary: Glossary = NO_GLOSSARY
    hold_terms: bool = False  # from the start, as on the way to a pivot


class Checked(NamedTuple):
    sentence: Segment  # the translation, with all spans in it
    lost: list[Range]  # the numbers, names, terms and pairs of the source that it lacks
    by_fallback: bool  # a span was placed or moved, or something invented was taken out
    has_stray_mark: bool


def apart(ranges: Sequence[Range]) -> list[Range]:
    """In order. Of two that overlap, the one that comes first in `ranges` stays."""
    kept, taken = [], set[int]()
    for one in ranges:
        if taken.isdisjoint(own := range(one.start, one.end)):
            kept.append(one)
            taken.update(own)
    return sorted(kept)


def hide_unreadable(sentence: Segment, rules: Rules) -> Segment:
    """The spans that are found within a sentence. The others are found before splitting."""
    sentence, language = sentence.with_text(clean(sentence.text)), rules.source.language
    identifiers, signs = (
        identifiers_in(sentence.text),
        list(unreadable(sentence.text, rules.source)),
    )
    if identifiers or signs:
        terms = list(rules.glossary.find(sentence.text))
        amounts = numbers.numbers_in(sentence.text, language, language)  # with their signs
        ranges = apart([*terms, *identifiers, *amounts, *signs])
        sentence = sentence.hide([one for one in ranges if one.replacement is None])
    return without_empty_tags(sentence)


def words_to_keep(text: str, source: Habits, target: Habits) -> list[Range]:
    """Names, and signs such as → and +. A published model is trusted with those that it reads."""
    signs = (one for one in _SIGNS.finditer(text) if source.is_learned or not source.reads(one[0]))
    return [*names_in(text, source, target), *(Range(*sign.span()) for sign in signs)]


def _lacks(output: str, kept: Range, text: str, language: str) -> bool:
    """A name may give way to a pronoun, but a sign must come as often as `text` has it."""
    word = text[kept.start : kept.end].strip("_")  # empty within a glossary's term
    if _SIGNS.fullmatch(word):
        return output.count(word) < text.count(word)
    return bool(word) and not has_name(output, word, language)


class Reading:
    """`text` is what the model reads, and `owed` the symbols that it must write."""

    def __init__(
        self, sentence: Segment, rules: Rules, stage: int = AS_WRITTEN, ending: str | None = None
    ) -> None:
        """`ending` is for a clause, to which a model would add a full stop."""
        self.sentence, self._rules, self._stage, self._ending = sentence, rules, stage, ending
        self._terms = list(rules.glossary.find(sentence.text))
        if stage == TERMS_TRANSLATED:  # the model can then fit the article and the ending to them
            text = sentence.text
            for term in reversed(self._terms):
                text = f"{text[: term.start]}{term.replacement}{text[term.end :]}"
            sentence = sentence.with_text(text)
        if rules.reserved or stage >= LOST_PARTS_HELD:
            sentence = merge(sentence)
        text, self._form = casing.normalize(sentence.text, rules.source)
        self._masked = mask(
            sentence.with_text(text),
            rules.source,
            reserved=rules.reserved,
            show=stage < LOST_PARTS_HELD,
        )
        self.text, self.owed = self._masked.text, self._masked.owed
        self.is_repair = stage >= LOST_PARTS_HELD
        self.is_held = self.is_repair or bool(self.owed)
        tokens = [slot.token for slot in self._masked.slots]
        unseen = "" in tokens or tokens.count(BRACKETS[0]) > 1
        self.needs_attention = bool(sentence.spans) and (self.is_held or unseen)

    @property
    def untranslated(self) -> str | None:
        """If `text` has terms translated already, the text that has not."""
        return Reading(self.sentence, self._rules).text if self._stage == TERMS_TRANSLATED else None

    def spelled(self, piece: str) -> str:
        """A piece as it is shown: a reserved symbol gives way to its span."""
        pairs = zip(self._masked.slots, self._masked.sentence.spans, strict=True)
        return next((span.text for slot, span in pairs if slot.token == piece), piece)

    def _lost(self, output: str, target: Habits) -> list[Range]:
        if self._stage == ALL_HELD:
            return []
        text, source = self.sentence.text, self._rules.source
        languages = source.language, target.language
        words = words_to_keep(text, source, target)
        # A term's translation may lack the digits and brackets that the term has.
        free = text
        for term in self._terms:
            free = free[: term.start] + "_" * (term.end - term.start) + free[term.end :]
        return [
            *lost_terms(self._terms, output, target.language),
            *numbers.lost_numbers(free, output, *languages, literal=source.is_learned),
            *(one for one in words if _lacks(output, one, free, target.language)),
            *checks.lost_pairs(free, output),
            *checks.lost_single_quotes(free, output),
        ]

    def check(self, output: str, attention: np.ndarray | None, target: Habits) -> Checked | None:
        """None if a span is missing, and there is no `attention` to place it by."""
        if not (restored := restore(self._masked, output, attention)):
            return None
        sentence, source, text = restored.sentence, self.sentence, restored.sentence.text
        for match in sorted(invented := inventions(sentence, source), key=lambda m: -m.start()):
            text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
        has_stray_mark = checks.has_stray_mark(source.text, text)
        if has_stray_mark and self.is_repair:
            text = checks.without_stray_marks(source.text, text)
        form = self._form if self._ending is None else self._form._replace(ending=self._ending)
        text = casing.imitate(clean(text) if text != sentence.text else text, form, target)
        text = numbers.localize(text, source.text, self._rules.source.language, target.language)
        return Checked(
            sentence.with_text(text),
            self._lost(text, target),
            restored.by_fallback or bool(invented),
            has_stray_mark,
        )

    def next(self, lost: list[Range], target: Habits) -> Self:
        """After no output has passed. `lost` is what the best one lacked."""
        rules, sentence = self._rules, self.sentence
        lacks_a_term = any(one in self._terms for one in lost)
        if self._stage == AS_WRITTEN and lacks_a_term and not rules.source.is_learned:
            return type(self)(sentence, rules, TERMS_TRANSLATED, self._ending)
        stage = ALL_HELD if self.is_repair else LOST_PARTS_HELD
        if stage == ALL_HELD:
            lost = [*lost, *self._lost("", target)]
        elif self._stage == TERMS_TRANSLATED:  # which the model lost without help
            lost = [*self._terms, *lost]
        lost = [
            quotes.held_as_in(target, sentence.text, one) if one.name == "quote" else one
            for one in lost
        ]
        held = without_empty_tags(sentence.hide(apart(lost)))
        return type(self)(held, rules, stage, self._ending)
