"""A segment as the sentences that a model reads, and all that lies between them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import regex

from tfnmt.languages import is_unspaced
from tfnmt.text import numbers, quotes, sentences, wrapping
from tfnmt.text.cleaning import without_invisibles
from tfnmt.text.habits import Habits
from tfnmt.text.readings import Reading, Rules, apart, hide_unreadable, words_to_keep
from tfnmt.text.segments import LETTER, MARKS, Range, Segment
from tfnmt.text.spans import hide_verbatim, merge

# But not at the end of a Windows path.
_ESCAPED_QUOTE = regex.compile(r"""\\(?<!\\\\|[A-Z]:[^\s"]{1,260})(['"])""")
_FIXED_SPACE, _MOST_FIXED = regex.compile(r"(?<!\w)(\w{1,40}|\W)\xa0(\w{1,40}|\S)"), 100
# Words in brackets or quotes, which are no whole sentence.
_ASIDE = regex.compile(
    rf"""(?<!\S)(?:\((?P<words>[^()\n{MARKS}]{{1,200}})\)|["“„](?P<words>[^"“”„\n{MARKS}]{{1,200}})["”“])"""
    r"(?<![.!?].)(?!\w)"
)
_ANY_TARGET = Habits(language="und", characters=" ")  # for which only Latin names stay


def hide_all(sentence: Segment, rules: Rules, target: Habits | None = None) -> Segment:
    """With every span that a repair may hold, but for brackets and terms."""
    sentence, source = hide_unreadable(sentence, rules), rules.source
    amounts = numbers.numbers_in(sentence.text, source.language, source.language)
    words = words_to_keep(sentence.text, source, target or source)
    return merge(sentence.hide(apart(amounts + words)))


def _with_fixed_spaces(translation: Segment, source: str) -> Segment:
    """A no-break space comes back between the same two words, and after the same number."""
    text = translation.text
    pairs = set(
        _FIXED_SPACE.findall(source, overlapped=True)[:_MOST_FIXED] if "\xa0" in source else ()
    )
    for before, after in pairs:
        following = r"\p{L}" if before.isdecimal() else regex.escape(after)
        text = regex.sub(rf"(?<=(?<!\w){regex.escape(before)}) (?={following})", "\xa0", text)
    return translation.with_text(text)


class _Lines:
    """Text that is not wrapped, or one paragraph that was."""

    def __init__(self, segment: Segment, rules: Rules, to_cut: Mapping[str, int]) -> None:
        self.readings: list[Reading] = []
        self._rules, self._gaps = rules, [[segment._replace(text="", spans=())]]
        self._has_quotes = quotes.any_in(segment.text)
        for part in sentences.split(segment, rules.source):
            before, inner, after = sentences.peel(part, brackets=rules.source.is_learned)
            self._gaps[-1].append(before)
            self._add(inner, to_cut)
            self._gaps[-1].append(after)

    def _add(self, sentence: Segment, to_cut: Mapping[str, int], ending: str | None = None) -> None:
        terms = list(self._rules.glossary.find(sentence.text))
        held = hide_unreadable(sentence.hide(terms), self._rules)
        if not held.has_words:
            self._gaps[-1].append(sentence.hide(terms))
            return
        if self._rules.reserved and not self._rules.source.copies:
            held = hide_all(held, self._rules, _ANY_TARGET)
        elif terms and not self._rules.hold_terms:
            held = hide_unreadable(sentence, self._rules)
        reading = Reading(held, self._rules, ending=ending)
        if reading.text not in to_cut:
            self.readings.append(reading)
            self._gaps.append([])
            return
        clauses = sentences.clauses(sentence, to_cut[reading.text])
        for clause in clauses:
            before, inner = clause.cut([len(clause.text) - len(clause.text.lstrip())])
            self._gaps[-1].append(before)
            self._add(
                inner,
                {},
                None if clause is clauses[-1] else regex.search("[,;:]?$", inner.text)[0],
            )

    def joined(self, translations: Iterator[Segment], target: Habits) -> Segment:
        parts, source = [], self._rules.source.language
        for index, own in enumerate(self._gaps):
            gap = Segment.join([self._gaps[0][0], *own])
            gap = gap.with_text(numbers.localize(gap.text, gap.text, source, target.language))
            if self._has_quotes and self.readings:
                gap = gap.with_text(quotes.as_in(target, gap.text))
            if 0 < index < len(self.readings) and not gap.text.strip(" "):
                gap = gap.with_text("" if is_unspaced(target.language) else gap.text or " ")
            parts += [gap, *islice(translations, index < len(self.readings))]
        return Segment.join(parts)


class Passage:
    """A reading whose text is in `to_cut` is cut into clauses of at most so many bytes."""

    def __init__(
        self, segment: Segment, rules: Rules, to_cut: Mapping[str, int] | None = None
    ) -> None:
        self._segment, self._rules, self._to_cut = segment, rules, dict(to_cut or {})
        self._escaped = "".join(set(_ESCAPED_QUOTE.findall(segment.text)))
        plain = segment.with_text(_ESCAPED_QUOTE.sub(r"\1", segment.text))
        paragraphs = list(wrapping.wrapped_paragraphs(plain.text))
        self._asides: dict[str, _Lines] = {}
        self._parts: list[tuple[_Lines, wrapping.Paragraph | None]] = []
        for index, part in enumerate(plain.cut(point for one in paragraphs for point in one[:2])):
            paragraph = paragraphs[index // 2] if index % 2 else None
            part = wrapping.unwrap(part) if paragraph else part
            part = hide_verbatim(part, rules.patterns, rules.source.language)
            if part.has_words:
                part = part.with_text(without_invisibles(part.text))
            self._parts.append((_Lines(self._without_asides(part), rules, self._to_cut), paragraph))
        every = [*self._asides.values(), *(lines for lines, _ in self._parts)]
        self.readings = [reading for lines in every for reading in lines.readings]

    def _without_asides(self, text: Segment) -> Segment:
        """A model that has met no brackets and quotes translates what is in them apart."""
        matches = () if self._rules.source.pairs else _ASIDE.finditer(text.text)
        ranges = [Range(*match.span()) for match in matches if LETTER.search(match["words"])]
        for aside in text.cut(point for one in ranges for point in one[:2])[1::2]:
            self._asides[aside.render()] = _Lines(aside, self._rules, self._to_cut)
        return text.hide(ranges)

    def with_cuts(self, to_cut: Mapping[str, int]) -> "Passage":
        own = {one.text: to_cut[one.text] for one in self.readings if one.text in to_cut}
        return Passage(self._segment, self._rules, self._to_cut | own) if own else self

    def joined(self, translations: Sequence[Segment], target: Habits) -> Segment:
        """The whole translation, from one for each of `readings`."""
        remaining, parts = iter(translations), []
        asides = {
            text: one.joined(remaining, target).render() for text, one in self._asides.items()
        }
        for lines, paragraph in self._parts:
            part = lines.joined(remaining, target)
            for given, written in asides.items():
                spans = (
                    span._replace(text=span.text.replace(given, written)) for span in part.spans
                )
                part = part._replace(spans=tuple(spans))
            parts.append(wrapping.wrap(part, paragraph) if paragraph else part)
        whole = _with_fixed_spaces(Segment.join(parts), self._segment.text)
        if not self._escaped:
            return whole
        return whole.with_text(regex.sub(f"[{self._escaped}]", r"\\\g<0>", whole.text))
