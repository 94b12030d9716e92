"""The forward and backward pass over one replica's part of a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from tfnmt.config import Config
from tfnmt.data.batches import Batch
from tfnmt.data.tasks import Decoding, Encoding
from tfnmt.models.arithmetic import precision
from tfnmt.models.discriminator import Discriminator
from tfnmt.models.dvq import Dvq, Usage, commitment, straight_through
from tfnmt.models.interface import Decoder, Encoder
from tfnmt.models.layers import Dropout, mean_pool, real_tokens
from tfnmt.tokenizers.multilingual import force_target
from tfnmt.training.engine.devices import Devices
from tfnmt.training.engine.layout import Layout
from tfnmt.training.objectives import cross_entropy, distance


class Plan(NamedTuple):
    """A task without its languages. Tasks with equal plans share one compiled pass."""

    # For each side: its module, as an index into `layouts`, and its passes through that.
    encodings: tuple[tuple[int, tuple[Encoding, ...]], ...]
    decodings: tuple[tuple[int, tuple[Decoding, ...]], ...]
    terms: tuple[Decoding, ...]
    compared: tuple[Encoding, ...]
    judged: tuple[Encoding, ...]
    layouts: tuple[Layout, ...]
    trained: tuple[int, ...]  # indices into `layouts`; the others get no gradient
    bottleneck: int | None  # likewise
    discriminator: int | None


class Inputs(NamedTuple):
    weights: tuple[tf.Tensor, ...]  # a vector for each module
    batch: Batch
    tokens: tf.Tensor  # [sides]: the number in the whole batch, over all replicas
    sizes: tf.Tensor  # [sides]: of the vocabularies
    tags: tf.Tensor  # [sides]
    languages: tf.Tensor  # [sides]: their places among the system's
    seed: tf.Tensor  # [2]
    quantization: tf.Tensor  # how far states are moved to their codes, from 0 to 1
    first: tf.Tensor  # 1 in the batch's first shard, else 0


class Outputs(NamedTuple):
    """Summed over replicas, these are the whole batch's."""

    gradients: tuple[tf.Tensor, ...]  # for each trained module
    loss: tf.Tensor
    terms: tf.Tensor  # unweighted, in the order of `Task.terms`; then any commitment
    usage: tuple[Usage, ...]  # one, with a bottleneck


States = tuple[tf.Tensor, tf.Tensor]  # states, lengths


def _stack(parts: Sequence[Sequence[tf.Tensor]]) -> list[tf.Tensor]:
    """Join several passes through one module along the batch, so that they run as one."""
    return [tf.concat(list(column), 0) for column in zip(*parts, strict=True)]


def _equally_long(sources: Sequence[States]) -> list[States]:
    if len(sources) == 1:
        return list(sources)
    time = tf.reduce_max([tf.shape(states)[1] for states, _ in sources])
    return [
        (tf.pad(states, [[0, 0], [0, time - tf.shape(states)[1]], [0, 0]]), lengths)
        for states, lengths in sources
    ]


