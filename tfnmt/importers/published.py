"""`tfnmt.import_hf`, and the cache of runs that `hf://` names stand for."""

import logging
import shutil
from os import PathLike
from pathlib import Path

from filelock import FileLock

from tfnmt.errors import TfnmtError
from tfnmt.files import PARTIAL, cache_folder
from tfnmt.importers import families, hub
from tfnmt.importers.directions import Named, read_text
from tfnmt.importers.saving import save_transformer
from tfnmt.languages import distinct_codes
from tfnmt.runs.folder import Run, is_run, require_room

log = logging.getLogger(__name__)

Model = str | PathLike[str]  # a run, an export, or hf://OWNER/NAME


def _import(source: str, path: Path, named: Named) -> None:
    """All that can be refused is refused before the weights are fetched."""
    model = hub.find(source)
    if not (config := model.json("config.json")):
        raise TfnmtError(
            f"{model.name} has no config.json. For OPUS-MT's own files, use import-marian."
        )
    families.options_of(config, "encoder")
    text = read_text(model, named)
    stored = hub.read_weights(model)
    log.info("Converting %s.", model.name)
    licence = hub.read_card(model.folder).licence
    save_transformer(
        path, families.convert(config, stored), text, model.name, model.revision, licence
    )


def warn_of_licences(run: Run) -> None:
    origins = (module.provenance for module in run.record.system.modules.values())
    for source, licence in {(one.source, one.licence) for one in origins if one and one.limits_use}:
        log.warning("%s has the licence %s, which may limit how you use it.", source, licence)


def import_hf(
    model: str | PathLike[str],
    run: str | PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    prefix: str = "",
) -> None:
    """Make a run of a T5, MADLAD-400, M2M-100, NLLB-200, mBART-50 or Marian model.

    `model` is `OWNER/NAME`, with or without `@REVISION`, or a folder in Hugging Face's layout. The
    run has all of its directions. A T5 or Marian model that does not name them needs `source` and
    `target`, and a T5 the `prefix` that it was tuned with, if there is one.
    """
    if source and target:
        source, target = distinct_codes(source, target)
    elif source or target:
        raise TfnmtError("Give both --from and --to, or neither.")
    require_room(Path(run))
    _import(str(model), Path(run), Named(source, target, prefix))
    warn_of_licences(Run.open(run))
    log.info("Imported %s into %s.", model, run)


def is_published(model: Model) -> bool:
    """A `Path` has lost one of the two slashes."""
    return str(model).startswith("hf:/")


def name_of_model(model: Model) -> str:
    """`hf://NAME`, or an absolute path."""
    if is_published(model):
        return "hf://" + str(model).removeprefix("hf:").lstrip("/")
    return str(Path(model).resolve())


def locate(model: Model) -> Path:
    """A model's folder. That of `hf://NAME` is in the cache, and is made at the first use."""
    if not is_published(model):
        return Path(model)
    if not (name := hub.NAME.fullmatch(str(model))):
        raise TfnmtError(f"{model} is not of the form hf://OWNER/NAME or hf://OWNER/NAME@REVISION.")
    folder = f"{name['repository']}@{name['revision'] or 'main'}".replace("/", "--")
    path = cache_folder("models") / folder
    if not is_run(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not is_run(path):
                partial = Path(f"{path}{PARTIAL}")
                shutil.rmtree(partial, ignore_errors=True)
                _import(str(model), partial, Named())
                partial.rename(path)
                log.info("It is kept in %s.", path)
    warn_of_licences(Run.open(path))
    return path
