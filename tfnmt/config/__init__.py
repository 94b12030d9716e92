"""Typed, validated configuration. `configs/all-keys.yaml` explains every key."""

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
