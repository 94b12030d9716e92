"""`tfnmt.translate_file`: files and folders into one or more languages, losing nobody's work."""

import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from tfnmt.engines.batching import Batcher
from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.files import atomic_file, reading
from tfnmt.formats.base import MAX_FILE_BYTES, Opening
from tfnmt.formats.glossaries import Terms
from tfnmt.formats.registry import DOCUMENTS, document_format, open_document
from tfnmt.text.segments import Segment
from tfnmt.translation.drafting import Summary, draft
from tfnmt.translation.history import History, print_of
from tfnmt.translation.loading import load
from tfnmt.translation.memory import Memory, Paths, listed, memory_of
from tfnmt.translation.pipeline import Pipeline, Request
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)

_STANDARD_OUTPUT = Path("-")


class _Job(NamedTuple):
    file: Path
    out: Path
    target: str | None
    is_named: bool  # the user has named `out` itself, and not a pattern


def _files(paths: list[Path], pattern: str) -> Iterator[tuple[Path, Path]]:
    """Each with its place. Of a folder's files, those of known kinds that are no translations."""
    whole = re.escape(str(Path(pattern).resolve())).replace(r"\{path\}", ".+")
    translation = re.compile(whole.replace(r"\{lang\}", r"[a-z]{2,3}(?:[-_][A-Za-z\d]{2,4})*"))
    for path in paths:
        if not path.is_dir():
            yield path, Path(path.name)
            continue
        has_them_inside = str(Path(pattern).resolve()).startswith(f"{path.resolve()}/")
        for file in sorted(filter(Path.is_file, path.rglob("*"))):
            place = file.relative_to(path)
            is_output = has_them_inside and translation.fullmatch(str(file.resolve()))
            if (
                file.suffix.lower() in DOCUMENTS
                and not is_output
                and not re.search(r"(^|/)\.", place.as_posix())
            ):
                yield file, place


def _jobs(paths: list[Path], pattern: str, targets: Sequence[str | None]) -> list[_Job]:
    jobs = []
    for file, place in _files(paths, pattern):
        place = place.with_suffix(".po") if place.suffix == ".pot" else place
        for target in targets:
            name = pattern.replace("{lang}", target or "").replace("{path}", place.as_posix())
            jobs.append(_Job(file, Path(name), target, is_named=name == pattern))
    if not jobs:
        raise TfnmtError(f"There is no file to translate. The kinds are: {', '.join(DOCUMENTS)}.")
    for out, count in Counter(job.out for job in jobs).items():
        if count > 1 or out.is_dir():
            problem = "is a folder" if out.is_dir() else "would get several translations"
            raise TfnmtError(
                f"{out} {problem}. Give --out a pattern, such as 'out/{{lang}}/{{path}}'."
            )
    return jobs


def _read(path: Path) -> bytes:
    with reading(path), path.open("rb") as stream:
        return stream.read(MAX_FILE_BYTES + 1)


def _existing(out: Path) -> bytes | None:
    content = _read(out) if out != _STANDARD_OUTPUT and out.is_file() else b""
    return content if content.strip() else None


def _write(job: _Job, content: bytes, existing: bytes | None) -> None:
    if job.out == _STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    if _existing(job.out) != existing:
        raise TfnmtError(f"{job.out} was changed meanwhile, and is left so. Run this again.")
    if content != existing:
        if not job.is_named:
            job.out.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(job.out) as stream:
            stream.write(content)


def _translate(job: _Job, pipeline: Pipeline, bar: tqdm) -> Summary:
    kind, existing = document_format(str(job.file), pipeline.source), _existing(job.out)
    content, history = _read(job.file), History.of(job.out) if existing else History()
    is_in_place = job.out.exists() and job.out.samefile(job.file)
    if is_in_place and not kind.is_bilingual:
        raise TfnmtError(
            f"The translation would replace its source, {job.file}. Choose another --out."
        )
    given = Opening(
        str(job.file), content, pipeline.source, pipeline.targets[0], drafts=history.drafts
    )
    file = open_document(
        given._replace(existing=existing if kind.has_entries and not is_in_place else None)
    )
    earlier: dict[int, Segment] | None = {}
    if existing and not kind.has_entries:
        is_ours = print_of(existing) == history.written
        whole = Summary(kept=len(file.document.segments))
        if not history.written:
            whole.stale = ["tfnmt did not write it here. Delete it to draft it anew."]
            return whole
        if not (job.is_named and is_ours):  # which asks for a new draft, and loses nothing
            if print_of(content) == history.source:
                return whole
            old = open_document(given._replace(content=existing, source=given.target))
            earlier = history.reusable(file.document, old.document)
            if earlier is None and not is_ours:
                whole.stale = ["it was edited, and its source changed. Delete it to draft it anew."]
                return whole
    bar.total += len(file.document.segments) - len(earlier or ())
    written, summary = draft(pipeline, file, earlier or {}, bar.update)
    _write(job, written, existing)
    if job.out.is_file() and not kind.is_bilingual:
        if not kind.has_entries:
            result = open_document(given._replace(content=written, source=given.target))
            history.note(file.document, result.document, earlier or {})
            history.source, history.written = (
                print_of(content),
                print_of(written) + "+" * history.has_edits(result.document),
            )
        history.save(job.out)
    return summary


def translate_file(
    model: str | PathLike[str] | Translator,
    file: Paths,
    out: str | PathLike[str],
    *,
    source: str | None = None,
    target: str | Sequence[str] | None = None,
    glossary: Terms | None = None,
    keep: Sequence[str] = (),
    via: str | None = None,
    beam: int | None = None,
    memory: Memory | Paths = (),
) -> Summary:
    """Translate a file, a folder, or a list of them, into one or more targets.

    `out` is a file, `-` for standard output, or a pattern with `{lang}` and `{path}`. Each file is
    written whole or not at all, and translations that are in it stay. If there is one file and one
    target, a failure is raised; otherwise the rest are translated, and the summary lists it.

    `model` is a MODEL, or what `load` or `connect` gave. The other arguments are those of
    `Translator.translate`.
    """
    targets = [target] if target is None or isinstance(target, str) else list(target)
    jobs, known = _jobs(listed(file), str(out), targets), memory_of(memory)
    batcher = Batcher((model if isinstance(model, Translator) else load(model))._engine)
    pipelines = {
        code: Pipeline(
            [batcher], Request(source, [code], via, beam, 1, glossary, keep, memory=known)
        )
        for code in targets
    }
    for pipeline in pipelines.values():
        if pipeline.source:
            pipeline.memory.load(pipeline.source, pipeline.targets[0])
    summary = Summary()
    with tqdm(total=0, unit=" entries", disable=None, leave=False) as bar:
        for number, job in enumerate(jobs, 1):
            bar.set_description(f"File {number} of {len(jobs)}")
            try:
                summary.add(_translate(job, pipelines[job.target], bar), str(job.out))
            except (TfnmtError, OSError) as error:
                if not jobs[1:] or isinstance(error, Unavailable):
                    raise
                summary.failed.append(f"{job.out}: {error}")
    log.info("%s", summary)
    return summary
