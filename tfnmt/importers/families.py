"""Hugging Face's families of translation models, as options and weights of our Transformer."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfnmt.config.specs import Side
from tfnmt.config.transformer import Variant, weight_shapes
from tfnmt.errors import TfnmtError
from tfnmt.importers.hub import refuse_variants

Options = dict[str, Any]
Arrays = dict[str, np.ndarray]

_ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}
_T5_ACTIVATIONS = _ACTIVATIONS | {
    "gated-gelu": "gelu_tanh",
    "gated-silu": "swish",
    "gated-relu": "relu",
}

# Our layers, and theirs. `{last}` is the place of a T5 block's last sublayer.
_T5_NAMES = {
    "norm": "final_layer_norm",
    "positions": "block.0.layer.0.SelfAttention.relative_attention_bias",
    "self_attention.norm": "block.{number}.layer.0.layer_norm",
    "cross_attention.norm": "block.{number}.layer.1.layer_norm",
    "feed_forward.norm": "block.{number}.layer.{last}.layer_norm",
    "feed_forward.inner": "block.{number}.layer.{last}.DenseReluDense.wi{gated}",
    "feed_forward.gate": "block.{number}.layer.{last}.DenseReluDense.wi_1",
    "feed_forward.out": "block.{number}.layer.{last}.DenseReluDense.wo",
} | {
    f"{ours}_attention.{part}": f"block.{{number}}.layer.{theirs}.{part[0]}"
    for ours, theirs in (("self", "0.SelfAttention"), ("cross", "1.EncDecAttention"))
    for part in ("query", "key", "value", "out")
}
_BART_NAMES = {
    "norm": "layer_norm",
    "embedding_norm": "layernorm_embedding",
    "positions": "embed_positions",
    "self_attention.norm": "layers.{number}.self_attn_layer_norm",
    "cross_attention.norm": "layers.{number}.encoder_attn_layer_norm",
    "feed_forward.norm": "layers.{number}.final_layer_norm",
    "feed_forward.inner": "layers.{number}.fc1",
    "feed_forward.out": "layers.{number}.fc2",
} | {
    f"{ours}_attention.{part}": f"layers.{{number}}.{theirs}_attn.{short}_proj"
    for ours, theirs in (("self", "self"), ("cross", "encoder"))
    for part, short in (("query", "q"), ("key", "k"), ("value", "v"), ("out", "out"))
}
_OUR_PATH = re.compile(r"(?:block(?P<number>\d+)\.)?(?P<layer>.+)/(?P<part>\w+)")
# Tables that are read apart, sinusoids, and a bias that old T5s store and never use.
_NOT_LAYERS = re.compile(
    r".*(shared|embed_tokens|lm_head|embed_positions|final_logits_bias|EncDecAttention.relative).*"
)
_UNUSED_POSITIONS = 2  # the first rows of mBART's table


def _t5_options(config: Options, side: Side) -> Options:
    is_first = config["model_type"] == "t5"
    kind = config.get("feed_forward_proj", "relu" if is_first else "gated-gelu")
    refuse_variants(
        "The config", {"feed_forward_proj": kind}, {"feed_forward_proj": (*_T5_ACTIVATIONS,)}
    )
    scaled = is_first and config.get("tie_word_embeddings", True)
    layers = side == "decoder" and config.get("num_decoder_layers")
    return {
        "num_layers": layers or config["num_layers"],
        "num_heads": config["num_heads"],
        "intermediate_dim": config["d_ff"],
        "dropout": config.get("dropout_rate", 0.1),
        "activation": _T5_ACTIVATIONS[kind],
        "normalize_first": True,
        "positions": "relative",
        "variant": Variant(
            head_dim=config["d_kv"],
            rms_norm=True,
            norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
            biases=False,
            gated=kind.startswith("gated"),
            scale_attention=False,
            scale_embeddings=False,
            scale_output=side == "decoder" and config.get("scale_decoder_outputs", scaled),
            position_rows=config.get("relative_attention_num_buckets", 32),
            max_distance=config.get("relative_attention_max_distance", 128),
        )._asdict(),
    }


def _bart_options(config: Options, side: Side) -> Options:
    kind = config["model_type"]
    refuse_variants("The config", config, {"activation_function": (*_ACTIVATIONS,)})
    if kind == "marian":
        absent = ["normalize_before", "normalize_embedding", "add_final_layer_norm"]
        known = dict.fromkeys(absent, (False,)) | {"static_position_embeddings": (True,)}
        refuse_variants("The config", config, known)
    return {
        "num_layers": config[f"{side}_layers"],
        "num_heads": config[f"{side}_attention_heads"],
        "intermediate_dim": config[f"{side}_ffn_dim"],
        "dropout": config.get("dropout", 0.1),
        "activation": _ACTIVATIONS[config["activation_function"]],
        "normalize_first": kind != "marian",
        "positions": {"m2m_100": "fairseq", "mbart": "learned", "marian": "halves"}[kind],
        "variant": Variant(
            scale_embeddings=config.get("scale_embedding", kind == "m2m_100"),
            embedding_norm=kind == "mbart",
            position_rows=config["max_position_embeddings"] if kind == "mbart" else 0,
        )._asdict(),
    }


class Family(NamedTuple):
    options: Callable[[Options, Side], Options]
    names: Mapping[str, str]


FAMILIES = {
    "t5": Family(_t5_options, _T5_NAMES),
    "mt5": Family(_t5_options, _T5_NAMES),
    "m2m_100": Family(_bart_options, _BART_NAMES),  # NLLB-200 too
    "mbart": Family(_bart_options, _BART_NAMES),
    "marian": Family(_bart_options, _BART_NAMES),
}


def options_of(config: Options, side: Side) -> Options:
    """All but those that only the weights tell."""
    refuse_variants("The config", {"model_type": None} | config, {"model_type": (*FAMILIES,)})
    try:
        own = FAMILIES[config["model_type"]].options(config, side)
        return {"hidden_dim": config["d_model"], **own}
    except KeyError as error:
        raise TfnmtError(f"The config lacks {error}.") from None


def _tables(stored: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both embeddings and the output layer. Those that are equal are one array."""
    names = ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]
    common = next((stored[name] for name in (*names, "lm_head.weight") if name in stored), None)
    if common is None:
        raise TfnmtError("The weights have no table of embeddings.")
    tables = [stored.get(names[1], common)]
    for name, default in ((names[2], common), ("lm_head.weight", None)):
        own = stored.get(name, default)
        tables.append(tables[-1] if own is None or np.array_equal(own, tables[-1]) else own)
    return tables[0], tables[1], tables[2]


