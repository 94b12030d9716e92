"""Finding what must not change. Every pattern is bounded, so that no line takes long."""

from collections.abc import Iterator, Sequence

import regex

from tfnmt.errors import TfnmtError
from tfnmt.text.markup import hide_markup
from tfnmt.text.numbers import puts_percent_first
from tfnmt.text.segments import (
    BREAK,
    CLOSE,
    ICON,
    MARK,
    MARKS,
    OPEN,
    SKIP_PLAIN_WORDS,
    WORD,
    Range,
    Segment,
)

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

_GLOBS = r"\*\.[\w*?.]{1,20}(?:[;, ]{1,2}\*\.[\w*?.]{1,20}){0,40}"
_MODIFIER = r"(?i:Ctrl|Control|Alt|AltGr|Shift|Cmd|Command|Option|Meta|Super|Win|Strg|Umschalt|Maj)"
_SHORTCUT = (
    rf"(?:{_MODIFIER}\ ?[+\-]\ ?){{1,4}}(?:(?:Page|Pg|Num|Arrow)\ ?[A-Z\d]\w*|\w{{1,12}}|\S)"
)
_KEY = (
    r"(?:F\d\d?|Space|Enter|Return|Esc|Escape|Tab|Del|Delete|Ins|Insert|Backspace|Back|Home|End"
    r"|Page\ ?Up|Page\ ?Down|PgUp|PgDn|Left|Right|Up|Down|[A-Z\d+\-])"
)

