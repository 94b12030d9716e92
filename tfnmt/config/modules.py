"""From a config's short keys to the specs of new modules."""

from typing import Any

from tfnmt.config import Config, ModelConfig, plugins
from tfnmt.config.specs import BridgeSpec, ModuleSpec, Side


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


def bottleneck_spec(config: Config) -> ModuleSpec:
    dvq = config.model.dvq
    options = {"hidden_dim": config.model.width, "num_tables": dvq.tables, "num_codes": dvq.codes}
    return ModuleSpec(role="bottleneck", type="dvq", options=options)


def discriminator_spec(config: Config, languages: list[str]) -> ModuleSpec:
    options = {"hidden_dim": config.model.width, "num_languages": len(languages)}
    return ModuleSpec(role="discriminator", type="mlp", options=options, languages=languages)
