"""`tfnmt.translate_file`."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tfnmt.engines.batching import Batcher
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.formats.glossaries import Terms
from tfnmt.formats.registry import MAX_FILE_BYTES, open_document
from tfnmt.text.detection import NONE
from tfnmt.translation.loading import load
from tfnmt.translation.pipeline import Pipeline, Request
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


def translate_file(
    model: str | PathLike[str] | Translator,
    file: str | PathLike[str],
    out: str | PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    glossary: Terms | None = None,
    keep: Sequence[str] = (),
    via: str | None = None,
    beam: int | None = None,
) -> None:
    """Translate a PO, XLIFF, HTML, SRT or text file into `out`, which is whole or untouched.

    `model` is a run, an export, or what `load` or `connect` gave. In a PO or XLIFF file only empty
    translations are filled. The other arguments are those of `Translator.translate`.
    """
    translator = model if isinstance(model, Translator) else load(model)
    request = Request(source, [target], via, beam, 1, glossary, keep)
    pipeline = Pipeline([Batcher(translator._engine)], request)
    try:
        with Path(file).open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise TfnmtError(f"Cannot read {file}: {error.strerror}.") from None
    opened = open_document(str(file), content, pipeline.source, pipeline.targets[0])
    with atomic_file(Path(out)) as stream:
        ((translated,),) = pipeline.translate([opened.document])
        if translated.source == NONE:
            raise TfnmtError(
                f"{file} is in none of the model's languages: {', '.join(translator.sources)}."
            )
        stream.write(opened.write(translated.version()))
    log.info(
        "Translated %d sentences from %s into %s.",
        len(translated.candidates()),
        translated.source,
        out,
    )
    if flags := translated.flags(translator.sources):
        log.warning("Check %s with care. Some of it is flagged: %s.", out, ", ".join(flags))
