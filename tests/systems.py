"""Systems and tokenizers that are made without a training. These need TensorFlow."""

from itertools import product

import numpy as np
import tensorflow as tf

from tfnmt.config import TextConfig
from tfnmt.config.modules import (
    bottleneck_spec,
    discriminator_spec,
    module_spec,
    shared_framing,
    tokenizer_spec,
)
from tfnmt.config.specs import SystemSpec
from tfnmt.models.system import System
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.learning import learn_tokenizers
from tfnmt.training.data.sentences import Sentences


def spec_of(config, languages, rows):
    """A system with an encoder and a decoder for each language, and a discriminator."""
    spec, shared = SystemSpec(width=config.model.width), config.model.shared
    for side, code in product(("encoder", "decoder"), languages):
        name, tokenizer = config.model.module(side, code), "_shared" if shared else code
        served = list(languages) if shared else [code]
        spec.tokenizers[tokenizer] = tokenizer_spec(config.text, served if shared else [])
        spec.modules[name] = module_spec(config, side, served, tokenizer, rows)
        if shared:
            spec.modules[name].framing = shared_framing(config, side, served, rows)
        spec.modules[name].frozen = config.train.frozen(name)
        spec.serving(side)[code] = name
    spec.modules["discriminator"] = discriminator_spec(config, list(languages))
    if config.model.quantized:
        spec.modules["bottleneck"] = bottleneck_spec(config)
    return spec


def system_of(config, languages=("de", "en"), rows=12):
    return System(spec_of(config, languages, rows), seed=0)


def learned_tokenizers(folder, config, texts):
    tokenizers = Tokenizers(folder, spec_of(config, texts, rows=1))
    learn_tokenizers(tokenizers, config.text, texts, shared=config.model.shared)
    return tokenizers


def sentences_of(ids, counts):
    return Sentences(np.array(ids), np.array(counts), tokenizer_spec(TextConfig(spans=False), []))


def shift_right(targets, start):
    return tf.pad(targets[:, :-1], [(0, 0), (1, 0)], constant_values=start)
