"""L_XX: the cross-entropy of a sentence, given itself with or without noise."""

import tensorflow as tf

from tfnmt.objectives.forward import ForwardPass
from tfnmt.objectives.term import LossTerm


class Reconstruction(LossTerm, type_name="reconstruction"):
    across_rows = False

    def loss(self, forward: ForwardPass) -> dict[str, tf.Tensor]:
        return {
            forward.language(one.side): loss
            for one, loss in forward.cross_entropies.items()
            if one.reconstructs
        }
