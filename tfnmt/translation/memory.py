"""`tfnmt.Memory`: translations that people have made, which come before the model's."""

import copy
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Self

from tfnmt.config import CorpusConfig
from tfnmt.corpus.reading import expand, read_sides
from tfnmt.errors import OtherLanguages, TfnmtError
from tfnmt.formats.base import Pair
from tfnmt.formats.registry import corpus_format
from tfnmt.languages import Direction, matches
from tfnmt.runtime import Once
from tfnmt.text.detection import detector_of, is_foreign
from tfnmt.text.segments import Segment
from tfnmt.translation.matching import Matcher, NearMatch

log = logging.getLogger(__name__)

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

_SAMPLE = 50  # pairs by which a file's languages are checked
_CODE = re.compile(r"(?<![A-Za-z])(?=([a-z]{2,3}(?:[-_]r?[A-Z][A-Za-z]{1,3})?)(?![A-Za-z]))")


def listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))


def _source_beside(path: Path, source: str, target: str) -> Path | None:
    """If `path` names the target, the file that has the source's code there, or no code."""
    text = str(path)
    for code in reversed(list(_CODE.finditer(text))):
        if matches(code[1].replace("-r", "-"), [target]):
            before, after = text[: code.start()], text[code.end(1) :]
            others = (Path(before + source + after), Path(before.rstrip("-_.") + after))
            if found := next((one for one in others if one.is_file() and one != path), None):
                return found
    return None


def _read(path: Path, source: str, target: str) -> Iterator[Pair]:
    kind = corpus_format(path, None)
    if kind.read_sides and (beside := _source_beside(path, source, target)):
        yield from map(Pair, *read_sides({source: beside, target: path}).values())
    elif kind.read_rows and not kind.read_sides:
        rows = kind.read_rows(path, CorpusConfig(file=path, languages=[source, target]))
        yield from (Pair(*row) for _, row in rows)


def _pairs(path: Path, source: str, target: str) -> Iterator[Pair]:
    """None of a file in other languages, whether or not it says so."""
    pairs, detector = (
        _read(path, source, target),
        detector_of(tuple(sorted({source, target, "en"}))),
    )
    try:
        first = list(islice(pairs, _SAMPLE))
    except OtherLanguages:
        return iter(())
    translated = [pair for pair in first if pair.source != pair.target]
    given, written = (" ".join(pair[side] for pair in translated) for side in (0, 1))
    is_other = len(translated) > 3 and (
        is_foreign(written, target) or detector.other_than(source, given)
    )
    return iter(()) if is_other else chain(first, pairs)


class Memory:
    """The files of `paths`, each of which may be a glob or have `{lang}` in it.

    A file is any that a corpus can be. One with a single language goes with the file beside it
    that has the source's code, or none, in place of the target's. A direction is read at its first
    use, from the files that have it, so one `Memory` can serve many calls.
    """

    def __init__(self, paths: Paths = ()) -> None:
        self._paths = listed(paths)
        for path in (path for path in self._paths if "{lang}" not in str(path)):
            for file in expand(path):
                if not file.is_file():
                    raise TfnmtError(
                        f"The memory {file} is no file. For a folder's files, give a glob."
                    )
        self._stored = Once(self._load)
        self._corrections = Once[Direction, Matcher](
            lambda way: Matcher((), *way, latest_wins=True)
        )
        self._own = Once[Direction, Matcher](lambda way: Matcher((), *way))

    def _load(self, direction: Direction) -> Matcher:
        source, target = direction
        files = []
        for path in self._paths if source != target else ():
            own = Path(str(path).replace("{lang}", target))
            files += [] if own != path and not _exists(own) else expand(own)
        matcher = Matcher(
            chain.from_iterable(_pairs(file, *direction) for file in files), *direction
        )
        if self._paths and source != target:
            level = logging.INFO if matcher else logging.WARNING
            log.log(level, "Pairs in the memory, %s to %s: %s.", *direction, f"{len(matcher):,}")
        return matcher

    def load(self, source: str, target: str) -> None:
        """Read a direction now, and not at its first use."""
        self._stored((source, target))

    def correct(self, source: str, target: str, text: str, translation: str) -> None:
        """From now on `text` gets this translation, whatever the files say."""
        self._corrections((source, target)).add(Pair(text, translation))

    def with_pairs(self, pairs: Sequence[Pair]) -> Self:
        """Also with the finished entries of the file at hand, which come before the other files."""
        memory = copy.copy(self)
        memory._own = Once(lambda way: Matcher(pairs, *way))
        return memory

    def exact(self, segment: Segment, direction: Direction) -> Segment | None:
        if correction := self._corrections(direction).exact(segment):
            return correction[1]
        found = filter(
            None, (matcher(direction).exact(segment) for matcher in (self._own, self._stored))
        )
        return max(found, key=lambda match: match[0], default=(False, None))[1]

    def near(self, segment: Segment, direction: Direction) -> NearMatch | None:
        text = segment.plain().strip()
        matchers = filter(None, (self._own(direction), self._stored(direction)))
        found = filter(None, (matcher.near(text) for matcher in matchers))
        return max(found, key=lambda match: match.similarity, default=None)


def _exists(pattern: Path) -> bool:
    try:
        return expand(pattern)[0].exists()
    except TfnmtError:
        return False


def memory_of(given: Memory | Paths) -> Memory | None:
    return given if isinstance(given, Memory) else Memory(given) if given else None
