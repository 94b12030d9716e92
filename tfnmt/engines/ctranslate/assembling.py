"""CTranslate2's models, from our modules. It takes no states, so it needs one for each pair."""

import tempfile
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2 import specs

from tfnmt.engines.ctranslate.stored import (
    POSITIONS,
    Arrays,
    StoredModule,
)
from tfnmt.runtime import chains, cores


def _set_linear(spec: Any, arrays: Arrays, *layers: str) -> None:
    spec.weight = np.concatenate([arrays[f"{layer}/kernel"].T for layer in layers])
    spec.bias = np.concatenate([arrays[f"{layer}/bias"] for layer in layers])


def _set_norm(spec: Any, arrays: Arrays, name: str) -> None:
    spec.gamma, spec.beta = arrays[f"{name}/gain"], arrays[f"{name}/bias"]


def _set_attention(spec: Any, arrays: Arrays, name: str, *groups: list[str]) -> None:
    """Each of `groups` is computed in one product."""
    _set_norm(spec.layer_norm, arrays, f"{name}.norm")
    for linear, parts in zip(spec.linear, groups, strict=True):
        _set_linear(linear, arrays, *(f"{name}.{part}" for part in parts))


def _stack(kind: Any, module: StoredModule, arrays: Arrays, **more: Any) -> Any:
    """What an encoder and a decoder have in common."""
    options = module.spec.options
    spec = kind(
        options["num_layers"],
        options["num_heads"],
        pre_norm=options["normalize_first"],
        activation=specs.Activation[options["activation"].upper()],
        **more,
    )
    spec.position_encodings.encodings = arrays[POSITIONS]
    if options["normalize_first"]:
        _set_norm(spec.layer_norm, arrays, "norm")
    for number, layer in enumerate(spec.layer):
        name = f"block{number}.self_attention"
        _set_attention(layer.self_attention, arrays, name, ["query", "key", "value"], ["out"])
        name = f"block{number}.feed_forward"
        _set_norm(layer.ffn.layer_norm, arrays, f"{name}.norm")
        _set_linear(layer.ffn.linear_0, arrays, f"{name}.inner")
        _set_linear(layer.ffn.linear_1, arrays, f"{name}.out")
    return spec


def _encoder(module: StoredModule) -> Any:
    arrays = module.arrays()
    spec = _stack(specs.TransformerEncoderSpec, module, arrays)
    spec.embeddings[0].weight = arrays["encoder/embeddings"]
    return spec


def _decoder(module: StoredModule) -> Any:
    arrays = module.arrays()
    options = module.spec.options
    spec = _stack(
        specs.TransformerDecoderSpec, module, arrays, alignment_heads=options["num_heads"]
    )
    for number, layer in enumerate(spec.layer):
        name = f"block{number}.cross_attention"
        _set_attention(layer.attention, arrays, name, ["query"], ["key", "value"], ["out"])
    spec.embeddings.weight = arrays["decoder/embeddings"]
    spec.projection.weight = arrays.get("decoder/output", arrays["decoder/embeddings"])
    spec.projection.bias = arrays["decoder/output_bias"]
    spec.start_from_zero_embedding = options["zero_start"]
    return spec


def _vocabulary(module: StoredModule) -> list[str]:
    """A token is its id in digits, so that CTranslate2 gives none a meaning of its own."""
    return list(map(str, range(module.vocabulary.size)))


def _load(kind: Any, spec: Any, special: StoredModule, quantization: str | None) -> Any:
    tokenizer, config = special.vocabulary.spec, spec.config
    config.unk_token, config.eos_token = str(tokenizer.unknown), str(tokenizer.end)
    config.bos_token = str(tokenizer.start)
    spec.validate()
    spec.optimize(quantization)
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        return kind(folder, inter_threads=chains(), intra_threads=cores() // chains())


def assemble_pair(encoder: StoredModule, decoder: StoredModule, quantization: str | None) -> Any:
    spec = specs.TransformerSpec(_encoder(encoder), _decoder(decoder))
    spec.register_source_vocabulary(_vocabulary(encoder))
    spec.register_target_vocabulary(_vocabulary(decoder))
    spec.config.decoder_start_token = str(decoder.vocabulary.spec.start)
    return _load(ctranslate2.Translator, spec, decoder, quantization)


def assemble_encoder(encoder: StoredModule, quantization: str | None) -> Any:
    spec = specs.TransformerEncoderModelSpec(_encoder(encoder))
    spec.register_vocabulary(_vocabulary(encoder))
    return _load(ctranslate2.Encoder, spec, encoder, quantization)
