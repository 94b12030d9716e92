"""A batch's gradients: split it over the replicas, run the compiled pass, and sum."""

import logging
import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import Config
from tfnmt.config.specs import BOTTLENECK, DISCRIMINATOR
from tfnmt.models.dvq import Usage
from tfnmt.models.system import System
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.framing import Frames
from tfnmt.training.data.batches import Batch
from tfnmt.training.data.tasks import Task
from tfnmt.training.objectives.forward import Sides
from tfnmt.training.objectives.terms import terms_of
from tfnmt.training.step.devices import Devices
from tfnmt.training.step.passes import Inputs, Outputs, Pass
from tfnmt.training.step.vectors import FlatWeights, ModuleWeights, Reading

log = logging.getLogger(__name__)

_ENOUGH_TOKENS = 1024  # some 50 sentences


class BatchResult(NamedTuple):
    gradients: dict[str, tf.Tensor]  # by module, for those that the task trains
    statistics: dict[str, tf.Tensor]  # by module: its next fixed vector, if that has changed
    loss_names: list[str]  # each term, and the weighted `total`
    losses: tf.Tensor  # still on the device
    tokens: int  # real target tokens, over all decoders
    usage: tuple[Usage, ...]  # one, with a bottleneck


class Program(NamedTuple):
    run: Callable[[list[list[Inputs]]], Outputs]  # takes the lanes of each of its replicas
    lanes: int
    loss_names: list[str]


