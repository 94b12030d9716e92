"""Finding what must not change. Every pattern is bounded, so that no line takes long."""

from collections.abc import Iterator, Sequence

import regex

from tfnmt.errors import TfnmtError
from tfnmt.text.segments import CLOSE, ICON, MARK, MARKS, OPEN, WORD, Range, Segment

# Elements whose content is no prose.
VERBATIM_ELEMENTS = (
    "code",
    "samp",
    "var",
    "tt",
    "pre",
    "script",
    "style",
    "textarea",
    "svg",
    "math",
)

PRINTF = r"""
    %(?:\d+\$|\([\w.]{1,80}\))? [-+\#0']{0,5}
    (?:\d{1,4}|\*(?:\d+\$)?)? (?:\.(?:\d{1,4}|\*(?:\d+\$)?))?
    (?:(?:hh|ll|[hlLzjtq])?[diouxXeEfFgGaAcspr@] | <PRI\w{1,12}>)"""

_IN_URL = rf"""[^\s<>"`()\p{{Hiragana}}\u3000-\u303f\uff00-\uff65\p{{ExtPict}}{MARKS}]"""
_NO_STOP = r"""(?<![.,;:!?'’”»\]}*])"""  # the sentence's punctuation is no part of an address
_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,79}"
_FOLDER = r"[\w.~@+\-]{1,255}"
_BRACED = rf"[^{{}}\n{MARKS}]{{0,200}}+"
_ATTRIBUTES = rf"(?:\s[^<>{MARKS}]{{0,2000}})?"

_VERBATIM = regex.compile(
    rf"""
      (?P<element><(?P<kept>{"|".join(VERBATIM_ELEMENTS)}){_ATTRIBUTES}>
        [^\n{MARKS}]{{0,1000}}?</(?P=kept)>)
    | (?P<tag><(?P<closing>/)?(?P<name>[A-Za-z0-9][\w:.\-]{{0,40}}){_ATTRIBUTES}/?>)
    | (?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+\-]{{1,15}}://|www\.|mailto:)
        (?:{_IN_URL}|\({_IN_URL}{{0,200}}\))+{_NO_STOP}
    | (?<![\w.+\-])[\w.%+\-]{{1,64}}@[\w\-]{{1,63}}(?:\.[\w\-]{{1,63}}){{1,8}}
    | (?<![\w/<])(?:~|\.{{1,2}})?(?:/{_FOLDER})+/?{_NO_STOP}
    | (?<![\w\\])(?:[A-Za-z]:|\\|\.{{1,2}}|%{_NAME}%|{_FOLDER})?(?:\\{_FOLDER})+\\?{_NO_STOP}
    | {PRINTF}(?![A-Za-z_])
    | %% | %L?\d{{1,2}}(?:%(?![\w({{%]))?
    | (?<!\d)%{_NAME}(?:%(?![\w({{%]))?
    | [%$\#]?\{{{_BRACED}(?:\{{{_BRACED}(?:\{{{_BRACED}\}}{_BRACED}){{0,20}}\}}{_BRACED}){{0,20}}\}}
    | \$\([\w.]{{1,80}}\) | \${_NAME}(?:\$(?![\w({{]))?
    | `[^`\n{MARKS}]{{1,200}}`
    | &(?!apos;|quot;)(?:[a-zA-Z]{{2,10}}|\#\d{{1,7}}|\#x[0-9a-fA-F]{{1,6}});
    | (?<![\w&])[@\#]\p{{L}}\w{{0,99}}(?:@[\w\-]{{1,63}}(?:\.[\w\-]{{1,63}}){{1,8}})?
    | (?P<emoji>(?=[\p{{ExtPict}}\p{{Regional_Indicator}}]|[\d\#*]\ufe0f?\u20e3)\X)
    """,
    regex.VERBOSE,
)
_DIRECTIVE = regex.compile(PRINTF, regex.VERBOSE)
TAG = regex.compile(r"<(/?[A-Za-z][\w:.\-]{0,40})(?:\s[^<>]{0,2000})?/?>")
PLACEHOLDER = regex.compile(
    rf"{PRINTF}(?![A-Za-z]) | %\d | %[A-Z_]{{2,80}}"
    r"| [%$]?\{+[\w.:]{0,80}\}+ | \$\(\w{1,80}\)",
    regex.VERBOSE,
)
_NAMED = regex.compile(r"%(\d+\$|\(|[A-Z]{2})")  # or numbered
_UNNUMBERED_BRACES = regex.compile(r"\{([:!][^{}]{0,40})?\}")

