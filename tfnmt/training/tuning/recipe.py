"""Fine-tuning's config, once the parent's weights and the amount of new text are known."""

import logging

import numpy as np

from tfnmt.config import Config, Settings
from tfnmt.config.changes import inherited_config
from tfnmt.config.defaults import Tuning, fine_tuning_defaults
from tfnmt.corpus import Corpus
from tfnmt.training.origin import Origin

log = logging.getLogger(__name__)


def _size_of_a_pair(origin: Origin) -> int:
    sizes = {name: sum(one.size for one in own.values()) for name, own in origin.weights.items()}
    serving = origin.system.encoders, origin.system.decoders
    return sum(max(sizes[name] for name in side.values()) for side in serving)


def _scale(origin: Origin) -> float:
    """T5's weights are five times as large as those of most models, and need as high a rate."""
    matrices = (one for own in origin.weights.values() for one in own.values() if one.ndim > 1)
    return float(np.median([np.linalg.norm(one.ravel()) / one.size**0.5 for one in matrices]))


def with_recipe(
    config: Config, settings: Settings, origin: Origin, new: list[Corpus], *, has_parents_text: bool
) -> Config:
    tuning = Tuning(sum(map(len, new)), _size_of_a_pair(origin), _scale(origin), has_parents_text)
    defaults = fine_tuning_defaults(config, settings.given(), tuning) | origin.defaults
    config = inherited_config(origin.name, defaults, settings, origin.purpose)
    log.info(
        "Fine-tuning on %s rows for %d steps, at a learning rate of %g.",
        f"{tuning.rows:,}",
        config.train.steps,
        config.train.learning_rate,
    )
    return config