class Pass:
    """`modules` lend their code alone: the weights are inputs."""

    def __init__(
        self, plan: Plan, modules: list[keras.Layer], config: Config, devices: Devices
    ) -> None:
        self._plan, self._modules, self._config, self._devices = plan, modules, config, devices

    def __call__(self, inputs: Inputs) -> Outputs:
        trained = tuple(inputs.weights[index] for index in self._plan.trained)
        with precision(self._config.train.precision):
            return self._differentiate(inputs, trained)

    def _differentiate(self, inputs: Inputs, trained: tuple[tf.Tensor, ...]) -> Outputs:
        with tf.GradientTape() as tape:
            tape.watch(trained)
            values = []
            for module, layout, vector in zip(
                self._modules, self._plan.layouts, inputs.weights, strict=True
            ):
                parts = layout.split(vector)
                values += [(variable, parts[variable.path]) for variable in module.weights]
            with keras.StatelessScope(values):
                terms, usage = self._terms(inputs)
            loss = tf.tensordot(terms, self._term_weights(), 1)
        gradients = tape.gradient(loss, trained, unconnected_gradients="zero")
        return Outputs(gradients, loss, terms, usage)

    def _term_weights(self) -> list[float]:
        objective, plan = self._config.objective, self._plan
        return [
            *(
                objective.reconstruction_weight
                if one.reconstructs
                else objective.translation_weight
                for one in plan.terms
            ),
            *[objective.distance_weight] * bool(plan.compared),
            *[objective.adversary_weight] * bool(plan.judged),
            *[self._config.model.dvq.commitment] * (plan.bottleneck is not None),
        ]

    def _terms(self, inputs: Inputs) -> tuple[tf.Tensor, tuple[Usage, ...]]:
        plan, dropout = self._plan, Dropout(inputs.seed)
        encoded: dict[Encoding, States] = {}
        for index, encodings in plan.encodings:
            encoded |= self._encode(self._modules[index], encodings, inputs, dropout)
        others, usage = [], []
        if plan.compared:
            # Taken within a replica and averaged, since a compiled pass cannot gather the others.
            x, y = (mean_pool(*encoded[encoding]) for encoding in plan.compared)
            real = tf.cast(inputs.batch.lengths[0] > 0, tf.float32)
            others.append(distance(self._config.objective, x, y, real) / self._devices.replicas)
        if plan.discriminator is not None:
            others.append(self._judge(self._modules[plan.discriminator], encoded, inputs))
        if plan.bottleneck is not None:
            encoded, committed, used = self._quantize(
                self._modules[plan.bottleneck], encoded, inputs
            )
            others.append(committed)
            usage.append(used)
        losses: dict[Decoding, tf.Tensor] = {}
        for index, decodings in plan.decodings:
            losses |= self._decode(self._modules[index], decodings, encoded, inputs, dropout)
        return tf.stack([*(losses[decoding] for decoding in plan.terms), *others]), tuple(usage)

    @staticmethod
    def _real(encoding: Encoding, states: States, inputs: Inputs) -> tf.Tensor:
        """[batch, time]: 0 at padding and in filler rows, even where those have a tag."""
        filled = inputs.batch.lengths[encoding.side] > 0
        return real_tokens(tf.where(filled, states[1], 0), states[0])

    def _judge(
        self, discriminator: Discriminator, encoded: dict[Encoding, States], inputs: Inputs
    ) -> tf.Tensor:
        """The cross-entropy of a state's language, averaged over tokens and then over sides."""
        losses = []
        for one in self._plan.judged:
            own = tf.gather(discriminator(encoded[one][0]), inputs.languages[one.side], axis=2)
            total = tf.reduce_sum(own * self._real(one, encoded[one], inputs))
            losses.append(-total / inputs.tokens[one.side])
        return tf.reduce_mean(losses)

    def _quantize(
        self, dvq: Dvq, encoded: dict[Encoding, States], inputs: Inputs
    ) -> tuple[dict[Encoding, States], tf.Tensor, Usage]:
        """The states that decoders read, the commitment per token, and the tables' usage."""
        read, committed, usages = {}, [], []
        sources = sorted({decoding.source for decoding in self._plan.terms})
        for one in sources:
            (states, lengths), real = encoded[one], self._real(one, encoded[one], inputs)
            fixed = tf.stop_gradient(states)
            codes = dvq.codes(fixed)
            vectors = dvq.vectors(codes)
            read[one] = straight_through(states, vectors, inputs.quantization), lengths
            committed.append(commitment(states, vectors, real) / inputs.tokens[one.side])
            usages.append(dvq.usage(fixed, codes, real, inputs.seed))
        counts, sums, samples = zip(*usages, strict=True)
        # The encoders take turns in giving a code's sample, and one shard gives them all.
        turns = tf.one_hot(tf.range(dvq.tables.shape[1]) % len(sources), len(sources), axis=0)
        sample = inputs.first * tf.reduce_sum(turns[:, None, :, None] * tf.stack(samples), 0)
        return read, tf.reduce_mean(committed), Usage(tf.add_n(counts), tf.add_n(sums), sample)

    def _trimmed(self, ids: tf.Tensor, side: int, batch: Batch) -> tf.Tensor:
        """A side of `ids` without the padding that no row needs. XLA needs the bucket's shape."""
        if self._devices.xla:
            return ids[side]
        return ids[side, :, : tf.maximum(tf.reduce_max(batch.lengths[side]), 1)]

    def _source(self, encoding: Encoding, inputs: Inputs) -> tuple[tf.Tensor, tf.Tensor]:
        batch = inputs.batch
        ids = self._trimmed(batch.noisy_ids if encoding.noisy else batch.ids, encoding.side, batch)
        lengths = (batch.noisy_lengths if encoding.noisy else batch.lengths)[encoding.side]
        if not self._config.model.shared:
            return ids, lengths
        tags = tf.fill(tf.shape(lengths), inputs.tags[encoding.tag])
        return force_target(
            ids, lengths, tags, both_ends=self._config.text.target_forcing == "both"
        )

    def _encode(
        self, encoder: Encoder, encodings: Sequence[Encoding], inputs: Inputs, dropout: Dropout
    ) -> dict[Encoding, States]:
        sources = [self._source(encoding, inputs) for encoding in encodings]
        states = tf.split(encoder(*_stack(sources), dropout=dropout).states, len(encodings))
        return {encoding: (states[i], sources[i][1]) for i, encoding in enumerate(encodings)}

    def _decode(
        self,
        decoder: Decoder,
        decodings: Sequence[Decoding],
        encoded: dict[Encoding, States],
        inputs: Inputs,
        dropout: Dropout,
    ) -> dict[Decoding, tf.Tensor]:
        batch, side = inputs.batch, decodings[0].side
        target = self._trimmed(batch.ids, side, batch), batch.lengths[side]
        sources = _equally_long([encoded[decoding.source] for decoding in decodings])
        targets, sizes, states, lengths = _stack([(*target, *source) for source in sources])
        features = decoder(targets, states, lengths, dropout=dropout).features
        losses = cross_entropy(
            tf.reshape(features, [-1, features.shape[-1]]),
            decoder.output_layer(inputs.sizes[side]),
            tf.reshape(targets, [-1]),
            self._config.objective.label_smoothing,
        )
        losses *= tf.reshape(real_tokens(sizes, targets), [-1])
        return {
            decoding: tf.reduce_sum(part) / inputs.tokens[side]
            for decoding, part in zip(decodings, tf.split(losses, len(decodings)), strict=True)
        }
