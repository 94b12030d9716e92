"""Format strings: which of their characters are directives, and which must be written twice."""

import re
from collections.abc import Sequence

import regex

from tfnmt.text.segments import Range, Segment
from tfnmt.text.spans import PRINTF, hide_verbatim

# gettext's flags. Those of Qt, KDE and the shell have no character to double.
_PERCENT_FLAG = re.compile(
    r"(?!no-|.*brace|qt|kde|java-format|csharp|rust|c\+\+|sh-|lisp|scheme)[\w-]+-format"
)
_BRACE_FLAG = re.compile(r"(?!no-)([\w-]+-brace|csharp|rust|c\+\+)-format")
_TILDE_FLAG = re.compile(r"(lisp|scheme)-format")
_PERCENT = regex.compile(
    rf"""
      (?P<named>%% | %\{{[^{{}}]{{1,80}}\}}
        | %<\w{{1,80}}>(?<!<PRI\w+>)[-+\ \#\d.]{{0,8}}[a-zA-Z]  # Ruby
        | %\d{{1,2}}%(?![a-zA-Z%]) | %\d{{1,2}}:[-\d.*]{{0,8}}[a-zA-Z]     # Boost, Pascal
        | %\([^()]{{0,80}}\)[-+\ \#\d.]{{0,8}}[a-zA-Z]                    # Python
        | %[-+\ \#]{{0,4}}\[\d{{1,2}}\][\d.*]{{0,8}}[a-zA-Z])              # Go
    | {PRINTF} | %[-+\ \#,(<\d.$]{{0,8}}(?:[tT](?=[a-zA-Z]\b))?[a-zA-Z]
    """,
    regex.VERBOSE,
)
_TILDE = regex.compile(r"(?P<named>~[~%&])|~[\d,'#vV@:]{0,12}\S")
_JAVA_QUOTED = re.compile(r"'[{}][^']{0,80}'")


def _with_directives(text: str, pattern: regex.Pattern, sign: str) -> Segment:
    segment = Segment.of([text])
    directives = [
        Range(m.start(), m.end(), ordered=not (m["named"] or re.match(r"%\d+\$", m[0])))
        for m in pattern.finditer(segment.text)
    ]
    return segment.hide(directives)._replace(escape=lambda text: text.replace(sign, sign * 2))


def printf_string(text: str) -> Segment:
    """In it, `% d` and `%sth` are directives too."""
    return _with_directives(text, _PERCENT, "%")


def java_message(text: str) -> Segment:
    """For `MessageFormat`, which drops an apostrophe that stands alone."""
    segment = Segment.of([text])
    segment = hide_verbatim(
        segment.hide([Range(*m.span()) for m in _JAVA_QUOTED.finditer(segment.text)])
    )
    return Segment(
        segment.text.replace("''", "'"),
        segment.spans,
        lambda text: re.sub("[{}]", r"'\g<0>'", text.replace("'", "''")),
    )


def _brace_string(text: str) -> Segment:
    segment = Segment.of([text])
    segment = hide_verbatim(
        segment.hide([Range(*m.span()) for m in re.finditer(r"\{\{|\}\}", segment.text)])
    )
    return segment._replace(escape=lambda text: text.replace("{", "{{").replace("}", "}}"))


def flagged_string(text: str, flags: Sequence[str]) -> Segment:
    """As the flags of a gettext entry say."""
    if any(map(_PERCENT_FLAG.fullmatch, flags)):
        return printf_string(text)
    if any(map(_TILDE_FLAG.fullmatch, flags)):
        return _with_directives(text, _TILDE, "~")
    if "java-format" in flags:
        return java_message(text)
    return _brace_string(text) if any(map(_BRACE_FLAG.fullmatch, flags)) else Segment.of([text])


def counting(segment: Segment, number: str) -> Segment:
    """A model reads `number` for the count of a plural form, and so knows which form it is."""
    segment = hide_verbatim(segment)
    counts = [
        span for span in segment.spans if re.fullmatch(r"%\S*[diu]|\{\{ ?count ?\}\}", span.text)
    ]
    spans = (span._replace(example=number) if [span] == counts else span for span in segment.spans)
    return segment._replace(spans=tuple(spans))
