"""A segment on its way to a model and back: sentences, spans and casing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from tfnmt.languages import is_unspaced
from tfnmt.text import casing, sentences
from tfnmt.text.cleaning import clean, without_invisibles
from tfnmt.text.glossary import Glossary
from tfnmt.text.habits import Habits
from tfnmt.text.masking import mask
from tfnmt.text.names import hide_names
from tfnmt.text.restoring import Restored, restore
from tfnmt.text.segments import Segment
from tfnmt.text.spans import hide_figures, hide_verbatim, merge

NO_GLOSSARY = Glossary({})


class Rules(NamedTuple):
    """What is needed to prepare text for one direction of one model."""

    source: Habits
    reserved: bool  # the model has symbols for spans
    writable: frozenset[str] = frozenset()  # the characters that the target is written in
    patterns: Sequence[regex.Pattern] = ()
    glossary: Glossary = NO_GLOSSARY


def hide_spans(sentence: Segment, rules: Rules) -> Segment:
    """Those that are found within a sentence. The others have to be found before splitting."""
    sentence = hide_figures(sentence)
    sentence = sentence.with_text(clean(sentence.text))
    return merge(hide_names(sentence, rules.source, rules.writable))


class Sentence:
    """`text` is what the model reads, and `owed` the symbols that it must write."""

    def __init__(self, sentence: Segment, rules: Rules) -> None:
        text, self._form = casing.normalize(sentence.text, rules.source)
        self._masked = mask(
            sentence.with_text(text), reserved=rules.reserved, tags=rules.source.tags
        )
        self.text, self.owed = self._masked.text, self._masked.owed
        self.needs_attention = bool(sentence.spans)

    def spelled(self, piece: str) -> str:
        """A piece as it is shown: a reserved symbol gives way to its span."""
        pairs = zip(self._masked.slots, self._masked.sentence.spans, strict=True)
        return next((span.text for slot, span in pairs if slot.token == piece), piece)

    def restore(self, output: str, attention: np.ndarray | None, target: Habits) -> Restored:
        sentence, by_fallback = restore(self._masked, output, attention)
        text = casing.imitate(sentence.text, self._form, target)
        return Restored(sentence.with_text(text), by_fallback)


class Passage:
    """A segment as `sentences` to translate, and all that lies between them."""

    def __init__(self, segment: Segment, rules: Rules) -> None:
        self.sentences: list[Sentence] = []
        self._gaps: list[list[Segment]] = [[]]  # before each sentence, and after the last
        self._as_it_came = segment = hide_verbatim(segment, rules.patterns)
        segment = rules.glossary.hide(segment.with_text(without_invisibles(segment.text)))
        self._has_terms = len(segment.spans) > len(self._as_it_came.spans)
        for part in sentences.split(segment, rules.source):
            before, inner, after = sentences.peel(part)
            hidden = hide_spans(inner, rules)
            if hidden.has_words:
                self._gaps[-1].append(before)
                self.sentences.append(Sentence(hidden, rules))
                self._gaps.append([after])
            else:
                self._gaps[-1].append(part)

    def joined(self, translations: Sequence[Segment], target: str) -> Segment:
        """The whole translation, from one for each of `sentences`."""
        if not (translations or self._has_terms):
            return self._as_it_came
        parts = []
        for index, translation in enumerate(translations):
            gap = Segment.join(self._gaps[index])
            if index and not gap.text.strip(" "):
                gap = gap.with_text("" if is_unspaced(target) else gap.text or " ")
            parts += [gap, translation]
        return Segment.join(parts + self._gaps[-1])
