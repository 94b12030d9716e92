"""The terms of the loss. The distance between translations has a file of its own."""

from typing import NamedTuple

import tensorflow as tf

from tfnmt.config import Config, plugins
from tfnmt.training.data.tasks import Task
from tfnmt.training.objectives.distance import Distance
from tfnmt.training.objectives.forward import ForwardPass, LossTerm


class TranslationLoss(LossTerm, type_name="translation"):
    """L_XY: the cross-entropy of a sentence, given its translation."""

    across_rows = False

    def loss(self, forward: ForwardPass) -> dict[str, tf.Tensor]:
        return {
            f"{forward.language(one.source.side)}->{forward.language(one.side)}": loss
            for one, loss in forward.cross_entropies.items()
            if not one.reconstructs
        }


class Reconstruction(LossTerm, type_name="reconstruction"):
    """L_XX: the cross-entropy of a sentence, given itself with or without noise."""

    across_rows = False

    def loss(self, forward: ForwardPass) -> dict[str, tf.Tensor]:
        return {
            forward.language(one.side): loss
            for one, loss in forward.cross_entropies.items()
            if one.reconstructs
        }


class Adversary(LossTerm, type_name="adversary"):
    """The discriminator's cross-entropy on a state's language (Mullov §6.1).

    It is averaged over tokens and then over sides. The discriminator reverses its gradient.
    """

    across_rows = False

    def applies_to(self, task: Task) -> bool:
        return bool(task.judged)

    def loss(self, forward: ForwardPass) -> dict[str, tf.Tensor]:
        losses = []
        for one in forward.task.judged:
            source = forward.encoded[one]
            log_probs = forward.discriminator(source.states)
            own = tf.gather(log_probs, forward.sides.languages[one.side], axis=2)
            losses.append(forward.per_token(-tf.reduce_sum(own * source.mask), one.side))
        name = "~".join(forward.language(one.side) for one in forward.task.judged)
        return {name: tf.reduce_mean(losses)}


def commitment(states: tf.Tensor, vectors: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The squared distance from states to their codes, per dimension and summed over tokens."""
    return tf.reduce_sum(tf.reduce_mean(tf.square(states - tf.stop_gradient(vectors)), 2) * mask)


class Commitment(LossTerm, type_name="commitment"):
    """Keeps states near their codes (van den Oord et al. 2017). A mean over source tokens."""

    across_rows = False

    def loss(self, forward: ForwardPass) -> tf.Tensor:
        losses = []
        for one in forward.task.decoded_encodings:
            source = forward.encoded[one]
            total = commitment(source.states, forward.bottleneck.vectors(source.codes), source.mask)
            losses.append(forward.per_token(total, one.side))
        return tf.reduce_mean(losses)


class WeightedTerm(NamedTuple):
    term: LossTerm
    weight: float


def terms_of(config: Config) -> list[WeightedTerm]:
    objective = config.objective
    terms = [
        WeightedTerm(TranslationLoss(), objective.translation_weight),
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
