"""From corpora to a trainer: vocabularies, the run's record, ids and models."""

import logging
from contextlib import nullcontext
from functools import cache, partial

from tfnmt.config import changed
from tfnmt.corpus import Corpus, Split
from tfnmt.corpus.cleaning import LIST_HEADER, clean_corpus
from tfnmt.corpus.hashes import sentences_in
from tfnmt.engines.run import RunBackend
from tfnmt.files import atomic_file
from tfnmt.models.system import System
from tfnmt.runs.card import TrainedOn
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import CACHE, DROPPED, SYNTHETIC, VOCABULARIES, Record, Run
from tfnmt.runs.inheriting import Inheritance
from tfnmt.runs.job import Job
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runs.log import RunLog
from tfnmt.runs.seen import write_seen
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.growing import Spellings
from tfnmt.training import vocabularies
from tfnmt.training.data.cache import CorpusCache
from tfnmt.training.data.examples import examples_of
from tfnmt.training.data.features import attach_features
from tfnmt.training.data.missing_sides import completed
from tfnmt.training.data.spans import with_symbols
from tfnmt.training.first_weights import first_weights
from tfnmt.training.loop import Trainer
from tfnmt.training.run_record import donation_for, record_of
from tfnmt.training.step.cluster import Cluster
from tfnmt.training.step.devices import Devices, choose_precision
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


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


def _parents_translator(inheritance: Inheritance) -> Translator:
    run, spec = inheritance.run, inheritance.run.record.system
    system = System(spec, run.config.train.seed, inheritance.weights)
    tokenizers = Tokenizers(run.path / VOCABULARIES, spec)
    loaded = LoadedRun(run, tokenizers, system, inheritance.parent.checkpoint, space="parent")
    return Translator(RunBackend(loaded, changed(run.config.search, beam=1)), warn=False)


def _write_ids(
    job: Job, record: Record, tokenizers: Tokenizers, train: list[Corpus], held_out: list[Corpus]
) -> dict[str, Spellings]:
    """Make the tokenizers that are missing, and fill the cache. Tells of those that grew."""
    system, config = record.system, record.config
    train = _cleaned(job, record, train, held_out)
    vocabularies.make_habits(job, system, train)
    parent = cache(partial(_parents_translator, job.inheritance)) if job.inheritance else None
    for one in record.completions:
        train[one.corpus] = completed(train[one.corpus], one, job.path / SYNTHETIC, parent)
    learning = [
        name for name, module in system.modules.items() if module.tokenizer and not module.frozen
    ]
    if config.text.spans and all(system.tokenizer_of(name).reserved for name in learning):
        log.info("Finding spans, and making up examples of them.")
        habits = {code: tokenizers.habits(code) for corpus in train for code in corpus.columns}
        train = [with_symbols(corpus, habits, config) for corpus in train]
    vocabularies.learn_vocabularies(job, system, tokenizers, train)
    grown = vocabularies.grow_vocabularies(job, system, tokenizers, train)
    log.info("Encoding the training text into %s.", job.path / CACHE)
    CorpusCache(job.path / CACHE, system, tokenizers).write(train)
    return grown


def _trainer(
    job: Job, run: Run, weights: Arrays | None, valid: list[Corpus], devices: Devices
) -> Trainer:
    spec = run.record.system
    tokenizers = Tokenizers(run.path / VOCABULARIES, spec)
    system = System(spec, run.config.train.seed, weights)
    corpora = CorpusCache(run.path / CACHE, spec, tokenizers).read()
    examples = [one for corpus in corpora for one in examples_of(*corpus, run.record)]
    loaded = LoadedRun(run, tokenizers, system, "training", space="training")
    attach_features(loaded, examples)
    return Trainer(loaded, examples, valid, devices, job.start)


def lead(job: Job, cluster: Cluster, splits: dict[Split, list[Corpus]], run_log: RunLog) -> None:
    """Prepare the run folder and train. Takes the text out of `splits`, to free its files."""
    train, valid = splits.pop("train"), splits.pop("valid")
    devices = Devices(job.config.train, cluster)
    vocabularies.inherit_vocabularies(job)
    donation = donation_for(job)
    record = record_of(job, train, donation)
    settings = changed(
        record.config.train,
        buckets=devices.buckets,
        lanes=devices.wanted_lanes,
        precision=choose_precision(record.config),
    )
    record.config = record.config.model_copy(update={"train": settings})
    tokenizers, grown = Tokenizers(job.path / VOCABULARIES, record.system), {}
    ids = CorpusCache(job.path / CACHE, record.system, tokenizers)
    if not (job.resumed and job.resumed.text_digest and ids.is_whole()):
        grown = _write_ids(job, record, tokenizers, train, valid + splits["test"])
    del train, tokenizers, ids
    weights = job.start.weights if job.start else None
    if job.inheritance or donation:
        inherited = job.inheritance.weights if job.inheritance else {}
        weights = first_weights(record, inherited, grown, donation.weights if donation else {})
    del donation
    run = Run(job.path, record)
    trainer = _trainer(job, run, weights, valid, devices)
    run.save()
    run_log.begin()
    with devices.watching_the_others():
        devices.total()  # the other workers wait for the folder
        trainer.run()


def follow(job: Job, cluster: Cluster) -> None:
    """Train on what the first worker prepares, from its weights, and write nothing."""
    devices = Devices(job.config.train, cluster)
    with devices.watching_the_others():
        devices.total()
        run = Run.open(job.path)
        devices.wanted_lanes = run.config.train.lanes or 1  # the first worker has chosen
        _trainer(job, run, None, [], devices).run()
