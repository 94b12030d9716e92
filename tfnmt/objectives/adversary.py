"""The discriminator's cross-entropy on a state's language (Mullov §6.1)."""

import tensorflow as tf

from tfnmt.data.tasks import Task
from tfnmt.objectives.forward import ForwardPass
from tfnmt.objectives.term import LossTerm


class Adversary(LossTerm, type_name="adversary"):
    """Averaged over tokens and then over sides. The discriminator reverses its gradient."""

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
