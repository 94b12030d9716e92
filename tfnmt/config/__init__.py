"""Typed, validated configuration. `configs/example.yaml` explains every key."""

from tfnmt.config.data import CorpusConfig, DataConfig
from tfnmt.config.loading import Settings, changed, parse_assignment, read_settings, resolve
from tfnmt.config.schema import (
    MAX_BEAM,
    Config,
    DvqConfig,
    GruConfig,
    ModelConfig,
    ObjectiveConfig,
    SearchConfig,
    TextConfig,
    TrainConfig,
)

__all__ = [
    "MAX_BEAM",
    "Config",
    "CorpusConfig",
    "DataConfig",
    "DvqConfig",
    "GruConfig",
    "ModelConfig",
    "ObjectiveConfig",
    "SearchConfig",
    "Settings",
    "TextConfig",
    "TrainConfig",
    "changed",
    "parse_assignment",
    "read_settings",
    "resolve",
]
