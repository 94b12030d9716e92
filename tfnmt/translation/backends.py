"""What a translator needs of the place where its models run."""

import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tfnmt.engines.manifest import MOSES_ASSETS, Manifest, read_manifest
from tfnmt.errors import TfnmtError
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.pretokenizers import Pretokenizer, Unchanged, load_pretokenizer

Arrays = dict[str, np.ndarray]
Inputs = Mapping[str, Any]


class Backend(Protocol):
    """Several threads may call it at once."""

    manifest: Manifest
    max_rows: int = sys.maxsize  # in one call
    sends_codes: bool = False  # from encoder to decoder, in place of states

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays: ...

    def pretokenizer(self, model: str, language: str) -> Pretokenizer: ...

    def habits(self, model: str, language: str) -> Habits: ...

    def module(self, model: str) -> Any:
        """As a Keras model."""
        raise TfnmtError("Only a single run has Keras models and ids to give. Load the run.")

    def together(self, count: int) -> "Backend":
        """One whose decoders each read `count` sources at once."""
        raise TfnmtError("Only a single run can decode several sources at once. Load the run.")


class ExportFiles(Backend):
    """The versions that an export's manifest names, wherever they run."""

    def __init__(self, path: Path, manifest: Manifest | None = None) -> None:
        self.manifest, self._path = manifest or read_manifest(path), path
        self._pretokenizers: dict[Path, Pretokenizer] = {}
        self._habits: dict[str, Habits] = {}
        self._lock = threading.Lock()

    def _folder(self, model: str) -> Path:
        folder = self._path / model / str(self.manifest.version(model))
        if not folder.is_dir():
            raise TfnmtError(f"The export lacks {folder}, which its manifest lists.")
        return folder

    def warm_up(self) -> None:
        """Do what makes a first call slow, and fail if a model is missing or damaged."""

    def pretokenizer(self, model: str, language: str) -> Pretokenizer:
        if not self.manifest.has(model, "moses"):
            return Unchanged()
        key = Path(model, language)
        with self._lock:
            if key not in self._pretokenizers:
                folder = self._folder(model) / MOSES_ASSETS / language
                self._pretokenizers[key] = load_pretokenizer("moses", folder)
        return self._pretokenizers[key]

    def habits(self, model: str, language: str) -> Habits:
        """From the model itself, so that a client of a server needs only the manifest."""
        if not self.manifest.has(model, "habits"):
            return Habits(language=language)
        if language not in self._habits:
            (stored,) = self.call(model, "habits", {"language": [language]})["habits"]
            self._habits[language] = Habits.model_validate_json(stored)
        return self._habits[language]
