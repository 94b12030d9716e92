"""How published Transformers differ from ours, and the tables of positions that they read.

No TensorFlow, since importing and CTranslate2 need these too.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np

Activation = Literal["relu", "swish", "gelu", "gelu_tanh"]
Positions = Literal["interleaved", "halves", "marian", "fairseq", "learned", "relative"]


class Variant(NamedTuple):
    """The keys of a Transformer's option `variant`. The defaults are Vaswani et al.'s."""

    head_dim: int | None = None  # if it is not the width ÷ the heads
    rms_norm: bool = False  # norms that neither centre nor add a bias
    norm_epsilon: float = 1e-5
    biases: bool = True  # in the blocks' projections
    gated: bool = False  # the activation is multiplied by a second projection (Shazeer 2020)
    scale_attention: bool = True  # by 1 / √head_dim
    scale_embeddings: bool = True  # by √width
    scale_output: bool = False  # by 1 / √width, before the output layer
    embedding_norm: bool = False
    position_rows: int = 0  # `learned` positions, or buckets of `relative` ones
    max_distance: int = 0  # from which on `relative` positions share a bucket

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return cls(**options.get("variant") or {})


def weight_shapes(side: str, options: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """By path, those of the encoder or decoder that has these options."""
    variant, width, heads = Variant.of(options), options["hidden_dim"], options["num_heads"]
    inner, hidden = heads * (variant.head_dim or width // heads), options["intermediate_dim"]
    attentions = ["self_attention"] + ["cross_attention"] * (side == "decoder")
    kernels = {"feed_forward.inner": (width, hidden), "feed_forward.out": (hidden, width)}
    if variant.gated:
        kernels["feed_forward.gate"] = width, hidden
    for name in attentions:
        kernels |= {f"{name}.{part}": (width, inner) for part in ("query", "key", "value")}
        kernels[f"{name}.out"] = inner, width
    norms = ["norm"] * options["normalize_first"] + ["embedding_norm"] * variant.embedding_norm
    table = options["vocabulary_size"], width
    shapes: dict[str, tuple[int, ...]] = {f"{side}/embeddings": table}
    for block in (f"block{number}" for number in range(options["num_layers"])):
        norms += [f"{block}.{name}.norm" for name in (*attentions, "feed_forward")]
        for name, shape in kernels.items():
            shapes[f"{block}.{name}/kernel"] = shape
            if variant.biases:
                shapes[f"{block}.{name}/bias"] = shape[1:]
    parts = ["gain"] if variant.rms_norm else ["gain", "bias"]
    shapes |= {f"{name}/{part}": (width,) for name in norms for part in parts}
    if variant.position_rows:
        columns = heads if options["positions"] == "relative" else width
        shapes["positions/table"] = variant.position_rows, columns
    if side == "decoder":
        shapes["decoder/output_bias"] = table[:1]
        if not options["tied_embeddings"]:
            shapes["decoder/output"] = table
    return shapes


class Waves(NamedTuple):
    """A column of the sinusoids is sin((position + first) × frequency), or the cosine."""

    first: int
    frequencies: np.ndarray
    is_cosine: np.ndarray


def waves(width: int, kind: Positions) -> Waves:
    """Vaswani et al.'s §3.5 is `interleaved`. The others have all sines before all cosines.

    In Marian and fairseq the lowest frequency is exactly 1 / 10,000, and fairseq counts from 2.
    """
    if kind == "interleaved":
        pair, is_cosine = divmod(np.arange(width), 2)
    else:
        is_cosine, pair = divmod(np.arange(width), width // 2)
    exponents = pair / (width // 2 - 1) if kind in ("marian", "fairseq") else 2 * pair / width
    frequencies = (10_000.0**-exponents).astype(np.float32)
    return Waves(2 if kind == "fairseq" else 0, frequencies, is_cosine == 1)


def relative_buckets(variant: Variant, *, causal: bool) -> np.ndarray:
    """Raffel et al. 2020: the bucket of each key − query, from −`max_distance` to `max_distance`.

    Half of a direction's buckets hold one distance each, and the others grow logarithmically.
    """
    offsets = np.arange(-variant.max_distance, variant.max_distance + 1)
    count = variant.position_rows if causal else variant.position_rows // 2
    distances, exact = np.maximum(-offsets, 0) if causal else abs(offsets), count // 2
    share = np.log(np.maximum(distances, 1) / exact) / np.log(variant.max_distance / exact)
    far = np.minimum(exact + (share * (count - exact) + 1e-9).astype(int), count - 1)
    buckets = np.where(distances < exact, distances, far)
    return (buckets if causal else buckets + count * (offsets > 0)).astype(np.int32)
