"""One opened file's translation, with what its reviewer is told. For commands and the gateway."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from textwrap import shorten
from types import MappingProxyType

from tfnmt.errors import TfnmtError
from tfnmt.formats.base import File, Note, Template
from tfnmt.text.detection import NONE
from tfnmt.text.segments import MARK, Segment
from tfnmt.translation.pipeline import Pipeline
from tfnmt.translation.results import TOO_LONG

_SEGMENTS_AT_ONCE = 512
_MOST_NAMED = 20  # of the entries that still await review


@dataclass
class Summary:
    """What `translate_file` did, counted in entries or paragraphs. `str()` gives it in words."""

    from_memory: int = 0
    drafted: int = 0  # by the model
    kept: int = 0  # as the target had them
    stale: list[str] = field(default_factory=list)  # those kept that are drafts, or out of date
    flagged: list[str] = field(default_factory=list)  # each with its place and its flags
    failed: list[str] = field(default_factory=list)  # for each file that was not written, why

    def add(self, other: "Summary", place: str) -> None:
        self.from_memory += other.from_memory
        self.drafted += other.drafted
        self.kept += other.kept
        self.stale += [f"{place}: {one}" for one in other.stale]
        self.flagged += [f"{place}: {one}" for one in other.flagged]

    def __str__(self) -> str:
        counts = f"{self.from_memory} from memory, {self.drafted} drafted, {self.kept} kept"
        lines = [f"{counts}, {len(self.flagged)} flagged."]
        lines += [f"  Check {one}" for one in self.flagged]
        if self.stale:
            lines.append(f"Kept, though fuzzy or perhaps out of date: {len(self.stale)}.")
            lines += [f"  {one}" for one in self.stale if len(self.stale) <= _MOST_NAMED]
        return "\n".join([*lines, *(f"Failed: {one}" for one in self.failed)])


def quoted(text: str) -> str:
    """Its start, on one line and with no control characters."""
    return repr(shorten(MARK.sub("…", text[:200]), 60, placeholder="…") or text[:60])


def draft(
    pipeline: Pipeline,
    file: File,
    earlier: Mapping[int, Segment] = MappingProxyType({}),
    advance: Callable[[int], object] = lambda _: None,
) -> tuple[bytes, Summary]:
    """Segments that have an `earlier` translation keep it. `advance` is told how many are done."""
    segments, summary = file.document.segments, Summary(kept=file.kept + len(earlier))
    summary.stale = list(map(quoted, file.stale))
    source, _ = pipeline.language_of(file.document)
    if source == NONE:
        known = ", ".join(pipeline.routes.sources)
        raise TfnmtError(f"{file.name} is in none of the model's languages: {known}.")
    pipeline = pipeline.with_request(
        source=source, memory=pipeline.memory.with_pairs(file.finished)
    )
    translations, notes = dict(earlier), dict.fromkeys(earlier, Note())
    needed = [index for index in range(len(segments)) if index not in earlier]
    for start in range(0, len(needed), _SEGMENTS_AT_ONCE):
        some = needed[start : start + _SEGMENTS_AT_ONCE]
        ((whole,),) = pipeline.translate([Template([segments[index] for index in some])])
        for index, result in zip(some, whole.by_segment(), strict=True):
            (translations[index],), is_known = result.version(), result.origin == "memory"
            flags = result.flags(pipeline.routes.sources) if result.candidates() else []
            flags += [TOO_LONG] * (
                index in file.limits and len(translations[index].text) > file.limits[index]
            )
            notes[index] = Note(is_known, flags, "".join(map(str, result.near_matches)))
            summary.from_memory += is_known
            summary.drafted += bool(result.candidates())
            if flags:
                context = segments[index].context and f" ({quoted(segments[index].context)})"
                summary.flagged.append(
                    f"{quoted(segments[index].text)}{context}: {', '.join(flags)}"
                )
        advance(len(some))
    places = range(len(segments))
    return file.write([translations[i] for i in places], [notes[i] for i in places]), summary
