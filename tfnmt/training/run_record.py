"""A run's record: its settings, its system, and the directions that it trains."""

from pathlib import Path
from typing import TypeVar

from tfnmt.config import Config, plugins
from tfnmt.config.extensions import CallbackConfig
from tfnmt.corpus import Corpus, Outline
from tfnmt.corpus.aligned import text_digest
from tfnmt.errors import TfnmtError
from tfnmt.importers.backbones import from_backbone
from tfnmt.importers.encoders import ImportedEncoders
from tfnmt.importers.other_runs import from_run
from tfnmt.languages import label
from tfnmt.runs.card import Ancestor
from tfnmt.runs.folder import VOCABULARIES, Completion, Record, is_run
from tfnmt.runs.job import Job
from tfnmt.training.data import missing_sides as completion
from tfnmt.training.data.synthetic_tasks import pivoted_tasks
from tfnmt.training.data.tasks import Task, tasks_of
from tfnmt.training.system_spec import first_system, system_of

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


def donation_for(job: Job) -> ImportedEncoders | None:
    """Of a new system with `model.pretrained.source`, or of one that gets a new encoder."""
    source = job.config.model.pretrained.source
    if not source or (job.earlier and job.adding != "encoder"):
        return None
    system, folder = first_system(job), job.path / VOCABULARIES
    if is_run(Path(source)):
        return from_run(Path(source), job.config, system, folder)
    return from_backbone(job.config, system, folder)


def _completions(
    job: Job, corpora: list[Outline], donation: ImportedEncoders | None
) -> list[Completion]:
    if not (job.adding and job.earlier):
        return job.resumed.completions if job.resumed else []
    if not donation:
        return completion.for_new_languages(corpora, job.earlier)
    reads = {code for module in donation.modules.values() for code in module.languages}
    return completion.for_new_encoders(corpora, job.earlier, reads)


def record_of(job: Job, corpora: list[Corpus], donation: ImportedEncoders | None) -> Record:
    digest = text_digest(corpora)
    if job.resumed and job.resumed.text_digest not in (None, digest):
        raise TfnmtError(
            f"{job.path} holds a run on other training text: data.train, or a file that it names, "
            "has changed. Restore it, or train into a new folder."
        )
    outlines = [corpus.outline for corpus in corpora]
    real = {direction for outline in outlines for direction in outline.directions}
    completions = _completions(job, outlines, donation)
    for one in completions:
        outlines[one.corpus] = completion.completed_outline(outlines[one.corpus], one)
    started = job.resumed if job.resumed and job.resumed.text_digest else None
    system = started.system if started else system_of(job, outlines, donation)
    tasks = [task for outline in outlines for task in tasks_of(outline, job.config, system.learns)]
    # An encoder may learn from a language that another one serves.
    directions = {
        (source, target)
        for task in tasks
        for source, target in task.directions
        if system.trainee("encoder", source) == system.encoders[source]
    }
    made = {way for one in completions for way in one.directions} - real
    resumed_parent = job.resumed.parent if job.resumed else None
    record = Record(
        config=_with_every_option(job.config),
        given=job.given,
        text_digest=digest,
        system=system,
        trained=sorted((directions - made).union(job.earlier.trained if job.earlier else ())),
        completions=completions,
        data=job.resumed.data if job.resumed else [],
        lineage=_lineage(job),
        parent=job.inheritance.parent if job.inheritance else resumed_parent,
    )
    completed = dict.fromkeys(map(label, sorted(directions & made)), 0)
    record.synthetic = _synthetic(job, record, tasks) | completed
    return record
