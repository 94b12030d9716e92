"""A batch's gradients: split it over the replicas, run the compiled pass, and sum."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import Config
from tfnmt.models.system import System, module_name
from tfnmt.text.lexicon import Lexicon
from tfnmt.training.batches import Batch
from tfnmt.training.layout import Layout
from tfnmt.training.passes import Inputs, Outputs, Pass, Plan
from tfnmt.training.tasks import Task


class Result(NamedTuple):
    gradients: dict[str, tf.Tensor]  # by module, for those that the task uses
    losses: dict[str, float]  # each term, and the weighted `total`
    tokens: int  # real target tokens, over all decoders


class Gradients:
    """Compiles a pass for each plan and bucket, however many language pairs share it.

    Only the pass is compiled: XLA cannot hold the sum across replicas on every kind of device.
    """

    def __init__(
        self,
        config: Config,
        system: System,
        lexicon: Lexicon,
        strategy: tf.distribute.Strategy,
        *,
        xla: bool,
    ) -> None:
        self._config, self._system, self._lexicon = config, system, lexicon
        self._strategy, self._xla = strategy, xla
        self._tasks: dict[Task, tuple[list[str], Callable[[list[Inputs]], Outputs]]] = {}
        self.programs: dict[Plan, Callable[[list[Inputs]], Outputs]] = {}

    def __call__(
        self, task: Task, batch: Batch, weights: Mapping[str, tf.Variable], index: int
    ) -> Result:
        """`index` counts batches, and with the seed and the replica it fixes the dropout masks."""
        if task not in self._tasks:
            self._tasks[task] = self._prepare(task)
        names, program = self._tasks[task]
        replicas = self._strategy.num_replicas_in_sync
        copies = [self._strategy.experimental_local_results(weights[name]) for name in names]
        tokens = batch.lengths.sum(1)
        vocabularies = {code: self._lexicon.vocabulary(code) for code in task.languages}
        sizes = np.array([v.size for v in vocabularies.values()], np.int32)
        tags = np.array([v.first_tag + v.index(code) for code, v in vocabularies.items()], np.int32)
        outputs = program(
            [
                Inputs(
                    tuple(variables[replica].read_value() for variables in copies),
                    shard,
                    tokens.astype(np.float32),
                    sizes,
                    tags,
                    np.array(
                        [self._config.train.seed, (index * replicas + replica) % 2**31], np.int32
                    ),
                )
                for replica, shard in enumerate(batch.shards(replicas))
            ]
        )
        losses = dict(zip(task.terms, outputs.terms.numpy().tolist(), strict=True))
        return Result(
            dict(zip(names, outputs.gradients, strict=True)),
            losses | {"total": float(outputs.loss)},
            int(sum(tokens[decoding.side] for decoding in task.decodings)),
        )

    def _prepare(self, task: Task) -> tuple[list[str], Callable[[list[Inputs]], Outputs]]:
        groups: dict[str, list[Any]] = {}
        for side, passes in (("encoder", task.encodings), ("decoder", task.decodings)):
            for one in passes:
                name = module_name(self._config.model, side, task.languages[one.side])
                groups.setdefault(name, []).append(one)
        names = list(groups)
        modules = [self._system.module(name) for name in names]
        encodings, decodings = (
            tuple((i, tuple(groups[name])) for i, name in enumerate(names) if name.startswith(side))
            for side in ("encoder", "decoder")
        )
        plan = Plan(
            encodings, decodings, task.decodings, task.compared, tuple(map(Layout.of, modules))
        )
        if plan not in self.programs:
            one_pass = Pass(plan, modules, self._config, self._strategy.num_replicas_in_sync)
            self.programs[plan] = self._distribute(one_pass, _specs(plan, len(task.languages)))
        return names, self.programs[plan]

    def _distribute(self, one_pass: Pass, specs: Inputs) -> Callable[[list[Inputs]], Outputs]:
        strategy = self._strategy
        # Traced once, for any shape and outside any replica. XLA then compiles it for each bucket.
        compiled = tf.function(one_pass.__call__, jit_compile=self._xla, autograph=False)
        concrete = compiled.get_concrete_function(specs)

        def replica(inputs: Inputs) -> Outputs:
            return tf.distribute.get_replica_context().all_reduce("SUM", concrete(inputs))

        @tf.function(input_signature=[[specs] * strategy.num_replicas_in_sync], autograph=False)
        def everywhere(shards: list[Inputs]) -> Outputs:
            inputs = strategy.experimental_distribute_values_from_function(
                lambda context: shards[context.replica_id_in_sync_group]
            )
            return strategy.experimental_local_results(strategy.run(replica, (inputs,)))[0]

        return everywhere


def _specs(plan: Plan, sides: int) -> Inputs:
    ids = tf.TensorSpec([sides, None, None], tf.int32)
    lengths = tf.TensorSpec([sides, None], tf.int32)
    per_side = tf.TensorSpec([sides], tf.int32)
    return Inputs(
        weights=tuple(tf.TensorSpec([sum(layout.sizes)]) for layout in plan.layouts),
        batch=Batch(ids, lengths, ids, lengths),
        tokens=tf.TensorSpec([sides]),
        sizes=per_side,
        tags=per_side,
        seed=tf.TensorSpec([2], tf.int32),
    )
