"""Sides that a corpus lacks, translated by the parent system before training starts."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tfnmt.corpus import Corpus, Outline
from tfnmt.corpus.aligned import Column
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file, reading
from tfnmt.languages import Direction
from tfnmt.runs.folder import MissingSides, Record
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 4096


def _pivot(corpus: Outline, parent: Record, targets: list[str]) -> str | None:
    """Of the sides that the parent reads, the one that it was trained from most."""
    readable = [code for code in corpus.languages if code in parent.system.encoders]
    return max(
        readable,
        key=lambda code: sum((code, target) in parent.trained for target in targets),
        default=None,
    )


def for_new_encoders(corpora: list[Outline], parent: Record, reads: set[str]) -> list[MissingSides]:
    """So that a new encoder learns to drive every decoder, from each language that it `reads`."""
    real, found = {way for corpus in corpora for way in corpus.directions}, []
    for number, corpus in enumerate(corpora):
        sources = [source for source, _ in corpus.directions] or corpus.languages
        directions = [
            (source, target)
            for source in sorted(reads.intersection(sources))
            for target in parent.system.decoders
            if target not in corpus.languages and (source, target) not in real
        ]
        targets = sorted({target for _, target in directions})
        if targets and (pivot := _pivot(corpus, parent, targets)):
            found.append(
                MissingSides(corpus=number, pivot=pivot, directions=directions, targets=targets)
            )
    return found


def for_new_languages(corpora: list[Outline], parent: Record) -> list[MissingSides]:
    """For a language that has only monolingual text."""
    paired = {code for corpus in corpora if corpus.directions for code in corpus.languages}
    targets, found = list(parent.system.decoders), []
    for number, corpus in enumerate(corpora):
        if (code := corpus.languages[0]) in paired:
            continue
        directions: list[Direction] = [(code, target) for target in targets]
        directions += [(other, code) for other in targets if other in parent.system.encoders]
        found.append(
            MissingSides(corpus=number, pivot=code, directions=directions, targets=targets)
        )
    return found


def completed_outline(outline: Outline, missing: MissingSides) -> Outline:
    sources = {source for source, _ in missing.directions}
    return outline._replace(
        languages=[*outline.languages, *missing.targets],
        directions=[*outline.directions, *missing.directions],
        targets_only=[code for code in missing.targets if code not in sources],
    )


def _translations(model: Translator, corpus: Corpus, missing: MissingSides) -> Iterator[str]:
    """A line for each row, with a tab between its translations."""
    rows, done, targets = iter(corpus.columns[missing.pivot]), 0, missing.targets
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        way = f"{missing.pivot} to {', '.join(targets)}"
        log.info("Translating %s, to train on: row %d of %d.", way, done + 1, len(corpus))
        found = model.translate_many(some, missing.pivot, targets, batch_size=128)
        for row in zip(*found.values(), strict=True):
            yield "\t".join(" ".join(text.split()) for text in row)
        done += len(some)


def _path(folder: Path, missing: MissingSides) -> Path:
    return folder / f"corpus-{missing.corpus}.tsv"


def translate_sides(
    parent: Translator, corpus: Corpus, missing: MissingSides, folder: Path
) -> None:
    """The text is kept in `folder`, so that a resumed run needs no parent."""
    folder.mkdir(exist_ok=True)
    with atomic_file(_path(folder, missing)) as file:
        for line in _translations(parent, corpus, missing):
            file.write(f"{line}\n".encode())


def completed(corpus: Corpus, missing: MissingSides, folder: Path) -> Corpus:
    path = _path(folder, missing)
    columns = {code: Column() for code in missing.targets}
    with reading(path), path.open(encoding="utf-8") as lines:
        for line in lines:
            for column, text in zip(columns.values(), line.rstrip("\n").split("\t"), strict=True):
                column.append(text)
    if any(len(column) != len(corpus) for column in columns.values()):
        raise TfnmtError(f"{path} is damaged: it should have {len(corpus)} lines.")
    outline = completed_outline(corpus.outline, missing)
    return replace(
        corpus,
        columns=corpus.columns | columns,
        directions=outline.directions,
        targets_only=outline.targets_only,
    )
