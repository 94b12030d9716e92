"""What an encoder reads beside a sentence's pieces. It works on ids, so no text can forge a tag."""

import tensorflow as tf

from tfnmt.config.specs import TokenizerSpec


def force_target(
    ids: tf.Tensor, tags: tf.Tensor, lengths: tf.Tensor, end: int, *, both_ends: bool
) -> tf.Tensor:
    """Ha et al. 2016: `tags` [batch] go before `ids`, and on request also before the `end`."""
    ids = tf.concat([tags[:, None], ids], 1)
    if not both_ends:
        return ids
    ids = tf.pad(ids, [[0, 0], [0, 1]], constant_values=end)
    places = tf.range(tf.shape(ids)[1]) - lengths[:, None]
    return tf.where(places == 0, tags[:, None], tf.where(places > 0, end, ids))


def framed(
    spec: TokenizerSpec, ids: tf.Tensor, lengths: tf.Tensor, tags: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """`ids` [batch, time] with the tokenizer's tags and prefix. A length of 0 stays 0."""
    added = len(spec.prefix)
    if spec.tags:
        ids = force_target(ids, tags, lengths, spec.end, both_ends=spec.tags_at_both_ends)
        added += 2 if spec.tags_at_both_ends else 1
    if spec.prefix:
        ids = tf.concat([tf.tile([spec.prefix], [tf.shape(ids)[0], 1]), ids], 1)
    return ids, tf.where(lengths > 0, lengths + added, 0) if added else lengths
