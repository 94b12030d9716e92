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
    from tfnmt.engines.tf_serving import connect
    from tfnmt.evaluation.evaluate import evaluate
    from tfnmt.evaluation.info import info
    from tfnmt.evaluation.results import Evaluation
    from tfnmt.exporting.export import export
    from tfnmt.exporting.versions import roll_back
    from tfnmt.importers.marian import import_marian
    from tfnmt.importers.nematus import import_nematus
    from tfnmt.models.gru import GruDecoder, GruEncoder
    from tfnmt.models.interface import Decoder, Encoder
    from tfnmt.models.transformer import TransformerDecoder, TransformerEncoder
    from tfnmt.probes.probe import probe
    from tfnmt.probes.probing import Probing
    from tfnmt.reporting.report import report
    from tfnmt.runs.card import Info
    from tfnmt.serving.serve import serve
    from tfnmt.training.callbacks.callback import Callback, Training
    from tfnmt.training.objectives.forward import ForwardPass
    from tfnmt.training.objectives.term import LossTerm
    from tfnmt.training.train import add_encoder, add_language, train
    from tfnmt.translation.alignments import Alignment
    from tfnmt.translation.doubts import Translation
    from tfnmt.translation.files import translate_file
    from tfnmt.translation.loading import load
    from tfnmt.translation.parts import States, Tokens
    from tfnmt.translation.translator import Hypothesis, Translator

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
if "keras" in sys.modules:  # so that it can load a saved module
    importlib.import_module("tfnmt.models")

_HOMES = {
    "Alignment": "translation.alignments",
    "Callback": "training.callbacks.callback",
    "Check": "corpus.findings",
    "Decoder": "models.interface",
    "Encoder": "models.interface",
    "Evaluation": "evaluation.results",
    "ForwardPass": "training.objectives.forward",
    "GruDecoder": "models.gru",
    "GruEncoder": "models.gru",
    "Hypothesis": "translation.translator",
    "Info": "runs.card",
    "LossTerm": "training.objectives.term",
    "Probing": "probes.probing",
    "States": "translation.parts",
    "Tokens": "translation.parts",
    "Training": "training.callbacks.callback",
    "TransformerDecoder": "models.transformer",
    "TransformerEncoder": "models.transformer",
    "Translation": "translation.doubts",
    "Translator": "translation.translator",
    "add_encoder": "training.train",
    "add_language": "training.train",
    "check": "corpus.check",
    "connect": "engines.tf_serving",
    "evaluate": "evaluation.evaluate",
    "export": "exporting.export",
    "import_marian": "importers.marian",
    "import_nematus": "importers.nematus",
    "info": "evaluation.info",
    "load": "translation.loading",
    "load_plugin": "config.plugins",
    "probe": "probes.probe",
    "report": "reporting.report",
    "roll_back": "exporting.versions",
    "run_demo": "cli.demo",
    "serve": "serving.serve",
    "train": "training.train",
    "translate_file": "translation.files",
}

# These need none, or start it themselves once they know that they do.
_WITHOUT_TENSORFLOW = {
    "runs.card",
    "corpus.check",
    "corpus.findings",
    "evaluation.info",
    "serving.serve",
    "engines.tf_serving",
    "training.train",
    "translation.alignments",
    "translation.doubts",
    "translation.files",
    "translation.loading",
    "translation.translator",
}

__all__ = [
    "Alignment",
    "Callback",
    "Check",
    "Decoder",
    "Encoder",
    "Evaluation",
    "ForwardPass",
    "GruDecoder",
    "GruEncoder",
    "Hypothesis",
    "Info",
    "LossTerm",
    "Probing",
    "States",
    "TfnmtError",
    "Tokens",
    "Training",
    "TransformerDecoder",
    "TransformerEncoder",
    "Translation",
    "Translator",
    "Unavailable",
    "add_encoder",
    "add_language",
    "check",
    "connect",
    "evaluate",
    "export",
    "import_marian",
    "import_nematus",
    "info",
    "load",
    "load_plugin",
    "probe",
    "report",
    "roll_back",
    "run_demo",
    "serve",
    "train",
    "translate_file",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfnmt' has no attribute {name!r}")
    if _HOMES[name] not in _WITHOUT_TENSORFLOW:
        start_tensorflow()
    return getattr(importlib.import_module(f"tfnmt.{_HOMES[name]}"), name)
