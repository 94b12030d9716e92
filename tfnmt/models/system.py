"""A system: encoders and decoders that share one representation space."""

import inspect
import random
import re
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfnmt.config import plugins
from tfnmt.config.specs import BOTTLENECK, ModuleSpec, SystemSpec
from tfnmt.errors import TfnmtError
from tfnmt.models.bridge import BridgedEncoder
from tfnmt.models.discriminator import Discriminator
from tfnmt.models.dvq import Dvq, straight_through
from tfnmt.models.layers import taking_from
from tfnmt.tokenizers.framing import Frames, framed

Weights = Mapping[str, Mapping[str, np.ndarray]]  # by module, then by the weight's name

_COUNTER = re.compile(r"_\d+(?=/|$)")  # in a name that Keras gave, such as `dense_7`


class Representation(NamedTuple):
    """A batch in the system's space. States are arbitrary at padding."""

    states: tf.Tensor  # [batch, time, width]: what decoders read
    lengths: tf.Tensor  # [batch]
    layers: list[tf.Tensor]  # the encoder's own states, lowest first
    codes: tf.Tensor | None  # [batch, time, tables], with a bottleneck

    @property
    def continuous(self) -> tf.Tensor:
        """The states before any bottleneck."""
        return self.layers[-1]


def named_weights(module: keras.Layer) -> dict[str, keras.Variable]:
    """Names that do not depend on what else the process has built. A repeat gets a number."""
    seen, named = Counter[str](), {}
    for variable in module.weights:
        name = _COUNTER.sub("", variable.path)
        named[f"{name}#{seen[name]}" if seen[name] else name] = variable
        seen[name] += 1
    return named


@contextmanager
def _keras_seeded(seed: int) -> Iterator[None]:
    """Keras's initialisers take their seeds from `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def build_module(spec: ModuleSpec, width: int, seed: int) -> keras.Layer:
    if spec.role == "bottleneck":
        return Dvq(**spec.options)
    if spec.role == "discriminator":
        return Discriminator(**spec.options, seed=seed)
    cls = plugins.find(spec.role, spec.type)
    seeded = {"seed": seed} if "seed" in inspect.signature(cls.__init__).parameters else {}
    with _keras_seeded(seed):
        module = cls(**spec.options, **seeded)
        module.create_weights()
    if spec.bridge:
        if spec.learns == "bridge":
            module.trainable = False
        module = BridgedEncoder(module, width, **spec.bridge.model_dump(), seed=seed + 1)
    if spec.frozen:
        module.trainable = False
    return module


class System:
    """Owns the weights. Builds a module at its first use: from `weights`, or else from `seed`."""

    def __init__(self, spec: SystemSpec, seed: int, weights: Weights | None = None) -> None:
        self.spec, self._seed = spec, seed
        # For their modules to be built.
        self._waiting = {name: dict(values) for name, values in (weights or {}).items()}
        self._modules: dict[str, keras.Layer] = {}
        self._lock = threading.RLock()

    def module(self, name: str) -> Any:
        with self._lock, tf.init_scope():
            if name not in self._modules:
                self._modules[name] = self._build(name)
            return self._modules[name]

    def _build(self, name: str) -> keras.Layer:
        """Our Transformers, which may be large, let go of each stored array as they take it."""
        spec, seed = self.spec.modules[name], zlib.crc32(f"{self._seed} {name}".encode())
        if name not in self._waiting:
            return build_module(spec, self.spec.width, seed)
        values = self._waiting[name]
        shapes = _shapes(values)
        with (
            taking_from(values) if spec.type == "transformer" and not spec.bridge else nullcontext()
        ):
            module = build_module(spec, self.spec.width, seed)
        _assign(name, module, values, shapes)
        del self._waiting[name]
        return module

    @property
    def bottleneck(self) -> Dvq | None:
        return self.module(BOTTLENECK) if BOTTLENECK in self.spec.modules else None

    def encode(
        self,
        name: str,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        frames: Frames | None = None,
        *,
        training: bool = False,
        quantization: tf.Tensor | None = None,
        features: tf.Tensor | None = None,
    ) -> Representation:
        """The one way from a tokenizer's ids, closed by its end symbol, to states.

        An encoder whose framing adds ids needs each row's `frames`. In training, `quantization`
        from 0 to 1 says how far states are moved to their codes, and a pretrained encoder is given
        the `features` of `ids`.
        """
        if frames and self.spec.modules[name].framing.adds_ids:
            ids, lengths = framed(ids, lengths, frames)
        if features is None:
            layers = self.module(name).layer_states(ids, lengths, training)
        else:
            layers = [self.module(name).from_features(features, lengths, training)]
        states = layers[-1]
        if states.shape[-1] != self.spec.width:
            raise TfnmtError(
                f"{name} gives states of width {states.shape[-1]}. Its `call` must give "
                f"[batch, time, hidden_dim], and hidden_dim is {self.spec.width}."
            )
        if not (bottleneck := self.bottleneck):
            return Representation(states, lengths, layers, None)
        codes = bottleneck.codes(tf.stop_gradient(states))
        vectors = bottleneck.vectors(codes)
        if quantization is not None:
            vectors = straight_through(states, vectors, quantization)
        return Representation(vectors, lengths, layers, codes)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        if name in self._waiting:
            return dict(self._waiting[name])
        return {path: weight.numpy() for path, weight in named_weights(self.module(name)).items()}

    def assign(self, weights: Weights) -> None:
        for name, values in weights.items():
            _assign(name, self.module(name), values, _shapes(values))


def _shapes(values: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {path: tuple(value.shape) for path, value in values.items()}


def _assign(
    name: str, module: keras.Layer, values: Mapping[str, np.ndarray], given: Mapping[str, Any]
) -> None:
    """`given` has the shapes of `values`, and of those that the module has taken already."""
    variables = named_weights(module)
    wanted = _shapes(variables)
    for path in sorted({*wanted, *given}):
        if wanted.get(path) != given.get(path):
            raise TfnmtError(
                f"The weights of {name} do not fit its class, {type(module).__name__}: {path} is "
                f"stored with the shape {given.get(path)}, and needed with {wanted.get(path)}."
            )
    for path, value in values.items():
        variables[path].assign(value)
