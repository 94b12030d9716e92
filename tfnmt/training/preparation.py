"""From corpora to a trainer: vocabularies, the run's record, ids and models."""

import logging
from pathlib import Path
from typing import Any

from tfnmt.config import Config
from tfnmt.corpus import Corpus
from tfnmt.errors import TfnmtError
from tfnmt.models.system import System
from tfnmt.runs.checkpoints import Checkpoint
from tfnmt.runs.folder import VOCABULARIES, Record, Run
from tfnmt.runs.snapshot import Snapshot
from tfnmt.text.lexicon import Lexicon
from tfnmt.training.devices import keep_freed_memory, make_strategy
from tfnmt.training.examples import encode_corpus
from tfnmt.training.loop import Trainer
from tfnmt.training.resuming import text_digest
from tfnmt.training.tasks import tasks_of
from tfnmt.training.validation import Validation

log = logging.getLogger(__name__)


def _learn_lexicon(lexicon: Lexicon, corpora: list[Corpus]) -> int:
    """Returns the number of rows that every table needs."""
    log.info("Learning vocabularies for %s.", ", ".join(lexicon.languages))
    texts = {
        code: list(
            dict.fromkeys(
                line for corpus in corpora for line in corpus.columns.get(code, []) if line
            )
        )
        for code in lexicon.languages
    }
    lexicon.learn(texts)
    return max(lexicon.vocabulary(code).size for code in lexicon.languages)


def _record(
    config: Config, given: dict[str, Any], corpora: list[Corpus], old: Record | None
) -> Record:
    """The modules and directions that the objective calls for. An old run has its modules."""
    tasks = [task for corpus in corpora for task in tasks_of(corpus, config)]
    encoders = {task.languages[one.side] for task in tasks for one in task.encodings}
    decoders = {task.languages[one.side] for task in tasks for one in task.decodings}
    trained = {direction for task in tasks for direction in task.directions}
    if old:
        missing = [f"encoder for {code}" for code in sorted(encoders - {*old.encoders})]
        missing += [f"decoder for {code}" for code in sorted(decoders - {*old.decoders})]
        if missing:
            raise TfnmtError(
                f"The run has no {' and no '.join(missing)}. Limit each corpus with `directions`, "
                "and leave out reconstruction and distance."
            )
        encoders, decoders, trained = {*old.encoders}, {*old.decoders}, trained | {*old.trained}
    return Record(
        config=config,
        given=given,
        text_digest=text_digest(corpora),
        encoders=sorted(encoders),
        decoders=sorted(decoders),
        trained=sorted(trained),
        table_size=old.table_size if old else 0,
    )


def prepare(
    path: Path,
    config: Config,
    given: dict[str, Any],
    train: list[Corpus],
    valid: list[Corpus],
    old: Record | None,
    start: Checkpoint | None,
) -> Trainer:
    """`old` and `start` are the record and the newest checkpoint of a run that is resumed."""
    record = _record(config, given, train, old)
    if old and old.text_digest not in (None, record.text_digest):
        raise TfnmtError(
            f"{path} holds a run on other training text: data.train, or a file that it names, has "
            "changed. Restore it, or train into a new folder."
        )
    keep_freed_memory()
    strategy = make_strategy(config.train.replicas)
    lexicon = Lexicon(path / VOCABULARIES, config, record.languages)
    if old is None:
        record.table_size = _learn_lexicon(lexicon, train)
    examples = [one for corpus in train for one in encode_corpus(corpus, lexicon, config)]
    lexicon.forget_text()
    run = Run(path, record)
    system = System(
        config.model, record.table_size, config.train.seed, start.weights if start else None
    )
    snapshot = Snapshot(run, lexicon, system, checkpoint="training", space="training")
    trainer = Trainer(snapshot, examples, Validation(snapshot, valid), strategy, start)
    run.save()
    return trainer
