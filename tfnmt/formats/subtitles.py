"""SRT subtitles. A sentence that runs across cues is translated whole, and dealt out again."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex
import srt

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import File, Format, decoded
from tfnmt.text.segments import UNSPACED, Segment
from tfnmt.text.spans import hide_verbatim

_PAUSE = timedelta(seconds=1.5)  # a longer one ends a sentence, whatever the punctuation
_MOST_WORDS = 45  # of cues that are joined
_LONGEST_CUE = 2000
_NO_WORDS_LEFT = "…"  # for a cue, which may not be empty

_SPEAKER = regex.compile(r"(?:<[^<>]*>|\{\\[^{}]*\})*[-–—]")
_WRAPPED = regex.compile(r"((?:\{\\[^{}]*\}|<[^/<>][^<>]*>|\s)*)([^<>]*?)((?:</[^<>]*>|\s)*)")
_ENDED = regex.compile(r"""[\p{STerm}♪\])]["'”’»]*$(?<!\.\.\.)""")
_PLACE_TO_CUT = regex.compile(rf" |(?<={UNSPACED}|[、。])(?={UNSPACED})")


class _Caption(NamedTuple):
    """A cue's text or, where two people speak in it, one of their lines."""

    start: int  # in the file, without the tags that go round all of it
    end: int
    lines: list[str]
    continues: bool  # the sentence of the caption before


def _captions(text: str) -> Iterator[_Caption]:
    last_end, last_text, words = timedelta(0), ".", 0
    for cue in srt.SRT_REGEX.finditer(text):
        shown = srt.srt_timestamp_to_timedelta(cue[2])
        breaks = regex.finditer(rf"\n(?={_SPEAKER.pattern})", cue[5])
        for start, end in pairwise([0, *(one.end() for one in breaks), len(cue[5])]):
            wrapped = _WRAPPED.fullmatch(cue[5], start, end)
            start, end = wrapped.span(2) if wrapped else (start, len(cue[5][:end].rstrip()))
            if not (own := cue[5][start:end]):
                continue
            fresh = _ENDED.search(last_text) or _SPEAKER.match(own) or shown - last_end > _PAUSE
            continues = not fresh and words + len(own.split()) <= _MOST_WORDS
            words = len(own.split()) + (words if continues else 0)
            last_text = regex.sub("<[^<>]*>", "", own)
            yield _Caption(cue.start(5) + start, cue.start(5) + end, own.splitlines(), continues)
        last_end = srt.srt_timestamp_to_timedelta(cue[3])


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


class Subtitles:
    def __init__(self, text: str, name: str) -> None:
        self._newline = next(iter(regex.findall(r"\r\n?|\n", text[:1000])), "\n")
        text = regex.sub(r"\r\n?", "\n", text)
        try:
            cues = list(srt.parse(text))
        except srt.SRTParseError as error:
            line = text.count("\n", 0, error.expected_start) + 1
            raise TfnmtError(f"{name}, line {line}: expected a cue's number and times.") from None
        except (ValueError, OverflowError) as error:
            raise TfnmtError(f"{name} has a time that cannot be read: {error}.") from None
        if not cues:
            raise TfnmtError(f"{name} has no subtitles.")
        if long := next((cue for cue in cues if len(cue.content) > _LONGEST_CUE), None):
            raise TfnmtError(f"{name}: cue {long.index} has over {_LONGEST_CUE} characters.")
        self._text = text
        self._passages: list[list[_Caption]] = []
        for caption in _captions(text):
            if not caption.continues:
                self._passages.append([])
            self._passages[-1].append(caption)
        self.segments = [
            hide_verbatim(Segment.of([" ".join(line for one in some for line in one.lines)]))
            for some in self._passages
        ]

    def render(self, translations: Sequence[Segment]) -> str:
        parts, done = [], 0
        for captions, translation in zip(self._passages, translations, strict=True):
            shares = _deal(translation, [caption.end - caption.start for caption in captions])
            for caption, share in zip(captions, shares, strict=True):
                lines = _deal(share, [len(line) + 1 for line in caption.lines])
                text = "\n".join(filter(None, (line.render() for line in lines)))
                parts += [self._text[done : caption.start], text or _NO_WORDS_LEFT]
                done = caption.end
        return ("".join(parts) + self._text[done:]).replace("\n", self._newline)


SRT = Format(
    "srt", (".srt",), open=lambda name, text, *_: File(name, Subtitles(decoded(text, name), name))
)
