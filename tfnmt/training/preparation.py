"""From corpora to a trainer: the run's record, vocabularies, ids and first weights."""

import gc
import logging
from contextlib import nullcontext
from pathlib import Path

from tfnmt.config import Config
from tfnmt.config.defaults import for_this_machine
from tfnmt.config.modules import with_every_option
from tfnmt.corpus import Corpus, Split
from tfnmt.corpus.aligned import text_digest
from tfnmt.corpus.faults import LIST_HEADER, clean_corpus
from tfnmt.corpus.hashes import sentences_in, write_seen
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.importers.backbones import from_backbone
from tfnmt.importers.encoders import ImportedEncoders, from_run
from tfnmt.runs.card import TrainedOn
from tfnmt.runs.checkpoints import Arrays, Checkpoint
from tfnmt.runs.folder import CACHE, DROPPED, SYNTHETIC, VOCABULARIES, Run, SyntheticText, is_run
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runs.log import RunLog
from tfnmt.runtime import return_freed_memory
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.training import vocabularies
from tfnmt.training.data.cache import CorpusCache
from tfnmt.training.data.features import attach_features
from tfnmt.training.data.spans import with_symbols
from tfnmt.training.data.tasks import examples_of
from tfnmt.training.first_weights import first_weights
from tfnmt.training.loop import Trainer
from tfnmt.training.origin import Job, Origin
from tfnmt.training.run_record import for_the_parent, record_of
from tfnmt.training.step.cluster import Cluster
from tfnmt.training.step.devices import Devices
from tfnmt.training.synthetic.embeddings import taught_embeddings
from tfnmt.training.synthetic.plans import carry_out, for_a_student, planned_corpora
from tfnmt.training.synthetic.teachers import ParentTeacher, Teacher, credits_of, open_teacher
from tfnmt.training.tuning.start import start_fine_tuning, validation_text

log = logging.getLogger(__name__)

Splits = dict[Split, list[Corpus]]  # the training text is taken out, to free its files


def _imported_encoders(path: Path, config: Config, origin: Origin) -> ImportedEncoders:
    source = config.model.pretrained.source
    if not source or origin.purpose not in ("new system", "adding an encoder"):
        return ImportedEncoders({}, {}, {})
    if is_run(Path(source)):
        return from_run(Path(source), config, origin.system, path / VOCABULARIES)
    return from_backbone(config, origin.system, path / VOCABULARIES)


def _cleaned(run: Run, splits: Splits) -> list[Corpus]:
    """The training text. Also records what is trained on."""
    remaining, run.record.data = [], []
    held_out, dropping = (
        sentences_in(splits["valid"] + splits["test"]),
        run.config.data.clean.filters,
    )
    with atomic_file(run.path / DROPPED) if dropping else nullcontext() as file:
        if file:
            file.write(LIST_HEADER)
        for corpus in splits.pop("train"):
            kept, dropped = clean_corpus(corpus, run.config, held_out, file)
            remaining.append(kept)
            run.record.data.append(
                TrainedOn(
                    name=corpus.name,
                    languages=list(corpus.columns),
                    rows=len(kept),
                    dropped=dropped,
                    weight=corpus.weight,
                )
            )
    if dropping:
        log.info("What data.clean took is listed in %s.", run.path / DROPPED)
    return remaining


def _teachers(
    job: Job, corpora: list[Corpus], encoders: ImportedEncoders
) -> tuple[list[SyntheticText], dict[str, Teacher]]:
    """What is to be translated before training, and by their keys the models that will do it."""
    origin, settings = job.origin, job.config.teacher
    outlines = [corpus.outline for corpus in corpora]
    if job.teachers:
        opened = (open_teacher(model, settings.beam) for model in job.teachers)
        teachers = {teacher.key: teacher for teacher in opened}
        return for_a_student(outlines, list(teachers.values()), settings.targets), teachers
    if not (plans := for_the_parent(origin, outlines, encoders)):
        return [], {}
    parent = ParentTeacher(origin.run, origin.checkpoint, origin.weights)
    return [plan.model_copy(update={"teacher": parent.key}) for plan in plans], {parent.key: parent}


def _new_run(
    path: Path, job: Job, splits: Splits, encoders: ImportedEncoders
) -> tuple[Run, list[Corpus]]:
    """With its clean text, which its teachers have translated."""
    plans, teachers = _teachers(job, splits["train"], encoders)
    run = Run(path, record_of(job.config, job.given, job.origin, splits["train"], encoders, plans))
    credits = (one for model in job.teachers for one in credits_of(model))
    run.record.teachers = list({one.name: one for one in (*credits, *run.record.teachers)}.values())
    corpora = _cleaned(run, splits)
    for plan in plans:
        sentences = corpora[plan.corpus or 0].columns[plan.pivot]
        carry_out(plan, teachers[plan.teacher], sentences, path / SYNTHETIC)
    return run, corpora


def _with_synthetic_text(run: Run, corpora: list[Corpus]) -> list[Corpus]:
    return planned_corpora(corpora, run.record.synthetic_text, run.path / SYNTHETIC)


