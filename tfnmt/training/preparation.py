"""From corpora to a trainer: the run's record, vocabularies, ids and first weights."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tfnmt.config import Config, changed
from tfnmt.config.defaults import for_this_machine
from tfnmt.config.modules import with_every_option
from tfnmt.corpus import Corpus, Split
from tfnmt.corpus.aligned import text_digest
from tfnmt.corpus.faults import LIST_HEADER, clean_corpus
from tfnmt.corpus.hashes import sentences_in, write_seen
from tfnmt.engines.run import RunEngine
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.importers.backbones import from_backbone
from tfnmt.importers.encoders import ImportedEncoders, from_run
from tfnmt.runs.card import TrainedOn
from tfnmt.runs.checkpoints import Arrays, Checkpoint
from tfnmt.runs.folder import CACHE, DROPPED, SYNTHETIC, VOCABULARIES, Run, is_run
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runs.log import RunLog
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.training import vocabularies
from tfnmt.training.data.cache import CorpusCache
from tfnmt.training.data.features import attach_features
from tfnmt.training.data.missing_sides import completed, translate_sides
from tfnmt.training.data.spans import with_symbols
from tfnmt.training.data.tasks import examples_of
from tfnmt.training.first_weights import first_weights
from tfnmt.training.loop import Trainer
from tfnmt.training.origin import Origin
from tfnmt.training.run_record import record_of
from tfnmt.training.step.cluster import Cluster
from tfnmt.training.step.devices import Devices
from tfnmt.translation.translator import Translator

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


def _translate_missing_sides(run: Run, origin: Origin, corpora: list[Corpus]) -> None:
    parent = LoadedRun.of(origin.run, origin.weights, "parent")
    model = Translator(RunEngine(parent, changed(parent.config.search, beam=1)), warn=False)
    for missing in run.record.completions:
        translate_sides(model, corpora[missing.corpus], missing, run.path / SYNTHETIC)


def _as_trained(run: Run, tokenizers: Tokenizers, corpora: list[Corpus]) -> list[Corpus]:
    """With the sides that the parent has translated, and with symbols for spans."""
    system, corpora = run.record.system, list(corpora)
    for missing in run.record.completions:
        corpora[missing.corpus] = completed(corpora[missing.corpus], missing, run.path / SYNTHETIC)
    learning = (name for name, one in system.modules.items() if one.tokenizer and not one.frozen)
    if not (run.config.text.spans and all(system.tokenizer_of(name).reserved for name in learning)):
        return corpora
    log.info("Finding spans, and making up examples of them.")
    habits = {code: tokenizers.habits(code) for corpus in corpora for code in corpus.columns}
    return [with_symbols(corpus, habits, run.config) for corpus in corpora]


def _prepare(
    path: Path, config: Config, given: dict[str, Any], origin: Origin, splits: Splits
) -> tuple[Run, Arrays]:
    """Fill a new run's folder. Gives the run, and those first weights that are not random."""
    vocabularies.inherit_vocabularies(path, origin)
    encoders = _imported_encoders(path, config, origin)
    run = Run(path, record_of(config, given, origin, splits["train"], encoders))
    corpora = _cleaned(run, splits)
    write_seen(path, sentences_in(corpora), origin.run.path if origin.parent else None)
    vocabularies.make_habits(run, origin, corpora)
    _translate_missing_sides(run, origin, corpora)
    tokenizers = Tokenizers(path / VOCABULARIES, run.record.system)
    corpora = _as_trained(run, tokenizers, corpora)
    vocabularies.learn_vocabularies(run, origin, tokenizers, corpora)
    grown = vocabularies.grow_vocabularies(run, origin, tokenizers, corpora)
    grown |= vocabularies.copies_of_published(run, origin, tokenizers)
    vocabularies.frame_new_modules(run, tokenizers)
    CorpusCache(path / CACHE, run.record.system, tokenizers).write(corpora)
    return run, first_weights(run.record, origin.weights, grown, encoders.weights)


def _trainer(
    run: Run, weights: Arrays, start: Checkpoint | None, valid: list[Corpus], devices: Devices
) -> Trainer:
    loaded = LoadedRun.of(run, weights, "training")
    corpora = CorpusCache(run.path / CACHE, run.record.system, loaded.tokenizers).read()
    examples = [one for corpus in corpora for one in examples_of(*corpus, run.record)]
    attach_features(loaded, examples)
    return Trainer(loaded, examples, valid, devices, start)


def _lead(run: Run, trainer: Trainer, devices: Devices, run_log: RunLog) -> None:
    run.save()
    run_log.begin()
    with devices.watching_the_others():
        devices.total()  # the other workers wait for the folder
        trainer.run()


def begin(
    path: Path,
    config: Config,
    given: dict[str, Any],
    origin: Origin,
    splits: Splits,
    cluster: Cluster,
    run_log: RunLog,
) -> None:
    config = for_this_machine(config)
    devices = Devices(config.train, cluster)
    run, weights = _prepare(path, config, given, origin, splits)
    _lead(run, _trainer(run, weights, None, splits["valid"], devices), devices, run_log)


def resume(run: Run, start: Checkpoint, splits: Splits, cluster: Cluster, run_log: RunLog) -> None:
    if text_digest(splits["train"]) != run.record.text_digest:
        raise TfnmtError(
            f"{run.path} holds a run on other training text: data.train, or a file that it names, "
            "has changed. Restore it, or train into a new folder."
        )
    run.record.config = with_every_option(for_this_machine(run.config))
    devices = Devices(run.config.train, cluster)
    tokenizers = Tokenizers(run.path / VOCABULARIES, run.record.system)
    if not (cache := CorpusCache(run.path / CACHE, run.record.system, tokenizers)).is_whole():
        cache.write(_as_trained(run, tokenizers, _cleaned(run, splits)))
    splits.pop("train", None)
    _lead(run, _trainer(run, start.weights, start, splits["valid"], devices), devices, run_log)


def follow(path: Path, config: Config, start: Checkpoint | None, cluster: Cluster) -> None:
    """Train on what the first worker prepares, from its weights, and write nothing."""
    devices = Devices(for_this_machine(config).train, cluster)
    with devices.watching_the_others():
        devices.total()
        run = Run.open(path)
        devices.wanted_lanes = run.config.train.lanes or 1  # the first worker has chosen
        _trainer(run, {}, start, [], devices).run()
