"""From a config's short keys to the specs of new modules, and to plug-ins' options."""

from typing import Any, TypeVar

from tfnmt.config import Config, ModelConfig, TextConfig, plugins
from tfnmt.config.schema import CallbackConfig
from tfnmt.config.specs import (
    BOS,
    EOS,
    RESERVED_IDS,
    UNK,
    BridgeSpec,
    Framing,
    ModuleSpec,
    Side,
    TokenizerSpec,
)

Named = TypeVar("Named", bound=CallbackConfig)


def options_from_keys(model: ModelConfig, side: str, type_name: str) -> dict[str, Any]:
    """The arguments that `model.transformer` or `model.gru` stand for."""
    if type_name == "transformer":
        keys = model.transformer
        return {
            "hidden_dim": model.width,
            "num_layers": keys.encoder_layers if side == "encoder" else keys.decoder_layers,
            "num_heads": keys.heads,
            "intermediate_dim": keys.feed_forward,
            "dropout": keys.dropout,
        }
    if type_name != "gru":
        return {"hidden_dim": model.width}
    gru = model.gru
    common = {
        "embedding_dim": gru.embedding,
        "state_dim": gru.state,
        "layer_norm": gru.layer_norm,
        "embedding_dropout": gru.dropout_embedding,
        "hidden_dropout": gru.dropout_hidden,
        "initialization": gru.initialization,
    }
    if side == "encoder":
        return common | {"word_dropout": gru.dropout_source}
    return common | {
        "hidden_dim": model.width,
        "tied_embeddings": gru.tied_embeddings,
        "word_dropout": gru.dropout_target,
    }


def module_spec(
    config: Config, side: Side, languages: list[str], tokenizer: str, vocabulary_size: int
) -> ModuleSpec:
    model = config.model
    type_name = model.type_of(side, languages[0])
    given = options_from_keys(model, side, type_name) | model.options.get(type_name, {})
    if side == "decoder":
        given["hidden_dim"] = model.width
    given["vocabulary_size"] = vocabulary_size
    options = plugins.resolved_options(plugins.find(side, type_name), given, leave_out=["seed"])
    if type_name == "gru":
        # Beside other kinds, its states also need the scale that a layer norm gives.
        fits = model.architectures == {"gru"} and model.width == 2 * options["state_dim"]
    else:
        fits = options["hidden_dim"] == model.width
    return ModuleSpec(
        role=side,
        type=type_name,
        options=options,
        languages=languages,
        tokenizer=tokenizer,
        bridge=None if fits or side == "decoder" else BridgeSpec(),
    )


def shared_framing(config: Config, side: str, languages: list[str], size: int) -> Framing:
    """Ha et al. 2016: an encoder reads the target's tag first, and on request also last.

    The tags are the last ids of a vocabulary of that `size`.
    """
    tags = {f"*->{code}": [tag] for tag, code in enumerate(languages, size - len(languages))}
    if side == "decoder":
        return Framing(languages=languages)
    both = config.text.target_forcing == "both"
    after = {key: [*tag, EOS] for key, tag in tags.items()} if both else {}
    return Framing(languages=languages, before=tags, after=after)


def tokenizer_spec(config: TextConfig, tags: list[str]) -> TokenizerSpec:
    """Of one that we learn. A shared system's has its languages as `tags`."""
    return TokenizerSpec(
        kind=config.kind,
        end=EOS,
        start=BOS,
        unknown=UNK,
        reserved=RESERVED_IDS if config.spans else [],
        tags=tags,
        language_coding=config.language_coding,
    )


def bridge_spec(config: Config) -> BridgeSpec:
    width, heads = config.model.width, config.model.transformer.heads
    return BridgeSpec(
        num_layers=config.model.pretrained.bridge_layers,
        num_heads=heads if width % heads == 0 else 1,
        intermediate_dim=4 * width,
        dropout=config.model.pretrained.dropout,
    )


def bottleneck_spec(config: Config) -> ModuleSpec:
    dvq = config.model.dvq
    options = {"hidden_dim": config.model.width, "num_tables": dvq.tables, "num_codes": dvq.codes}
    return ModuleSpec(role="bottleneck", type="dvq", options=options)


def discriminator_spec(config: Config, languages: list[str]) -> ModuleSpec:
    options = {"hidden_dim": config.model.width, "num_languages": len(languages)}
    return ModuleSpec(role="discriminator", type="mlp", options=options, languages=languages)


def _resolved(kind: plugins.Kind, named: Named) -> Named:
    options = plugins.resolved_options(plugins.find(kind, named.type), named.options)
    return named.model_copy(update={"options": options})


def with_every_option(config: Config) -> Config:
    """So that a new default in a plug-in never changes an old run."""
    terms = [_resolved("loss term", one) for one in config.objective.terms]
    callbacks = [_resolved("callback", one) for one in config.train.callbacks]
    objective = config.objective.model_copy(update={"terms": terms})
    train = config.train.model_copy(update={"callbacks": callbacks})
    return config.model_copy(update={"objective": objective, "train": train})
