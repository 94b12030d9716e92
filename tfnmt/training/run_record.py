"""A run's record: its settings, its system, and the directions that it trains."""

from typing import TypeVar

from tfnmt import plugins
from tfnmt.card import Ancestor
from tfnmt.config import Config
from tfnmt.config.extensions import CallbackConfig
from tfnmt.corpus import Corpus
from tfnmt.corpus.aligned import text_digest
from tfnmt.data.synthetic_tasks import pivoted_tasks
from tfnmt.data.tasks import Task, tasks_of
from tfnmt.errors import TfnmtError
from tfnmt.languages import label
from tfnmt.runs.folder import Record
from tfnmt.runs.job import Job
from tfnmt.training.system_spec import system_of

Named = TypeVar("Named", bound=CallbackConfig)


def _resolved(kind: plugins.Kind, named: Named) -> Named:
    options = plugins.resolved_options(plugins.find(kind, named.type), named.options)
    return named.model_copy(update={"options": options})


def _with_every_option(config: Config) -> Config:
    """So that a new default in a plug-in never changes an old run."""
    terms = [_resolved("loss term", one) for one in config.objective.terms]
    callbacks = [_resolved("callback", one) for one in config.train.callbacks]
    objective = config.objective.model_copy(update={"terms": terms})
    train = config.train.model_copy(update={"callbacks": callbacks})
    return config.model_copy(update={"objective": objective, "train": train})


def _synthetic(job: Job, record: Record, tasks: list[Task]) -> dict[str, int]:
    planned = {
        label(direction): job.config.objective.synthesis_start
        for task in tasks
        for pivoted in pivoted_tasks(task, record)
        for direction in pivoted.directions
    }
    if job.inheritance:
        seen = job.inheritance.run.record.synthetic_at(job.inheritance.parent.checkpoint)
        return planned | dict.fromkeys(seen, 0)
    return planned | (job.resumed.synthetic if job.resumed else {})


def _lineage(job: Job) -> list[Ancestor]:
    if not job.inheritance:
        return job.resumed.lineage if job.resumed else []
    parent, record = job.inheritance.parent, job.inheritance.run.record
    nearest = Ancestor(
        relation="added to" if job.inheritance.adding else "fine-tuned from",
        path=parent.path,
        checkpoint=parent.checkpoint,
        data=record.data,
    )
    return [nearest, *record.lineage]


def record_of(job: Job, corpora: list[Corpus]) -> Record:
    digest = text_digest(corpora)
    if job.resumed and job.resumed.text_digest not in (None, digest):
        raise TfnmtError(
            f"{job.path} holds a run on other training text: data.train, or a file that it names, "
            "has changed. Restore it, or train into a new folder."
        )
    outlines = [corpus.outline for corpus in corpora]
    system = system_of(job, outlines)
    tasks = [task for outline in outlines for task in tasks_of(outline, job.config, system.learns)]
    trained = {direction for task in tasks for direction in task.directions}
    resumed_parent = job.resumed.parent if job.resumed else None
    record = Record(
        config=_with_every_option(job.config),
        given=job.given,
        text_digest=digest,
        system=system,
        trained=sorted(trained.union(job.earlier.trained if job.earlier else ())),
        data=job.resumed.data if job.resumed else [],
        lineage=_lineage(job),
        parent=job.inheritance.parent if job.inheritance else resumed_parent,
    )
    record.synthetic = _synthetic(job, record, tasks)
    return record
