"""The forward and backward pass over a part of a batch, and what it tells DVQ's codebook."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfnmt.config import Config, DvqConfig
from tfnmt.config.defaults import precision_here
from tfnmt.errors import TfnmtError
from tfnmt.models.arithmetic import precision, staggering
from tfnmt.models.dvq import Dvq, Usage, perplexity, running_means
from tfnmt.models.system import System
from tfnmt.runs.folder import Record
from tfnmt.training.data.batches import Batch
from tfnmt.training.data.tasks import Task
from tfnmt.training.objectives.forward import ForwardPass, Sides
from tfnmt.training.objectives.terms import WeightedTerm
from tfnmt.training.step.vectors import ModuleWeights

TOTAL = "total"


def quantization(record: Record, step: int) -> float:
    """How far states are moved to their codes, from 0 to 1. Inherited modules need no warm-up."""
    warmup = record.config.model.dvq.warmup_steps
    return 1.0 if record.parent or step >= warmup else step / warmup


def usage_of(forward: ForwardPass, seed: tf.Tensor, first: tf.Tensor) -> tuple[Usage, ...]:
    """One, with a bottleneck. `first` is 1 in the part of the batch that gives the samples."""
    if not forward.config.model.quantized:
        return ()
    dvq = forward.bottleneck
    sources = [forward.encoded[one] for one in forward.task.decoded_encodings]
    usages = [dvq.usage(tf.stop_gradient(s.states), s.codes, s.mask, seed) for s in sources]
    counts, sums, samples = zip(*usages, strict=True)
    # The encoders take turns in giving a code's sample.
    turns = tf.one_hot(tf.range(dvq.tables.shape[1]) % len(sources), len(sources), axis=0)
    sample = first * tf.reduce_sum(turns[:, None, :, None] * tf.stack(samples), 0)
    return (Usage(tf.add_n(counts), tf.add_n(sums), sample),)


def update_codebook(dvq: Dvq, config: DvqConfig, usages: Sequence[Usage]) -> None:
    """`usages` are those of one update's batches."""
    counts, sums, samples = zip(*usages, strict=True)
    usage = Usage(tf.add_n(counts), tf.add_n(sums), samples[0])
    tables, counts = running_means(config, dvq.tables.value, dvq.counts.value, usage)
    dvq.tables.assign(tables)
    dvq.counts.assign(counts)


def code_figures(counts: np.ndarray) -> dict[str, float]:
    """From the choices [tables, codes] of some steps."""
    return {"dvq/code_usage": float((counts > 0).mean()), "dvq/perplexity": perplexity(counts)}


class Inputs(NamedTuple):
    learned: tuple[tf.Tensor, ...]  # a vector for each module
    fixed: tuple[tf.Tensor, ...]
    batch: Batch
    sides: Sides
    seed: tf.Tensor  # [2]
    quantization: tf.Tensor  # how far states are moved to their codes, from 0 to 1
    first: tf.Tensor  # 1 in the batch's first part, else 0


class Outputs(NamedTuple):
    """Summed over the parts of a batch, these are the whole batch's. A number is a module's."""

    gradients: dict[int, tf.Tensor]
    statistics: dict[int, tf.Tensor]  # the next fixed vector, where a layer has changed that
    losses: tf.Tensor  # in the order of `Pass.names`
    usage: tuple[Usage, ...]  # one, with a bottleneck


class Pass:
    """`modules` lend their code alone: weights and the states of their dropout are inputs."""

    def __init__(
        self,
        system: System,
        config: Config,
        task: Task,
        terms: list[WeightedTerm],
        modules: dict[str, ModuleWeights],
        *,
        parts: int,
        static_shapes: bool,
    ) -> None:
        self._system, self._config, self._task, self._terms = system, config, task, terms
        self._modules, self._parts, self._static_shapes = modules, parts, static_shapes
        self.names: list[str] = []  # of the losses, once it is traced

    def __call__(self, inputs: Inputs) -> Outputs:
        # Staggering copies matrices, and low-rank tuning is for when memory is short.
        staggers = not (self._static_shapes or self._config.train.low_rank)
        with precision(precision_here(self._config)), staggering(staggers):
            return self._differentiate(inputs)

    def _differentiate(self, inputs: Inputs) -> Outputs:
        modules = list(self._modules.values())
        learned = {i: inputs.learned[i] for i, module in enumerate(modules) if module.learned}
        with tf.GradientTape() as tape:
            tape.watch(list(learned.values()))
            with keras.StatelessScope(self._values(inputs), collect_losses=True) as scope:
                before = [self._fixed(scope, module) for module in modules]
                forward = ForwardPass(
                    self._system,
                    self._config,
                    self._task,
                    inputs.batch,
                    inputs.sides,
                    inputs.quantization,
                    static_shapes=self._static_shapes,
                )
                losses = self._losses(forward, scope.losses)
                usage = usage_of(forward, inputs.seed, inputs.first)
                after = [self._fixed(scope, module) for module in modules]
            total = losses[TOTAL] / self._parts
        gradients = tape.gradient(total, learned, unconnected_gradients="zero")
        statistics = {
            i: module.fixed.layout.join(after[i]) / self._parts
            for i, module in enumerate(modules)
            if any(after[i][path] is not value for path, value in before[i].items())
        }
        self.names = list(losses)
        return Outputs(gradients, statistics, tf.stack([*losses.values()]) / self._parts, usage)

    def _values(self, inputs: Inputs) -> list[tuple[keras.Variable, tf.Tensor]]:
        values, seed_states = [], []
        for number, (name, module) in enumerate(self._modules.items()):
            values += module.values(inputs.learned[number], inputs.fixed[number])
            layer = self._system.module(name)
            weights = set(map(id, layer.weights))
            seed_states += [one for one in layer.variables if id(one) not in weights]
        seeds = tf.random.stateless_uniform([len(seed_states), 2], inputs.seed, 0, 2**30, tf.int32)
        return values + list(zip(seed_states, tf.unstack(seeds), strict=True))

    @staticmethod
    def _fixed(scope: keras.StatelessScope, module: ModuleWeights) -> dict[str, tf.Tensor]:
        return {path: scope.get_current_value(one) for path, one in module.fixed.variables.items()}

    def _losses(self, forward: ForwardPass, of_layers: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        """Each unweighted, and their weighted total. `of_layers` are from Keras's `add_loss`."""
        losses, weighted = {}, []
        for term, weight in self._terms:
            found: Any = term.loss(forward)
            for part, value in found.items() if isinstance(found, dict) else [("", found)]:
                if not (tf.is_tensor(value) and value.shape.rank == 0):
                    raise TfnmtError(f"The loss of {term.name} must be a scalar tensor: {value}.")
                losses[f"{term.name}/{part}" if part else term.name] = value
                weighted.append(weight * value)
        for module in self._modules.values():
            penalized = [one for one in module.learned.variables.values() if one.regularizer]
            of_layers = [*of_layers, *(one.regularizer(one.value) for one in penalized)]
        if of_layers:
            losses["layers"] = tf.add_n([tf.reduce_sum(one) for one in of_layers])
            weighted.append(losses["layers"])
        return losses | {TOTAL: tf.add_n(weighted)}
