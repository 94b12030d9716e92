"""L_XY: the cross-entropy of a sentence, given its translation."""

import tensorflow as tf

from tfnmt.objectives.forward import ForwardPass
from tfnmt.objectives.term import LossTerm


class Translation(LossTerm, type_name="translation"):
    across_rows = False

    def loss(self, forward: ForwardPass) -> dict[str, tf.Tensor]:
        return {
            f"{forward.language(one.source.side)}->{forward.language(one.side)}": loss
            for one, loss in forward.cross_entropies.items()
            if not one.reconstructs
        }
