"""A pretrained backbone and its tokenizer, read through keras-nlp."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import numpy as np

from tfnmt.config import Config
from tfnmt.config.defaults import backbone_layers
from tfnmt.config.modules import bridge_spec
from tfnmt.config.specs import PRETRAINED, ModuleSpec, Provenance, SystemSpec, TokenizerSpec
from tfnmt.errors import TfnmtError
from tfnmt.importers import hub
from tfnmt.importers.encoders import ImportedEncoders, unused_name
from tfnmt.models.pretrained import Kind, backbone_classes
from tfnmt.models.system import named_weights
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.vocabulary import write_foreign

log = logging.getLogger(__name__)

_FILES = ["model*.safetensors*", "sentencepiece.bpe.model", "vocab.txt"]
_SHAPE = (
    "vocabulary_size",
    "num_layers",
    "num_heads",
    "hidden_dim",
    "intermediate_dim",
    "max_sequence_length",
    "dropout",
    "num_segments",
)


def _locate(source: str) -> tuple[str, str | None, hub.Card]:
    """What keras-nlp is to open, its revision, and its card."""
    import keras_nlp

    if source in keras_nlp.models.Backbone.presets:
        return source, keras_nlp.models.Backbone.presets[source].get("kaggle_handle"), hub.Card()
    if not (hub.is_hub_name(source) or Path(source, "config.json").is_file()):
        raise TfnmtError(
            f"{source} is no run, no folder with a config.json, no keras-nlp preset, and no "
            "Hugging Face name such as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
        )
    found = hub.find(source)
    found.fetch(*_FILES)
    if not any(any(found.folder.glob(one)) for one in ("model*.safetensors", "model.weights.h5")):
        raise TfnmtError(f"{source} has no model.safetensors, which a pretrained encoder needs.")
    return str(found.folder), found.revision, hub.read_card(found.folder)


def _tokenizer(preset: str) -> Any:
    """Some BERTs have XLM-RoBERTa's tokenizer, and their configs do not say so."""
    import keras_nlp

    if (model := Path(preset, "sentencepiece.bpe.model")).is_file():
        return keras_nlp.models.XLMRobertaTokenizer(model.read_bytes())
    if (listed := Path(preset, "vocab.txt")).is_file():  # of which keras-nlp would strip the lines
        config = hub.Published(preset, Path(preset)).json("tokenizer_config.json")
        symbols = listed.read_bytes().decode().replace("\r\n", "\n").removesuffix("\n").split("\n")
        return keras_nlp.models.BertTokenizer(symbols, lowercase=config.get("do_lower_case", True))
    return keras_nlp.tokenizers.Tokenizer.from_preset(preset)


def _load(preset: str, source: str) -> tuple[Kind, Any, Any]:
    import keras_nlp

    try:
        backbone = keras_nlp.models.Backbone.from_preset(preset)
        kinds = [kind for kind, cls in backbone_classes().items() if type(backbone) is cls]
        tokenizer = _tokenizer(preset) if kinds else None
    except Exception as error:  # a missing file, key or weight, or a download that failed
        raise TfnmtError(f"keras-nlp cannot load {source}: {error}") from None
    if not kinds:
        raise TfnmtError(
            f"{source} is a {type(backbone).__name__}. tfnmt takes the BERT and XLM-RoBERTa kinds."
        )
    return kinds[0], backbone, tokenizer


def _add_reserved(
    symbols: list[str], special: set[int], weights: dict[str, np.ndarray], table: str
) -> list[int]:
    """Gives their ids. Their rows are copied from the last single characters, the rarest."""
    single = [i for i, one in enumerate(symbols) if len(one.removeprefix("##")) == 1]
    copied, first = [i for i in single if i not in special][-len(RESERVED) :], len(weights[table])
    weights[table] = np.concatenate([weights[table], weights[table][copied]])
    kept = ["" if one and one in RESERVED else one for one in symbols]
    symbols[:] = [*kept, *[""] * (first - len(kept)), *RESERVED]
    return list(range(first, len(symbols)))


def _write_tokenizer(
    folder: Path, tokenizer: Any, symbols: list[str], reserved: list[int], longest: int
) -> TokenizerSpec:
    model = getattr(tokenizer, "proto", None)
    write_foreign(folder, symbols, model)
    return TokenizerSpec(
        kind="mapped" if model else "wordpiece",
        end=tokenizer.end_token_id,
        start=tokenizer.start_token_id,
        unknown=tokenizer.token_to_id("<unk>" if model else tokenizer.oov_token),
        reserved=reserved,
        lowercase=getattr(tokenizer, "lowercase", False),
        max_length=longest,
    )


def _layers(config: Config, depth: int) -> list[int]:
    settings = config.model.pretrained
    layers = backbone_layers(config, depth)
    if layers[-1] > depth or settings.trainable_layers > layers[-1]:
        raise TfnmtError(
            f"The backbone has {depth} layers, so model.pretrained.layers can be at most that, and "
            "model.pretrained.trainable_layers at most the highest of them."
        )
    return layers


def _checksum(weights: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for value in weights.values():
        digest.update(value.tobytes())
    return digest.hexdigest()


def from_backbone(config: Config, system: SystemSpec, vocabularies: Path) -> ImportedEncoders:
    """One encoder for all the languages that the backbone reads."""
    settings = config.model.pretrained
    assert settings.source
    preset, revision, card = _locate(settings.source)
    kind, backbone, tokenizer = _load(preset, settings.source)
    if not (settings.languages or card.languages):
        log.warning(
            "%s does not say which languages it reads, so the encoder takes only those of "
            "data.train. List others in model.pretrained.languages.",
            settings.source,
        )
    name = unused_name("encoder-pretrained", set(system.modules))
    longest = backbone.max_sequence_length - 2  # the start and the end
    variables, symbols, reserved = named_weights(backbone), list(tokenizer.get_vocabulary()), []
    weights = {path: weight.numpy() for path, weight in variables.items()}
    checksum = _checksum(weights)
    table = next(
        path for path, one in variables.items() if one is backbone.token_embedding.embeddings
    )
    if config.text.spans:
        reserved = _add_reserved(symbols, {*tokenizer.special_token_ids}, weights, table)
    written = _write_tokenizer(vocabularies / name, tokenizer, symbols, reserved, longest)
    shape = {key: value for key, value in backbone.get_config().items() if key in _SHAPE}
    module = ModuleSpec(
        role="encoder",
        type=PRETRAINED,
        options={
            "kind": kind,
            "backbone_config": shape | {"vocabulary_size": len(weights[table])},
            "start": written.start,
            "layers": _layers(config, backbone.num_layers),
            "trainable_layers": settings.trainable_layers,
            "pace": settings.pace,
        },
        languages=sorted({*(settings.languages or card.languages), *config.data.languages}),
        tokenizer=name,
        bridge=bridge_spec(config),
        learns="top" if settings.trainable_layers else "bridge",
        provenance=Provenance(
            source=settings.source,
            revision=revision,
            checksum=checksum,
            licence=card.licence,
        ),
    )
    return ImportedEncoders({name: module}, {name: written}, {name: weights})
