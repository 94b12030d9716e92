"""What was last written to a target file, so that a later run can tell a reviewer's changes.

It holds only fingerprints, and lies in the user's cache. Without it, less is made anew.
"""

from pathlib import Path

from pydantic import BaseModel

from tfnmt.files import cache_folder, keeping_if_possible, read_if_whole, write_record
from tfnmt.formats.base import Document, Template
from tfnmt.formats.keyed import fingerprint
from tfnmt.text.segments import Segment


def print_of(content: bytes) -> str:
    return fingerprint(content.decode("latin-1"))


def _prints(document: Document) -> list[str]:
    return [fingerprint(segment.render()) for segment in document.segments]


def _path(out: Path) -> Path:
    return cache_folder("drafts") / f"{fingerprint(str(out.resolve()))}.json"


class History(BaseModel):
    format: int = 1
    drafts: dict[str, str] = {}  # of a file of messages by key
    # Of a document:
    source: str = ""
    written: str = ""  # ends in + if that had a reviewer's work in it
    frame: str = ""
    # Each segment's source, and the translation that the model or the memory gave it.
    segments: list[tuple[str, str]] = []

    @classmethod
    def of(cls, out: Path) -> "History":
        return read_if_whole(_path(out), cls) or cls()

    def save(self, out: Path) -> None:
        with keeping_if_possible(f"the history of {out}"):
            _path(out).parent.mkdir(parents=True, exist_ok=True)
            write_record(_path(out), self)

    def note(self, source: Document, written: Document, earlier: dict[int, Segment]) -> None:
        """A segment that was taken over keeps its old fingerprint, so that an edit stays known."""
        old, self.frame, self.segments = dict(self.segments), "", []
        if isinstance(written, Template) and len(source.segments) == len(written.segments):
            pairs = enumerate(zip(_prints(source), _prints(written), strict=True))
            self.frame = fingerprint(written.frame)
            self.segments = [
                (given, old[given] if i in earlier else own) for i, (given, own) in pairs
            ]

    def has_edits(self, written: Document) -> bool:
        """Whether it holds translations that a reviewer has changed, and that were taken over."""
        return bool(self.segments) and _prints(written) != [own for _, own in self.segments]

    def reusable(self, source: Document, existing: Document) -> dict[int, Segment] | None:
        """The translations of the segments that are unchanged. None if an edit would be lost."""
        is_alike = isinstance(existing, Template) and fingerprint(existing.frame) == self.frame
        if not is_alike or len(existing.segments) != len(self.segments):
            return None
        places: dict[str, list[int]] = {}
        for place, (given, _) in enumerate(self.segments):
            places.setdefault(given, []).append(place)
        taken = {
            i: places[given].pop(0) for i, given in enumerate(_prints(source)) if places.get(given)
        }
        now = _prints(existing)
        if any(now[place] != self.segments[place][1] for left in places.values() for place in left):
            return None
        return {index: existing.segments[place] for index, place in taken.items()}
