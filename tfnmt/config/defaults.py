"""Defaults that depend on other keys, and rules that span several keys."""

import math
from collections.abc import Container, Iterator
from typing import Any

from tfnmt.config import plugins
from tfnmt.config.schema import ARCHITECTURES, Config

# The schema's own defaults are `tiny`. The learning rate goes as 1 ÷ the Transformer's width.
_SMALL = {
    "text.vocabulary_size": 8000,
    "text.merges": 8000,
    "model.width": 256,
    "model.transformer.encoder_layers": 6,
    "model.transformer.decoder_layers": 6,
    "model.transformer.feed_forward": 1024,
    "model.transformer.dropout": 0.1,
    "model.gru.embedding": 256,
    "model.gru.state": 512,
    "model.gru.dropout_embedding": 0.2,
    "model.gru.dropout_hidden": 0.2,
    "train.steps": 30_000,
    "train.batch_tokens": 4096,
    "train.learning_rate": 5e-3,
    "train.validate_every": 2000,
    "train.checkpoint_every": 2000,
}
_BASE = _SMALL | {
    "text.vocabulary_size": 16_000,
    "text.merges": 16_000,
    "model.width": 512,
    "model.transformer.heads": 8,
    "model.transformer.feed_forward": 2048,
    "model.gru.embedding": 512,
    "model.gru.state": 1024,
    "train.steps": 100_000,
    "train.batch_tokens": 8192,
    "train.learning_rate": 2.5e-3,
}
SIZES: dict[str, dict[str, Any]] = {"tiny": {}, "small": _SMALL, "base": _BASE}


def derived_defaults(config: Config, given: Container[str]) -> dict[str, Any]:
    """Dotted keys whose best value follows from the rest of `config`, its preset applied."""
    train, model = config.train, config.model
    defaults: dict[str, Any] = {
        "train.warmup_steps": 0 if train.schedule == "constant" else min(train.steps // 10, 4000),
        "text.joint_bpe": model.shared,
        "train.max_length": min(train.max_length, config.text.max_length),
    }
    if train.optimizer == "adam":  # the presets' rates are Muon's
        defaults["train.learning_rate"] = round(0.3 * train.learning_rate, 6)
    if model.shared:  # one vocabulary must serve every language
        defaults["text.vocabulary_size"] = 2 * config.text.vocabulary_size
        defaults["text.merges"] = 2 * config.text.merges
    if config.objective.distance in ("correlation", "maximum"):
        defaults["objective.distance_weight"] = 1.0  # as in Escolano et al.
    defaults |= _tying_defaults(config, given)
    if model.architectures == {"gru"}:
        defaults["model.width"] = 2 * model.gru.state
    width = model.width if "model.width" in given else defaults.get("model.width", model.width)
    defaults["model.dvq.tables"] = width // math.gcd(width, 4)
    defaults["model.dvq.warmup_steps"] = min(train.steps // 2, 10_000)
    defaults |= _synthesis_defaults(config, given)
    return {key: value for key, value in defaults.items() if key not in given}


def _tying_defaults(config: Config, given: Container[str]) -> dict[str, Any]:
    """Modules that are not tied need far more steps of the terms that bring them together."""
    model, is_escolanos = config.model, config.objective.reconstruction == "copying"
    tied = config.train.tied if "train.tied" in given else not is_escolanos
    alike = model.architectures <= set(ARCHITECTURES) and not (model.encoders or model.decoders)
    defaults: dict[str, Any] = {"train.tied": tied}
    if not (tied and alike):
        defaults |= {"objective.reconstruction_share": 1.0, "objective.synthesis_share": 0.8}
    return defaults


def _synthesis_defaults(config: Config, given: Container[str]) -> dict[str, Any]:
    """Synthetic text takes the place of denoising, so other objectives go without it."""
    objective, steps = config.objective, config.train.steps
    back = objective.reconstruction == "denoising"
    if "objective.back_translation" in given:
        back = objective.back_translation
    start = objective.synthesis_start if "objective.synthesis_start" in given else steps * 3 // 5
    return {
        "objective.back_translation": back,
        "objective.forward_translation": back,
        "objective.synthesis_start": start,
        "objective.synthesis_every": min(max(steps - start, 100), 10_000),
    }


def _unknown_types(config: Config) -> Iterator[str]:
    """With `plugins`, the names are checked once those are loaded."""
    model = config.model
    named = {key: getattr(model, key) for key in ("architecture", "encoder", "decoder")}
    for key in ("encoders", "decoders"):
        named |= {f"{key}.{code}": name for code, name in getattr(model, key).items()}
    for key, name in named.items():
        if name and name not in ARCHITECTURES and not (config.plugins or plugins.is_known(name)):
            yield (
                f"model.{key}: should be 'transformer' or 'gru', or a class from a file under "
                f"`plugins`, got {name!r}"
            )
    for name in sorted(set(model.options) - model.architectures):
        yield f"model.options names {name}, which is the type of no encoder or decoder"


def conflicts(config: Config, inherited: Container[str]) -> Iterator[str]:
    """Settings that are valid alone but not together. `inherited` keys are a parent run's."""
    model, text = config.model, config.text
    yield from _unknown_types(config)
    if "transformer" in model.architectures and model.width % model.transformer.heads:
        yield (
            f"model.width ({model.width}) must be a multiple of model.transformer.heads "
            f"({model.transformer.heads})"
        )
    if model.quantized and model.width % model.dvq.tables:
        yield (
            f"model.width ({model.width}) must be a multiple of model.dvq.tables "
            f"({model.dvq.tables})"
        )
    if model.shared and (model.encoders or model.decoders):
        yield (
            "a shared system has one encoder and one decoder: set model.encoder and "
            "model.decoder, not model.encoders and model.decoders"
        )
    if model.shared and model.pretrained.source:
        yield "a pretrained encoder needs model.sharing: per_language"
    if text.language_coding and not model.shared:
        yield "text.language_coding needs model.sharing: shared"
    if config.train.max_length > text.max_length:
        yield (
            f"train.max_length ({config.train.max_length}) is above text.max_length "
            f"({text.max_length}), where input is cut"
        )
    if config.data.train:
        for key, chosen in (("encoders", model.encoders), ("decoders", model.decoders)):
            for language in sorted(set(chosen) - set(config.data.languages)):
                if f"model.{key}.{language}" not in inherited:
                    yield f"model.{key} names {language}, which is not in data.train"
    if config.train.profile != sorted(config.train.profile):
        yield f"train.profile is the first and the last step to trace, not {config.train.profile}"
