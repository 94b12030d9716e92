"""`tfnmt.export`: a new version of each model, written atomically."""

import logging
import os
import re
import shutil
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from tfnmt.config import SearchConfig, changed
from tfnmt.engines.ctranslate.runs import RunModule, require_convertible
from tfnmt.engines.ctranslate.stored import Description, write_arrays, write_description
from tfnmt.engines.engine import Shortlists
from tfnmt.engines.manifest import (
    MANIFEST,
    MOSES_ASSETS,
    ExportFormat,
    Manifest,
    manifest_of,
    read_manifest,
)
from tfnmt.engines.opening import open_run
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.info import run_info
from tfnmt.exporting.shortlists import learn_shortlists
from tfnmt.exporting.versions import CARD, CONFIGS, HISTORY, put_in_service
from tfnmt.files import LOCK, PARTIAL, sole_writer
from tfnmt.importers.published import locate
from tfnmt.runs.changes import warning_of
from tfnmt.runs.folder import VOCABULARIES, Run
from tfnmt.text.habits import HABITS
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.vocabulary import PIECE_LIST

log = logging.getLogger(__name__)

Writer = Callable[[str, Path], None]  # of a module, by its name, into a new folder

_STAGING = ".staging"
_MODEL = re.compile(r"(encoder|decoder)(-.+)?")


def _require_room(out: Path) -> None:
    """An export, or what an interrupted one left, is no obstacle."""
    if (out / MANIFEST).exists() or not out.exists():
        return
    ours = {LOCK, _STAGING, HISTORY, MANIFEST, CARD, *CONFIGS}
    if out.is_file() or any(
        e.name not in ours and not e.name.endswith(PARTIAL) and not _MODEL.fullmatch(e.name)
        for e in out.iterdir()
    ):
        raise TfnmtError(f"{out} is neither empty nor an export. Choose another folder.")


def _in_int8(out: Path, engine: str, quantization: str | None) -> bool:
    """Refuses what `out` cannot take. By default an export stays as it is; a new one is fast."""
    if engine not in get_args(ExportFormat):
        raise TfnmtError(
            f"The format must be {' or '.join(get_args(ExportFormat))}, not {engine!r}."
        )
    if quantization not in (None, "float32") and (engine, quantization) != ("ctranslate2", "int8"):
        raise TfnmtError("The quantization is float32 or, with the format ctranslate2, int8.")
    present = read_manifest(out) if (out / MANIFEST).exists() else None
    if present and present.engine != engine:
        raise TfnmtError(
            f"{out} is an export of the format {present.engine}. Add to it with --format "
            f"{present.engine}, or choose another folder."
        )
    if quantization:
        return quantization == "int8"
    return bool(present.quantization) if present else engine == "ctranslate2"


def _pairing(manifest: Manifest) -> tuple[object, ...]:
    """What the modules of two exports must share, to serve side by side."""
    return manifest.space, manifest.search, manifest.quantization


