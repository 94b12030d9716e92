"""A system: encoders and decoders that share one representation space."""

import zlib
from collections.abc import Mapping

import numpy as np

from tfnmt.config import ModelConfig
from tfnmt.errors import TfnmtError
from tfnmt.models.gru import GruDecoder, GruEncoder
from tfnmt.models.interface import Decoder, Encoder
from tfnmt.models.transformer import TransformerDecoder, TransformerEncoder

Weights = Mapping[str, Mapping[str, np.ndarray]]  # by module, then by the weight's path

_ENCODERS = {"transformer": TransformerEncoder, "gru": GruEncoder}
_DECODERS = {"transformer": TransformerDecoder, "gru": GruDecoder}


def module_name(config: ModelConfig, side: str, language: str) -> str:
    """`encoder-de`, or `encoder` in a shared system."""
    return side if config.shared else f"{side}-{language}"


class System:
    """Builds each module at its first use, from `weights` if given and else from `seed`.

    Every table has `table_size` rows, so modules of one architecture share compiled programs.
    """

    def __init__(
        self, config: ModelConfig, table_size: int, seed: int, weights: Weights | None = None
    ) -> None:
        self.config, self.table_size = config, table_size
        self._seed, self._weights = seed, weights
        self._modules: dict[str, Encoder | Decoder] = {}

    def module(self, name: str) -> Encoder | Decoder:
        if name not in self._modules:
            side, _, language = name.partition("-")
            kind = (
                _ENCODERS[self.config.encoder_of(language)]
                if side == "encoder"
                else _DECODERS[self.config.decoder_of(language)]
            )
            rng = np.random.default_rng([self._seed, zlib.crc32(name.encode())])
            self._modules[name] = kind(self.config, self.table_size, rng)
            if self._weights is not None:
                self.assign({name: self._weights[name]})
        return self._modules[name]

    def assign(self, weights: Weights) -> None:
        for name, values in weights.items():
            variables = {variable.path: variable for variable in self.module(name).weights}
            wanted = {path: tuple(variable.shape) for path, variable in variables.items()}
            if {path: value.shape for path, value in values.items()} != wanted:
                raise TfnmtError(
                    f"The weights of {name} do not fit the model that the config describes."
                )
            for path, variable in variables.items():
                variable.assign(values[path])
