"""Subtitles: SRT, WebVTT and ASS. A sentence that runs across cues is dealt out to them again."""

import html
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import regex
import srt

from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.formats.base import File, Format, Note, Opening, decoded, noted
from tfnmt.text.segments import CLOSE, ICON, OPEN, UNSPACED, Range, Segment
from tfnmt.text.spans import hide_verbatim

_PAUSE = timedelta(seconds=1.5)  # a longer one ends a sentence, whatever the punctuation
_MOST_WORDS = 45  # of cues that are joined
_LONGEST_CUE = 2000
_LEAST_STOPPED = 0.2  # of the cues; with fewer stops, one that lacks a stop may still be whole
_NO_WORDS_LEFT = "…"  # for a cue, which may not be empty

_STYLE = r"<[^<>]*>|\{[^{}]*\}"
_LABEL = r"[-–—♪♫]|(?:>|&gt;){2}|\p{Lu}[\p{Lu}\d .'’]{0,24}:(?=\s)"  # of a speaker or a song
_SPEAKER = regex.compile(rf"(?:{_STYLE})*(?:{_LABEL})")
# What stands round a caption's words, and stays where it is.
_BEFORE = regex.compile(rf"(?:{_STYLE}|{_LABEL}|\.\.\.|…|\s)*")
_AFTER = regex.compile(rf"(?r)(?:{_STYLE}|[♪♫\s])*")
_ENDED = regex.compile(r"""[\p{STerm}…\])]["'”’»]*$""")
_PLACE_TO_CUT = regex.compile(rf" |(?<={UNSPACED}|[、。])(?={UNSPACED})")
_OVERRIDE = regex.compile(r"\{\\(?P<style>[ibus])(?P<on>[01])\}|\{[^{}]*\}|\\h")  # of ASS
_TIME = r"(?:(\d{1,4}):)?(\d\d):(\d\d)\.(\d{3})"
_WEBVTT_CUE = regex.compile(
    rf"(?m)^[ \t]*{_TIME}[ \t]+-->[ \t]+{_TIME}.*(?:\n(?P<text>.+(?:\n.+)*))?"
)


class _Cue(NamedTuple):
    start: int  # of its text in the file
    text: str
    shown: timedelta
    hidden: timedelta


class _Caption(NamedTuple):
    """A cue's words or, where two people speak in it, one of their lines."""

    start: int  # in the file
    text: str
    is_fresh: bool  # it follows a pause, or another speaker


def _words_in(text: str, start: int, end: int) -> tuple[int, int]:
    """Without labels, and without tags unless they enclose only some of the words."""
    first = _BEFORE.match(text, start, end).end()
    last = _AFTER.match(text, first, end).start()
    if (
        regex.search(r"</\w|\{\\[ibus]0", text[first:last])
        and "<" in text[start:first] + text[last:end]
    ):
        first = start + len(regex.match(rf"(?:{_LABEL}|\s)*", text[start:first])[0])
    if regex.search(r"<[a-z]|\{\\[ibus]1", text[first:last]):
        last = len(text[:end].rstrip())
    return first, last