_FIGURES = regex.compile(
    r"""
      (?<![A-Za-z0-9_.\-/])(?:[\w\-]{1,80}/){0,20}[A-Za-z0-9_\-]{2,80}(?:\.[A-Za-z0-9_\-]{2,80}){0,8}
        \.[a-z][a-z0-9]{1,4}(?![A-Za-z0-9])(?:/[\w./\-]{0,200}[\w/])?        # report.pdf
    | (?<![\w\-])--[a-z][a-z\-]{1,40}                                        # --verbose
    | (?<![A-Za-z0-9])[A-Za-z0-9]{1,80}(?:_[A-Za-z0-9]{1,80})+               # snake_case
    | (?<![\p{Latin}\d])(?:[A-Za-z]{1,20}\d|\d{1,40}[A-Z])[A-Za-z\d]{0,200}  # A4, 3D
    | (?:(?<![\w.,])[-−+])?\d+(?:[.,:/'’\-–\xa0\u202f]\d+)*
        (?:\ ?[%‰] | (?!(?:st|nd|rd|th|e|er|re|s)\b)[a-z]{1,3}\b)?           # 1,000.5; 12%; 10km
    | [\p{Sc}\p{Sm}\p{So}\p{No}\p{Co}]+
    """,
    regex.VERBOSE,
)
# Most sentences have none of these, and so no span.
_SIGN_OF_A_SPAN = regex.compile(r"""[^\p{L} ,.'’"!?;:()\-]|[.:]\w|--""")
_NEIGHBOURS = regex.compile(rf"{WORD}(?:[ \-.:/]?{WORD})+")


def compile_patterns(patterns: Sequence[str]) -> list[regex.Pattern]:
    """A user's own regular expressions."""
    compiled = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        try:
            compiled.append(regex.compile(pattern))
        except regex.error as error:
            raise TfnmtError(f"{pattern!r} is not a regular expression: {error}.") from None
    return compiled


def without_tags(text: str) -> str:
    """`<none>` is no tag in a text that closes nothing."""
    return TAG.sub("", text) if "</" in text or "/>" in text else text


def has_unnumbered(text: str) -> bool:
    """Whether it holds a placeholder, such as `%s` or `{}`, that is filled by its position."""
    directives = (match.start() for match in _DIRECTIVE.finditer(text))
    return bool(_UNNUMBERED_BRACES.search(text)) or any(
        not _NAMED.match(text, d) for d in directives
    )


def _verbatim(text: str) -> Iterator[Range]:
    matches = list(_VERBATIM.finditer(text))
    closed = {match["name"] for match in matches if match["closing"]}
    for match in matches:
        start, end = match.span()
        if match["name"] in closed and not match[0].endswith("/>"):
            yield Range(start, end, CLOSE if match["closing"] else OPEN, match["name"])
        elif match["emoji"]:
            yield Range(start, end, ICON)
        else:
            yield Range(start, end, ordered=has_unnumbered(match[0]))


def hide_verbatim(segment: Segment, patterns: Sequence[regex.Pattern] = ()) -> Segment:
    """The user's `patterns`; then tags, addresses, paths, placeholders and emoji."""
    for pattern in patterns:
        matches = pattern.finditer(segment.text)
        segment = segment.hide(
            [Range(*m.span()) for m in matches if m[0] and not MARK.search(m[0])]
        )
    if not _SIGN_OF_A_SPAN.search(segment.text):
        return segment
    return segment.hide(list(_verbatim(segment.text)))


def hide_figures(segment: Segment) -> Segment:
    """Numbers, dates, identifiers, and signs such as € and →."""
    if not _SIGN_OF_A_SPAN.search(segment.text):
        return segment
    return segment.hide([Range(*match.span()) for match in _FIGURES.finditer(segment.text)])


def merge(segment: Segment) -> Segment:
    """Fewer spans: neighbours become one, and so does a pair of tags with no words between."""
    if len(segment.spans) < 2:
        return segment
    offsets, wordless = segment.offsets(), list[Range]()
    for opening, closing in segment.pairs().items():
        start, end = offsets[opening], offsets[closing] + 1
        inside = Segment(segment.text[start:end])
        if not inside.has_words and (not wordless or start >= wordless[-1].end):
            wordless.append(Range(start, end, WORD if WORD in inside.text else ICON))
    segment = segment.hide(wordless)
    return segment.hide([Range(*match.span()) for match in _NEIGHBOURS.finditer(segment.text)])


def without_inventions(output: Segment) -> Segment:
    """Drop any tag, address or placeholder that a model wrote itself, and repeats of numbers."""
    if not _SIGN_OF_A_SPAN.search(output.text):
        return output
    texts = {span.text for span in output.spans}
    text = _FIGURES.sub(lambda match: " " if match[0] in texts else match[0], output.text)
    return output.with_text(_DIRECTIVE.sub(" ", _VERBATIM.sub(" ", text)))
