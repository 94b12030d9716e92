"""Where a translator's graphs run: built from a run, or loaded from an export."""

import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the ops that saved graphs use)
from google.protobuf.message import DecodeError

from tfnmt.config import SearchConfig
from tfnmt.errors import TfnmtError
from tfnmt.manifest import MOSES_ASSETS, Manifest, read_manifest
from tfnmt.models.interface import Encoder
from tfnmt.runs.loaded import LoadedRun
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.pretokenizers import Pretokenizer, Unchanged, load_pretokenizer
from tfnmt.translation.graphs import Setting, Tensors
from tfnmt.translation.inspection import InspectedDecoder, InspectedEncoder

Arrays = dict[str, np.ndarray]


class Backend(Protocol):
    """Several threads may call it at once."""

    manifest: Manifest
    max_rows: int = sys.maxsize  # in one call
    sends_codes: bool = False  # from encoder to decoder, in place of states

    def call(self, model: str, signature: str, inputs: Mapping[str, Any]) -> Arrays: ...

    def pretokenizer(self, model: str, language: str) -> Pretokenizer: ...

    def habits(self, model: str, language: str) -> Habits: ...


def _run(function: Callable[..., Tensors], inputs: Mapping[str, Any]) -> Arrays:
    try:
        outputs = function(**{name: tf.constant(value) for name, value in inputs.items()})
    except tf.errors.ResourceExhaustedError as error:
        raise TfnmtError(
            "Out of memory in translation. Lower the batch size or the beam."
        ) from error
    return {name: value.numpy() for name, value in outputs.items()}


class RunBackend(Backend):
    def __init__(self, loaded: LoadedRun, search: SearchConfig) -> None:
        self.loaded = loaded
        self.manifest = loaded.manifest(search)
        self._graphs: dict[str, InspectedEncoder | InspectedDecoder] = {}
        self._lock = threading.Lock()  # whatever is made at first use is made once

    def graphs(self, model: str) -> InspectedEncoder | InspectedDecoder:
        if model not in self._graphs:
            loaded = self.loaded
            module = loaded.system.module(model)
            vocabulary = loaded.tokenizers.vocabulary(self.manifest.languages_of(model)[0])
            habits = [loaded.tokenizers.habits(code) for code in self.manifest.languages_of(model)]
            setting = Setting(
                vocabulary, loaded.config, loaded.space, loaded.system.bottleneck, habits
            )
            self._graphs[model] = (
                InspectedEncoder(module, setting)
                if isinstance(module, Encoder)
                else InspectedDecoder(module, setting, self.manifest.search)
            )
        return self._graphs[model]

    def call(self, model: str, signature: str, inputs: Mapping[str, Any]) -> Arrays:
        with self._lock:
            graphs = self.graphs(model)
            function = (graphs.signatures | graphs.inspections)[signature]
            traced = function.get_concrete_function()  # type: ignore[attr-defined]
        return _run(lambda **tensors: traced(tensors), inputs)

    def pretokenizer(self, model: str, language: str) -> Pretokenizer:
        with self._lock:
            return self.loaded.tokenizers.pretokenizer(language)

    def habits(self, model: str, language: str) -> Habits:
        with self._lock:
            return self.loaded.tokenizers.habits(language)


class ExportFiles(Backend):
    """The versions that an export's manifest names, wherever they run."""

    def __init__(self, path: Path, manifest: Manifest | None = None) -> None:
        self.manifest, self._path = manifest or read_manifest(path), path
        self._pretokenizers: dict[str, Pretokenizer] = {}
        self._habits: dict[str, Habits] = {}
        self._lock = threading.Lock()

    def _folder(self, model: str) -> Path:
        folder = self._path / model / str(self.manifest.version(model))
        if not folder.is_dir():
            raise TfnmtError(f"The export lacks {folder}, which its manifest lists.")
        return folder

    def pretokenizer(self, model: str, language: str) -> Pretokenizer:
        if self.manifest.text != "moses":
            return Unchanged()
        with self._lock:
            if language not in self._pretokenizers:
                folder = self._folder(model) / MOSES_ASSETS / language
                self._pretokenizers[language] = load_pretokenizer(self.manifest.text, folder)
        return self._pretokenizers[language]

    def habits(self, model: str, language: str) -> Habits:
        """From the model itself, so that a client of a server needs only the manifest."""
        if not self.manifest.has(model, "habits"):
            return Habits(language=language)
        if language not in self._habits:
            (stored,) = self.call(model, "habits", {"language": [language]})["habits"]
            self._habits[language] = Habits.model_validate_json(stored)
        return self._habits[language]


class ExportBackend(ExportFiles):
    """Loads each model at its first use, unless `earlier` has loaded the same version."""

    def __init__(
        self, path: Path, manifest: Manifest | None = None, earlier: Self | None = None
    ) -> None:
        super().__init__(path, manifest)
        self._models: dict[str, Any] = {
            model: loaded
            for model, loaded in (earlier._models.items() if earlier else ())
            if earlier and earlier.manifest.pins[model] == self.manifest.pins.get(model)
        }

    def call(self, model: str, signature: str, inputs: Mapping[str, Any]) -> Arrays:
        with self._lock:
            if model not in self._models:
                folder = self._folder(model)
                try:
                    self._models[model] = tf.saved_model.load(str(folder))
                except (OSError, ValueError, DecodeError, tf.errors.OpError) as error:
                    raise TfnmtError(f"Cannot load {folder}: {error}") from None
        return _run(self._models[model].signatures[signature], inputs)
