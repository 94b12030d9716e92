"""One pass through a task's encoders and decoders, and the base class of the losses on it."""

from collections.abc import Sequence
from itertools import groupby
from typing import ClassVar, NamedTuple

import tensorflow as tf

from tfnmt.config import Config, plugins
from tfnmt.config.specs import BOTTLENECK, DISCRIMINATOR, PRETRAINED
from tfnmt.decoding.scorers import DecoderInput, opening_of
from tfnmt.models.discriminator import Discriminator
from tfnmt.models.dvq import Dvq
from tfnmt.models.interface import TableDecoder
from tfnmt.models.layers import mean_pool, real_tokens
from tfnmt.models.system import System
from tfnmt.tokenizers.framing import Frames
from tfnmt.training.data.batches import Batch
from tfnmt.training.data.tasks import Decoding, Encoding, Task
from tfnmt.training.objectives.cross_entropy import cross_entropy, sampled


class Sides(NamedTuple):
    """Mostly [sides]. They are inputs, so that one program serves many pairs of languages."""

    source_tokens: tf.Tensor  # in the whole batch, ÷ the number of its parts
    target_tokens: tf.Tensor
    sizes: tf.Tensor  # of the decoders' vocabularies
    frames: Frames  # [sides × sides, width]: each side's encoder's, for each target
    forced: tf.Tensor  # [sides, width]: what each side's decoder writes first
    languages: tf.Tensor  # their places among the discriminator's


class Encoded(NamedTuple):
    """One side of a batch after its encoder. Filler rows, which complete a batch, have length 0."""

    states: tf.Tensor  # [rows, time, width], before any bottleneck
    lengths: tf.Tensor  # [rows]
    read: tf.Tensor  # what decoders read: `states`, after any bottleneck
    codes: tf.Tensor | None  # [rows, time, tables], with a bottleneck

    @property
    def mask(self) -> tf.Tensor:
        """[rows, time]: 1 at tokens, 0 at padding."""
        return real_tokens(self.lengths, self.states)

    @property
    def sentence_vectors(self) -> tf.Tensor:
        """[rows, width]: the mean of each row's states."""
        return mean_pool(self.states, self.lengths)


def _stack(parts: Sequence[Sequence[tf.Tensor]]) -> list[tf.Tensor]:
    """Join several passes through one module along the batch, so that they run as one."""
    return [tf.concat(list(column), 0) for column in zip(*parts, strict=True)]


