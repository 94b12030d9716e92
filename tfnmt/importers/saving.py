"""An imported model as a run: its specs, its vocabularies, its record and its one checkpoint."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfnmt.config import Config, Settings, TextConfig, resolve
from tfnmt.config.defaults import IMPORTED
from tfnmt.config.specs import Framing, ModuleSpec, Provenance, Side, SystemSpec, TokenizerSpec
from tfnmt.config.transformer import weight_shapes
from tfnmt.errors import TfnmtError
from tfnmt.files import sole_writer
from tfnmt.languages import Direction
from tfnmt.runs.card import Ancestor
from tfnmt.runs.checkpoints import Arrays, Checkpoint, Progress, space_of
from tfnmt.runs.folder import VOCABULARIES, Record, Run, claim
from tfnmt.tokenizers.vocabulary import write_foreign

Halves = Mapping[Side, tuple[dict[str, Any], dict[str, np.ndarray]]]  # options and weights

_FRAME = 3  # positions for the ids round a sentence, in a model that has only so many
_BEAM_OF_T5 = 2  # it gains less from a wider one than our small models do


class Tokenizer(NamedTuple):
    spec: TokenizerSpec
    sentencepiece: bytes
    symbols: Sequence[str] = ()  # by id, if those are not SentencePiece's


class Text(NamedTuple):
    """How a model reads and writes."""

    directions: list[Direction]
    source: Tokenizer
    target: Tokenizer
    reads: Framing = Framing()
    writes: Framing = Framing()


def save_imported(
    path: Path,
    config: Config,
    system: SystemSpec,
    weights: Arrays,
    directions: list[Direction],
    origin: str,
) -> None:
    record = Record(
        config=config,
        given={},
        text_digest=None,
        system=system,
        trained=sorted(directions),
        lineage=[Ancestor(relation="imported from", path=origin)],
    )
    run = Run(path, record)
    run.checkpoints.save(Checkpoint(Progress(), weights, {}), keep=1)
    run.save()


def _require_fit(halves: Halves, text: Text) -> None:
    for (side, (options, weights)), tokenizer in zip(halves.items(), text[1:3], strict=True):
        for path, shape in weight_shapes(side, options).items():
            if weights[path].shape != shape:
                raise TfnmtError(
                    f"The model's weights do not fit its config: the {side}'s {path} has the shape "
                    f"{weights[path].shape}, and should have {shape}."
                )
        if len(tokenizer.symbols) > options["vocabulary_size"]:
            raise TfnmtError(
                f"The model's vocabulary has {len(tokenizer.symbols):,} entries, and its {side} "
                f"only {options['vocabulary_size']:,}."
            )


def _config(halves: Halves, name: str) -> Config:
    encoder, decoder = halves["encoder"][0], halves["decoder"][0]
    transformer = {
        "encoder_layers": encoder["num_layers"],
        "decoder_layers": decoder["num_layers"],
        "heads": encoder["num_heads"] if encoder["hidden_dim"] % encoder["num_heads"] == 0 else 1,
        "feed_forward": encoder["intermediate_dim"],
        "dropout": encoder["dropout"],
    }
    longest = TextConfig().max_length
    if encoder["positions"] == "learned":
        longest = min(longest, encoder["variant"]["position_rows"] - _FRAME)
    model = {"width": encoder["hidden_dim"], "transformer": transformer}
    tree: dict[str, Any] = {"model": model, "text": {"max_length": longest}}
    if encoder["positions"] == "relative":
        tree["search"] = {"beam": _BEAM_OF_T5}
    return resolve(Settings(tree, Path(), name), IMPORTED)


def save_transformer(
    path: Path, halves: Halves, text: Text, name: str, revision: str | None, licence: str | None
) -> None:
    """Its modules are `encoder` and `decoder` or, if it has one direction, as ours are named."""
    _require_fit(halves, text)
    config = _config(halves, name)
    checksum = space_of({side: weights for side, (_, weights) in halves.items()})
    origin = Provenance(source=name, revision=revision, checksum=checksum, licence=licence)
    system, weights, tokenizers = SystemSpec(width=config.model.width), {}, {}
    for place, (side, (options, own)) in enumerate(halves.items()):
        languages = sorted({direction[place] for direction in text.directions})
        module = side if text.directions[1:] else f"{side}-{languages[0]}"
        tokenizer = "_published" if text.source is text.target else f"_{side}"
        tokenizers[tokenizer], weights[module] = (text.source, text.target)[place], own
        system.tokenizers[tokenizer] = tokenizers[tokenizer].spec
        system.serving(side).update(dict.fromkeys(languages, module))
        system.modules[module] = ModuleSpec(
            role=side,
            type="transformer",
            options=options,
            languages=languages,
            tokenizer=tokenizer,
            framing=(text.reads, text.writes)[place],
            provenance=origin,
        )
    with sole_writer(path):
        claim(path)
        for folder, (_, model, symbols) in tokenizers.items():
            write_foreign(path / VOCABULARIES / folder, symbols, model)
        save_imported(path, config, system, weights, text.directions, name)
