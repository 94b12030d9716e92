"""All of a fine-tuning that needs the parent itself: the text to rehearse, and its figures."""

from tfnmt.corpus import Corpus
from tfnmt.engines.run import RunEngine
from tfnmt.runs.changes import Text
from tfnmt.runs.checkpoints import Checkpoint
from tfnmt.runs.folder import Run
from tfnmt.runs.loaded import LoadedRun
from tfnmt.training.callbacks.comparison import OtherText, measure_the_parent
from tfnmt.training.origin import Job
from tfnmt.training.synthetic.teachers import ParentTeacher
from tfnmt.training.tuning.rehearsal import Rehearsal


def validation_text(valid: list[Corpus], train: list[Corpus]) -> list[Corpus]:
    """A fine-tuning without any is judged by how much of its training text it has learned."""
    return valid or [corpus for corpus in train if corpus.directions]


def _rehearse(run: Run, job: Job, new: list[Corpus], valid: list[Corpus]) -> list[OtherText]:
    origin = job.origin
    teacher = ParentTeacher(origin.run, origin.checkpoint, origin.weights)
    rehearsal = Rehearsal(run, origin.run, teacher, job.parents_text, new, valid)
    run.record.synthetic_text += rehearsal.prepare()
    return rehearsal.text_to_compare_on()


def start_fine_tuning(
    run: Run, job: Job, new: list[Corpus], valid: list[Corpus], *, held_out: bool
) -> Checkpoint:
    """Gives step 0, without its weights."""
    others, origin = _rehearse(run, job, new, valid), job.origin
    parent = RunEngine(LoadedRun.of(origin.run, origin.weights, "parent"), run.config.search)
    kind: Text = "held-out" if held_out else "training"
    return Checkpoint(measure_the_parent(run, parent, valid, kind, others), {}, {})
