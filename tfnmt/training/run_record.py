"""A run's record: the modules and directions that its objective and its corpora call for."""

from tfnmt.card import Ancestor
from tfnmt.config import changed
from tfnmt.corpus import Corpus
from tfnmt.corpus.aligned import text_digest
from tfnmt.data.synthetic_tasks import pivoted_tasks
from tfnmt.data.tasks import Task, tasks_of
from tfnmt.errors import TfnmtError
from tfnmt.languages import label
from tfnmt.runs.folder import Record
from tfnmt.runs.job import Job


def _check_frozen(record: Record) -> None:
    settings = record.config.train
    for pattern in settings.freeze:
        if not any(map(changed(settings, freeze=[pattern]).frozen, record.modules)):
            listed = ", ".join(sorted(record.modules))
            raise TfnmtError(f"train.freeze names {pattern}, but the modules are {listed}.")


def _check_modules(old: Record, encoders: set[str], decoders: set[str], *, adding: bool) -> None:
    known = set(old.languages) if adding else encoders | decoders
    missing = [f"encoder for {code}" for code in sorted(encoders & known - {*old.encoders})]
    missing += [f"decoder for {code}" for code in sorted(decoders & known - {*old.decoders})]
    if missing:
        raise TfnmtError(
            f"The run has no {' and no '.join(missing)}. Limit each corpus with `directions`, and "
            "leave out reconstruction and distance. `tfnmt add-language` adds a new language."
        )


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
    """Table sizes are left as they were, or at 0: they follow from the vocabularies."""
    tasks = [task for corpus in corpora for task in tasks_of(corpus.outline, job.config)]
    encoders = {task.languages[one.side] for task in tasks for one in task.encodings}
    decoders = {task.languages[one.side] for task in tasks for one in task.decodings}
    trained = {direction for task in tasks for direction in task.directions}
    if old := job.earlier:
        adding = bool(job.inheritance and job.inheritance.adding)
        _check_modules(old, encoders, decoders, adding=adding)
        encoders, decoders = encoders | {*old.encoders}, decoders | {*old.decoders}
        trained |= {*old.trained}
    resumed_parent = job.resumed.parent if job.resumed else None
    record = Record(
        config=job.config,
        given=job.given,
        text_digest=text_digest(corpora),
        encoders=sorted(encoders),
        decoders=sorted(decoders),
        trained=sorted(trained),
        table_size=old.table_size if old else 0,
        table_sizes=old.table_sizes if old else {},
        data=job.resumed.data if job.resumed else [],
        lineage=_lineage(job),
        parent=job.inheritance.parent if job.inheritance else resumed_parent,
    )
    if job.resumed and job.resumed.text_digest not in (None, record.text_digest):
        raise TfnmtError(
            f"{job.path} holds a run on other training text: data.train, or a file that it names, "
            "has changed. Restore it, or train into a new folder."
        )
    _check_frozen(record)
    record.synthetic = _synthetic(job, record, tasks)
    return record
