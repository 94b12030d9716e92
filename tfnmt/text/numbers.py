"""Numbers by their value, as each language writes them, and the units that go with them."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex
from babel import numbers, units

from tfnmt.languages import locale_of
from tfnmt.text.segments import Range

# By symbol, their names in CLDR.
_UNITS = {
    "%": "percent",
    "km/h": "kilometer-per-hour",
    "m/s": "meter-per-second",
    "mph": "mile-per-hour",
    "°C": "celsius",
    "°F": "fahrenheit",
    "kWh": "kilowatt-hour",
    "kW": "kilowatt",
    "GHz": "gigahertz",
    "MHz": "megahertz",
    "kHz": "kilohertz",
    "Hz": "hertz",
    "TB": "terabyte",
    "GB": "gigabyte",
    "MB": "megabyte",
    "kB": "kilobyte",
    "KB": "kilobyte",
    "km": "kilometer",
    "cm": "centimeter",
    "mm": "millimeter",
    "µm": "micrometer",
    "nm": "nanometer",
    "kg": "kilogram",
    "mg": "milligram",
    "µg": "microgram",
    "g": "gram",
    "ml": "milliliter",
    "ms": "millisecond",
}
_DIGITS = r"\d{1,40}(?:[.,'’]\d{1,40}|(?<=(?<!\d)\d{1,3})\s\d{3}(?!\d)){0,20}"
_WRITTEN = regex.compile(_DIGITS)
_NUMBER = regex.compile(
    rf"""(?P<before>(?<!\p{{L}})[A-Za-z]{{1,20}}|(?<![\w.,])[-−+]|[\p{{Sc}}%])?
    (?P<all>(?P<part>{_DIGITS})(?:[:/\-–](?P<part>{_DIGITS})){{0,8}})
    (?:\ ?(?P<unit>{"|".join(map(regex.escape, _UNITS))})(?!\w)|[A-Z]{{1,3}}\b)?""",
    regex.VERBOSE,
)
_AFTERNOON = regex.compile(r"(?i)(?: ?(?:-|to|and) ?[\d:.]{1,5})? ?[ap]\.? ?m\b")
_ORDINAL_OR_DECADE = regex.compile(r"(?:st|nd|rd|th|e|er|re|ème|'?s)\b")
_ROMAN = regex.compile(r"\b[IVX]{1,7}(?=(?:e|er|ème|-lea)?\b)")
_SMALL_ORDINAL = 12  # up to which it may become a word


class Style(NamedTuple):
    group: str
    decimal: str

    def value(self, written: str) -> Decimal | None:
        """None if it is no number in this style. Spaces and apostrophes may group in any."""
        group, decimal = regex.escape(self.group), regex.escape(self.decimal)
        whole = rf"\d+|(?!0)\d{{1,3}}(?:[{group}\s'’]\d{{2,3}})*[{group}\s'’]\d{{3}}"
        match = regex.fullmatch(rf"({whole})(?:{decimal}(\d+))?", written)
        return Decimal(regex.sub(r"\D", "", match[1]) + "." + (match[2] or "0")) if match else None

    def spelled_as(self, other: "Style", written: str) -> str:
        whole, point, fraction = written.partition(self.decimal)
        return regex.sub(r"\D", other.group, whole) + (point and other.decimal) + fraction


@lru_cache(maxsize=1024)
def style_of(language: str) -> Style:
    locale = locale_of(language)
    return Style(numbers.get_group_symbol(locale), numbers.get_decimal_symbol(locale))


@lru_cache(maxsize=1024)
def puts_percent_first(language: str) -> bool:
    """As Turkish does: there `%50` is no placeholder."""
    return numbers.format_percent(0.5, locale=locale_of(language)).startswith("%")


@lru_cache(maxsize=1024)
def _names_of(symbol: str, language: str) -> list[str]:
    """The symbol, the language's own, and the start of its name."""
    locale = locale_of(language)
    short, long = (
        units.format_unit(2, _UNITS[symbol], length, locale=locale).replace("2", "").strip()
        for length in ("short", "long")
    )
    return [_folded(name) for name in (symbol, short, long[:6])]


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _parts(written: str) -> list[Decimal]:
    return list(map(Decimal, regex.findall(r"\d+", written)))


def _for_the_reader(written: str, source: Style, target: Style, *, is_amount: bool = False) -> str:
    """`2.5` may be a version or a section, so it stays unless it `is_amount`."""
    value = source.value(written)
    if value is None or value == target.value(written):
        return written
    is_grouped = not written.partition(source.decimal)[0].isdecimal()
    if is_amount or is_grouped or target.value(written) is not None:
        return source.spelled_as(target, written)
    return written


