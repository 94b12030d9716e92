"""From corpora to a trainer: vocabularies, the run's record, ids and models."""

import logging
import shutil
from contextlib import nullcontext
from itertools import chain

from tfnmt.card import TrainedOn
from tfnmt.checks.cleaning import LIST_HEADER, clean_corpus
from tfnmt.checks.sentences import sentences_in
from tfnmt.config import DISCRIMINATOR, changed
from tfnmt.corpus import Corpus, Split
from tfnmt.data.cache import Cache
from tfnmt.data.examples import Examples, examples_of
from tfnmt.data.teaching import habits_of, teach
from tfnmt.runs.checkpoints import Arrays, Checkpoint
from tfnmt.runs.folder import CACHE, DROPPED, VOCABULARIES, Record, Run
from tfnmt.runs.job import Job
from tfnmt.runs.loaded import LoadedRun, system_of
from tfnmt.runs.log import RunLog
from tfnmt.runs.seen import write_seen
from tfnmt.storage import atomic_file
from tfnmt.text.habits import read_habits, write_habits
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.training.callbacks.validation import Validation
from tfnmt.training.engine.cluster import Cluster
from tfnmt.training.engine.devices import Devices
from tfnmt.training.loop import Trainer
from tfnmt.training.run_record import record_of

log = logging.getLogger(__name__)

_OF_SYMBOLS = ("/embeddings", "/output", "/output_bias")  # weights with a row for each symbol


def _new_languages(job: Job, record: Record) -> list[str]:
    known = job.earlier.languages if job.earlier else []
    return [code for code in record.languages if code not in known]


def _cleaned(
    job: Job, record: Record, corpora: list[Corpus], held_out: list[Corpus]
) -> list[Corpus]:
    """Also records what is trained on."""
    remaining, record.data, hashes = [], [], sentences_in(held_out)
    with (
        atomic_file(job.path / DROPPED) if job.config.data.clean.filters else nullcontext() as file
    ):
        if file:
            file.write(LIST_HEADER)
        for corpus in corpora:
            kept, dropped = clean_corpus(corpus, job.config, hashes, file)
            remaining.append(kept)
            codes = list(corpus.columns)
            record.data.append(
                TrainedOn(
                    name=corpus.name,
                    languages=codes,
                    rows=len(kept),
                    dropped=dropped,
                    weight=corpus.weight,
                )
            )
    if file:
        log.info("What data.clean took is listed in %s.", job.path / DROPPED)
    earlier = job.inheritance.run.path if job.inheritance else job.path if job.resumed else None
    write_seen(job.path, sentences_in(remaining), earlier)
    return remaining


def _make_habits(job: Job, record: Record, tokenizers: Tokenizers, corpora: list[Corpus]) -> None:
    """Those of a parent's language gain the new text's words, unless its modules stay frozen."""
    adding = job.inheritance and job.inheritance.adding
    for code in record.config.data.languages:
        folder = tokenizers.folder / code
        if code in _new_languages(job, record):
            write_habits(folder, habits_of(corpora, code))
        elif job.inheritance and not adding and (old := read_habits(folder)):
            write_habits(folder, old.joined(habits_of(corpora, code)))


def _make_vocabularies(
    job: Job, record: Record, tokenizers: Tokenizers, corpora: list[Corpus]
) -> None:
    """Learn those of the new languages, and size the tables in `record`."""
    new = _new_languages(job, record)
    if not new:
        return
    log.info("Learning vocabularies for %s.", ", ".join(new))
    tokenizers.learn({code: chain(*(c.columns.get(code, ()) for c in corpora)) for code in new})
    rows = max(tokenizers.vocabulary(code).size for code in new)
    if not job.earlier:
        record.table_size = rows
    elif rows > record.table_size:
        record.table_sizes = record.table_sizes | dict.fromkeys(new, rows)


def _completed(inherited: Arrays, record: Record) -> Arrays:
    """A new module starts as that of a language that it is paired with, but for its symbols."""
    fresh, weights = system_of(record, None), dict(inherited)
    names = record.modules + [DISCRIMINATOR] * bool(record.config.objective.adversary_weight)
    for name in (name for name in names if name not in inherited):
        values = {variable.path: variable.numpy() for variable in fresh.module(name).weights}
        side, _, language = name.partition("-")
        partners = (
            f"{side}-{code}" for pair in record.trained if language in pair for code in pair
        )
        alike = (inherited[p] for p in partners if inherited.get(p, {}).keys() == values.keys())
        copied = {path: v for path, v in next(alike, {}).items() if not path.endswith(_OF_SYMBOLS)}
        weights[name] = values | copied
    return weights


def _open(
    job: Job, run: Run, tokenizers: Tokenizers, start: Checkpoint | None
) -> tuple[LoadedRun, list[Examples]]:
    weights = start.weights if start else None
    if job.inheritance and not start:
        weights = _completed(job.inheritance.weights, run.record)
    corpora = Cache(run.path / CACHE, tokenizers).read()
    return (
        LoadedRun(run, tokenizers, system_of(run.record, weights), "training", space="training"),
        [one for corpus in corpora for one in examples_of(*corpus, run.config)],
    )


def lead(job: Job, cluster: Cluster, splits: dict[Split, list[Corpus]], run_log: RunLog) -> None:
    """Prepare the run folder and train. Takes the text out of `splits`, to free its files."""
    train, valid = splits.pop("train"), splits.pop("valid")
    record = record_of(job, train)
    devices = Devices(job.config.train, cluster)
    settings = changed(job.config.train, buckets=devices.buckets)
    record.config = job.config.model_copy(update={"train": settings})
    tokenizers = Tokenizers(job.path / VOCABULARIES, record.config, record.languages)
    if job.inheritance:
        shutil.copytree(
            job.inheritance.run.path / VOCABULARIES, tokenizers.folder, dirs_exist_ok=True
        )
    cache = Cache(job.path / CACHE, tokenizers)
    if not (job.resumed and job.resumed.text_digest and cache.is_whole()):
        train = _cleaned(job, record, train, valid + splits["test"])
        _make_habits(job, record, tokenizers, train)
        if record.config.text.spans:
            log.info("Finding spans, and making up examples of them.")
            habits = {code: tokenizers.habits(code) for code in record.config.data.languages}
            train = [teach(corpus, habits, record.config) for corpus in train]
        _make_vocabularies(job, record, tokenizers, train)
        log.info("Encoding the training text into %s.", job.path / CACHE)
        cache.write(train)
    del train
    tokenizers.forget_text()
    run, start = Run(job.path, record), job.start
    loaded, examples = _open(job, run, tokenizers, start)
    validation = Validation(loaded, valid)
    if not validation:
        log.info("There is no validation text: no early stopping, and `best` is `last`.")
    run.save()
    run_log.begin()
    with devices.watching_the_others():
        devices.total()  # the other workers wait for the folder
        Trainer(loaded, examples, validation, devices, start).run()


def follow(job: Job, cluster: Cluster) -> None:
    """Train on what the first worker prepares, and write nothing."""
    devices = Devices(job.config.train, cluster)
    with devices.watching_the_others():
        devices.total()
        run = Run.open(job.path)
        start = run.checkpoints.newest()
        tokenizers = Tokenizers(run.path / VOCABULARIES, run.config, run.record.languages)
        loaded, examples = _open(job, run, tokenizers, start)
        Trainer(loaded, examples, Validation(loaded, []), devices, start).run()
