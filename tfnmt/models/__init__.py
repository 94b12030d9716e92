"""Encoders and decoders as Keras models. Importing this package tells Keras their classes."""

from tfnmt.models.bridge import BridgedEncoder
from tfnmt.models.gru import GruDecoder, GruEncoder
from tfnmt.models.interface import Decoder, Encoder
from tfnmt.models.pretrained import PretrainedEncoder
from tfnmt.models.transformer import TransformerDecoder, TransformerEncoder