def localize(
    output: str, source_text: str, source: str, target: str, *, is_amount: bool = False
) -> str:
    """Respell each number that was copied from the source, and would be read as another."""
    styles = style_of(source), style_of(target)
    copied = {one for one in _WRITTEN.findall(source_text) if not one.isdecimal()}
    if not copied or styles[0] == styles[1]:
        return output
    # Of `1.500` and `1,500` in one source, a right translation has both too.
    respelled = {one: _for_the_reader(one, *styles, is_amount=is_amount) for one in copied}
    wrong = copied - {new for old, new in respelled.items() if new != old}
    return _WRITTEN.sub(lambda m: respelled[m[0]] if m[0] in wrong else m[0], output)


def _offered(output: str, source: Style, target: Style) -> Counter[Decimal]:
    """Each value that a reader may find in it."""
    values = Counter[Decimal]()
    for written in _WRITTEN.findall(output):
        whole = target.value(written)
        readings = {source.value(written) if whole is None else whole}
        values.update(value for value in readings if value is not None)
        if not written.isdecimal():
            values.update(_parts(written))
    for roman in _ROMAN.findall(output):
        digits = [{"I": 1, "V": 5, "X": 10}[letter] for letter in roman]
        pairs = zip(digits, [*digits[1:], 0], strict=True)
        values[Decimal(sum(-one if one < later else one for one, later in pairs))] += 1
    return values


def _ways_to_write(written: str, match: regex.Match, style: Style) -> Iterator[list[Decimal]]:
    """The values that may stand for one part of a number."""
    value, parts, text = style.value(written), _parts(written), match.string
    if value is not None:
        yield [value]
    if value is None or regex.fullmatch(r"\d{1,2}[.,]\d\d|\d+(\s\d+)+", written):
        yield parts
    is_time = ":" in match["all"] or _AFTERNOON.match(text, match.end("all"))
    if is_time or regex.fullmatch(r"\d\d?[.,]\d\d", written):  # either clock, and no minutes if 0
        hour, minutes = parts[0], [part for part in parts[1:] if part]
        yield from ([(hour + shift) % 24, *minutes] for shift in (0, 12))
        if written == "00":
            yield []
    if value is not None and _ORDINAL_OR_DECADE.match(text, match.end("all")):
        yield from [[]] if value <= _SMALL_ORDINAL else [[value % 100], [value + 1900]]


def _span(match: regex.Match, styles: tuple[Style, Style]) -> Range:
    is_amount = bool(match["unit"] or regex.fullmatch(r"[\p{Sc}%]", match["before"] or ""))
    text = _WRITTEN.sub(lambda m: _for_the_reader(m[0], *styles, is_amount=is_amount), match[0])
    # Of the same kind, since a model reads a year otherwise than a count.
    digits = match["all"]
    example = "1" if digits == "1" else "1987" if regex.fullmatch(r"[12]\d{3}", digits) else "23"
    return Range(match.start(), match.end(), replacement=text, example=example)


def _matches(text: str) -> list[regex.Match]:
    return list(_NUMBER.finditer(text)) if _WRITTEN.search(text) else []  # far quicker


def numbers_in(text: str, source: str, target: str) -> list[Range]:
    """Each with its sign and unit, and as the target's reader needs it."""
    styles = style_of(source), style_of(target)
    return [_span(match, styles) for match in _matches(text)]


def lost_numbers(text: str, output: str, source: str, target: str, *, literal: bool) -> list[Range]:
    """Those of `numbers_in` whose value or unit `output` lacks.

    With `literal`, the signs and letters that touch a number count too, as in `A4` and `$5`.
    """
    matches = _matches(text)
    if not matches:
        return []
    styles, folded, lost = (style_of(source), style_of(target)), _folded(output), []
    offered = _offered(output, *styles)
    for match in matches:
        is_kept = not match["unit"] or any(
            name in folded for name in _names_of(match["unit"], target)
        )
        if literal and (match["before"] or (not match["unit"] and match.end() > match.end("all"))):
            is_kept &= _folded(match[0]) in folded
        if match["before"] in ("-", "−"):
            is_kept &= bool(regex.search(r"[-−–] ?\d|minus|moins", folded))
        for written in match.captures("part"):
            ways = map(Counter, _ways_to_write(written, match, styles[0]))
            way = next((way for way in ways if way <= offered), None)
            offered -= way or Counter()
            is_kept &= way is not None
        if not is_kept:
            lost.append(_span(match, styles))
    return lost
