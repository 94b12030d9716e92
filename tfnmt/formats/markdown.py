"""Markdown. markdown-it-py finds the paragraphs and headings, and all else stays byte for byte."""

import re
from collections.abc import Container, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from tfnmt.formats.base import File, Format, Note, Opening, Template, decoded
from tfnmt.text.segments import ICON, Range, Segment
from tfnmt.text.spans import hide_verbatim
from tfnmt.text.wrapping import Paragraph, wrap

_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*[\r\n].*?[\r\n](\1|\.\.\.)[ \t]*([\r\n]|\Z)")
_SYNTAX = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`{1,4})(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`))|\\[!-/:-@\[-`{-~]"
    r"|<[a-z]{2,10}:[^\s<>]{1,2000}>|<[^\s<>@]{1,64}@[^\s<>]{1,255}>|(?P<aside><!--.{0,2000}?-->|\[![A-Z]+\]|^:::+\w*)"
    r"|(?<!\])\[(?P<label>[^\[\]]{1,200})\](?:\[\])?(?![(\[])"
)
_STARTS_A_BLOCK = re.compile(r"^(\d+)([.)] )|^([-+#>=] )")


class _Lines(NamedTuple):
    """Of a paragraph, up to a hard break."""

    start: int
    end: int
    text: str
    line_break: str  # with the margin of the second line; empty if there is none
    width: int


def _escape(marks: str, text: str) -> str:
    return re.sub(f"[{re.escape(marks)}]", r"\\\g<0>", text) if marks else text


def _segment(text: str, labels: Container[str]) -> Segment:
    """A mark that the translation has and the source has not is escaped, so it stays text."""
    segment = Segment.of([text])
    spans = [
        Range(match.start(), match.end(), ICON) if match["aside"] else Range(*match.span())
        for match in _SYNTAX.finditer(segment.text)
        if not match["label"] or " ".join(match["label"].upper().split()) in labels
    ]
    segment = hide_verbatim(segment.hide(spans))
    return segment._replace(
        escape=partial(_escape, "".join(m for m in "*_[]<`" if m not in segment.text))
    )


def _runs(text: str, starts: list[int], first: int, content: str) -> Iterator[_Lines]:
    """`content` is a paragraph's without its margins, and `starts` are the lines' offsets."""
    own: list[tuple[int, str]] = []
    lines = content.split("\n")
    for number, line in enumerate(lines, first):
        is_broken = number < first + len(lines) - 1 and line.endswith(("  ", "\\"))
        words = (line[:-1] if is_broken else line).strip()
        if (start := text.find(words, starts[number], starts[number + 1])) >= 0:
            own.append((start, words))
        if own and (is_broken or start < 0 or number == first + len(lines) - 1):
            ends = [start + len(words) for start, words in own]
            line_break = text[ends[0] : own[1][0]] if own[1:] else ""
            width = max((len(words) for _, words in own if "://" not in words), default=80)
            yield _Lines(
                own[0][0], ends[-1], " ".join(words for _, words in own), line_break, width
            )
            own = []


class Markdown(Template):
    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt

        front = _FRONT_MATTER.match(text)
        body = re.sub(r"[^\r\n]", "", front[0]) + text[front.end() :] if front else text
        starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text)), len(text)]
        found: dict[str, dict[str, object]] = {}
        tokens = MarkdownIt("commonmark").enable("table").parse(body, found)
        self._lines, self._originals = list[_Lines](), list[str]()
        parts, done = list[str | Segment](), 0
        for opening, token in pairwise(tokens):
            if opening.type not in ("paragraph_open", "heading_open") or not token.map:
                continue
            for lines in _runs(text, starts, token.map[0], token.content):
                parts += [
                    text[done : lines.start],
                    _segment(lines.text, found.get("references", {})),
                ]
                self._lines.append(lines)
                self._originals.append(text[lines.start : lines.end])
                done = lines.end
        super().__init__([*parts, text[done:]])

    def written(self, index: int, translation: Segment, note: Note) -> str:
        lines, comment = self._lines[index], f" <!-- {note.warning} -->" * bool(note.flags)
        if translation.render() == self.segments[index].render():
            return self._originals[index] + comment
        if lines.line_break:
            margin = len(lines.line_break.lstrip(" \r\n"))
            translation = wrap(
                translation, Paragraph(0, 0, max(lines.width, 60) + margin, lines.line_break)
            )
        text = translation.render()
        if not _STARTS_A_BLOCK.match(lines.text):
            text = _STARTS_A_BLOCK.sub(r"\1\\\2\3", text)
        return text + comment


def _open(given: Opening) -> File:
    text, encoding = decoded(given.content, given.name, given.source)
    return File(given.name, Markdown(text), encoding)


MARKDOWN = Format("markdown", (".md", ".markdown"), open=_open)
