"""What a run takes from elsewhere."""

from typing import NamedTuple

from tfnmt.config import Config
from tfnmt.config.specs import BridgeSpec, ModuleSpec, TokenizerSpec
from tfnmt.runs.checkpoints import Arrays


class ImportedEncoders(NamedTuple):
    """The tokenizers' files are in the new run's folder already."""

    modules: dict[str, ModuleSpec]  # each with a bridge
    tokenizers: dict[str, TokenizerSpec]
    weights: Arrays  # of each module without its bridge


def bridge_spec(config: Config) -> BridgeSpec:
    width, heads = config.model.width, config.model.transformer.heads
    return BridgeSpec(
        num_layers=config.model.pretrained.bridge_layers,
        num_heads=heads if width % heads == 0 else 1,
        intermediate_dim=4 * width,
        dropout=config.model.pretrained.dropout,
    )


def unused_name(wanted: str, taken: set[str]) -> str:
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
