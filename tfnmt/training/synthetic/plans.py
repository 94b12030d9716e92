"""Which sides of which corpora are translated before training, and the corpora that this makes."""

from collections.abc import Sequence
from functools import partial
from itertools import permutations
from pathlib import Path

from tfnmt.corpus import Corpus, Outline
from tfnmt.corpus.aligned import Column
from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.languages import Direction, label
from tfnmt.runs.folder import Record, SyntheticText
from tfnmt.training.synthetic.files import TranslationFile
from tfnmt.training.synthetic.teachers import Teacher

_MOST_TARGETS = 20  # that are taught without being named


def _pivot(corpus: Outline, parent: Record, targets: list[str]) -> str | None:
    """Of the sides that the parent reads, the one that it was trained from most."""
    readable = [code for code in corpus.languages if code in parent.system.encoders]
    return max(
        readable,
        key=lambda code: sum((code, target) in parent.trained for target in targets),
        default=None,
    )


def for_new_encoders(
    corpora: list[Outline], parent: Record, reads: set[str]
) -> list[SyntheticText]:
    """So that a new encoder learns to drive every decoder, from each language that it `reads`."""
    real, found = {way for corpus in corpora for way in corpus.directions}, []
    for number, corpus in enumerate(corpora):
        sources = [source for source, _ in corpus.directions] or corpus.languages
        directions = [
            (source, target)
            for source in sorted(reads.intersection(sources))
            for target in parent.system.decoders
            if target not in corpus.languages and (source, target) not in real
        ]
        targets = sorted({target for _, target in directions})
        if targets and (pivot := _pivot(corpus, parent, targets)):
            found.append(
                SyntheticText(corpus=number, pivot=pivot, directions=directions, targets=targets)
            )
    return found


def for_new_languages(corpora: list[Outline], parent: Record) -> list[SyntheticText]:
    """For a language that has only monolingual text."""
    paired = {code for corpus in corpora if corpus.directions for code in corpus.languages}
    targets, found = list(parent.system.decoders), []
    for number, corpus in enumerate(corpora):
        if (code := corpus.languages[0]) in paired:
            continue
        directions: list[Direction] = [(code, target) for target in targets]
        directions += [(other, code) for other in targets if other in parent.system.encoders]
        found.append(
            SyntheticText(corpus=number, pivot=code, directions=directions, targets=targets)
        )
    return found


def _taught_targets(teachers: Sequence[Teacher], wanted: list[str]) -> set[str]:
    offered = {code for teacher in teachers for code in teacher.manifest.decoders}
    if unknown := set(wanted) - offered:
        raise TfnmtError(
            f"teacher.targets names {', '.join(sorted(unknown))}, but the teachers translate into "
            f"{', '.join(sorted(offered))}."
        )
    if not wanted and len(offered) > _MOST_TARGETS:
        raise TfnmtError(
            f"The teachers have {len(offered)} targets. Name those that the student needs in the "
            "config, as in `teacher: {targets: [de, fr]}`."
        )
    return set(wanted) or offered


def for_a_student(
    corpora: list[Outline], teachers: Sequence[Teacher], wanted: list[str]
) -> list[SyntheticText]:
    """A target that a corpus lacks becomes a side of it, and is paired with all its other sides.

    Where the corpus has the target already, the teacher's translation is trained on beside it.
    """
    taught, found = _taught_targets(teachers, wanted), []
    for number, corpus in enumerate(corpora):
        sides, real = list(corpus.languages), corpus.directions
        sources = list(dict.fromkeys(source for source, _ in real)) or corpus.languages
        for teacher in teachers:
            for pivot in (code for code in sources if code in teacher.manifest.encoders):
                offered = sorted(taught.intersection(teacher.manifest.decoders) - {pivot})
                new = [code for code in offered if code not in sides]
                again = [
                    code
                    for code in offered
                    if (pivot, code) in real or (code in sides and code not in corpus.languages)
                ]
                sides += new
                ways = [way for way in permutations(sides, 2) if {*way} & {*new}]
                plan = SyntheticText(corpus=number, pivot=pivot, teacher=teacher.key)
                if new:
                    found.append(plan.model_copy(update={"targets": new, "directions": ways}))
                if again:
                    ways = [(pivot, code) for code in again]
                    changes = {"targets": again, "directions": ways, "apart": True}
                    found.append(plan.model_copy(update=changes))
    for place, teacher in enumerate(teachers, 1):
        if not any(plan.teacher == teacher.key for plan in found):
            raise TfnmtError(
                f"Teacher {place} has nothing to translate: it translates from "
                f"{', '.join(teacher.manifest.encoders)} into "
                f"{', '.join(teacher.manifest.decoders)}. Check data.train and teacher.targets."
            )
    return found


