"""Multilingual translation with interchangeable encoders and decoders.

The names in `__all__` are the public interface. They are imported when first used, so that
`import tfnmt` does not start TensorFlow.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from tfnmt.errors import TfnmtError
from tfnmt.runtime import start_tensorflow

if TYPE_CHECKING:
    from tfnmt.demo.workflow import run_demo
    from tfnmt.evaluation.matrix import evaluate
    from tfnmt.evaluation.results import Evaluation
    from tfnmt.exporting.folder import export
    from tfnmt.importers.nematus import import_nematus
    from tfnmt.training.command import add_language, train
    from tfnmt.translation.loading import load
    from tfnmt.translation.translator import Hypothesis, Translator

os.environ.setdefault("KERAS_BACKEND", "tensorflow")

_HOMES = {
    "Evaluation": "evaluation.results",
    "Hypothesis": "translation.translator",
    "Translator": "translation.translator",
    "add_language": "training.command",
    "evaluate": "evaluation.matrix",
    "export": "exporting.folder",
    "import_nematus": "importers.nematus",
    "load": "translation.loading",
    "run_demo": "demo.workflow",
    "train": "training.command",
}

__all__ = [
    "Evaluation",
    "Hypothesis",
    "TfnmtError",
    "Translator",
    "add_language",
    "evaluate",
    "export",
    "import_nematus",
    "load",
    "run_demo",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfnmt' has no attribute {name!r}")
    if _HOMES[name] != "training.command":  # which first checks all that it can
        start_tensorflow()
    return getattr(importlib.import_module(f"tfnmt.{_HOMES[name]}"), name)