class Gradients:
    """Tasks whose modules are alike share a program, whatever their languages.

    XLA compiles the pass alone: it cannot hold the sum across replicas on every kind of device.
    """

    def __init__(
        self,
        config: Config,
        system: System,
        vectors: FlatWeights,
        tokenizers: Tokenizers,
        devices: Devices,
    ) -> None:
        self._config, self._system, self._vectors = config, system, vectors
        self._tokenizers, self._devices, self._terms = tokenizers, devices, terms_of(config)
        self._tasks: dict[Task, tuple[list[str], Program]] = {}
        self.programs: dict[Hashable, Program] = {}

    def __call__(
        self, weights: Reading, task: Task, batch: Batch, index: int, quantization: float = 1.0
    ) -> BatchResult:
        """`index` counts batches, and with the seed and the part it fixes the dropout masks."""
        if task not in self._tasks:
            self._tasks[task] = self._prepare(task)
        names, program = self._tasks[task]
        shards = batch.shards(self._devices.replicas * program.lanes)
        sides = self._sides(task, batch, len(shards))

        def inputs(device: str, shard: int) -> Inputs:
            learned, fixed = zip(*(weights.on(device, name) for name in names), strict=True)
            seed = [self._config.train.seed, (index * len(shards) + shard) % 2**31]
            return Inputs(
                learned,
                fixed,
                shards[shard],
                sides,
                np.array(seed, np.int32),
                np.array(quantization, np.float32),
                np.array(shard == 0, np.float32),
            )

        lanes, devices = range(program.lanes), self._devices
        outputs = program.run(
            [
                [inputs(device, replica * program.lanes + lane) for lane in lanes]
                for replica, device in zip(devices.own_replicas, devices.names, strict=True)
            ]
        )
        return BatchResult(
            {names[number]: value for number, value in outputs.gradients.items()},
            {names[number]: value for number, value in outputs.statistics.items()},
            [name.format(*task.languages) for name in program.loss_names],
            outputs.losses,
            int(sum(batch.target_lengths[one.side].sum() for one in task.decodings)),
            outputs.usage,
        )

    def _frame(self, name: str | None, source: str, target: str) -> tuple[list[int], list[int]]:
        spec = self._system.spec
        return (
            spec.modules[name].framing.ids(source, target, spec.tokenizer_of(name).end)
            if name
            else ([], [])
        )

    def _sides(self, task: Task, batch: Batch, parts: int) -> Sides:
        spec, codes = self._system.spec, task.languages
        writers = [spec.decoders.get(code) or spec.encoders[code] for code in codes]
        frames = [
            self._frame(spec.trainee("encoder", s), s, spec.aim(s, t)) for s in codes for t in codes
        ]
        return Sides(
            (batch.lengths.sum(1) / parts).astype(np.float32),
            (batch.target_lengths.sum(1) / parts).astype(np.float32),
            np.array([self._tokenizers.of(name).size for name in writers], np.int32),
            Frames.of(frames),
            Frames.of([self._frame(spec.decoders.get(code), code, code) for code in codes]).before,
            np.array([spec.languages.index(code) for code in codes], np.int32),
        )

    def _uses(self, task: Task) -> list[str]:
        """The module of each encoding, of each decoding, and any that belong to no language."""
        spec, codes = self._system.spec, task.languages
        uses = [spec.trainee("encoder", codes[one.side]) or "" for one in task.encodings]
        uses += [spec.decoders[codes[one.side]] for one in task.decodings]
        if task.judged:
            uses.append(DISCRIMINATOR)
        if BOTTLENECK in spec.modules:
            uses.append(BOTTLENECK)
        return uses

    def _shape_of(self, name: str) -> str:
        """All that a module's part of a program depends on."""
        module = self._system.spec.modules[name]
        shape = module.model_dump_json(exclude={"languages", "tokenizer"})
        if self._vectors[name].low_rank:  # a program reads such matrices by itself
            shape += name
        if module.tokenizer:
            shape += self._system.spec.tokenizer_of(name).model_dump_json()
        return shape

    def _prepare(self, task: Task) -> tuple[list[str], Program]:
        uses = self._uses(task)
        names = list(dict.fromkeys(uses))
        applying = tuple(one.term.applies_to(task) for one in self._terms)
        key = (
            task._replace(languages=("",) * len(task.languages)),
            applying,
            tuple(map(names.index, uses)),
            tuple(map(self._shape_of, names)),
        )
        if key not in self.programs:
            self.programs[key] = self._program(task, {name: self._vectors[name] for name in names})
        return names, self.programs[key]

    def _program(self, task: Task, modules: dict[str, ModuleWeights]) -> Program:
        devices = self._devices
        terms = [one for one in self._terms if one.term.applies_to(task)]
        across = [one.term.name for one in terms if one.term.across_rows]
        chains = len({one.side for one in task.decodings})  # which run side by side already
        lanes = 1 if across else math.ceil(devices.lanes / chains)
        own_tokens = self._config.train.batch_tokens // devices.replicas
        if across and devices.replicas > 1 and own_tokens < _ENOUGH_TOKENS and not self.programs:
            log.warning(
                "The term %s compares only the sentences on one replica, which has %d tokens. "
                "Raise train.batch_tokens to %d or more.",
                across[0],
                own_tokens,
                _ENOUGH_TOKENS * devices.replicas,
            )
        one_pass = Pass(
            self._system,
            self._config,
            task,
            terms,
            modules,
            parts=devices.replicas * lanes,
            static_shapes=devices.xla,
        )
        specs = input_specs(list(modules.values()), len(task.languages))
        # Traced once, for any shape and outside any replica. XLA then compiles it for each bucket.
        compiled = tf.function(one_pass.__call__, jit_compile=devices.xla, autograph=False)
        run = self._distribute(compiled.get_concrete_function(specs), [specs] * lanes)
        return Program(run, lanes, one_pass.names)

    def _distribute(
        self, one_pass: Callable[[Inputs], Outputs], specs: list[Inputs]
    ) -> Callable[[list[list[Inputs]]], Outputs]:
        strategy, own = self._devices.strategy, len(self._devices.own_replicas)

        def replica(lanes: list[Inputs]) -> Outputs:
            total = tf.nest.map_structure(lambda *parts: tf.add_n(parts), *map(one_pass, lanes))
            return tf.distribute.get_replica_context().all_reduce("SUM", total)

        @tf.function(input_signature=[[specs] * own], autograph=False)
        def everywhere(shards: list[list[Inputs]]) -> Outputs:
            inputs = strategy.experimental_distribute_values_from_function(
                lambda context: shards[context.replica_id_in_sync_group % own]
            )
            return strategy.experimental_local_results(strategy.run(replica, (inputs,)))[0]

        return everywhere


def input_specs(modules: list[ModuleWeights], sides: int) -> Inputs:
    ids = tf.TensorSpec([None, None, None], tf.int32)
    lengths = tf.TensorSpec([None, None], tf.int32)
    features = tf.TensorSpec([None, None, None], tf.float16)
    counts, numbers = tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)
    return Inputs(
        learned=tuple(module.learned.spec for module in modules),
        fixed=tuple(module.fixed.spec for module in modules),
        batch=Batch(ids, lengths, ids, lengths, ids, lengths, (features,) * sides),
        sides=Sides(counts, counts, numbers, Frames(lengths, lengths), lengths, numbers),
        seed=tf.TensorSpec([2], tf.int32),
        quantization=tf.TensorSpec([]),
        first=tf.TensorSpec([]),
    )
