"""`tfnmt.train`: resolve the config, prepare the run or reopen it, and train.

All that can be checked without TensorFlow is checked before that is imported.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from tfnmt.config import Config, DataConfig, Settings, read_settings, resolve
from tfnmt.config.changes import resumed_config
from tfnmt.config.defaults import inherited_defaults
from tfnmt.config.loading import resolve_for_the_text
from tfnmt.config.plugins import load_plugin
from tfnmt.corpus import Corpus, read_splits
from tfnmt.corpus.check import warn_of_faults
from tfnmt.errors import TfnmtError
from tfnmt.files import sole_writer
from tfnmt.importers.hub import require_backbone
from tfnmt.importers.published import Model, locate, name_of_model
from tfnmt.runs.folder import WRITTEN_BY_TRAINING, Run, claim, is_run, require_model
from tfnmt.runs.log import keeping_a_log
from tfnmt.runtime import start_tensorflow
from tfnmt.training.origin import Job, StartFrom, from_nothing, resolve_start
from tfnmt.training.step.cluster import Cluster, read_cluster
from tfnmt.training.tuning.exports import as_a_run
from tfnmt.training.tuning.parents_text import ParentsText, read_parents_text
from tfnmt.training.tuning.recipe import with_recipe

log = logging.getLogger(__name__)


def _check_languages(data: DataConfig, inherited: list[str]) -> None:
    """A language that is not trained may be meant for later, but more likely it is misspelled."""
    for split, corpora in (("valid", data.valid), ("test", data.test)):
        codes = {code for corpus in corpora for code in corpus.codes}
        for code in sorted(codes - {*data.languages, *inherited}):
            log.warning("data.%s has %s, which data.train has not: it is left out.", split, code)


def _preparation() -> ModuleType:
    """Imported late, since it needs TensorFlow."""
    start_tensorflow(to_train=True)
    return import_module("tfnmt.training.preparation")


def _load_plugins(config: Config, settings: Settings) -> None:
    if not config.data.train:
        raise TfnmtError(f"{settings.origin}: data.train lists no corpus.")
    for plugin in config.plugins:
        start_tensorflow(to_train=True)
        load_plugin(plugin)


def _can_resume(path: Path, start: StartFrom | None) -> bool:
    """A run that stopped before its first checkpoint has nothing to keep: it starts afresh."""
    if start and path.resolve() == start.path.resolve():
        raise TfnmtError(f"The new run needs a folder of its own: {start.path} stays as it is.")
    if not (is_run(path) and (run := Run.open(path)).checkpoints.steps()):
        return False
    if start and getattr(run.record.parent, "path", None) != str(start.path.resolve()):
        raise TfnmtError(f"{path} holds a run that did not start from {start.path}.")
    return not run.record.is_untrained


def _resume(run: Run, settings: Settings, cluster: Cluster) -> None:
    record = run.record
    stored = inherited_defaults(run.config, record.system, "fine-tuning", imported=False)
    wanted = resolve(settings, stored if record.lineage else {})
    _load_plugins(wanted, settings)
    config = resumed_config(run.path, run.config, record.given, settings.given(), wanted)
    checkpoint = run.checkpoints.newest()
    assert checkpoint
    progress = checkpoint.progress
    if progress.is_finished(config.train):
        key = "steps" if progress.step >= config.train.steps else "patience"
        log.info("%s finished at step %d. Raise train.%s to go on.", run.path, progress.step, key)
        return
    progress.batch_tokens = progress.batch_tokens or run.config.train.batch_tokens  # in format 2
    record.config, record.given = config, settings.given()
    if not cluster.writes:
        _preparation().follow(run.path, config, checkpoint, cluster)
        return
    with keeping_a_log(run.path) as run_log:
        splits = read_splits(config.data, ("train", "valid", "test"))
        _preparation().resume(run, checkpoint, splits, cluster, run_log)


def _sized_for(corpora: list[Corpus], path: Path, job: Job, settings: Settings) -> Job:
    tokens = sum(corpus.tokens_in_a_pass for corpus in corpora)
    config = resolve_for_the_text(settings, tokens)
    if (config.model.size, config.train.steps) != (job.config.model.size, job.config.train.steps):
        log.info(
            "The text has about %.0f million tokens: model.size is %s, and train.steps %d.",
            tokens / 1e6,
            config.model.size,
            config.train.steps,
        )
    return job._replace(config=config, origin=from_nothing(path, config))


def _begin(path: Path, job: Job, settings: Settings, cluster: Cluster) -> None:
    config, origin = job.config, job.origin
    if not cluster.writes:
        _preparation().follow(path, config, None, cluster)
        return
    with keeping_a_log(path) as run_log:
        splits = read_splits(config.data, ("train", "valid", "test"))
        if not (config.model.pretrained.source or job.teachers):  # which bring their own languages
            _check_languages(config.data, origin.system.languages)
        warn_of_faults(config, splits)
        if origin.purpose == "new system":
            job = _sized_for(splits["train"], path, job, settings)
        elif origin.purpose == "fine-tuning":
            text = read_parents_text(origin.run)
            config = with_recipe(
                config, settings, origin, splits["train"], has_parents_text=bool(text.samples)
            )
            job = job._replace(config=config, parents_text=text)
        if not is_run(path):
            claim(path)
        _preparation().begin(path, job, splits, cluster, run_log)


def _check_teachers(run: Run, teachers: Sequence[Model]) -> None:
    known = {teacher.name for teacher in run.record.teachers}
    if others := [name for name in map(name_of_model, teachers) if name not in known]:
        raise TfnmtError(f"{run.path} holds a run that did not learn from {', '.join(others)}.")


def _train(
    path: Path, settings: Settings, start: StartFrom | None, teachers: Sequence[Model] = ()
) -> None:
    cluster = read_cluster()
    lock = sole_writer(path, *WRITTEN_BY_TRAINING) if cluster.writes else nullcontext()
    if _can_resume(path, start):
        with lock:
            _check_teachers(run := Run.open(path), teachers)
            _resume(run, settings, cluster)
        return
    for teacher in teachers:
        require_model(locate(teacher))
    with ExitStack() as stack:
        if start and start.purpose == "fine-tuning":
            require_model(start.path, None if start.checkpoint == "best" else start.checkpoint)
            if not is_run(start.path):
                start = start._replace(unpacked=stack.enter_context(as_a_run(start.path)))
        config, origin = resolve_start(path, settings, start)
        _load_plugins(config, settings)
        if config.model.pretrained.source and origin.purpose in ("new system", "adding an encoder"):
            require_backbone(config.model.pretrained.source)
        if config.teacher.targets and not teachers:
            raise TfnmtError(f"{settings.origin} has teacher.targets. Name a model with --teacher.")
        job = Job(config, settings.given(), origin, teachers, ParentsText([], []))
        with lock:
            _begin(path, job, settings, cluster)


def train(
    config: str | PathLike[str],
    run: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    init_from: Model | None = None,
    checkpoint: str | int = "best",
    teachers: Sequence[Model] = (),
) -> None:
    """Train the system that the YAML file `config` describes, in the folder `run`.

    `overrides` maps dotted keys to values, as `--set` does. An unfinished run is resumed, and a
    finished one is left as it is. With `init_from`, the run is a fine-tuning of that model at
    `checkpoint`. `teachers` translate the config's text into their targets, which the run is then
    trained on. A model is a run, an export, or `hf://OWNER/NAME`.
    """
    if init_from is None and checkpoint != "best":
        raise TfnmtError("--checkpoint chooses among those of the run given as --init-from.")
    start = None if init_from is None else StartFrom(locate(init_from), checkpoint, "fine-tuning")
    named = [teachers] if isinstance(teachers, str | PathLike) else teachers
    _train(Path(run), read_settings(config, overrides), start, named)


def add_language(
    parent: str | PathLike[str],
    config: str | PathLike[str],
    run: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    checkpoint: str | int = "best",
) -> None:
    """Train modules for the new languages in `config`'s data, against `parent`'s frozen ones.

    The folder `run` gets the whole system, in the space of `parent` at `checkpoint`. A language
    that a pretrained encoder of `parent` reads needs only monolingual text.
    """
    start = StartFrom(locate(parent), checkpoint, "adding languages")
    _train(Path(run), read_settings(config, overrides), start)


def add_encoder(
    parent: str | PathLike[str],
    config: str | PathLike[str],
    run: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    pretrained: str | PathLike[str],
    checkpoint: str | int = "best",
) -> None:
    """Bring an encoder into the space of `parent`, by training a bridge on `config`'s data.

    `pretrained` is a BERT or an XLM-RoBERTa (a Hugging Face name, a keras-nlp preset or a folder),
    or another run. The folder `run` gets the whole system.
    """
    source = str(Path(pretrained).resolve()) if Path(pretrained).exists() else str(pretrained)
    settings = read_settings(config, {**(overrides or {}), "model.pretrained.source": source})
    _train(Path(run), settings, StartFrom(locate(parent), checkpoint, "adding an encoder"))