def _with_symbols(run: Run, tokenizers: Tokenizers, corpora: list[Corpus]) -> list[Corpus]:
    system = run.record.system
    learning = (name for name, one in system.modules.items() if one.tokenizer and not one.frozen)
    if not (run.config.text.spans and all(system.tokenizer_of(name).reserved for name in learning)):
        return corpora
    log.info("Finding spans, and making up examples of them.")
    habits = {code: tokenizers.habits(code) for corpus in corpora for code in corpus.columns}
    return with_symbols(corpora, habits, run.config)


def _prepare(
    path: Path, job: Job, splits: Splits, valid: list[Corpus]
) -> tuple[Run, Arrays, Checkpoint | None]:
    """Fill a new run's folder.

    Also gives those first weights that are not random, and a fine-tuning's step 0.
    """
    origin, start = job.origin, None
    vocabularies.inherit_vocabularies(path, origin)
    encoders = _imported_encoders(path, job.config, origin)
    run, cleaned = _new_run(path, job, splits, encoders)
    corpora = _with_synthetic_text(run, cleaned)
    write_seen(path, sentences_in(cleaned), origin.run.path if origin.parent else None)
    vocabularies.make_habits(run, origin, corpora)
    if run.record.is_compared:
        start = start_fine_tuning(run, job, corpora, valid, held_out=bool(splits["valid"]))
        corpora = _with_synthetic_text(run, cleaned)  # now with the text to rehearse
    tokenizers = Tokenizers(path / VOCABULARIES, run.record.system)
    corpora = _with_symbols(run, tokenizers, corpora)
    vocabularies.learn_vocabularies(run, origin, tokenizers, corpora)
    grown = vocabularies.grow_vocabularies(run, origin, tokenizers, corpora)
    grown |= vocabularies.copies_of_published(run, origin, tokenizers)
    vocabularies.frame_new_modules(run, tokenizers)
    CorpusCache(path / CACHE, run.record.system, tokenizers).write(corpora)
    imported = encoders.weights
    if origin.purpose == "new system":
        imported = imported | taught_embeddings(run, tokenizers, job.teachers)
    return run, first_weights(run.record, origin.weights, grown, imported), start


def _trainer(
    run: Run, weights: Arrays, start: Checkpoint | None, valid: list[Corpus], devices: Devices
) -> Trainer:
    """Empties `weights`, so that a large model is in memory once."""
    loaded = LoadedRun.of(run, weights, "training")
    weights.clear()
    corpora = CorpusCache(run.path / CACHE, run.record.system, loaded.tokenizers).read()
    examples = [one for corpus in corpora for one in examples_of(*corpus, run.record)]
    attach_features(loaded, examples)
    return Trainer(loaded, examples, valid, devices, start)


def _lead(trainer: Trainer, devices: Devices, run_log: RunLog) -> None:
    run_log.begin()
    with devices.watching_the_others():
        devices.total()  # the other workers wait for the folder
        trainer.run()


def begin(path: Path, job: Job, splits: Splits, cluster: Cluster, run_log: RunLog) -> None:
    job = job._replace(config=for_this_machine(job.config))
    devices = Devices(job.config.train, cluster)
    valid = splits["valid"]
    if job.origin.purpose == "fine-tuning":
        valid = validation_text(valid, splits["train"])
    run, weights, start = _prepare(path, job, splits, valid)
    job.origin.weights.clear()
    gc.collect()  # Keras's layers refer to each other, and the parent's are large
    return_freed_memory()
    trainer = _trainer(run, weights, start, valid, devices)
    if job.origin.parent or not start:
        run.save()
    if start:  # in place, the imported model's record stays until the new weights are there
        trainer.save()
        run.save()
    _lead(trainer, devices, run_log)


def resume(run: Run, start: Checkpoint, splits: Splits, cluster: Cluster, run_log: RunLog) -> None:
    if text_digest(splits["train"]) != run.record.text_digest:
        raise TfnmtError(
            f"{run.path} holds a run on other training text: data.train, or a file that it names, "
            "has changed. Restore it, or train into a new folder."
        )
    run.record.config = with_every_option(for_this_machine(run.config))
    devices, valid = Devices(run.config.train, cluster), splits["valid"]
    if run.record.is_compared:
        valid = validation_text(valid, splits["train"])
    tokenizers = Tokenizers(run.path / VOCABULARIES, run.record.system)
    if not (cache := CorpusCache(run.path / CACHE, run.record.system, tokenizers)).is_whole():
        cache.write(
            _with_symbols(run, tokenizers, _with_synthetic_text(run, _cleaned(run, splits)))
        )
    splits.pop("train", None)
    trainer = _trainer(run, start.weights, start, valid, devices)
    run.save()
    _lead(trainer, devices, run_log)


def follow(path: Path, config: Config, start: Checkpoint | None, cluster: Cluster) -> None:
    """Train on what the first worker prepares, from its weights, and write nothing."""
    devices = Devices(for_this_machine(config).train, cluster)
    with devices.watching_the_others():
        devices.total()
        run = Run.open(path)
        devices.wanted_lanes = run.config.train.lanes or 1  # the first worker has chosen
        _trainer(run, {}, start, [], devices).run()
