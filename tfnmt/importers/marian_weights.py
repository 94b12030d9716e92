"""Marian's arrays under our weights' names."""

import re
from collections.abc import Iterator

import numpy as np

from tfnmt.errors import TfnmtError

Arrays = dict[str, np.ndarray]

_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "o": "out"}


def depth_of(arrays: Arrays, side: str) -> int:
    return sum(bool(re.fullmatch(rf"{side}_l\d+_self_Wq", name)) for name in arrays)


def _block_names(side: str, layer: int) -> Iterator[tuple[str, str]]:
    ours, theirs = f"block{layer}", f"{side}_l{layer + 1}"
    attentions = {"self_attention": "self"}
    if side == "decoder":
        attentions["cross_attention"] = "context"
    for attention, marians in attentions.items():
        for letter, part in _PROJECTIONS.items():
            yield f"{ours}.{attention}.{part}/kernel", f"{theirs}_{marians}_W{letter}"
            yield f"{ours}.{attention}.{part}/bias", f"{theirs}_{marians}_b{letter}"
        yield f"{ours}.{attention}.norm/gain", f"{theirs}_{marians}_Wo_ln_scale"
        yield f"{ours}.{attention}.norm/bias", f"{theirs}_{marians}_Wo_ln_bias"
    for number, part in ((1, "inner"), (2, "out")):
        yield f"{ours}.feed_forward.{part}/kernel", f"{theirs}_ffn_W{number}"
        yield f"{ours}.feed_forward.{part}/bias", f"{theirs}_ffn_b{number}"
    yield f"{ours}.feed_forward.norm/gain", f"{theirs}_ffn_ffn_ln_scale"
    yield f"{ours}.feed_forward.norm/bias", f"{theirs}_ffn_ffn_ln_bias"


def rename(arrays: Arrays, side: str, rows: int) -> Arrays:
    """One side's weights, with tables of at most `rows`."""
    if "decoder_ff_logit_out_W" in arrays:
        arrays = arrays | {"decoder_ff_logit_out_Wt": arrays["decoder_ff_logit_out_W"].T}
    tables = {f"{side}/embeddings": f"{side}_Wemb" if f"{side}_Wemb" in arrays else "Wemb"}
    if side == "decoder":
        tables["decoder/output_bias"] = "decoder_ff_logit_out_b"
        if "decoder_ff_logit_out_Wt" in arrays:
            tables["decoder/output"] = "decoder_ff_logit_out_Wt"
    layers = range(max(depth_of(arrays, side), 1))
    names = tables | dict(pair for layer in layers for pair in _block_names(side, layer))
    if missing := sorted(set(names.values()) - set(arrays)):
        raise TfnmtError(f"This is not a Marian Transformer: it lacks {', '.join(missing[:5])}.")
    own = {name for name in arrays if name.startswith(f"{side}_")} - {"decoder_ff_logit_out_W"}
    if unknown := sorted(own - set(names.values())):
        raise TfnmtError(f"The model has parts that tfnmt cannot import: {', '.join(unknown[:5])}.")
    weights = {ours: arrays[theirs].astype(np.float32) for ours, theirs in names.items()}
    weights |= {path: np.ravel(weights[path]) for path in names if path.endswith(("bias", "gain"))}
    weights |= {path: weights[path][:rows] for path in tables}
    if np.array_equal(weights.get("decoder/output", []), weights[f"{side}/embeddings"]):
        del weights["decoder/output"]
    return weights
