"""The layers that the GRU's encoder and decoder are made of, and how their weights start."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.models.layers import Layer, LayerNorm, Linear, glorot, masked


class NormalizedLinear(Linear):
    """N(x·W + b), where N is layer normalisation or the identity."""

    def __init__(self, name: str, kernel: np.ndarray, *, bias: bool, layer_norm: bool) -> None:
        super().__init__(name, kernel, bias=bias)
        self.norm = LayerNorm(f"{name}.norm", kernel.shape[1]) if layer_norm else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = super().call(x)
        return y if self.norm is None else self.norm(y)


class Maker(NamedTuple):
    """Nematus starts from N(0, 0.01²), which learns far more slowly than Glorot's scale."""

    rng: np.random.Generator
    initialization: str
    layer_norm: bool

    def kernel(self, inputs: int, outputs: int) -> np.ndarray:
        if self.initialization == "nematus":
            return self.rng.normal(0, 0.01, (inputs, outputs))
        return glorot(self.rng, inputs, outputs)

    def table(self, rows: int, width: int) -> np.ndarray:
        scale = 0.01 if self.initialization == "nematus" else width**-0.5
        return self.rng.normal(0, scale, (rows, width))

    def linear(self, name: str, inputs: int, outputs: int, *, bias: bool = True) -> Linear:
        kernel = self.kernel(inputs, outputs)
        return NormalizedLinear(name, kernel, bias=bias, layer_norm=self.layer_norm)

    def recurrent(self, name: str, size: int, blocks: int, *, bias: bool) -> Linear:
        """Each block is orthogonal."""
        squares = [np.linalg.qr(self.rng.normal(size=(size, size)))[0] for _ in range(blocks)]
        return NormalizedLinear(name, np.hstack(squares), bias=bias, layer_norm=self.layer_norm)


class Projected(NamedTuple):
    """A cell's input, already multiplied into the gates and into the candidate."""

    gates: tf.Tensor  # [..., 2 × state], ordered reset, update
    candidate: tf.Tensor  # [..., state]


class Cell(Layer):
    """A GRU cell. Nematus's two kinds differ only in the side that has the biases."""

    def __init__(
        self, name: str, inputs: int, size: int, make: Maker, *, input_bias: bool = True
    ) -> None:
        super().__init__(name)
        self.size, state_bias = size, not input_bias
        self.input_gates = make.linear(f"{name}.input_gates", inputs, 2 * size, bias=input_bias)
        self.input_candidate = make.linear(f"{name}.input_candidate", inputs, size, bias=input_bias)
        self.state_gates = make.recurrent(f"{name}.state_gates", size, 2, bias=state_bias)
        self.state_candidate = make.recurrent(f"{name}.state_candidate", size, 1, bias=state_bias)

    def read(self, x: tf.Tensor) -> Projected:
        return Projected(self.input_gates(x), self.input_candidate(x))

    def call(self, x: Projected, state: tf.Tensor, keep: tf.Tensor | None = None) -> tf.Tensor:
        """The next state. The dropout mask `keep` spares the part that is carried over."""
        seen = masked(state, keep)
        reset, update = tf.split(tf.sigmoid(x.gates + self.state_gates(seen)), 2, axis=-1)
        candidate = tf.tanh(x.candidate + reset * self.state_candidate(seen))
        return candidate + update * (state - candidate)