def _outline_of(plan: SyntheticText, corpora: Sequence[Outline]) -> Outline:
    """Of the corpus that the plan completes, or of the one that it makes."""
    if plan.corpus is None:
        base = Outline("the parent's translations", [plan.pivot], [], rehearsed=True)
    elif plan.apart:
        whole = corpora[plan.corpus]
        base = Outline(f"translations of {whole.name}", [plan.pivot], [], weight=whole.weight)
    else:
        base = corpora[plan.corpus]
    sources = {source for source, _ in plan.directions}
    return base._replace(
        languages=[*base.languages, *plan.targets],
        directions=[*base.directions, *plan.directions],
        targets_only=[*base.targets_only, *(code for code in plan.targets if code not in sources)],
    )


def planned_outlines(corpora: list[Outline], plans: list[SyntheticText]) -> list[Outline]:
    outlines = list(corpora)
    for plan in plans:
        if plan.corpus is None or plan.apart:
            outlines.append(_outline_of(plan, outlines))
        else:
            outlines[plan.corpus] = _outline_of(plan, outlines)
    return outlines


def _file(folder: Path, plan: SyntheticText, target: str) -> TranslationFile:
    return TranslationFile(folder / f"{plan.pivot}-{target}.{plan.teacher}.tsv")


def carry_out(
    plan: SyntheticText, teacher: Teacher, sentences: Column | list[str], folder: Path
) -> None:
    """The text is kept in `folder`, so that a resumed run needs no teacher."""
    for target in plan.targets:
        file = _file(folder, plan, target)
        if plan.corpus is None:  # the file is the whole corpus, so it must hold nothing else
            file.path.unlink(missing_ok=True)
            file = _file(folder, plan, target)
        purpose = (
            f"{label((plan.pivot, target))}, to {'rehearse' if plan.corpus is None else 'train on'}"
        )
        file.fill(sentences, partial(teacher.translate, source=plan.pivot, target=target), purpose)


def _sides_of_format_3(folder: Path, plan: SyntheticText, rows: int) -> dict[str, Column]:
    """That kept one file for a corpus: a line for each row, and a column for each target."""
    path = folder / f"corpus-{plan.corpus}.tsv"
    with reading(path):
        table = [line.split("\t") for line in path.read_text("utf-8").split("\n")[:-1]]
        if len(table) != rows:
            raise TfnmtError(f"{path} is damaged: it should have {rows} lines.")
        return dict(zip(plan.targets, map(Column, zip(*table, strict=True)), strict=True))


def planned_corpora(
    corpora: list[Corpus], plans: list[SyntheticText], folder: Path
) -> list[Corpus]:
    """With the text of `plans`, which have been carried out."""
    columns = [dict(corpus.columns) for corpus in corpora]
    for plan in plans:
        if plan.corpus is None:
            pivot = Column(_file(folder, plan, plan.targets[0]).sentences())
        else:
            pivot = columns[plan.corpus][plan.pivot]
        if plan.teacher:
            made = {
                code: Column(_file(folder, plan, code).translations(pivot)) for code in plan.targets
            }
        else:
            made = _sides_of_format_3(folder, plan, len(pivot))
        if plan.corpus is None or plan.apart:
            columns.append({plan.pivot: pivot} | made)
        else:
            columns[plan.corpus] |= made
    outlines = planned_outlines([corpus.outline for corpus in corpora], plans)
    return list(map(Corpus.of, outlines, columns))
