"""A batch's gradients: split it over the replicas, run the compiled pass, and sum."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import BOTTLENECK, DISCRIMINATOR, Config
from tfnmt.data.batches import Batch
from tfnmt.data.tasks import Task
from tfnmt.models.dvq import Usage
from tfnmt.models.system import System
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.training.engine.devices import Devices
from tfnmt.training.engine.layout import Layout
from tfnmt.training.engine.passes import Inputs, Outputs, Pass, Plan

Program = Callable[[list[list[Inputs]]], Outputs]  # takes the lanes of each of its replicas


class Result(NamedTuple):
    gradients: dict[str, tf.Tensor]  # by module, for those that the task trains
    losses: dict[str, float]  # each term, and the weighted `total`
    tokens: int  # real target tokens, over all decoders
    usage: tuple[Usage, ...] = ()  # one, with a bottleneck


class Gradients:
    """Makes a program for each plan, however many language pairs share it.

    XLA compiles the pass alone: it cannot hold the sum across replicas on every kind of device.
    """

    def __init__(
        self, config: Config, system: System, tokenizers: Tokenizers, devices: Devices
    ) -> None:
        self._config, self._system, self._tokenizers, self._devices = (
            config,
            system,
            tokenizers,
            devices,
        )
        self._tasks: dict[Task, tuple[list[str], Plan]] = {}
        self.programs: dict[Plan, Program] = {}

    def __call__(
        self,
        task: Task,
        batch: Batch,
        weights: Mapping[str, tf.Variable],
        index: int,
        quantization: float = 1.0,
    ) -> Result:
        """`index` counts batches, and with the seed and the shard it fixes the dropout masks."""
        if task not in self._tasks:
            self._tasks[task] = self._prepare(task)
        names, plan = self._tasks[task]
        devices, lanes = self._devices, self._lanes(plan)
        shards = batch.shards(devices.replicas * lanes)
        copies = [devices.strategy.experimental_local_results(weights[name]) for name in names]
        tokens = batch.lengths.sum(1)
        vocabularies = {code: self._tokenizers.vocabulary(code) for code in task.languages}
        sizes = np.array([v.size for v in vocabularies.values()], np.int32)
        tags = np.array([v.first_tag + v.index(code) for code, v in vocabularies.items()], np.int32)

        def inputs(copy: int, shard: int) -> Inputs:
            seed = [self._config.train.seed, (index * len(shards) + shard) % 2**31]
            return Inputs(
                tuple(variables[copy].read_value() for variables in copies),
                shards[shard],
                tokens.astype(np.float32),
                sizes,
                tags,
                np.array(list(map(self._tokenizers.languages.index, task.languages)), np.int32),
                np.array(seed, np.int32),
                np.array(quantization, np.float32),
                np.array(shard == 0, np.float32),
            )

        outputs = self.programs[plan](
            [
                [inputs(copy, replica * lanes + lane) for lane in range(lanes)]
                for copy, replica in enumerate(devices.own_replicas)
            ]
        )
        terms = task.terms + ["commitment"] * len(outputs.usage)
        losses = dict(zip(terms, outputs.terms.numpy().tolist(), strict=True))
        return Result(
            dict(zip([names[i] for i in plan.trained], outputs.gradients, strict=True)),
            losses | {"total": float(outputs.loss)},
            int(sum(tokens[decoding.side] for decoding in task.decodings)),
            outputs.usage,
        )

    def _lanes(self, plan: Plan) -> int:
        """A distance needs the replica's whole batch, and its two sides run side by side anyway."""
        return 1 if plan.compared else self._devices.lanes

    def _prepare(self, task: Task) -> tuple[list[str], Plan]:
        names: list[str] = []

        def grouped(kind: str, passes: Sequence[Any]) -> tuple[Any, ...]:
            groups = []
            for side in sorted({one.side for one in passes}):
                name = self._config.model.module(kind, task.languages[side])
                if name not in names:
                    names.append(name)
                groups.append((names.index(name), tuple(one for one in passes if one.side == side)))
            return tuple(groups)

        encodings, decodings = (
            grouped("encoder", task.encodings),
            grouped("decoder", task.decodings),
        )
        names += [DISCRIMINATOR] * bool(task.judged) + [BOTTLENECK] * self._config.model.quantized
        learning = [n for n in names if n != BOTTLENECK and not self._config.train.frozen(n)]
        modules = [self._system.module(name) for name in names]
        plan = Plan(
            encodings,
            decodings,
            task.decodings,
            task.compared,
            task.judged,
            layouts=tuple(map(Layout.of, modules)),
            trained=tuple(map(names.index, learning)),
            bottleneck=names.index(BOTTLENECK) if BOTTLENECK in names else None,
            discriminator=names.index(DISCRIMINATOR) if task.judged else None,
        )
        if plan not in self.programs:
            one_pass = Pass(plan, modules, self._config, self._devices)
            specs = _specs(plan)
            self.programs[plan] = self._distribute(one_pass, [specs] * self._lanes(plan))
        return names, plan

    def _distribute(self, one_pass: Pass, specs: list[Inputs]) -> Program:
        strategy, own = self._devices.strategy, len(self._devices.own_replicas)
        # Traced once, for any shape and outside any replica. XLA then compiles it for each bucket.
        compiled = tf.function(one_pass.__call__, jit_compile=self._devices.xla, autograph=False)
        concrete = compiled.get_concrete_function(specs[0])

        def replica(lanes: list[Inputs]) -> Outputs:
            total = tf.nest.map_structure(lambda *parts: tf.add_n(parts), *map(concrete, lanes))
            return tf.distribute.get_replica_context().all_reduce("SUM", total)

        @tf.function(input_signature=[[specs] * own], autograph=False)
        def everywhere(shards: list[list[Inputs]]) -> Outputs:
            inputs = strategy.experimental_distribute_values_from_function(
                lambda context: shards[context.replica_id_in_sync_group % own]
            )
            return strategy.experimental_local_results(strategy.run(replica, (inputs,)))[0]

        return everywhere


def _specs(plan: Plan) -> Inputs:
    ids = tf.TensorSpec([None, None, None], tf.int32)
    lengths = tf.TensorSpec([None, None], tf.int32)
    per_side = tf.TensorSpec([None], tf.int32)
    return Inputs(
        weights=tuple(tf.TensorSpec([sum(layout.sizes)]) for layout in plan.layouts),
        batch=Batch(ids, lengths, ids, lengths),
        tokens=tf.TensorSpec([None]),
        sizes=per_side,
        tags=per_side,
        languages=per_side,
        seed=tf.TensorSpec([2], tf.int32),
        quantization=tf.TensorSpec([]),
        first=tf.TensorSpec([]),
    )
