"""Every default that the schema cannot state: by size, other keys, text, parent and machine."""

import logging
import math
from collections.abc import Container, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from tfnmt import runtime
from tfnmt.config.schema import ARCHITECTURES, Config, PretrainedConfig, TrainConfig
from tfnmt.config.section import flatten
from tfnmt.config.specs import SystemSpec

log = logging.getLogger(__name__)

# What a run does with the system that it starts from. Adding leaves that system frozen.
Purpose = Literal["new system", "fine-tuning", "adding languages", "adding an encoder"]

# The config of an imported model, which further training inherits.
IMPORTED = {"text.spans": False, "objective.reconstruction": "none", "objective.distance": "none"}
# For modules that are added to one, and start as copies of its own.
_BESIDE_IMPORTED = IMPORTED | {"train.optimizer": "adam", "train.learning_rate": 5e-4}
# What fine-tuning takes from the parent's objective. Rehearsal replaces its synthetic rounds.
_OF_THE_OBJECTIVE = {
    "reconstruction",
    "reconstruction_weight",
    "reconstruction_share",
    "distance",
    "distance_weight",
    "label_smoothing",
}
# Fine-tuning's recipe is scaled from t5-small's, which has this size and width.
_REFERENCE_WEIGHTS, _REFERENCE_WIDTH = 77e6, 512
_RELATIVE_RATE = 1e-3  # the learning rate ÷ the size of a typical weight
_LEAST_STEPS, _STEPS_PER_ROOT_OF_ROWS = 120, 2.5
CORRECTIONS = 200  # fewer rows than this are taken for corrections, which must all be learned
_FEW_ROWS, _MANY_ROWS = 2000, 10_000
_ROWS_PER_BATCH_OF_AN_UPDATE = 125_000
_STEPS_FOR_UNTRAINED_PAIRS = 400  # of tied modules, which then have all but learned them
_FEWEST_LANES, _TOKENS_IN_A_LANE = 2, 512
_WIDTH_FOR_BFLOAT16 = 256  # in a narrower model, the casts cost what the products gain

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
# A search runs the decoder once for each piece, and the encoder once (Kasai et al. 2021).
_FAST = {
    "text.vocabulary_size": 6000,
    "text.merges": 6000,
    "model.width": 192,
    "model.transformer.encoder_layers": 6,
    "model.transformer.decoder_layers": 2,
    "train.steps": 20_000,
    "train.batch_tokens": 2048,
    "train.learning_rate": 7e-3,
    "train.validate_every": 1000,
}
SIZES: dict[str, dict[str, Any]] = {"tiny": {}, "fast": _FAST, "small": _SMALL, "base": _BASE}
# The size of a new system, and from how many tokens of text it is the default.
_SIZE_FROM = {"tiny": 0, "fast": 8e6, "small": 100e6, "base": 600e6}
# A user who writes one of these has a model in mind, which another size would change.
_OF_A_SHAPE = {"model.size", "model.dvq.tables"} | {
    key for key in _BASE if key.startswith("model.")
}


def size_for_the_text(given: Iterable[str], tokens: int) -> dict[str, Any]:
    if not _OF_A_SHAPE.isdisjoint(given):
        return {}
    return {"model.size": [size for size, least in _SIZE_FROM.items() if tokens >= least][-1]}