def _flush(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _joined(old: Manifest, new: Manifest) -> Manifest:
    """Modules of one space all pair, whichever run brought them. A language keeps its own."""
    own = {code: name for code, name in old.encoders.items() if name == f"encoder-{code}"}
    seen = {code for one in (old, new) for code in one.encoders if code not in one.unseen}
    return new.model_copy(
        update={
            "encoders": dict(sorted((old.encoders | new.encoders | own).items())),
            "decoders": dict(sorted((old.decoders | new.decoders).items())),
            "trained": sorted({*old.trained, *new.trained}),
            "unseen": sorted({*old.unseen, *new.unseen} - seen),
        }
    )


def _announce_losses(out: Path, old: Manifest, new: Manifest) -> None:
    sides = {"from": old.encoders.keys() - new.encoders, "into": old.decoders.keys() - new.decoders}
    if lost := [f"{way} {', '.join(sorted(codes))}" for way, codes in sides.items() if codes]:
        log.warning(
            "%s no longer translates %s: those modules do not pair with this run's. "
            "`tfnmt roll-back %s` puts them back.",
            out,
            " or ".join(lost),
            out,
        )


def _saved_models(
    run: Run, checkpoint: str, search: SearchConfig, shortlists: Shortlists
) -> Writer:
    loaded = open_run(run.path, checkpoint).loaded  # which starts TensorFlow
    from tfnmt.engines.run import RunEngine
    from tfnmt.exporting.saved_model import save_module

    return partial(save_module, RunEngine(loaded, search, shortlists))


def _converted(
    run: Run, checkpoint: str, tokenizers: Tokenizers, shortlists: Shortlists, *, int8: bool
) -> Writer:
    require_convertible(run)
    _, weights = run.weights(checkpoint)

    def write(model: str, folder: Path) -> None:
        module = RunModule(run, model, tokenizers, weights.__getitem__)
        if module.spec.role == "decoder":
            module.shortlists = shortlists
        write_description(folder, Description.of(module), tokenizers.folder / module.spec.tokenizer)
        write_arrays(folder, module.arrays(), int8=int8)

    return write


def _copy_moses_files(run: Run, tokenizers: Tokenizers, model: str, folder: Path) -> None:
    module = run.record.system.modules[model]
    if run.record.system.tokenizer_of(model).kind == "moses":
        from tfnmt.tokenizers.moses import keep_only_common_words  # slow to import

        for language in module.languages:
            shutil.copytree(
                tokenizers.pretokenizer_folder(module.tokenizer, language),
                folder / MOSES_ASSETS / language,
                ignore=shutil.ignore_patterns(PIECE_LIST, HABITS),
            )
            keep_only_common_words(folder / MOSES_ASSETS / language)


def export(
    run: str | PathLike[str],
    out: str | PathLike[str],
    *,
    checkpoint: str | int = "best",
    beam: int | None = None,
    length_penalty: float | None = None,
    format: ExportFormat = "savedmodel",
    quantization: Literal["int8", "float32"] | None = None,
    shortlist: bool = False,
) -> None:
    """Write each of the run's encoders and decoders to `out` as a SavedModel.

    With `format="ctranslate2"`, the export is for that engine. A new one is in `int8`, unless
    `quantization` is `float32`. With `shortlist`, a published model searches only half of its
    vocabulary, which is faster and now and then garbles a word.

    If `out` is an export already, each model gets a new version and the old ones stay; but of
    a run that added a language to the exported one, only the new modules are written. The manifest
    is replaced last, so a reader sees the old export or the new one, never a mixture.
    """
    out = Path(out)
    _require_room(out)
    int8 = _in_int8(out, format, quantization)
    source = Run.open(locate(run))
    card, record = run_info(source, checkpoint), source.record
    search = changed(record.config.search, beam=beam, length_penalty=length_penalty)
    name, shortlists = str(card.checkpoint), learn_shortlists(source) if shortlist else {}
    manifest = manifest_of(source, card.space, search, shortlisted=bool(shortlists))
    manifest.engine, manifest.quantization = format, "int8" if int8 else None
    tokenizers = Tokenizers(source.path / VOCABULARIES, record.system)
    if format == "ctranslate2":
        write = _converted(source, name, tokenizers, shortlists, int8=int8)
    else:
        write = _saved_models(source, name, search, shortlists)
    with sole_writer(out):
        old = read_manifest(out) if (out / MANIFEST).exists() else None
        versions, models = deepcopy(old.versions) if old else {}, manifest.models
        if old and _pairing(old) == _pairing(manifest):
            manifest = _joined(old, manifest)
            inherited = record.parent.modules if record.parent and record.system.space else []
            models = [model for model in models if model not in {*inherited} & {*old.models}]
        staging = out / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        try:
            for model in models:
                log.info("Exporting %s.", model)
                write(model, staging / model)
                _copy_moses_files(source, tokenizers, model, staging / model)
            _flush(staging)
            # One number for all, so that equal versions of two models always pair.
            version = 1 + max(
                (int(p.name) for p in out.glob("*/*") if p.name.isdecimal()), default=0
            )
            for model in models:
                (out / model).mkdir(exist_ok=True)
                (staging / model).rename(out / model / str(version))
                versions.setdefault(model, {})[version] = manifest.space
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        features = {
            model: (manifest if model in models or not old else old).features.get(model, [])
            for model in manifest.models
        }
        manifest = manifest.model_copy(
            update={"versions": versions, "features": features, "card": card.without_paths()}
        )
        put_in_service(out, manifest, old)
    if old:
        _announce_losses(out, old, manifest)
    if warning := warning_of(card.changes):
        log.warning("%s", warning)
    log.info("Exported checkpoint %s to %s as version %d.", name, out, version)
