"""CTranslate2's models, from our modules. It takes no states, so it needs one for each pair."""

from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs

from tfnmt.config.transformer import Variant, waves
from tfnmt.decoding.limits import length_limit
from tfnmt.engines.ctranslate.search import tokens
from tfnmt.engines.ctranslate.stored import Arrays, Module
from tfnmt.engines.manifest import Manifest

_FRAMING = 32  # positions to spare, for the ids round a sentence
_LARGEST_WEIGHT = 64  # of 127, so that 2 × 255 × 64 fits in 16 bits
_ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU", "gelu_tanh": "GELUTanh"}


def _set_linear(spec: Any, arrays: Arrays, *layers: str) -> None:
    spec.weight = np.concatenate([arrays[f"{layer}/kernel"].T for layer in layers])
    if f"{layers[0]}/bias" in arrays:
        spec.bias = np.concatenate([arrays[f"{layer}/bias"] for layer in layers])


def _set_norm(spec: Any, arrays: Arrays, name: str) -> None:
    spec.gamma = arrays[f"{name}/gain"]
    if f"{name}/bias" in arrays:
        spec.beta = arrays[f"{name}/bias"]


def _set_attention(
    spec: Any, arrays: Arrays, variant: Variant, name: str, *groups: list[str]
) -> None:
    """Each of `groups` is computed in one product."""
    _set_norm(spec.layer_norm, arrays, f"{name}.norm")
    if not variant.scale_attention:
        spec.queries_scale = 1.0
    for linear, parts in zip(spec.linear, groups, strict=True):
        _set_linear(linear, arrays, *(f"{name}.{part}" for part in parts))


def _encodings(options: dict[str, Any], arrays: Arrays, manifest: Manifest) -> np.ndarray:
    """Of the positions, as `models.positions` has them."""
    source = manifest.max_length + _FRAMING
    places = np.arange(int(max(source, length_limit(source, manifest.search) + _FRAMING)))
    if options["positions"] == "learned":
        return arrays["positions/table"].take(places, 0, mode="clip")
    first, frequencies, is_cosine = waves(options["hidden_dim"], options["positions"])
    angles = (places[:, None] + first).astype(np.float32) * frequencies
    return np.where(is_cosine, np.cos(angles), np.sin(angles))


def _stack(kind: Any, module: Module, arrays: Arrays, manifest: Manifest, **more: Any) -> Any:
    """What an encoder and a decoder have in common."""
    options, variant = module.spec.options, Variant.of(module.spec.options)
    is_relative = options["positions"] == "relative"
    spec = kind(
        options["num_layers"],
        options["num_heads"],
        pre_norm=options["normalize_first"],
        activation=specs.Activation[_ACTIVATIONS[options["activation"]]],
        layernorm_embedding=variant.embedding_norm,
        relative_attention_bias=is_relative,
        ffn_glu=variant.gated,
        rms_norm=variant.rms_norm,
        **more,
    )
    spec.scale_embeddings = variant.scale_embeddings
    if not is_relative:
        spec.position_encodings.encodings = _encodings(options, arrays, manifest)
    if variant.embedding_norm:
        _set_norm(spec.layernorm_embedding, arrays, "embedding_norm")
    if options["normalize_first"]:
        _set_norm(spec.layer_norm, arrays, "norm")
    for number, layer in enumerate(spec.layer):
        name, attention = f"block{number}.self_attention", layer.self_attention
        _set_attention(attention, arrays, variant, name, ["query", "key", "value"], ["out"])
        if is_relative:
            attention.relative_attention_bias = arrays["positions/table"]
            attention.relative_attention_max_distance = np.int32(variant.max_distance)
        name = f"block{number}.feed_forward"
        _set_norm(layer.ffn.layer_norm, arrays, f"{name}.norm")
        _set_linear(layer.ffn.linear_0, arrays, f"{name}.inner")
        _set_linear(layer.ffn.linear_1, arrays, f"{name}.out")
        if variant.gated:
            _set_linear(layer.ffn.linear_0_noact, arrays, f"{name}.gate")
    return spec


