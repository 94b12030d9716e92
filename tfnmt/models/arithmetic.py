"""The operations that a training step spends its time in, written to sweep memory seldom."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

import tensorflow as tf

Backward = Callable[[tf.Tensor], tuple[tf.Tensor, ...]]

_CACHE_PERIOD, _STAGGER = 512, 8  # in floats
_staggering = ContextVar("staggering", default=True)
_precision = ContextVar("precision", default=tf.float32)
_already_cast = ContextVar[Mapping[int, tf.Tensor]]("already cast", default=MappingProxyType({}))


@contextmanager
def precision(name: str) -> Iterator[None]:
    """Matrix products that are traced in here use this type. All else stays in float32."""
    token = _precision.set(tf.as_dtype(name))
    try:
        yield
    finally:
        _precision.reset(token)


@contextmanager
def staggering(wanted: bool) -> Iterator[None]:
    """Whether what is traced in here gets `spare_columns`. They are of use only on a CPU."""
    token = _staggering.set(wanted)
    try:
        yield
    finally:
        _staggering.reset(token)


def spare_columns(columns: int) -> int:
    """How many columns of zeros make a product with a matrix of that many `columns` faster.

    Rows that lie a multiple of 2 KB apart compete for the same few places in a CPU's cache, which
    can halve the speed. A few more floats in each row stagger them.
    """
    wanted = _staggering.get() and _precision.get() == tf.float32
    return _STAGGER if wanted and columns % _CACHE_PERIOD == 0 else 0


@contextmanager
def cast_beforehand(factors: Iterable[Any]) -> Iterator[None]:
    """For a loop that multiplies by `factors`. It would keep each step's cast for the gradient."""
    token = _already_cast.set({id(one): tf.cast(one, _precision.get()) for one in factors})
    try:
        yield
    finally:
        _already_cast.reset(token)


def matmul(a: tf.Tensor, b: tf.Tensor, **transpose: bool) -> tf.Tensor:
    dtype, b = _precision.get(), _already_cast.get().get(id(b), b)
    return tf.cast(tf.matmul(tf.cast(a, dtype), tf.cast(b, dtype), **transpose), tf.float32)


def shape_of(x: tf.Tensor) -> list[int | tf.Tensor]:
    """The shape, with a Python number wherever the size is known while tracing."""
    sizes = x.shape.as_list()
    if None not in sizes:
        return sizes
    dynamic = tf.unstack(tf.shape(x))
    return [dynamic[axis] if size is None else size for axis, size in enumerate(sizes)]


def by_rows(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """Apply a function of matrices along the last axis of `x`."""
    if x.shape.rank == 2:
        return function(x)
    rows = function(tf.reshape(x, [-1, x.shape[-1]]))
    return tf.reshape(rows, [*shape_of(x)[:-1], shape_of(rows)[-1]])


def project(
    x: tf.Tensor, matrix: tf.Tensor, bias: tf.Tensor | None = None, *, transpose: bool = False
) -> tf.Tensor:
    """x·matrix + bias over the last axis, as one two-dimensional product."""

    def affine(rows: tf.Tensor) -> tf.Tensor:
        product = matmul(rows, matrix, transpose_b=transpose)
        return product if bias is None else tf.nn.bias_add(product, bias)

    return by_rows(affine, x)


def layer_norm(x: tf.Tensor, gain: tf.Tensor, bias: tf.Tensor, epsilon: float = 1e-5) -> tf.Tensor:
    """Ba et al. 2016, on the rows of a matrix. The derived gradient has twice as many sweeps."""
    share = 1 / x.shape[1]

    @tf.custom_gradient
    def forward(x: tf.Tensor, gain: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Backward]:
        centred = x - tf.reduce_sum(x, 1, keepdims=True) * share
        scale = tf.math.rsqrt(tf.reduce_sum(centred * centred, 1, keepdims=True) * share + epsilon)
        normal = centred * scale

        def backward(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            along, weights = upstream * normal, tf.expand_dims(gain * share, 1)
            inward = (
                upstream * gain - tf.matmul(upstream, weights) - normal * tf.matmul(along, weights)
            )
            return inward * scale, tf.reduce_sum(along, 0), tf.reduce_sum(upstream, 0)

        return tf.nn.bias_add(normal * gain, bias), backward

    return forward(x, gain, bias)


def rms_norm(x: tf.Tensor, gain: tf.Tensor, epsilon: float) -> tf.Tensor:
    """Zhang and Sennrich 2019, on the rows of a matrix."""
    return x * tf.math.rsqrt(tf.reduce_sum(x * x, 1, keepdims=True) / x.shape[1] + epsilon) * gain