def _captions(cues: list[_Cue], line_break: str) -> Iterator[_Caption]:
    last_end = timedelta(0)
    for cue in cues:
        breaks = regex.finditer(rf"{regex.escape(line_break)}(?={_SPEAKER.pattern})", cue.text)
        edges = [0, *(edge for one in breaks for edge in one.span()), len(cue.text)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            first, last = _words_in(cue.text, start, end)
            if first < last:
                is_fresh = bool(_SPEAKER.match(cue.text, start)) or cue.shown - last_end > _PAUSE
                yield _Caption(cue.start + first, cue.text[first:last], is_fresh)
        last_end = cue.hidden


def _sentences(captions: list[_Caption]) -> Iterator[list[_Caption]]:
    """Captions are joined only up to a stop that comes soon, and only if none has styles inside."""
    pending: list[_Caption] = []
    has_stops = sum(bool(_ENDED.search(one.text)) for one in captions) >= _LEAST_STOPPED * len(
        captions
    )
    for caption in captions:
        is_styled = bool(regex.search(_STYLE, caption.text))
        if caption.is_fresh or is_styled or not has_stops:
            yield from ([one] for one in pending)
            pending = []
        pending.append(caption)
        if is_styled or _ENDED.search(caption.text):
            is_short = sum(len(one.text.split()) for one in pending) <= _MOST_WORDS
            yield from [pending] if is_short else ([one] for one in pending)
            pending = []
    yield from ([one] for one in pending)


def _deal(translation: Segment, sizes: Sequence[int]) -> list[Segment]:
    """Cut in proportion to `sizes`, between words and outside tags, and by choice after a comma."""
    text, offsets = translation.text, translation.offsets()
    tagged = [range(offsets[a], offsets[b] + 1) for a, b in translation.pairs().items()]
    places = [m.start() for m in _PLACE_TO_CUT.finditer(text)]
    places = [place for place in places if not any(place in inside for inside in tagged)]
    points = []
    for index, size in enumerate(accumulate(sizes[:-1])):
        ideal, later = len(text) * size / sum(sizes), len(sizes) - 2 - index
        choices = places[: max(len(places) - later, 1)] or [len(text)]
        costs = [abs(p - ideal) - (8 if text[p - 1 : p] in ",.;:!?、。" else 0) for p in choices]
        points.append(choices[costs.index(min(costs))])
        places = [place for place in places if place > points[-1]]
    return [part.with_text(part.text.strip(" ")) for part in translation.cut(points)]


def _srt_cues(text: str, name: str) -> Iterator[_Cue]:
    try:
        list(srt.parse(text))
    except srt.SRTParseError as error:
        line = text.count("\n", 0, error.expected_start) + 1
        raise TfnmtError(f"{name}, line {line}: expected a cue's number and times.") from None
    except (ValueError, OverflowError) as error:
        raise TfnmtError(f"{name} has a time that cannot be read: {error}.") from None
    for cue in srt.SRT_REGEX.finditer(text):
        yield _Cue(cue.start(5), cue[5], *map(srt.srt_timestamp_to_timedelta, cue.group(2, 3)))


def _webvtt_cues(text: str, name: str) -> Iterator[_Cue]:
    """pysubs2 would drop voices, notes and each cue's settings."""
    if not text.startswith("WEBVTT"):
        raise TfnmtError(f"{name} does not begin with WEBVTT.")
    for cue in _WEBVTT_CUE.finditer(text):
        h, m, s, ms, *later = (int(number or 0) for number in cue.groups()[:8])
        shown, hidden = (
            timedelta(hours=a, minutes=b, seconds=c, milliseconds=d)
            for a, b, c, d in ((h, m, s, ms), later)
        )
        yield _Cue(cue.start("text"), cue["text"] or "", shown, hidden)


def _ass_cues(text: str, name: str) -> Iterator[_Cue]:
    import pysubs2

    with reading(Path(name)):
        events = [one for one in pysubs2.SSAFile.from_string(text, "ass") if not one.is_comment]
        lines = regex.finditer(r"(?m)^[ \t]*Dialogue:.*\S", text)
        for event, line in zip(events, lines, strict=True):
            if not event.is_drawing:
                times = (timedelta(milliseconds=ms) for ms in (event.start, event.end))
                yield _Cue(line.end() - len(event.text), event.text, *times)


def _with_overrides(segment: Segment) -> Segment:
    """Those of ASS, which SRT files have too."""
    return segment.hide(
        [
            Range(
                m.start(), m.end(), {"1": OPEN, "0": CLOSE, None: ICON}[m["on"]], m["style"] or ""
            )
            for m in _OVERRIDE.finditer(segment.text)
        ]
    )


def _webvtt_segment(text: str) -> Segment:
    hidden = hide_verbatim(
        Segment.of([regex.sub("&(amp|nbsp);", lambda m: html.unescape(m[0]), text)])
    )
    return hidden._replace(escape=partial(html.escape, quote=False))


class _Kind(NamedTuple):
    cues: Callable[[str, str], Iterator[_Cue]]
    segment: Callable[[str], Segment] = lambda text: hide_verbatim(
        _with_overrides(Segment.of([text]))
    )
    line_break: str = "\n"
    comment: str = ""  # before a flagged caption's words, if the format hides such a thing


class Subtitles:
    def __init__(self, text: str, name: str, kind: _Kind) -> None:
        self._newline = next(iter(regex.findall(r"\r\n?|\n", text[:1000])), "\n")
        self._text, self._kind = regex.sub(r"\r\n?", "\n", text), kind
        if not (cues := list(kind.cues(self._text, name))):
            raise TfnmtError(f"{name} has no subtitles.")
        if long := next((cue for cue in cues if len(cue.text) > _LONGEST_CUE), None):
            raise TfnmtError(f"{name}: the cue at {long.shown} has over {_LONGEST_CUE} characters.")
        self._sentences = list(_sentences(list(_captions(cues, kind.line_break))))
        self.segments = [
            kind.segment(
                " ".join(line.strip() for one in some for line in one.text.split(kind.line_break))
            )
            for some in self._sentences
        ]

    def render(self, translations: Sequence[Segment], notes: Sequence[Note] = ()) -> str:
        parts, done, line_break = [], 0, self._kind.line_break
        every = self._sentences, self.segments, translations, noted(translations, notes)
        for captions, source, translation, note in zip(*every, strict=True):
            if translation.render() == source.render():
                continue
            shares = _deal(translation, [len(caption.text) for caption in captions])
            for caption, share in zip(captions, shares, strict=True):
                lines = _deal(share, [len(line) + 1 for line in caption.text.split(line_break)])
                text = line_break.join(filter(None, (line.render() for line in lines)))
                comment = self._kind.comment.format(note.warning) if note.flags else ""
                parts += [self._text[done : caption.start], comment, text or _NO_WORDS_LEFT]
                done = caption.start + len(caption.text)
        return ("".join(parts) + self._text[done:]).replace("\n", self._newline)


def _open(kind: _Kind, given: Opening) -> File:
    text, encoding = decoded(given.content, given.name, given.source)
    return File(given.name, Subtitles(text, given.name, kind), encoding)


SRT = Format("srt", (".srt",), open=partial(_open, _Kind(_srt_cues)))
WEBVTT = Format("webvtt", (".vtt",), open=partial(_open, _Kind(_webvtt_cues, _webvtt_segment)))
ASS = Format(
    "ass",
    (".ass", ".ssa"),
    open=partial(_open, _Kind(_ass_cues, line_break="\\N", comment="{{{}}}")),
)
