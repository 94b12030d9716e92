"""The base classes of encoders and decoders: all that training, search and export know of them."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfnmt.config import plugins
from tfnmt.models.arithmetic import by_rows, matmul, project, shape_of
from tfnmt.models.layers import MASKED, add_weight, real_tokens

Nest = Any  # tensors, in any nesting of lists and tuples
ContextEdit = Callable[[tf.Tensor], tf.Tensor]  # [..., width] to the same shape

_LARGE_TABLE = 2**26  # floats


class Decoded(NamedTuple):
    """A decoder's output. `n` is time in a whole pass, and the beam in one step."""

    features: tf.Tensor  # [batch, n, features], for the output layer
    attention: tf.Tensor  # [batch, n, source time]
    contexts: tf.Tensor  # [batch, n, width]


# From `previous` [batch, beam], `position`, the memory and the cache, to what predicts the symbol
# at `position`, and the next cache.
Stepper = Callable[[tf.Tensor, tf.Tensor, Nest, Nest], tuple[Decoded, Nest]]


class OutputLayer(NamedTuple):
    table: tf.Tensor | None  # [rows, features]; None if the features are logits already
    bias: tf.Tensor  # [rows]; MASKED at spare rows
    real: tf.Tensor  # [rows]; 0 at spare rows

    @classmethod
    def masked(cls, table: tf.Tensor | None, bias: tf.Tensor, size: int | tf.Tensor) -> Self:
        """Modules have equal numbers of rows, to share programs. Those from `size` on are spare."""
        real = tf.range(bias.shape[0]) < size
        return cls(table, tf.where(real, bias, MASKED), tf.cast(real, tf.float32))

    @property
    def is_large(self) -> bool:
        """Too large to be transposed for a call: NLLB's table has a gigabyte."""
        return self.table is not None and self.table.shape.num_elements() > _LARGE_TABLE

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        """A product with a transposed table reads it by columns, which takes seconds for a large
        one. As the left factor, it is read by rows.
        """
        if self.table is None:
            return features + self.bias
        if not self.is_large:
            return project(features, self.table, self.bias, transpose=True)

        def product(rows: tf.Tensor) -> tf.Tensor:
            return tf.transpose(matmul(self.table, rows, transpose_b=True))

        return by_rows(product, features) + self.bias


class Module(keras.Model):
    """Remembers its constructor's arguments, so that a subclass needs no `get_config`."""

    _arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls, *args, **kwargs)
        signature = inspect.signature(cls.__init__)
        bound = signature.bind_partial(module, *args, **kwargs)
        bound.apply_defaults()
        named = list(signature.parameters.values())[1:]
        arguments = {
            one.name: bound.arguments[one.name]
            for one in named
            if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
            and one.name in bound.arguments
        }
        object.__setattr__(module, "_arguments", arguments)  # Keras would track it
        return module

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        keras.saving.register_keras_serializable("tfnmt")(cls)

    def get_config(self) -> dict[str, Any]:
        return dict(self._arguments)

    def example_inputs(self) -> tuple[tf.Tensor, ...]:
        raise NotImplementedError

    def create_weights(self) -> None:
        """Keras layers make theirs at the first call."""
        if not self.built:
            self(*self.example_inputs())

    def get_build_config(self) -> dict[str, bool]:
        return {"built": True}

    def build_from_config(self, config: dict[str, bool]) -> None:
        self.create_weights()


class Encoder(Module):
    """Subclass it, take `vocabulary_size` and `hidden_dim`, and write `call`."""

    def __init_subclass__(cls, type_name: str = "") -> None:
        super().__init_subclass__()
        plugins.register("encoder", type_name or cls.__name__, cls)

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False) -> tf.Tensor:
        """States [batch, time, hidden_dim] for `ids` [batch, time].

        `lengths` [batch] count the closing symbol, and may be 0. What lies beyond is padding.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a `call` method.")

    def layer_states(
        self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        """The states of each layer that probes should see, lowest first. The last are `call`'s."""
        return [self(ids, lengths, training=training)]

    def example_inputs(self) -> tuple[tf.Tensor, ...]:
        return tf.zeros([1, 2], tf.int32), tf.constant([2])


