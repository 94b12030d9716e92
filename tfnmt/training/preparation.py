"""From corpora to a trainer: vocabularies, the run's record, ids and models."""

import logging
import shutil
from itertools import chain

from tfnmt.config import changed
from tfnmt.corpus import Corpus, Split
from tfnmt.errors import TfnmtError
from tfnmt.models.system import System, module_name
from tfnmt.runs.checkpoints import Checkpoint
from tfnmt.runs.folder import CACHE, VOCABULARIES, Record, Run
from tfnmt.runs.snapshot import Snapshot
from tfnmt.text.lexicon import Lexicon
from tfnmt.training.cache import Cache
from tfnmt.training.cluster import Cluster
from tfnmt.training.devices import Devices
from tfnmt.training.examples import Examples, examples_of
from tfnmt.training.job import Job
from tfnmt.training.loop import Trainer
from tfnmt.training.resuming import text_digest
from tfnmt.training.tasks import tasks_of
from tfnmt.training.validation import Validation

log = logging.getLogger(__name__)


def _check_frozen(record: Record) -> None:
    config = record.config
    sides = (("encoder", record.encoders), ("decoder", record.decoders))
    modules = {module_name(config.model, side, code) for side, codes in sides for code in codes}
    inherited = sorted(record.parent.modules) if record.parent else []
    for pattern in config.train.freeze:
        if not any(map(changed(config.train, freeze=[pattern]).frozen, inherited or modules)):
            listed = ", ".join(inherited or sorted(modules))
            raise TfnmtError(f"train.freeze names {pattern}, but the modules are {listed}.")


def _record(job: Job, corpora: list[Corpus]) -> Record:
    """The modules and directions that the objective calls for, with those of an earlier run."""
    tasks = [task for corpus in corpora for task in tasks_of(corpus.outline, job.config)]
    encoders = {task.languages[one.side] for task in tasks for one in task.encodings}
    decoders = {task.languages[one.side] for task in tasks for one in task.decodings}
    trained = {direction for task in tasks for direction in task.directions}
    if old := job.earlier:
        missing = [f"encoder for {code}" for code in sorted(encoders - {*old.encoders})]
        missing += [f"decoder for {code}" for code in sorted(decoders - {*old.decoders})]
        if missing:
            raise TfnmtError(
                f"The run has no {' and no '.join(missing)}. Limit each corpus with `directions`, "
                "and leave out reconstruction and distance."
            )
        encoders, decoders, trained = {*old.encoders}, {*old.decoders}, trained | {*old.trained}
    record = Record(
        config=job.config,
        given=job.given,
        text_digest=text_digest(corpora),
        encoders=sorted(encoders),
        decoders=sorted(decoders),
        trained=sorted(trained),
        table_size=old.table_size if old else 0,
        parent=job.inheritance.parent if job.inheritance else getattr(job.resumed, "parent", None),
    )
    if job.resumed and job.resumed.text_digest not in (None, record.text_digest):
        raise TfnmtError(
            f"{job.path} holds a run on other training text: data.train, or a file that it names, "
            "has changed. Restore it, or train into a new folder."
        )
    _check_frozen(record)
    return record


def _learn_lexicon(lexicon: Lexicon, corpora: list[Corpus]) -> int:
    """Returns the number of rows that every table needs."""
    log.info("Learning vocabularies for %s.", ", ".join(lexicon.languages))
    lexicon.learn(
        {
            code: chain(*(corpus.columns.get(code, ()) for corpus in corpora))
            for code in lexicon.languages
        }
    )
    return max(lexicon.vocabulary(code).size for code in lexicon.languages)


def _open(run: Run, lexicon: Lexicon, start: Checkpoint | None) -> tuple[Snapshot, list[Examples]]:
    config = run.config
    weights = start.weights if start else None
    system = System(config.model, run.record.table_size, config.train.seed, weights)
    corpora = Cache(run.path / CACHE, lexicon).read()
    return (
        Snapshot(run, lexicon, system, checkpoint="training", space="training"),
        [one for corpus in corpora for one in examples_of(*corpus, config)],
    )


def lead(job: Job, cluster: Cluster, splits: dict[Split, list[Corpus]]) -> None:
    """Prepare the run folder and train. Takes the text out of `splits`, to free its files."""
    train, valid = splits.pop("train"), splits.pop("valid")
    record = _record(job, train)
    devices = Devices(job.config.train, cluster)
    settings = changed(job.config.train, buckets=devices.buckets)
    record.config = job.config.model_copy(update={"train": settings})
    lexicon = Lexicon(job.path / VOCABULARIES, record.config, record.languages)
    if job.inheritance:
        shutil.copytree(job.inheritance.run.path / VOCABULARIES, lexicon.folder, dirs_exist_ok=True)
    elif not job.resumed:
        record.table_size = _learn_lexicon(lexicon, train)
    cache = Cache(job.path / CACHE, lexicon)
    if not (job.resumed and job.resumed.text_digest and cache.is_whole()):
        log.info("Encoding the training text into %s.", job.path / CACHE)
        cache.write(train)
    del train
    lexicon.forget_text()
    run, start = Run(job.path, record), job.first_weights
    snapshot, examples = _open(run, lexicon, start)
    validation = Validation(snapshot, valid)
    if not validation:
        log.info("There is no validation text: no early stopping, and `best` is `last`.")
    run.save()
    with devices.watching_the_others():
        devices.total()  # the other workers wait for the folder
        Trainer(snapshot, examples, validation, devices, start).run()


def follow(job: Job, cluster: Cluster) -> None:
    """Train on what the first worker prepares, and write nothing."""
    devices = Devices(job.config.train, cluster)
    with devices.watching_the_others():
        devices.total()
        run = Run.open(job.path)
        start = run.checkpoints.newest() or job.first_weights
        lexicon = Lexicon(run.path / VOCABULARIES, run.config, run.record.languages)
        snapshot, examples = _open(run, lexicon, start)
        Trainer(snapshot, examples, Validation(snapshot, []), devices, start).run()
