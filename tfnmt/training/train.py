"""`tfnmt.train`: checks everything that it can before TensorFlow is imported."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from tfnmt.config import DataConfig, Settings, read_settings, resolve
from tfnmt.config.plugins import load_plugin
from tfnmt.corpus import read_splits
from tfnmt.corpus.check import warn_of_faults
from tfnmt.errors import TfnmtError
from tfnmt.files import sole_writer
from tfnmt.runs.folder import claim, is_run
from tfnmt.runs.inheriting import Origin, inherited_config
from tfnmt.runs.job import plan_job
from tfnmt.runs.log import keeping_a_log
from tfnmt.runtime import start_tensorflow
from tfnmt.training.step.cluster import read_cluster

log = logging.getLogger(__name__)


def _check_languages(data: DataConfig, inherited: list[str]) -> None:
    """A language that is not trained may be meant for later, but more likely it is misspelled."""
    for split, corpora in (("valid", data.valid), ("test", data.test)):
        codes = {code for corpus in corpora for code in corpus.codes}
        for code in sorted(codes - {*data.languages, *inherited}):
            log.warning("data.%s has %s, which data.train has not: it is left out.", split, code)


def _train(path: Path, settings: Settings, origin: Origin | None) -> None:
    config = inherited_config(path, origin, settings) if origin else resolve(settings)
    if not config.data.train:
        raise TfnmtError(f"{settings.origin}: data.train lists no corpus.")
    if config.plugins:
        start_tensorflow(to_train=True)
    for plugin in config.plugins:
        load_plugin(plugin)
    cluster = read_cluster()
    with sole_writer(path) if cluster.writes else nullcontext():
        job = plan_job(path, settings, config, origin)
        if job is None:
            return
        if not cluster.writes:
            start_tensorflow(to_train=True)
            from tfnmt.training.preparation import follow

            follow(job, cluster)
            return
        with keeping_a_log(path) as run_log:
            splits = read_splits(job.config.data, ("train", "valid", "test"))
            if not job.config.model.pretrained.source:  # which reads languages of its own
                _check_languages(
                    job.config.data, job.earlier.system.languages if job.earlier else []
                )
            if not (job.resumed and job.resumed.text_digest):
                warn_of_faults(job.config, splits)
            if not is_run(path):
                claim(path)

            start_tensorflow(to_train=True)
            from tfnmt.training.preparation import lead

            lead(job, cluster, splits, run_log)


def train(
    config: str | PathLike[str],
    run: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    init_from: str | PathLike[str] | None = None,
    checkpoint: str | int = "best",
) -> None:
    """Train the system that the YAML file `config` describes, in the folder `run`.

    `overrides` maps dotted keys to values, as `--set` does. An unfinished run is resumed, and a
    finished one is left as it is. With `init_from`, a new run takes that run's model, vocabularies
    and weights at `checkpoint`.
    """
    if init_from is None and checkpoint != "best":
        raise TfnmtError("--checkpoint chooses among those of the run given as --init-from.")
    origin = None if init_from is None else Origin(Path(init_from), checkpoint)
    _train(Path(run), read_settings(config, overrides), origin)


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
    origin = Origin(Path(parent), checkpoint, adding="languages")
    _train(Path(run), read_settings(config, overrides), origin)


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
    _train(Path(run), settings, Origin(Path(parent), checkpoint, adding="encoder"))
