"""Tasks that train the untrained pairs, on text synthesised through a pivot.

Take a corpus of the pivot P and a language X, and a language Z that P was trained to. The system
translates the P side into Z*. Back-translation trains Z* → X, in place of X's denoising. Forward
translation trains X → Z*, in place of P's (Chen et al. 2017). The distance is taken between X
and Z*. No human X–Z pair is needed.
"""

from typing import NamedTuple

from tfnmt.config.specs import SystemSpec
from tfnmt.languages import Direction
from tfnmt.runs.folder import Record
from tfnmt.training.data.tasks import Encoding, Task, translation, useful_part

SYNTHETIC_SIDE = 2


class Pivoted(NamedTuple):
    task: Task
    pivot: int  # the side that the third is translated from

    @property
    def translated(self) -> Direction:
        """The one in which the text is made."""
        return self.task.languages[self.pivot], self.task.languages[SYNTHETIC_SIDE]

    @property
    def directions(self) -> list[Direction]:
        """Those that are trained on synthetic text."""
        return [
            pair for pair in self.task.directions if self.task.languages[SYNTHETIC_SIDE] in pair
        ]


def _pivoted(task: Task, pivot: int, third: str, record: Record) -> Pivoted:
    config, other, languages = record.config, 1 - pivot, (*task.languages, third)
    decodings, system = list(task.decodings), record.system
    for wanted, source, target, replaced in (
        (config.objective.back_translation, SYNTHETIC_SIDE, other, other),
        (config.objective.forward_translation, other, SYNTHETIC_SIDE, pivot),
    ):
        first, last = languages[source], languages[target]
        possible = first in system.encoders and last in system.decoders
        if wanted and possible and not record.has_text((first, last)):
            decodings = [d for d in decodings if not (d.reconstructs and d.side == replaced)]
            decodings.append(
                translation(source, target, names_the_target=system.names_the_target(first))
            )
    compared = task.compared
    if compared and any(d.source.side == SYNTHETIC_SIDE for d in decodings):
        compared = compared[other], Encoding(SYNTHETIC_SIDE, SYNTHETIC_SIDE)
    longer = task._replace(languages=languages, decodings=tuple(decodings), compared=compared)
    return Pivoted(useful_part(longer, system.learns), pivot)


def _reads_what_it_writes(system: SystemSpec, language: str) -> bool:
    """A round's text is encoded once, and has no states of a pretrained encoder."""
    encoder, decoder = system.trainee("encoder", language), system.decoders[language]
    return not encoder or system.modules[encoder].tokenizer == system.modules[decoder].tokenizer


def pivoted_tasks(task: Task, record: Record) -> list[Pivoted]:
    """One for each language that `task`'s text can be made to stand in for."""
    if len(task.languages) < 2:
        return []
    candidates = [
        _pivoted(task, pivot, third, record)
        for pivot in (0, 1)
        for third in sorted(record.system.decoders)
        if third not in task.languages
        and (task.languages[pivot], third) in record.trained
        and _reads_what_it_writes(record.system, third)
    ]
    return [one for one in candidates if one.directions]
