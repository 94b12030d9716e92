"""The forward and backward pass over one replica's part of a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from tfnmt.config import Config
from tfnmt.models.arithmetic import precision
from tfnmt.models.interface import Decoder, Encoder
from tfnmt.models.layers import Dropout, mean_pool, real_tokens
from tfnmt.text.multilingual import force_target
from tfnmt.training.batches import Batch
from tfnmt.training.devices import Devices
from tfnmt.training.layout import Layout
from tfnmt.training.objectives import cross_entropy, distance
from tfnmt.training.tasks import Decoding, Encoding


class Plan(NamedTuple):
    """A task without its languages. Tasks with equal plans share one compiled pass."""

    # For each side: its module, as an index into `layouts`, and its passes through that.
    encodings: tuple[tuple[int, tuple[Encoding, ...]], ...]
    decodings: tuple[tuple[int, tuple[Decoding, ...]], ...]
    terms: tuple[Decoding, ...]
    compared: tuple[Encoding, ...]
    layouts: tuple[Layout, ...]
    trained: tuple[int, ...]  # indices into `layouts`; the others are frozen


class Inputs(NamedTuple):
    weights: tuple[tf.Tensor, ...]  # a vector for each module
    batch: Batch
    tokens: tf.Tensor  # [sides]: the number in the whole batch, over all replicas
    sizes: tf.Tensor  # [sides]: of the vocabularies
    tags: tf.Tensor  # [sides]
    seed: tf.Tensor  # [2]


class Outputs(NamedTuple):
    """Summed over replicas, these are the whole batch's."""

    gradients: tuple[tf.Tensor, ...]  # for each trained module
    loss: tf.Tensor
    terms: tf.Tensor  # unweighted, in the order of `Task.terms`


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
                terms = self._terms(inputs)
            loss = tf.tensordot(terms, self._term_weights(), 1)
        gradients = tape.gradient(loss, trained, unconnected_gradients="zero")
        return Outputs(gradients, loss, terms)

    def _term_weights(self) -> list[float]:
        objective = self._config.objective
        return [
            objective.reconstruction_weight
            if decoding.reconstructs
            else objective.translation_weight
            for decoding in self._plan.terms
        ] + [objective.distance_weight] * bool(self._plan.compared)

    def _terms(self, inputs: Inputs) -> tf.Tensor:
        dropout = Dropout(inputs.seed)
        encoded: dict[Encoding, States] = {}
        for index, encodings in self._plan.encodings:
            encoded |= self._encode(self._modules[index], encodings, inputs, dropout)
        losses: dict[Decoding, tf.Tensor] = {}
        for index, decodings in self._plan.decodings:
            losses |= self._decode(self._modules[index], decodings, encoded, inputs, dropout)
        terms = [losses[decoding] for decoding in self._plan.terms]
        if self._plan.compared:
            # Taken within a replica and averaged, since a compiled pass cannot gather the others.
            x, y = (mean_pool(*encoded[encoding]) for encoding in self._plan.compared)
            real = tf.cast(inputs.batch.lengths[0] > 0, tf.float32)
            terms.append(distance(self._config.objective, x, y, real) / self._devices.replicas)
        return tf.stack(terms)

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
