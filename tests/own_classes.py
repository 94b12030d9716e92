"""A user's file of plug-ins, from ordinary Keras layers."""

import keras
import tensorflow as tf

import tfnmt


class Convolution(tfnmt.Encoder):
    """Narrower than the system, with a kernel of rank 3, statistics and a regulariser."""

    def __init__(self, vocabulary_size, hidden_dim, dropout=0.2):
        super().__init__()
        self.embedding = keras.layers.Embedding(vocabulary_size, hidden_dim)
        self.convolution = keras.layers.Conv1D(
            hidden_dim, 3, padding="same", kernel_regularizer="l2"
        )
        self.norm = keras.layers.BatchNormalization(momentum=0.9)
        self.dropout = keras.layers.Dropout(dropout)

    def call(self, ids, lengths, training=False):
        x = self.embedding(ids) * tf.sequence_mask(lengths, tf.shape(ids)[1], tf.float32)[..., None]
        return self.dropout(self.norm(self.convolution(x), training=training), training=training)


class Recurrent(tfnmt.Decoder):
    def __init__(self, vocabulary_size, hidden_dim):
        super().__init__()
        self.embedding = keras.layers.Embedding(vocabulary_size, hidden_dim)
        self.lstm = keras.layers.LSTM(hidden_dim, return_sequences=True, dropout=0.1)
        self.attention = keras.layers.MultiHeadAttention(2, hidden_dim // 2)
        self.logits = keras.layers.Dense(vocabulary_size)

    def call(self, previous, states, lengths, training=False):
        x = self.lstm(self.embedding(previous), training=training)
        visible = tf.sequence_mask(lengths, tf.shape(states)[1])[:, None]
        return self.logits(x + self.attention(x, states, attention_mask=visible))


class StateSize(tfnmt.LossTerm):
    def __init__(self, target=1.0):
        self.target = target

    def loss(self, forward):
        source = forward.sources[0]
        errors = tf.square(tf.reduce_mean(tf.square(source.states), 2) - self.target)
        return tf.math.divide_no_nan(
            tf.reduce_sum(errors * source.mask), tf.reduce_sum(source.mask)
        )


class Counter(tfnmt.Callback):
    def __init__(self, stop_at=0):
        self.stop_at = stop_at

    def on_step_end(self, training, step):
        self.state["steps"] = self.state.get("steps", 0) + 1
        self.state["losses"] = sorted(step.losses[0])
        if step.number == self.stop_at:
            training.stop()
