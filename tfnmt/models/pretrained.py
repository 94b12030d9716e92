"""A keras-nlp backbone of the BERT or XLM-RoBERTa kind, as an encoder."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
import tensorflow as tf

from tfnmt.config.specs import PRETRAINED
from tfnmt.models.interface import LayeredEncoder

Kind = Literal["bert", "xlm-roberta"]


def backbone_classes() -> dict[Kind, Any]:
    import keras_nlp  # slow to import, and most systems do without

    return {
        "bert": keras_nlp.models.BertBackbone,
        "xlm-roberta": keras_nlp.models.XLMRobertaBackbone,
    }


class PretrainedEncoder(LayeredEncoder, type_name=PRETRAINED):
    """Its states are the outputs of `layers`, counted from 1, side by side.

    The backbone reads `start` before each sentence. That position gives no state. Only the top
    `trainable_layers` learn, at `pace` times the learning rate. What the others give are its
    *features*, which training computes once.
    """

    def __init__(
        self,
        kind: Kind,
        backbone_config: dict[str, Any],
        start: int,
        layers: Sequence[int],
        trainable_layers: int = 0,
        pace: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone_classes()[kind](**backbone_config)
        self.kind, self.start, self.taps, self.pace = kind, start, tuple(layers), pace
        self.cut = max(layers) - trainable_layers  # the last frozen layer
        learning = self.backbone.transformer_layers[self.cut : max(layers)]
        for layer in self.backbone.layers:
            layer.trainable = layer in learning
        # The layers whose outputs are among the features. 0 stands for the embeddings.
        self.kept = tuple(sorted({self.cut, *(tap for tap in layers if tap < self.cut)}))

    @property
    def feature_dim(self) -> int:
        return len(self.kept) * self.backbone.hidden_dim

    @property
    def learning_layers(self) -> list[keras.Layer]:
        return list(self.backbone.transformer_layers[self.cut : max(self.taps)])

    def _embedded(self, ids: tf.Tensor) -> tf.Tensor:
        backbone = self.backbone
        if self.kind == "xlm-roberta":
            return backbone.embeddings_layer_norm(backbone.embeddings(ids))
        x = backbone.token_embedding(ids)
        x += backbone.position_embedding(x) + backbone.segment_embedding(tf.zeros_like(ids))
        return backbone.embeddings_layer_norm(x)

    def _run(
        self, outputs: dict[int, tf.Tensor], last: int, lengths: tf.Tensor, training: bool
    ) -> None:
        """Adds to `outputs` those of the layers above them, up to `last`."""
        x = outputs[max(outputs)]
        mask = tf.sequence_mask(lengths + 1, tf.shape(x)[1])
        for number in range(max(outputs) + 1, last + 1):
            layer = self.backbone.transformer_layers[number - 1]
            outputs[number] = x = layer(x, padding_mask=mask, training=training)

    def features(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """[batch, 1 + time, feature_dim]"""
        outputs = {0: self._embedded(tf.pad(ids, [[0, 0], [1, 0]], constant_values=self.start))}
        self._run(outputs, self.cut, lengths, training=False)
        return tf.concat([outputs[number] for number in self.kept], 2)

    def from_features(self, features: tf.Tensor, lengths: tf.Tensor, training: bool) -> tf.Tensor:
        outputs = dict(zip(self.kept, tf.split(features, len(self.kept), 2), strict=True))
        self._run(outputs, max(self.taps), lengths, training)
        return tf.concat([outputs[number] for number in self.taps], 2)[:, 1:]

    def layer_states(
        self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        return [self.from_features(self.features(ids, lengths), lengths, training)]