def _equally_long(states: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    if len(states) == 1:
        return list(states)
    time = tf.reduce_max([tf.shape(one)[1] for one in states])
    return [tf.pad(one, [[0, 0], [0, time - tf.shape(one)[1]], [0, 0]]) for one in states]


class ForwardPass:
    """A side is one language of the batch. Row i of every side is the same sentence."""

    def __init__(
        self,
        system: System,
        config: Config,
        task: Task,
        batch: Batch,
        sides: Sides,
        quantization: tf.Tensor,
        *,
        static_shapes: bool,
    ) -> None:
        self.config, self.task, self.sides = config, task, sides
        self._system, self._batch, self._static_shapes = system, batch, static_shapes
        self.encoded: dict[Encoding, Encoded] = {}
        for side, encodings in groupby(task.encodings, lambda one: one.side):
            self.encoded |= self._encode(side, list(encodings), quantization)
        self.cross_entropies: dict[Decoding, tf.Tensor] = {}  # per target token
        for side in sorted({one.side for one in task.decodings}):
            self.cross_entropies |= self._decode([d for d in task.decodings if d.side == side])

    @property
    def sources(self) -> list[Encoded]:
        """One for each side that was encoded: without noise, if it was also read so."""
        plainest_last = sorted(self.encoded, key=lambda one: (not one.noisy, one.tag == one.side))
        by_side = {one.side: self.encoded[one] for one in plainest_last}
        return [by_side[side] for side in sorted(by_side)]

    @property
    def real_rows(self) -> tf.Tensor:
        """[rows]: 0 at filler rows, else 1."""
        return tf.cast(self._batch.lengths[0] > 0, tf.float32)

    @property
    def bottleneck(self) -> Dvq:
        return self._system.module(BOTTLENECK)

    @property
    def discriminator(self) -> Discriminator:
        return self._system.module(DISCRIMINATOR)

    def language(self, side: int) -> str:
        """For the name of a loss. It becomes the side's language when the loss is logged."""
        return f"{{{side}}}"

    def per_token(self, total: tf.Tensor, side: int) -> tf.Tensor:
        """A sum over these rows' source tokens, as their part in the whole batch's mean."""
        return total / self.sides.source_tokens[side]

    def _trimmed(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Without the padding that no row needs. XLA needs the bucket's shape."""
        return ids if self._static_shapes else ids[:, : tf.maximum(tf.reduce_max(lengths), 1)]

    def _source(self, one: Encoding) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        batch = self._batch
        ids = (batch.noisy_ids if one.noisy else batch.ids)[one.side]
        lengths = (batch.noisy_lengths if one.noisy else batch.lengths)[one.side]
        frame = tf.fill(tf.shape(lengths), one.side * len(self.task.languages) + one.tag)
        return self._trimmed(ids, batch.lengths[one.side]), lengths, frame

    def _features(self, one: Encoding) -> tf.Tensor:
        batch = self._batch
        time = tf.shape(self._trimmed(batch.ids[one.side], batch.lengths[one.side]))[1]
        features = tf.cast(batch.features[one.side][:, : 1 + time], tf.float32)
        if not one.noisy:
            return features
        places = tf.pad(batch.noisy_ids[one.side, :, :time], [[0, 0], [1, 0]])
        return tf.gather(features, places, batch_dims=1)

    def _encode(
        self, side: int, encodings: list[Encoding], quantization: tf.Tensor
    ) -> dict[Encoding, Encoded]:
        name = self._system.spec.trainee("encoder", self.task.languages[side])
        assert name
        ids, lengths, frame = _stack(list(map(self._source, encodings)))
        frames = self.sides.frames.rows(frame)
        features = None
        if self._system.spec.modules[name].type == PRETRAINED:
            size = self._system.module(name).encoder.feature_dim
            features = tf.concat(list(map(self._features, encodings)), 0)
            features = tf.ensure_shape(features, [None, None, size])
        found = self._system.encode(
            name, ids, lengths, frames, training=True, quantization=quantization, features=features
        )

        def apart(stacked: tf.Tensor | None) -> list[tf.Tensor | None]:
            return [None] * len(encodings) if stacked is None else tf.split(stacked, len(encodings))

        states = apart(found.continuous)
        read = states if found.codes is None else apart(found.states)
        parts = map(Encoded, states, apart(found.lengths), read, apart(found.codes))
        return dict(zip(encodings, parts, strict=True))

    def _decode(self, decodings: list[Decoding]) -> dict[Decoding, tf.Tensor]:
        side, spec = decodings[0].side, self._system.spec
        name = spec.decoders[self.task.languages[side]]
        decoder, sizes = self._system.module(name), self._batch.target_lengths[side]
        targets = self._trimmed(self._batch.target_ids[side], sizes)
        sources = [self.encoded[one.source] for one in decodings]
        every_read = _equally_long([source.read for source in sources])
        targets, sizes, states, lengths = _stack(
            [
                (targets, sizes, read, source.lengths)
                for read, source in zip(every_read, sources, strict=True)
            ]
        )
        code, tokenizer = self.task.languages[side], spec.tokenizer_of(name)
        forced = len(spec.modules[name].framing.ids(code, code, tokenizer.end)[0])
        first = tf.gather(self.sides.forced[:, :forced], tf.fill(tf.shape(sizes), side))
        opening = opening_of(tokenizer.start, tf.ensure_shape(first, [None, forced]))
        source = DecoderInput(decoder, states, lengths, opening)
        features = source.teacher_forced(targets, training=True).features
        output = decoder.make_output_layer(self.sides.sizes[side])
        wanted = tf.reshape(targets, [-1])
        objective, count = self.config.objective, self.config.objective.sampled_symbols
        can_sample = isinstance(decoder, TableDecoder) and not self._static_shapes
        if can_sample and count and count < output.bias.shape[0]:
            output, wanted = sampled(output, wanted, count, decoder.seeds.next())
        features = tf.reshape(features, [-1, features.shape[-1]])
        losses = cross_entropy(features, output, wanted, objective.label_smoothing)
        losses *= tf.reshape(real_tokens(sizes, targets), [-1])
        return {
            one: tf.reduce_sum(part) / self.sides.target_tokens[side]
            for one, part in zip(decodings, tf.split(losses, len(decodings)), strict=True)
        }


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