def _encoder(module: Module, manifest: Manifest) -> Any:
    arrays = module.arrays()
    spec = _stack(specs.TransformerEncoderSpec, module, arrays, manifest)
    spec.embeddings[0].weight = arrays["encoder/embeddings"]
    return spec


def _decoder(module: Module, manifest: Manifest) -> Any:
    arrays, options = module.arrays(), module.spec.options
    variant, heads = Variant.of(options), options["num_heads"]
    spec = _stack(specs.TransformerDecoderSpec, module, arrays, manifest, alignment_heads=heads)
    for number, layer in enumerate(spec.layer):
        name = f"block{number}.cross_attention"
        _set_attention(layer.attention, arrays, variant, name, ["query"], ["key", "value"], ["out"])
    spec.embeddings.weight = arrays["decoder/embeddings"]
    spec.projection.weight = arrays.get("decoder/output", arrays["decoder/embeddings"])
    if arrays["decoder/output_bias"].any():
        spec.projection.bias = arrays["decoder/output_bias"]
    if variant.scale_output:
        spec.scale_outputs = options["hidden_dim"] ** -0.5
    spec.start_from_zero_embedding = options["zero_start"]
    return spec


def _vocabulary(module: Module) -> list[str]:
    """A token is its id in digits, so that CTranslate2 gives none a meaning of its own."""
    return list(map(str, range(module.vocabulary.size)))


def _narrow_the_weights(spec: Any) -> None:
    """An x86 CPU without VNNI adds two products of bytes in 16 bits, and clips a larger sum."""
    variables, share = spec.variables(), np.float32(_LARGEST_WEIGHT / 127)
    for name, scales in variables.items():
        if name.endswith("/weight_scale"):
            scales.numpy()[:] *= share
            for rows in np.array_split(variables[name.removesuffix("_scale")].numpy(), 16):
                rows[:] = np.rint(rows * share)  # in parts, to save memory


def _write_vocabulary_map(encoder: Module, decoder: Module, folder: Path) -> None:
    """A line has some source tokens, and the target tokens that a batch with those may write."""
    end, ids = encoder.vocabulary.spec.end, decoder.vocabulary.ids
    lines = [
        (encoder.spec.framing.ids("en", target, end)[0], listed)  # a prefix, a tag, or nothing
        for target, listed in decoder.shortlists.items()
    ]
    prefixes = [key for key, _ in lines]
    lines += [
        ([index], [ids[piece]])
        for piece, index in encoder.vocabulary.ids.items()
        if piece in ids and [index] not in prefixes
    ]
    text = "".join(f"{' '.join(tokens(key))}\t{' '.join(tokens(own))}\n" for key, own in lines)
    (folder / "vmap.txt").write_text(text, "utf-8")


def assemble(modules: list[Module], manifest: Manifest, folder: Path) -> None:
    """Write a translator of an encoder and a decoder, or an encoder alone."""
    encoder, last = _encoder(modules[0], manifest), modules[-1]
    if modules[1:]:
        spec = specs.TransformerSpec(encoder, _decoder(last, manifest))
        spec.register_source_vocabulary(_vocabulary(modules[0]))
        spec.register_target_vocabulary(_vocabulary(last))
        spec.config.decoder_start_token = str(last.vocabulary.spec.start)
    else:
        spec = specs.TransformerEncoderModelSpec(encoder)
        spec.register_vocabulary(_vocabulary(last))
    tokenizer, config = last.vocabulary.spec, spec.config
    config.unk_token, config.eos_token = str(tokenizer.unknown), str(tokenizer.end)
    config.bos_token = str(tokenizer.start)
    config.layer_norm_epsilon = Variant.of(last.spec.options).norm_epsilon
    spec.validate()
    spec.optimize(manifest.quantization)
    _narrow_the_weights(spec)
    spec.save(str(folder))
    if last.shortlists:
        _write_vocabulary_map(modules[0], last, folder)