class Decoder(Module):
    """Subclass it, take `vocabulary_size` and `hidden_dim`, and write `call`.

    A decoder sees nothing of the source but states and lengths. The other methods here serve any
    `call`; ours replace them with faster ones.
    """

    def __init_subclass__(cls, type_name: str = "") -> None:
        super().__init_subclass__()
        plugins.register("decoder", type_name or cls.__name__, cls)

    def call(
        self, previous: tf.Tensor, states: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> tf.Tensor | tuple[tf.Tensor, tf.Tensor]:
        """Logits [batch, time, vocabulary_size] for the symbol after each of `previous`.

        `previous` [batch, time] begins with the start symbol, and no position may see a later one.
        Attention [batch, time, source time] may be returned beside the logits.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a `call` method.")

    def teacher_forced(
        self,
        previous: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor,
        training: bool = False,
        edit: ContextEdit = tf.identity,
    ) -> Decoded:
        """`edit` changes each context vector. Here they are out of reach, so it gets the states."""
        states = edit(states)
        output = self(previous, states, lengths, training=training)
        if isinstance(output, tuple | list):
            logits, attention = output
        else:
            even = tf.math.divide_no_nan(
                real_tokens(lengths, states), tf.cast(lengths, tf.float32)[:, None]
            )
            logits, attention = output, tf.tile(even[:, None], [1, shape_of(previous)[1], 1])
        logits = tf.ensure_shape(logits, [None, None, self._arguments["vocabulary_size"]])
        return Decoded(logits, attention, tf.matmul(attention, states))

    def make_output_layer(self, size: int | tf.Tensor) -> OutputLayer:
        return OutputLayer.masked(None, tf.zeros([self._arguments["vocabulary_size"]]), size)

    def start_search(
        self, states: tf.Tensor, lengths: tf.Tensor, beam: tf.Tensor
    ) -> tuple[Nest, Nest]:
        """The memory and the first cache.

        Both are [batch, ...]. The memory is fixed, and common to a sentence's hypotheses. The
        cache may grow at each step along the axes that have size 0 at first. A search starts with a
        `beam` of 1, and widens it through `reorder_cache`.
        """
        return (states, lengths), tf.zeros([shape_of(states)[0], beam, 0], tf.int32)

    def make_stepper(self, steps: tf.Tensor, edit: ContextEdit = tf.identity) -> Stepper:
        """For positions below `steps`. What all steps share is computed here, outside the loop."""

        def step(
            previous: tf.Tensor, position: tf.Tensor, memory: Nest, written: Nest
        ) -> tuple[Decoded, Nest]:
            batch, beam = shape_of(previous)
            written = tf.concat([written, previous[:, :, None]], 2)
            states, lengths = (tf.repeat(part, beam, 0) for part in memory)
            whole = self.teacher_forced(
                tf.reshape(written, [batch * beam, position + 1]), states, lengths, edit=edit
            )
            last = [tf.reshape(x[:, -1], [batch, beam, shape_of(x)[2]]) for x in whole]
            return Decoded(*last), written

        return step

    def reorder_cache(self, cache: Nest, origins: tf.Tensor) -> Nest:
        """The cache in which hypothesis j of sentence i goes on from `origins[i, j]`."""
        return tf.gather(cache, origins, batch_dims=1)

    def example_inputs(self) -> tuple[tf.Tensor, ...]:
        states = tf.zeros([1, 3, self._arguments["hidden_dim"]])
        return tf.zeros([1, 2], tf.int32), states, tf.constant([3])


def whole_lengths(padded: tf.Tensor) -> tf.Tensor:
    return tf.fill(tf.shape(padded)[:1], tf.shape(padded)[1])


class LayeredEncoder(Encoder):
    """A subclass writes `layer_states`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"name": "encoder", "dtype": "float32"} | kwargs)
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def call(
        self, ids: tf.Tensor, lengths: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        """States [batch, time, hidden_dim]. Without `lengths`, nothing in `ids` is padding."""
        lengths = whole_lengths(ids) if lengths is None else tf.cast(lengths, tf.int32)
        return self.layer_states(ids, lengths, training)[-1]


class TableDecoder(Decoder):
    """A subclass writes `teacher_forced`, whose features meet a table of symbols.

    `embeddings` and `output` are [vocabulary size, features]; without `output` they are tied.
    """

    def __init__(self, embeddings: np.ndarray, output: np.ndarray | None, **kwargs: Any) -> None:
        super().__init__(**{"name": "decoder", "dtype": "float32"} | kwargs)
        self.seeds = keras.random.SeedGenerator()
        self.embeddings = add_weight(self, "embeddings", embeddings)
        self.output_embeddings = None if output is None else add_weight(self, "output", output)
        self.output_bias = add_weight(self, "output_bias", np.zeros(len(embeddings)))
        self.built = True

    def call(
        self,
        previous: tf.Tensor,
        states: tf.Tensor,
        lengths: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        """Logits [batch, time, vocabulary_size] for the symbol after each of `previous`."""
        lengths = whole_lengths(states) if lengths is None else tf.cast(lengths, tf.int32)
        features = self.teacher_forced(previous, states, lengths, training).features
        return self.make_output_layer(self.output_bias.shape[0]).logits(features)

    def make_output_layer(self, size: int | tf.Tensor) -> OutputLayer:
        table = self.embeddings if self.output_embeddings is None else self.output_embeddings
        return OutputLayer.masked(tf.convert_to_tensor(table), self.output_bias, size)
