"""Multilingual translation with interchangeable encoders and decoders.

The names in `__all__` are the public interface. They are imported when first used, so that
`import tfnmt` does not start TensorFlow.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.runtime import start_tensorflow

if TYPE_CHECKING:
    from tfnmt.cli.demo import run_demo
    from tfnmt.config.plugins import load_plugin
    from tfnmt.corpus.check import check
    from tfnmt.corpus.findings import Check
    from tfnmt.evaluation.evaluate import evaluate
    from tfnmt.evaluation.info import info
    from tfnmt.evaluation.results import Evaluation
    from tfnmt.exporting.export import export
    from tfnmt.exporting.versions import roll_back
    from tfnmt.importers.marian import import_marian
    from tfnmt.importers.nematus import import_nematus
    from tfnmt.importers.published import import_hf
    from tfnmt.models.gru import GruDecoder, GruEncoder
    from tfnmt.models.interface import Decoder, Encoder
    from tfnmt.models.transformer import TransformerDecoder, TransformerEncoder
    from tfnmt.probes.probe import probe
    from tfnmt.probes.tables import Probing
    from tfnmt.reporting.report import report
    from tfnmt.runs.card import Info
    from tfnmt.serving.serve import serve
    from tfnmt.text.alignments import Alignment
    from tfnmt.training.callbacks.callback import Callback, Training
    from tfnmt.training.objectives.forward import ForwardPass, LossTerm
    from tfnmt.training.train import add_encoder, add_language, train
    from tfnmt.translation.drafting import Summary
    from tfnmt.translation.files import translate_file
    from tfnmt.translation.loading import connect, load
    from tfnmt.translation.matching import NearMatch
    from tfnmt.translation.memory import Memory
    from tfnmt.translation.parts import States, Tokens
    from tfnmt.translation.results import Hypothesis, Translation
    from tfnmt.translation.translator import Translator

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
if "keras" in sys.modules:  # so that it can load a saved module
    importlib.import_module("tfnmt.models")

# The names of each module. These need no TensorFlow, or start it once they know that they do.
_LIGHT = {
    "corpus.check": ["check"],
    "corpus.findings": ["Check"],
    "evaluation.info": ["info"],
    "evaluation.results": ["Evaluation"],
    "exporting.export": ["export"],
    "exporting.versions": ["roll_back"],
    "importers.marian": ["import_marian"],
    "importers.published": ["import_hf"],
    "runs.card": ["Info"],
    "serving.serve": ["serve"],
    "text.alignments": ["Alignment"],
    "training.train": ["add_encoder", "add_language", "train"],
    "translation.drafting": ["Summary"],
    "translation.matching": ["NearMatch"],
    "translation.memory": ["Memory"],
    "translation.files": ["translate_file"],
    "translation.loading": ["connect", "load"],
    "translation.parts": ["States", "Tokens"],
    "translation.results": ["Hypothesis", "Translation"],
    "translation.translator": ["Translator"],
}
_WITH_TENSORFLOW = {
    "cli.demo": ["run_demo"],
    "config.plugins": ["load_plugin"],
    "evaluation.evaluate": ["evaluate"],
    "importers.nematus": ["import_nematus"],
    "models.gru": ["GruDecoder", "GruEncoder"],
    "models.interface": ["Decoder", "Encoder"],
    "models.transformer": ["TransformerDecoder", "TransformerEncoder"],
    "probes.probe": ["probe"],
    "probes.tables": ["Probing"],
    "reporting.report": ["report"],
    "training.callbacks.callback": ["Callback", "Training"],
    "training.objectives.forward": ["ForwardPass", "LossTerm"],
}
_HOMES = {name: home for home, names in (_LIGHT | _WITH_TENSORFLOW).items() for name in names}

__all__ = ["TfnmtError", "Unavailable"]
__all__ += sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfnmt' has no attribute {name!r}")
    if _HOMES[name] in _WITH_TENSORFLOW:
        start_tensorflow()
    return getattr(importlib.import_module(f"tfnmt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
