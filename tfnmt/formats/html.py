"""HTML pages and fragments. All but the text stays byte for byte, so nothing builds a tree.

Python's `html.parser` is not used, since its time is quadratic in tags that never close.
"""

import html
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import regex

from tfnmt.formats.base import File, Format, Template, decoded
from tfnmt.text.segments import CLOSE, ICON, OPEN, Segment, Span
from tfnmt.text.spans import VERBATIM_ELEMENTS, has_unnumbered, hide_verbatim

_INLINE = set(
    """a abbr acronym b bdi bdo big cite code data del dfn em font i img input ins kbd label mark
    math q ruby s samp small span strike strong sub sup svg time tt u var wbr""".split()  # noqa: SIM905
)
_VOID = set("area base br col embed hr img input link meta source track wbr".split())  # noqa: SIM905
_ENDED_BY_THE_NEXT = {"p", "li", "dt", "dd", "td", "th", "tr", "option"}
_LONGEST_LINK = 12  # tokens

_MARKUP = regex.compile(
    r"""
      <!--.*?(?:-->|\Z) | <!\[CDATA\[.*?(?:\]\]>|\Z) | <[!?][^>]*+>?
    | <(?P<name>script|style|textarea)(?=[\s>])(?P<whole>.*?(?:</(?P=name)\s*>|\Z))
    | <(?P<closing>/)?(?P<name>[a-z][^\s/<>]*+)(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+>
    """,
    regex.VERBOSE | regex.DOTALL | regex.IGNORECASE,
)
_ATTRIBUTE = regex.compile(r"""([^\s=/<>"']++)\s*+=\s*+(?|"([^"]*+)"|'([^']*+)'|([^\s>]++))""")
_BLANKS = " \t\n\r\f"
_SPACES = regex.compile(f"[{_BLANKS}]+")

_escape = partial(html.escape, quote=False)


class _Token(NamedTuple):
    source: str
    name: str | None = None  # None for text; empty for a comment and the like
    mark: str = ICON  # or OPEN, or CLOSE; empty for a whole element

    @property
    def is_inline(self) -> bool:
        return not self.name or self.name in _INLINE or "-" in self.name


def _tokens(page: str) -> Iterator[_Token]:
    done = 0
    for match in _MARKUP.finditer(page):
        if match.start() > done:
            yield _Token(page[done : match.start()])
        name = (match["name"] or "").lower()
        single = not name or match["whole"] or name in _VOID or match[0].endswith("/>")
        yield _Token(match[0], name, ICON if single else CLOSE if match["closing"] else OPEN)
        done = match.end()
    if done < len(page):
        yield _Token(page[done:])


def _is_left_alone(token: _Token) -> bool:
    attributes = {name.lower(): value for name, value in _ATTRIBUTE.findall(token.source)}
    return (
        token.name in VERBATIM_ELEMENTS
        or attributes.get("translate", "").lower() == "no"
        or "notranslate" in attributes.get("class", "").split()
    )


def _end_of(tokens: Sequence[_Token], start: int, limit: int) -> int:
    """The index after the element that opens at `start`, which may lack its closing tag."""
    name, inside = tokens[start].name, list[str | None]()
    for index in range(start + 1, min(limit, len(tokens))):
        token = tokens[index]
        if token.mark == OPEN:
            if token.name == name and name in _ENDED_BY_THE_NEXT and not inside:
                return index
            inside.append(token.name)
        elif token.mark == CLOSE and token.name in inside[-20:]:
            while inside.pop() != token.name:
                pass
        elif token.mark == CLOSE and (token.name == name or not token.is_inline):
            return index + 1 if token.name == name else index
    return min(limit, len(tokens))


def _is_an_address(link: Sequence[_Token]) -> bool:
    """Mastodon cuts the text of a URL, a mention or a hashtag with tags."""
    text = html.unescape("".join(token.source for token in link if token.name is None))
    return link[-1][1:] == ("a", CLOSE) and not hide_verbatim(Segment.of([text])).has_words


def _with_whole_elements(tokens: Sequence[_Token]) -> Iterator[_Token]:
    """An element that is left alone becomes one token."""
    start = 0
    while start < len(tokens):
        token, end = tokens[start], start + 1
        if token.mark == OPEN and _is_left_alone(token):
            end = _end_of(tokens, start, len(tokens))
        elif token[1:] == ("a", OPEN):
            link = tokens[start : _end_of(tokens, start, start + _LONGEST_LINK)]
            end = start + len(link) if _is_an_address(link) else end
        if end > start + 1:
            token = _Token("".join(one.source for one in tokens[start:end]), token.name, "")
        yield token
        start = end


def _part(token: _Token) -> str | Span:
    if token.name is None:
        return _SPACES.sub(" ", html.unescape(token.source))
    if not token.mark:
        return Span(token.source, ordered=has_unnumbered(token.source))
    return Span(token.source, token.mark, token.name)


def _run(tokens: Sequence[_Token]) -> list[str | Segment]:
    """Text and inline tags between two blocks' tags."""
    source, segment = (
        "".join(token.source for token in tokens),
        Segment.of(map(_part, tokens), _escape),
    )
    if not segment.has_words:
        return [source]
    start, end = len(source) - len(source.lstrip(_BLANKS)), len(source.rstrip(_BLANKS))
    return [source[:start], segment.with_text(segment.text.strip(" ")), source[end:]]


def read_html(page: str) -> Template:
    parts: list[str | Segment] = []
    run: list[_Token] = []
    for token in _with_whole_elements(list(_tokens(page))):
        if token.is_inline:
            run.append(token)
        else:
            parts += [*_run(run), token.source]
            run = []
    return Template(parts + _run(run))


HTML = Format(
    "html",
    (".html", ".htm", ".xhtml"),
    open=lambda name, content, *_: File(name, read_html(decoded(content, name))),
)
