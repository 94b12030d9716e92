"""A new run's record: its settings, its system, and the directions that it trains."""

from typing import Any

from tfnmt.config import Config
from tfnmt.config.modules import with_every_option
from tfnmt.corpus import Corpus, Outline
from tfnmt.corpus.aligned import text_digest
from tfnmt.importers.encoders import ImportedEncoders
from tfnmt.languages import label
from tfnmt.runs.folder import Record, SyntheticText
from tfnmt.training.data.tasks import tasks_of
from tfnmt.training.origin import Origin
from tfnmt.training.synthetic import plans
from tfnmt.training.synthetic.pivoting import pivoted_tasks
from tfnmt.training.system_spec import system_of

_MOST_TARGETS = 8  # that a parent translates all the text into


def for_the_parent(
    origin: Origin, corpora: list[Outline], encoders: ImportedEncoders
) -> list[SyntheticText]:
    """What the parent must translate, so that new modules learn to work with all the old ones."""
    if origin.purpose == "adding languages":
        record, targets = origin.run.record, origin.system.told_targets
        if not 0 < len(targets) <= _MOST_TARGETS:
            return plans.for_new_languages(corpora, record)
        # Its decoder writes a language only for an encoder that has learned to ask for it.
        new = {code for corpus in corpora for code in corpus.languages} - {*origin.system.encoders}
        return plans.for_new_encoders(corpora, record, new)
    reads = {code for module in encoders.modules.values() for code in module.languages}
    return plans.for_new_encoders(corpora, origin.run.record, reads)


def record_of(
    config: Config,
    given: dict[str, Any],
    origin: Origin,
    corpora: list[Corpus],
    encoders: ImportedEncoders,
    synthetic: list[SyntheticText],
) -> Record:
    outlines, earlier = [corpus.outline for corpus in corpora], origin.run.record
    real = {direction for outline in outlines for direction in outline.directions}
    outlines = plans.planned_outlines(outlines, synthetic)
    system = system_of(config, origin, outlines, encoders)
    tasks = [task for outline in outlines for task in tasks_of(outline, config, system.learns)]
    # An encoder may learn from a language that another one serves.
    directions = {
        (source, target)
        for task in tasks
        for source, target in task.directions
        if system.trainee("encoder", source) == system.encoders[source]
    }
    # A teacher's text is a student's ordinary training text.
    is_adding = origin.purpose in ("adding languages", "adding an encoder")
    made = {way for one in synthetic if is_adding for way in one.directions} - real
    record = Record(
        config=with_every_option(config),
        given=given,
        text_digest=text_digest(corpora),
        system=system,
        trained=sorted((directions - made).union(earlier.trained)),
        is_compared=origin.purpose == "fine-tuning",
        synthetic_text=synthetic,
        teachers=list(earlier.teachers),
        lineage=origin.lineage,
        parent=origin.parent,
    )
    planned = (
        way for task in tasks for one in pivoted_tasks(task, record) for way in one.directions
    )
    record.synthetic = dict.fromkeys(map(label, planned), config.objective.synthesis_start)
    seen = earlier.synthetic_at(origin.parent.checkpoint) if origin.parent else []
    record.synthetic |= dict.fromkeys([*seen, *map(label, sorted(directions & made))], 0)
    return record