def _their_name(path: str, side: Side, config: Options, options: Options) -> str:
    ours = _OUR_PATH.fullmatch(path)
    assert ours
    layer = (
        FAMILIES[config["model_type"]]
        .names[ours["layer"]]
        .format(
            number=ours["number"],
            last=1 if side == "encoder" else 2,
            gated="_0" if Variant.of(options).gated else "",
        )
    )
    return f"{side}.{layer}.{'bias' if ours['part'] == 'bias' else 'weight'}"


def convert(config: Options, stored: Arrays) -> dict[Side, tuple[Options, Arrays]]:
    """Each side's options and weights. Nothing is copied."""
    stored = {key.removeprefix("model."): value for key, value in stored.items()}
    read, written, output = _tables(stored)
    bias = stored.get("final_logits_bias", np.zeros(len(written), np.float32)).ravel()
    tables: dict[Side, Arrays] = {
        "encoder": {"encoder/embeddings": read},
        "decoder": {"decoder/embeddings": written, "decoder/output_bias": bias},
    }
    if output is not written:
        tables["decoder"]["decoder/output"] = output
    sides, unused = {}, {key for key in stored if not _NOT_LAYERS.fullmatch(key)}
    for side, weights in tables.items():
        options = options_of(config, side) | {"vocabulary_size": len(weights[f"{side}/embeddings"])}
        if side == "decoder":
            options |= {"tied_embeddings": output is written, "zero_start": False}
        for path in weight_shapes(side, options).keys() - weights:
            if (name := _their_name(path, side, config, options)) not in stored:
                raise TfnmtError(f"The weights lack {name}, which the config calls for.")
            weights[path] = stored[name].T if path.endswith("kernel") else stored[name]
            unused.discard(name)
        if options["positions"] == "learned":
            weights["positions/table"] = weights["positions/table"][_UNUSED_POSITIONS:]
        sides[side] = options, dict(sorted(weights.items()))
    if unused:
        listed = ", ".join(sorted(unused)[:5])
        raise TfnmtError(f"The model has parts that tfnmt cannot import: {listed}.")
    return sides
