"""Markup in plain text whose words are to be translated. Its two ends become a pair of tags."""

import regex

from tfnmt.text.segments import CLOSE, OPEN, SKIP_PLAIN_WORDS, Range, Segment

_TEXT = r"[^\s*_~][^\n]{0,500}?(?<!\s)"
_WORDS = r"\p{Lu}\p{Ll}+(?:\ \p{L}+){0,5}"
_PAIRED = regex.compile(
    rf"""
      {SKIP_PLAIN_WORDS}
    | (?P<open>(?::[\w\-:]{{1,40}}:)?`)[^`<>\n]{{1,200}}?        # a link of reST
        (?P<close>\ <[^`<>\n]{{1,500}}>`_{{0,2}})
    | `{{1,3}}[^`\n]{{1,200}}`{{1,3}}(*SKIP)(*FAIL) | \w+://[^\s()]*(*SKIP)(*FAIL)
    | (?P<open>!?\[)(?:[^\[\]\n]|\[[^\[\]\n]{{0,200}}\]){{1,500}}
        (?P<close>\](?:\((?:[^()\n]|\([^()\n]{{0,200}}\)){{0,2000}}\)|\[\p{{L}}[\w\ \-]{{0,80}}\]))
    | (?<![\w*])(?P<open>\*\*\*?|\*(?!\.)|~~)(?P<text>{_TEXT})(?P<close>(?P=open))(?![\w*])
    | (?<!\w)(?P<open>_|__(?=\w+\s))(?P<text>{_TEXT})(?P<close>(?P=open))(?!\w)
    | (?P<open>\x1b\[(?!0?m)[\d;]{{1,20}}m)[^\x1b\n]{{0,500}}(?P<close>\x1b\[0?m)
    | (?P<open><)(?P<label>{_WORDS}|(?<=^<)\p{{Ll}}{{4,}}(?:\ \p{{L}}+){{0,5}}(?=>$))
        (?P<close>>)                                             # <All>
    """,
    regex.VERBOSE,
)
_COLOUR = regex.compile(r"(?:\x1b\[[\d;]{0,20}[A-Za-z])+")
_NO_LABELS = "Enter Return Esc Escape Tab Space Del Delete Ctrl Alt Shift Home End"
_NO_LABELS += " html head body span table form input script style title code"
_DEEPEST = 3


def _ends(text: str) -> list[Range]:
    ranges = []
    for match in _PAIRED.finditer(text):
        label = match["label"]
        if label and (label in _NO_LABELS.split() or f"</{label.split()[0]}" in text):
            continue
        name = "colour" if match["open"][0] == "\x1b" else match["open"]
        for group, mark in (("open", OPEN), ("close", CLOSE)):
            ranges.append(Range(match.start(group), match.end(group), mark, name))
    return ranges


def hide_markup(segment: Segment) -> Segment:
    """Inline Markdown and reST, terminal colours, and labels in angle brackets."""
    for _ in range(_DEEPEST):
        if not (ends := _ends(segment.text)):
            break
        segment = segment.hide(ends)
    return segment.hide(
        [Range(m.start(), m.end(), OPEN, "alone") for m in _COLOUR.finditer(segment.text)]
    )
