"""Nematus's arrays under our weights' names."""

from collections.abc import Iterator

import numpy as np

from tfnmt.config.specs import BOS
from tfnmt.errors import TfnmtError

Arrays = dict[str, np.ndarray]
Affines = dict[str, tuple[str, str | None]]  # our layer: Nematus's matrix and bias

_NO_BOS = -1000.0  # an output bias that gives the symbol no probability


def _cell(ours: str, theirs: str) -> Affines:
    return {
        f"{ours}.input_gates": (f"{theirs}_W", f"{theirs}_b"),
        f"{ours}.input_candidate": (f"{theirs}_Wx", f"{theirs}_bx"),
        f"{ours}.state_gates": (f"{theirs}_U", None),
        f"{ours}.state_candidate": (f"{theirs}_Ux", None),
    }


_ENCODER = _cell("forward", "encoder") | _cell("backward", "encoder_r")
_DECODER = _cell("first", "decoder") | {
    "second.input_gates": ("decoder_Wc", None),
    "second.input_candidate": ("decoder_Wcx", None),
    "second.state_gates": ("decoder_U_nl", "decoder_b_nl"),
    "second.state_candidate": ("decoder_Ux_nl", "decoder_bx_nl"),
    "attention.key": ("decoder_Wc_att", "decoder_b_att"),
    "attention.query": ("decoder_W_comb_att", None),
    "initial": ("ff_state_W", "ff_state_b"),
    "readout.state": ("ff_logit_lstm_W", "ff_logit_lstm_b"),
    "readout.previous": ("ff_logit_prev_W", "ff_logit_prev_b"),
    "readout.context": ("ff_logit_ctx_W", "ff_logit_ctx_b"),
}


def is_normalized(arrays: Arrays) -> bool:
    return any(key.endswith(("_lns", "_ln_s")) for key in arrays)


def _names(affines: Affines, normalized: bool) -> Iterator[tuple[str, str]]:
    for layer, (matrix, bias) in affines.items():
        yield f"{layer}/kernel", matrix
        if bias:
            yield f"{layer}/bias", bias
        if normalized:
            stem = (
                f"{matrix.removesuffix('_W')}_ln_" if matrix.startswith("ff_") else f"{matrix}_ln"
            )
            yield f"{layer}.norm/gain", f"{stem}s"
            yield f"{layer}.norm/bias", f"{stem}b"


def rename(arrays: Arrays) -> tuple[Arrays, Arrays]:
    """The encoder's weights and the decoder's. Every array must find its place."""
    normalized = is_normalized(arrays)
    encoder = dict(_names(_ENCODER, normalized)) | {"encoder/embeddings": "Wemb"}
    decoder = dict(_names(_DECODER, normalized)) | {
        "decoder/embeddings": "Wemb_dec" if "Wemb_dec" in arrays else "Wemb",
        "decoder/attention_energy": "decoder_U_att",
        "decoder/output_bias": "ff_logit_b",
    }
    if "ff_logit_W" in arrays:
        arrays = arrays | {"ff_logit_W": arrays["ff_logit_W"].T}
        decoder["decoder/output"] = "ff_logit_W"
    expected = {*encoder.values(), *decoder.values()}
    if missing := sorted(expected - set(arrays)):
        raise TfnmtError(
            f"This is not a Nematus conditional GRU: it lacks {', '.join(missing[:5])}."
        )
    if unknown := sorted(set(arrays) - expected):
        raise TfnmtError(f"The model has parts that tfnmt cannot import: {', '.join(unknown[:5])}.")
    return (
        {ours: arrays[theirs] for ours, theirs in encoder.items()},
        {ours: arrays[theirs] for ours, theirs in decoder.items()},
    )


def fit_tables(weights: Arrays, rows: int, *, has_bos: bool) -> Arrays:
    """Pad the tables to `rows`. An old vocabulary has no BOS, so a row is put in for it."""
    fitted = dict(weights)
    for path, table in weights.items():
        if path.endswith(("/embeddings", "/output", "/output_bias")):
            if not has_bos:
                table = np.insert(table, BOS, _NO_BOS if table.ndim == 1 else 0, axis=0)
            fitted[path] = np.pad(table, [(0, rows - len(table)), (0, 0)][: table.ndim])
    return fitted
