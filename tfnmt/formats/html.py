"""HTML pages and fragments. All but the text stays byte for byte, so nothing builds a tree.

Python's `html.parser` is not used, since its time is quadratic in tags that never close.
"""

import codecs
import html
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import regex

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import File, Format, Note, Opening, Template, decoded
from tfnmt.text.segments import CLOSE, ICON, OPEN, Range, Segment, Span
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
    | <(?P<name>script|style|textarea)(?=[\s>])(?![^<>]*/>)(?P<whole>.*?(?:</(?P=name)\s*>|\Z))
    | <(?P<closing>/)?(?P<name>[a-z][^\s/<>]*+)(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+>
    """,
    regex.VERBOSE | regex.DOTALL | regex.IGNORECASE,
)
_ATTRIBUTE = regex.compile(r"""([^\s=/<>"']++)\s*+=\s*+(?|"([^"]*+)"|'([^']*+)'|([^\s>]++))""")
_CHARSET = regex.compile(
    rb"""(?i)<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w\-]+)"""
)
_FORMULA = regex.compile(rf"(?<!\w)\w{{1,3}}(?:{ICON}\w{{0,3}}(?!\p{{Ll}}))+")
_READ_OUT = ("alt", "title", "placeholder", "aria-label", "label")  # attributes
_DESCRIPTIONS = regex.compile(r"(?i)(og:|twitter:)?(description|title)")
_HELD = "\ufdd8"  # round the number of an attribute's value, while the page is put together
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


def _attributes(token: _Token) -> dict[str, str]:
    return {name.lower(): value for name, value in _ATTRIBUTE.findall(token.source)}


def _is_left_alone(token: _Token) -> bool:
    attributes = _attributes(token)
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


def _whole(tokens: Sequence[_Token], name: str | None) -> _Token:
    return _Token("".join(one.source for one in tokens), name, "")


def _left_alone(element: Sequence[_Token]) -> Iterator[_Token]:
    """One token, but for any element inside that says `translate="yes"`."""
    done = index = 0
    while index < len(element):
        if (
            element[index].mark == OPEN
            and index
            and _attributes(element[index]).get("translate") == "yes"
        ):
            end = _end_of(element, index, len(element))
            yield _whole(element[done : index + 1], "div")
            yield from _with_whole_elements(element[index + 1 : end - 1])
            done = index = max(end - 1, index + 1)
        index += 1
    yield _whole(element[done:], "div" if done else element[0].name)


def _with_whole_elements(tokens: Sequence[_Token]) -> Iterator[_Token]:
    """An element that is left alone becomes one token, as does an index or a footnote's mark."""
    start = 0
    while start < len(tokens):
        token, end = tokens[start], start + 1
        short = (
            tokens[start : _end_of(tokens, start, start + _LONGEST_LINK)]
            if token.name in ("a", "sub", "sup") and token.mark == OPEN
            else []
        )
        if token.mark == OPEN and _is_left_alone(token):
            end = _end_of(tokens, start, len(tokens))
            yield from _left_alone(tokens[start:end])
        elif short and token.name == "a" and _is_an_address(short):
            end = start + len(short)
            yield _whole(short, token.name)
        elif (
            short
            and token.name != "a"
            and not regex.search(
                r"\p{L}{3}", "".join(one.source for one in short if one.name is None)
            )
        ):
            end = start + len(short)
            yield _whole(short, "sub")._replace(mark=ICON)
        else:
            yield token
        start = end


def _part(token: _Token) -> str | Span:
    if token.name is None:
        return _SPACES.sub(" ", html.unescape(token.source))
    if not token.mark:
        return Span(token.source, ordered=has_unnumbered(token.source))
    return Span(token.source, token.mark, token.name)


def _links_apart(run: Sequence[_Token]) -> list[Sequence[_Token]]:
    """Links with no words between or round them are a menu, and no sentence."""
    depth, points = 0, [0]
    for index, token in enumerate(run):
        if token.name in ("a", "label") and token.mark in (OPEN, CLOSE):
            depth = max(depth + (1 if token.mark == OPEN else -1), 0)
            points += [index + 1] * (not depth)
        elif (
            token.name is None and not depth and regex.search(r"\p{L}", html.unescape(token.source))
        ):
            return [run]
    if len(points) < 3:
        return [run]
    edges = sorted(
        {
            *points,
            len(run),
            *(i for i, one in enumerate(run) if one[1:] in (("a", OPEN), ("label", OPEN))),
        }
    )
    return [run[start:end] for start, end in pairwise(edges)]


def _with_formulas(segment: Segment) -> Segment:
    """`H<sub>2</sub>O` is one word."""
    names = dict(zip(segment.offsets(), (span.name for span in segment.spans), strict=True))
    found = _FORMULA.finditer(segment.text) if "sub" in names.values() else ()
    return segment.hide(
        [Range(*m.span()) for m in found if names[m.start() + m[0].index(ICON)] == "sub"]
    )


class Html(Template):
    """A fragment. A segment whose translation is the same stays as it was written."""

    def __init__(self, tokens: Sequence[_Token], escape: Callable[[str], str] = _escape) -> None:
        self._escape, self._originals = escape, list[str]()
        self._may_have_comments = list[bool]()
        parts, run, block = list[str | Segment](), list[_Token](), None
        for token in [*tokens, _Token("", "body")]:
            if token.is_inline:
                run.append(token)
                continue
            for some in _links_apart(run):
                parts += self._run(some, block)
            parts.append(token.source)
            run, block = [], token.name if token.mark == OPEN else None
        super().__init__(parts)

    def _run(self, tokens: Sequence[_Token], block: str | None) -> list[str | Segment]:
        """Text and inline tags between two blocks' tags."""
        source = "".join(token.source for token in tokens)
        segment = _with_formulas(Segment.of(map(_part, tokens), self._escape))
        if not segment.has_words:
            return [source]
        start, end = len(source) - len(source.lstrip(_BLANKS)), len(source.rstrip(_BLANKS))
        self._originals.append(source[start:end])
        self._may_have_comments.append(block not in ("title", "option"))
        return [source[:start], segment.with_text(segment.text.strip(" ")), source[end:]]

    def written(self, index: int, translation: Segment, note: Note) -> str:
        is_same = translation[:2] == self.segments[index][:2]
        comment = (
            f"<!-- {note.warning} -->" if note.flags and self._may_have_comments[index] else ""
        )
        return (self._originals[index] if is_same else translation.render()) + comment


def read_html(fragment: str) -> Html:
    return Html(list(_with_whole_elements(list(_tokens(fragment)))))


class Page:
    """A whole file. The attributes that a reader meets are segments too, after all the text."""

    def __init__(self, text: str, target: str) -> None:
        self._target, self._values = target, list[str]()
        nbsp = "&nbsp;" if "&nbsp;" in text else "\xa0"
        tokens = _with_whole_elements(list(_tokens(text.replace(_HELD, ""))))
        self._body = Html(
            list(map(self._hold_values, tokens)), lambda text: _escape(text).replace("\xa0", nbsp)
        )
        values = (
            Segment.of([html.unescape(value.strip("\"'"))], html.escape) for value in self._values
        )
        self.segments = [*self._body.segments, *values]

    def _hold_values(self, token: _Token) -> _Token:
        if not (token.name and token.mark) or token.name == "sub" or _is_left_alone(token):
            return token
        attributes, prose = _attributes(token), list(_READ_OUT)
        if token.name == "input" and attributes.get("type", "").lower() in (
            "submit",
            "button",
            "reset",
        ):
            prose += ["value"] * ("name" not in attributes)  # which else the server reads
        if token.name == "meta" and _DESCRIPTIONS.fullmatch(
            attributes.get("name") or attributes.get("property", "")
        ):
            prose.append("content")

        def held(match: regex.Match) -> str:
            name, written = match[1].lower(), match[0].partition("=")[2].lstrip()
            if token.name == "html" and name in ("lang", "xml:lang"):
                return match[0] if match[2] == self._target else f'{match[1]}="{self._target}"'
            if name not in prose or not regex.search(r"\p{L}", match[2]):
                return match[0]
            self._values.append(written)
            return f"{match[0].removesuffix(written)}{_HELD}{len(self._values) - 1}{_HELD}"

        return token._replace(source=_ATTRIBUTE.sub(held, token.source))

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        count = len(self._body.segments)
        values = [
            written if translation[:2] == source[:2] else f'"{translation.render()}"'
            for written, source, translation in zip(
                self._values, self.segments[count:], translations[count:], strict=True
            )
        ]
        text = self._body.render(translations[:count], notes[:count])
        return regex.sub(rf"{_HELD}(\d+){_HELD}", lambda match: values[int(match[1])], text)


def _open(given: Opening) -> File:
    declared = (found := _CHARSET.search(given.content[:4096])) and found[1].decode()
    try:
        declared = declared and codecs.lookup(declared).name
    except LookupError:
        raise TfnmtError(f"{given.name} declares the unknown charset {declared}.") from None
    declared = "cp1252" if declared == "iso8859-1" else declared  # as browsers read it
    text, encoding = decoded(given.content, given.name, given.source, declared)
    return File(given.name, Page(text, given.target), encoding, "xmlcharrefreplace")


HTML = Format("html", (".html", ".htm", ".xhtml"), open=_open)
