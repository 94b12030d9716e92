"""The base class of loss terms."""

from typing import ClassVar

import tensorflow as tf

from tfnmt.config import plugins
from tfnmt.training.data.tasks import Task
from tfnmt.training.objectives.forward import ForwardPass


class LossTerm:
    """Subclass it, and write `loss`. The constructor's arguments are its options in a config."""

    name: ClassVar[str]
    # Whether a row's loss depends on other rows. If not, a CPU works on two halves of a batch at
    # once. Rows on different replicas never meet.
    across_rows: ClassVar[bool] = True

    def __init_subclass__(cls, type_name: str = "") -> None:
        cls.name = type_name or cls.__name__
        plugins.register("loss term", cls.name, cls)

    def applies_to(self, task: Task) -> bool:
        return True

    def loss(self, forward: ForwardPass) -> tf.Tensor | dict[str, tf.Tensor]:
        """A scalar for these rows, or several by name, which are logged apart and then summed.

        It is traced into a graph, and averaged over the parts of a batch.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a `loss` method.")
