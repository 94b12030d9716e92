"""An encoder whose states are brought into a system's space."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfnmt.models.arithmetic import shape_of
from tfnmt.models.blocks import BlockShape, EncoderBlock, as_rows
from tfnmt.models.interface import Encoder, LayeredEncoder
from tfnmt.models.layers import LayerNorm, Linear, dropout_if, glorot, padding_bias


class BridgedEncoder(LayeredEncoder):
    """`encoder`, then a projection to `hidden_dim`, Transformer blocks and a layer norm."""

    def __init__(
        self,
        encoder: Encoder,
        hidden_dim: int,
        num_layers: int = 0,
        num_heads: int = 4,
        intermediate_dim: int = 512,
        dropout: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rng = np.random.default_rng(seed)
        shape = BlockShape(hidden_dim, num_heads, intermediate_dim, dropout)
        self.encoder, self.hidden_dim, self.rate = encoder, hidden_dim, dropout
        inputs = encoder(*encoder.example_inputs()).shape[-1]
        self.projection = Linear("projection", glorot(rng, inputs, hidden_dim))
        self.blocks = [EncoderBlock(f"bridge{i}", shape, rng) for i in range(num_layers)]
        self.norm = LayerNorm("norm", hidden_dim)

    def layer_states(
        self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        inner = self.encoder.layer_states(ids, lengths, training and self.encoder.trainable)
        return [*inner, self._bridged(inner[-1], lengths, training)]

    def from_features(self, features: tf.Tensor, lengths: tf.Tensor, training: bool) -> tf.Tensor:
        """For a pretrained `encoder`, whose frozen layers have been run."""
        inner = self.encoder.from_features(features, lengths, training and self.encoder.trainable)
        return self._bridged(inner, lengths, training)

    def _bridged(self, states: tf.Tensor, lengths: tf.Tensor, training: bool) -> tf.Tensor:
        dropout, grid = dropout_if(training, self.seeds), shape_of(states)[:2]
        x = self.projection(dropout(as_rows(states, states.shape[-1]), self.rate))
        bias = padding_bias(lengths, states)[:, None, None]
        for block in self.blocks:
            x = block(x, bias, grid=grid, dropout=dropout)
        return tf.reshape(self.norm(x), [*grid, self.hidden_dim])

    def get_config(self) -> dict[str, Any]:
        encoder = keras.saving.serialize_keras_object(self.encoder)
        return super().get_config() | {"encoder": encoder}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"encoder": keras.saving.deserialize_keras_object(config["encoder"])})
