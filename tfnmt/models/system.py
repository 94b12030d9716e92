"""A system: encoders and decoders that share one representation space."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfnmt.config import BOTTLENECK, DISCRIMINATOR, ModelConfig
from tfnmt.errors import TfnmtError
from tfnmt.models.discriminator import Discriminator
from tfnmt.models.dvq import Dvq
from tfnmt.models.gru import GruDecoder, GruEncoder
from tfnmt.models.layers import Layer
from tfnmt.models.transformer import TransformerDecoder, TransformerEncoder

Weights = Mapping[str, Mapping[str, np.ndarray]]  # by module, then by the weight's path

_ENCODERS = {"transformer": TransformerEncoder, "gru": GruEncoder}
_DECODERS = {"transformer": TransformerDecoder, "gru": GruDecoder}


class System:
    """Builds each module at its first use, from `weights` if given and else from `seed`.

    Tables have `table_size` rows, so modules of one architecture share compiled programs. A
    language that was added later may have more, in `table_sizes`.
    """

    def __init__(
        self,
        config: ModelConfig,
        table_size: int,
        seed: int,
        weights: Weights | None = None,
        *,
        table_sizes: Mapping[str, int] | None = None,
        languages: int = 0,
    ) -> None:
        self.config, self._table_size, self._table_sizes = config, table_size, table_sizes or {}
        self._seed, self._weights, self._languages = seed, weights, languages
        self._modules: dict[str, Layer] = {}

    def module(self, name: str) -> Any:
        if name not in self._modules:
            self._modules[name] = self._build(name)
            if self._weights is not None:
                self.assign({name: self._weights[name]})
        return self._modules[name]

    @property
    def bottleneck(self) -> Dvq | None:
        return self.module(BOTTLENECK) if self.config.quantized else None

    def _build(self, name: str) -> Layer:
        rng = np.random.default_rng([self._seed, zlib.crc32(name.encode())])
        if name == BOTTLENECK:
            return Dvq(self.config)
        if name == DISCRIMINATOR:
            return Discriminator(self.config.width, self._languages, rng)
        side, _, language = name.partition("-")
        kind = (
            _ENCODERS[self.config.encoder_of(language)]
            if side == "encoder"
            else _DECODERS[self.config.decoder_of(language)]
        )
        return kind(self.config, self._table_sizes.get(language, self._table_size), rng)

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