def steps_for_the_text(config: Config, given: Container[str], tokens: int) -> dict[str, Any]:
    """One pass over the text, or more to fill the steps of `tiny`, or of the size that is given."""
    train = config.train
    least = train.steps if "model.size" in given else TrainConfig().steps
    hundreds = math.ceil(tokens / (train.batch_tokens * train.accumulate) / 100)
    return {"train.steps": max(100 * hundreds, least)}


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
    if model.architectures == {"gru"}:
        defaults["model.width"] = 2 * model.gru.state
    width = model.width if "model.width" in given else defaults.get("model.width", model.width)
    defaults["model.dvq.tables"] = width // math.gcd(width, 4)
    defaults["model.dvq.warmup_steps"] = min(train.steps // 2, 10_000)
    defaults |= _composing_defaults(config, given)
    return {key: value for key, value in defaults.items() if key not in given}


def _composing_defaults(config: Config, given: Container[str]) -> dict[str, Any]:
    """Modules that are not tied need far more steps of the terms that bring them together.

    Synthetic text takes the place of denoising, so other objectives go without it.
    """
    model, objective, steps = config.model, config.objective, config.train.steps
    tied = config.train.tied if "train.tied" in given else objective.reconstruction != "copying"
    alike = model.architectures <= set(ARCHITECTURES) and not (model.encoders or model.decoders)
    defaults: dict[str, Any] = {"train.tied": tied}
    start = steps * 3 // 5
    if tied and alike:
        start = max(start, min(steps * 7 // 8, steps - _STEPS_FOR_UNTRAINED_PAIRS))
    else:
        defaults |= {"objective.reconstruction_share": 1.0, "objective.synthesis_share": 0.8}
    if "objective.synthesis_start" in given:
        start = objective.synthesis_start
    back = objective.reconstruction == "denoising"
    if "objective.back_translation" in given:
        back = objective.back_translation
    return defaults | {
        "objective.back_translation": back,
        "objective.forward_translation": back,
        "objective.synthesis_start": start,
        "objective.synthesis_every": min(max(steps - start, 100), 10_000),
    }


def inherited_defaults(
    parent: Config, system: SystemSpec, purpose: Purpose, *, imported: bool
) -> dict[str, Any]:
    """Dotted keys that a run takes from its parent, which may be `imported` and not yet trained."""
    kept = flatten(parent.model_dump(mode="json", include={"model", "text", "search"}))
    modules = system.modules.values()
    if purpose == "fine-tuning":
        kept |= flatten({"objective": parent.objective.model_dump(include=_OF_THE_OBJECTIVE)})
        kept |= {"objective.back_translation": False, "train.optimizer": "adam"}
        if imported:
            kept |= {"model.transformer.dropout": 0.0, "objective.label_smoothing": 0.0}
            kept["train.probes"] = False
    elif purpose == "adding an encoder":
        kept["objective.reconstruction"] = "none"  # a bridge then does better on unseen languages
        kept |= flatten({"model.pretrained": PretrainedConfig().model_dump()})
    elif purpose == "adding languages" and imported:
        kept = _BESIDE_IMPORTED | kept
    elif purpose == "adding languages" and any(not m.frozen and m.learns == "all" for m in modules):
        own = {"synthesis_start", "synthesis_every", "synthesis_share", "reconstruction_share"}
        kept |= flatten({"objective": parent.objective.model_dump(exclude=own)})
    if purpose != "fine-tuning":
        kept["train.freeze"] = system.translating
    return kept | {
        "train.tied": False,  # which would overwrite one module's weights with another's
        "objective.sampled_symbols": None,  # its noise could undo what the parent has learned
        "train.precision": "float32",  # likewise
    }


def fine_tuning_data(given: Mapping[str, Any]) -> dict[str, Any]:
    """Untranslated rows would teach the parent to copy."""
    defaults: dict[str, Any] = {} if "data.clean" in given else {"data.clean.copies": True}
    return defaults if given.get("data.valid") else defaults | {"data.hold_out.valid": "auto"}


class Tuning(NamedTuple):
    """What fine-tuning's defaults follow from."""

    rows: int  # of the new text
    weights: int  # of one encoder and one decoder
    scale: float  # the root mean square of a typical matrix of the parent
    has_parents_text: bool  # to rehearse; else there is only a small sample of general text


def fine_tuning_defaults(config: Config, given: Container[str], tuning: Tuning) -> dict[str, Any]:
    """A step of Adam changes a layer's output in proportion to the layer's width.

    The steps grow as the root of the text, so that a few corrections are seen many times, and a
    large corpus once or less. A small model learns less from a step, and its steps are cheap.
    """
    rate = _RELATIVE_RATE * tuning.scale * _REFERENCE_WIDTH / config.model.width
    if tuning.rows >= _MANY_ROWS:  # which are too varied to be learned by heart
        rate *= 2
    if config.train.low_rank:  # whose updates have fewer ways to go
        rate *= 3
    steps = max(_STEPS_PER_ROOT_OF_ROWS * math.sqrt(tuning.rows), _LEAST_STEPS)
    steps = round(steps * min(max(_REFERENCE_WEIGHTS / tuning.weights, 1) ** 0.25, 3))
    if "train.steps" in given:
        steps = config.train.steps
    parts = 2 if config.train.low_rank else 1  # of a batch, which saves memory
    between_validations = max(math.ceil(steps / 3), 20)
    # The small general sample cannot hold a model in place through a long training.
    can_rehearse = tuning.has_parents_text or tuning.rows < _FEW_ROWS
    share = 0.5 if can_rehearse else 0.15
    return {
        "objective.rehearsal_share": 0.75 if tuning.rows < CORRECTIONS else share,
        "train.learning_rate": float(f"{rate:.2g}"),
        "train.pull_back": 0.0 if can_rehearse else 0.33,
        "train.steps": steps,
        "train.batch_tokens": 1024 // parts,
        "train.accumulate": parts * min(math.ceil(tuning.rows / _ROWS_PER_BATCH_OF_AN_UPDATE), 8),
        "train.validate_every": min(between_validations, 1000),
        "train.checkpoint_every": min(between_validations, 500),
        "train.log_every": min(max(steps // 20, 1), 25),
    }


def for_this_machine(config: Config) -> Config:
    """Fills in what follows from the device. A run stores it, and goes on alike on any other."""
    train, gpu = config.train, bool(runtime.gpus())
    if train.precision == "bfloat16" and not (gpu or runtime.cpu_has_bfloat16()):
        log.warning("Found no bfloat16 in this CPU. Set train.precision to float32 if it is slow.")
    lanes = min(runtime.cores(), train.batch_tokens // _TOKENS_IN_A_LANE)
    defaults = {"buckets": 8 if train.compiles(gpu) else 32, "lanes": max(lanes, _FEWEST_LANES)}
    unset = {key: value for key, value in defaults.items() if getattr(train, key) is None}
    return config.model_copy(update={"train": train.model_copy(update=unset)})


def precision_here(config: Config) -> str:
    """No run stores this choice, since bfloat16 is slow on a CPU that lacks it.

    It is untried on a GPU, under XLA and for a GRU.
    """
    model, train = config.model, config.train
    if train.precision:
        return train.precision
    if runtime.gpus() or train.compiles(gpu=False) or model.architectures != {"transformer"}:
        return "float32"
    gains = model.width >= _WIDTH_FOR_BFLOAT16 and runtime.cpu_has_bfloat16()
    return "bfloat16" if gains else "float32"


def backbone_layers(config: Config, depth: int) -> list[int]:
    """Those that a bridge reads: by default, the tops of the backbone's thirds."""
    thirds = (-(-depth * third // 3) for third in (1, 2, 3))
    return sorted(set(config.model.pretrained.layers or thirds))