_VERBATIM = regex.compile(
    rf"""
      {SKIP_PLAIN_WORDS}
    | (?P<apart>
          \t(?:{_SHORTCUT}|{_KEY})$                                  # a menu's shortcut
        | \ ?\({_GLOBS}\)(?:\|{_GLOBS})?(?:\|+|;;)? | \|{_GLOBS}\|*   # a file filter
        | (?<=:):$)                                                  # before a block of reST
    | (?P<mark>\[\^?\d{{1,3}}(?:[,–\-]\ ?\d{{1,3}}){{0,9}}\](?<=[\p{{L}}\p{{P}}]\[[^\[]*)
        | \[\^\w{{1,20}}\])                                          # a footnote's mark
    | \b{_SHORTCUT} | {_GLOBS} | && | <{_KEY}>
    | (?P<element><(?P<kept>{"|".join(VERBATIM_ELEMENTS)}){_ATTRIBUTES}>
        [^\n{MARKS}]{{0,1000}}?</(?P=kept)>)
    | (?P<tag><(?P<closing>/)?(?P<name>[A-Za-z0-9][\w:.\-]{{0,40}}){_ATTRIBUTES}/?>)
    | (?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+\-]{{1,15}}://|www\.|mailto:)
        (?:{_IN_URL}|\({_IN_URL}{{0,200}}\))+{_NO_STOP}
    | (?<![\w.+\-])[\w.%+\-]{{1,64}}@[\w\-]{{1,63}}(?:\.[\w\-]{{1,63}}){{1,8}}
    | (?<![\w/<])(?:~|\.{{1,2}})?(?:/{_FOLDER})+/?{_NO_STOP}
    | (?<![\w\\])(?:[A-Za-z]:|\\|\.{{1,2}}(?<!\w\.+)|%{_NAME}%|{_FOLDER}(?!\\[nrt])|(?!\\[nrt]))
        (?:\\{_FOLDER})+\\?{_NO_STOP}
    | (?<![\w\\.]){_FOLDER}(?<!\.)(?:\\{_FOLDER})+\.[a-z]{{2,4}}\b
    | (?P<apart>(?:\\[nrt])+)
    | %\#@{_NAME}@ | %<{_NAME}>[\d.]{{0,5}}[a-z]? | %L?n\b
    | {PRINTF}(?![A-Za-z_])
    | %% | (?P<numbered>%L?\d{{1,2}}(?:%(?![\w({{%]))?)
    | \#[A-Z][A-Z\d_]{{0,79}}\# | \$t\([^()\n{MARKS}]{{1,200}}\)
    | (?<![\w:]):[\w\-:]{{1,40}}:`[^`\n{MARKS}]{{1,200}}` | ``[^`\n{MARKS}]{{1,200}}``
    | (?P<mark>(?<![\w:]):[a-z+\-][\w+\-]{{0,40}}:(?![\w:])) | (?<![^\s("']):[a-z]\w{{1,40}}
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

_IDENTIFIER = regex.compile(
    SKIP_PLAIN_WORDS
    + r"""
    | (?<![A-Za-z0-9_.\-/])(?:[\w\-]{1,80}/){0,20}
        [A-Za-z0-9_\-]{2,80}(?:\.[A-Za-z0-9_\-]{2,80}){0,8}
        \.[a-z][a-z0-9]{1,4}(?![A-Za-z0-9])(?:/[\w./\-]{0,200}[\w/])?        # report.pdf
    | (?<![\w\-])--[a-z][a-z\-]{1,40}                                        # --verbose
    | (?<![A-Za-z0-9])[A-Za-z0-9]{1,80}(?:_[A-Za-z0-9]{1,80})+               # snake_case
    """,
    regex.VERBOSE,
)
# What a program or a browser would act on. `10%ige` and `%50` are words.
_INVENTION = regex.compile(
    rf"(?<!\d){PRINTF}(?![A-Za-z]) | %[A-Z_]{{2,80}}"
    r"| [%$]?\{+[\w.:]{0,80}\}+ | \$\(\w{1,80}\)"
    rf"| </?[A-Za-z][\w:.\-]{{0,40}}{_ATTRIBUTES}/?> | [a-z]{{2,8}}://[^\s{MARKS}]*",
    regex.VERBOSE,
)
_NUMBERED = regex.compile(r"%\d\d?")
# Most sentences have none of these, and so no span.
_SIGN_OF_A_SPAN = regex.compile(
    r"""[^\p{L}\d ,.'’"!?;:()\-]|\.\p{L}|:[\w:+]|--|[lt]-|\d\.\d+\.\p{L}"""
)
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


def _verbatim(text: str, language: str) -> Iterator[Range]:
    matches = list(_VERBATIM.finditer(text))
    closed = {match["name"] for match in matches if match["closing"]}
    for match in matches:
        start, end = match.span()
        if match["name"] in closed and not match[0].endswith("/>"):
            yield Range(start, end, CLOSE if match["closing"] else OPEN, match["name"])
        elif match["emoji"] or match["mark"]:
            yield Range(start, end, ICON)
        elif match["apart"]:
            yield Range(start, end, BREAK)
        elif not (match["numbered"] and puts_percent_first(language)):
            yield Range(start, end, ordered=has_unnumbered(match[0]))


def hide_verbatim(
    segment: Segment, patterns: Sequence[regex.Pattern] = (), language: str = "en"
) -> Segment:
    """The user's `patterns`; then markup, addresses, paths, placeholders, shortcuts and emoji."""
    for pattern in patterns:
        matches = pattern.finditer(segment.text)
        segment = segment.hide(
            [Range(*m.span()) for m in matches if m[0] and not MARK.search(m[0])]
        )
    if not _SIGN_OF_A_SPAN.search(segment.text):
        return segment
    segment = hide_markup(segment)
    return segment.hide(list(_verbatim(segment.text, language)))


def identifiers_in(text: str) -> list[Range]:
    matches = _IDENTIFIER.finditer(text) if _SIGN_OF_A_SPAN.search(text) else ()
    return [Range(*match.span()) for match in matches]


def without_empty_tags(segment: Segment) -> Segment:
    """A pair of tags with no words between becomes one span."""
    if len(segment.spans) < 2:
        return segment
    offsets, wordless = segment.offsets(), list[Range]()
    for opening, closing in segment.pairs().items():
        start, end = offsets[opening], offsets[closing] + 1
        inside = Segment(segment.text[start:end])
        if not inside.has_words and (not wordless or start >= wordless[-1].end):
            is_empty = not inside.text.strip(f" {OPEN}{CLOSE}{ICON}")
            wordless.append(Range(start, end, ICON if is_empty else WORD))
    return segment.hide(wordless)


def merge(segment: Segment) -> Segment:
    """Neighbours become one span."""
    if len(segment.spans) < 2:
        return segment
    return segment.hide([Range(*match.span()) for match in _NEIGHBOURS.finditer(segment.text)])


def inventions(output: Segment, source: Segment) -> list[regex.Match]:
    """The placeholders, tags and addresses that a model wrote by itself."""
    if not _SIGN_OF_A_SPAN.search(output.text):
        return []
    found = list(_INVENTION.finditer(output.text))
    for pattern in (_DIRECTIVE, _NUMBERED):  # in a format string, any is one
        if any(pattern.search(span.text) for span in source.spans if "://" not in span.text):
            found += pattern.finditer(output.text)
    return [match for match in found if match[0] not in source.text]
