"""The terms of the loss, one in each file."""

from typing import NamedTuple

from tfnmt import plugins
from tfnmt.config import Config
from tfnmt.objectives.adversary import Adversary
from tfnmt.objectives.commitment import Commitment
from tfnmt.objectives.distance import Distance
from tfnmt.objectives.reconstruction import Reconstruction
from tfnmt.objectives.term import LossTerm
from tfnmt.objectives.translation import Translation


class WeightedTerm(NamedTuple):
    term: LossTerm
    weight: float


def terms_of(config: Config) -> list[WeightedTerm]:
    objective = config.objective
    terms = [
        WeightedTerm(Translation(), objective.translation_weight),
        WeightedTerm(Reconstruction(), objective.reconstruction_weight),
        WeightedTerm(Distance(), objective.distance_weight),
        WeightedTerm(Adversary(), objective.adversary_weight),
    ]
    if config.model.quantized:
        terms.append(WeightedTerm(Commitment(), config.model.dvq.commitment))
    for named in objective.terms:
        term = plugins.find("loss term", named.type)(**named.options)
        terms.append(WeightedTerm(term, named.weight))
    return terms
