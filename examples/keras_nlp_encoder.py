"""An encoder made of keras-nlp's blocks. docs/extending.md shows how to train it."""

import keras
import keras_nlp
import tensorflow as tf

import tfnmt


class KerasNlpEncoder(tfnmt.Encoder):
    def __init__(
        self,
        vocabulary_size: int,
        hidden_dim: int,
        num_layers: int = 2,
        num_heads: int = 4,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.scale = hidden_dim**0.5
        initializer = keras.initializers.RandomNormal(stddev=1 / self.scale)
        self.embedding = keras.layers.Embedding(vocabulary_size, hidden_dim, initializer)
        self.positions = keras_nlp.layers.SinePositionEncoding()
        self.blocks = [
            keras_nlp.layers.TransformerEncoder(
                4 * hidden_dim, num_heads, dropout=dropout, normalize_first=True
            )
            for _ in range(num_layers)
        ]
        self.norm = keras.layers.LayerNormalization()

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False) -> tf.Tensor:
        """From `ids` [batch, time] to states [batch, time, hidden_dim]."""
        is_token = tf.sequence_mask(lengths, tf.shape(ids)[1])
        x = self.embedding(ids) * self.scale
        x += self.positions(x)
        for block in self.blocks:
            x = block(x, padding_mask=is_token, training=training)
        return self.norm(x)
