"""A system's weights, read and written a module at a time."""

from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfnmt.config.specs import PRETRAINED
from tfnmt.models.system import System, named_weights
from tfnmt.training.step.layout import Layout, Part, part_of


class Vector:
    """A view of some variables. It holds no values."""

    def __init__(self, variables: dict[str, keras.Variable], paces: dict[str, float]) -> None:
        self.variables, self.layout = variables, Layout.of(variables, paces)
        self.spec, self._paces = tf.TensorSpec([sum(self.layout.sizes)]), paces

    def __bool__(self) -> bool:
        return bool(self.variables)

    @cached_property
    def parts(self) -> dict[Part, "Vector"]:
        """Those that it has, in their order."""
        grouped = groupby(self.layout.paths, part_of)
        return {
            part: Vector({path: self.variables[path] for path in paths}, self._paces)
            for part, paths in grouped
        }

    @cached_property
    def read(self) -> Any:
        def joined() -> tf.Tensor:
            return self.layout.join({path: one.value for path, one in self.variables.items()})

        return tf.function(joined, autograph=False).get_concrete_function()

    @cached_property
    def write(self) -> Any:
        def assign(vector: tf.Tensor) -> None:
            for path, value in self.layout.split(vector).items():
                variable = self.variables[path].value
                variable.assign(tf.cast(value, variable.dtype), read_value=False)

        return tf.function(assign, autograph=False).get_concrete_function(self.spec)


class ModuleWeights(NamedTuple):
    learned: Vector  # by gradients
    fixed: Vector  # frozen weights, and those that follow statistics


class FlatWeights(dict[str, ModuleWeights]):
    """By module. One that no task uses is never built."""

    def __init__(self, system: System) -> None:
        self._system = system

    def __missing__(self, name: str) -> ModuleWeights:
        module, frozen = self._system.module(name), self._system.spec.modules[name].frozen
        trainable = set() if frozen else set(map(id, module.trainable_weights))
        weights = named_weights(module)
        learned = {path: one for path, one in weights.items() if id(one) in trainable}
        fixed = {path: one for path, one in weights.items() if path not in learned}
        paces = {}
        if self._system.spec.modules[name].type == PRETRAINED:
            core = module.encoder
            backbone = set(map(id, core.weights))
            above = {id(one) for layer in core.learning_layers for one in layer.weights}
            # The layers below have given their features, and a pass needs none of their weights.
            fixed = {path: one for path, one in fixed.items() if id(one) not in backbone - above}
            paces = {path: core.pace for path, one in learned.items() if id(one) in above}
        self[name] = ModuleWeights(Vector(learned, paces), Vector(fixed, {}))
        return self[name]
