"""A new run's record: its settings, its system, and the directions that it trains."""

from typing import Any

from tfnmt.config import Config
from tfnmt.config.modules import with_every_option
from tfnmt.corpus import Corpus, Outline
from tfnmt.corpus.aligned import text_digest
from tfnmt.importers.encoders import ImportedEncoders
from tfnmt.languages import label
from tfnmt.runs.folder import MissingSides, Record
from tfnmt.training.data import missing_sides
from tfnmt.training.data.synthetic_tasks import pivoted_tasks
from tfnmt.training.data.tasks import tasks_of
from tfnmt.training.origin import Origin
from tfnmt.training.system_spec import system_of

_MOST_TARGETS = 8  # that a parent translates all the text into


def _missing_sides(
    origin: Origin, corpora: list[Outline], encoders: ImportedEncoders
) -> list[MissingSides]:
    if origin.purpose == "adding languages":
        record, targets = origin.run.record, origin.system.told_targets
        if not 0 < len(targets) <= _MOST_TARGETS:
            return missing_sides.for_new_languages(corpora, record)
        # Its decoder writes a language only for an encoder that has learned to ask for it.
        new = {code for corpus in corpora for code in corpus.languages} - {*origin.system.encoders}
        return missing_sides.for_new_encoders(corpora, record, new)
    reads = {code for module in encoders.modules.values() for code in module.languages}
    return missing_sides.for_new_encoders(corpora, origin.run.record, reads)


def record_of(
    config: Config,
    given: dict[str, Any],
    origin: Origin,
    corpora: list[Corpus],
    encoders: ImportedEncoders,
) -> Record:
    outlines, earlier = [corpus.outline for corpus in corpora], origin.run.record
    real = {direction for outline in outlines for direction in outline.directions}
    missing = _missing_sides(origin, outlines, encoders)
    for one in missing:
        outlines[one.corpus] = missing_sides.completed_outline(outlines[one.corpus], one)
    system = system_of(config, origin, outlines, encoders)
    tasks = [task for outline in outlines for task in tasks_of(outline, config, system.learns)]
    # An encoder may learn from a language that another one serves.
    directions = {
        (source, target)
        for task in tasks
        for source, target in task.directions
        if system.trainee("encoder", source) == system.encoders[source]
    }
    made = {way for one in missing for way in one.directions} - real
    record = Record(
        config=with_every_option(config),
        given=given,
        text_digest=text_digest(corpora),
        system=system,
        trained=sorted((directions - made).union(earlier.trained)),
        completions=missing,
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
