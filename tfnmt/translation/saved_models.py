"""An export's SavedModels, run in this process."""

from pathlib import Path
from typing import Any, Self

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the ops that saved graphs use)
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfnmt.errors import TfnmtError
from tfnmt.manifest import Manifest
from tfnmt.storage import reading
from tfnmt.translation.backends import Arrays, ExportFiles, Inputs
from tfnmt.translation.requests import warm_up_requests
from tfnmt.translation.run_backend import execute


def require_whole(folder: Path) -> None:
    """Names a SavedModel's damaged file, which TensorFlow's own errors seldom do."""
    graph, stem = folder / "saved_model.pb", folder / "variables" / "variables"
    with reading(graph):
        SavedModel.FromString(graph.read_bytes()).meta_graphs[0]
    with reading(stem.with_suffix(".index")):
        variables = tf.train.load_checkpoint(str(stem))
        names = variables.get_variable_to_shape_map()
    with reading(stem.with_suffix(".data-00000-of-00001")):
        for name in names:
            variables.get_tensor(name)


def _load(folder: Path) -> Any:
    try:
        return tf.saved_model.load(str(folder))
    except Exception as error:  # a damaged file can raise nearly anything
        require_whole(folder)
        raise TfnmtError(f"Cannot load {folder}: {error}") from None


class ExportBackend(ExportFiles):
    """Loads each model at its first use, unless `earlier` has loaded the same version."""

    def __init__(
        self, path: Path, manifest: Manifest | None = None, earlier: Self | None = None
    ) -> None:
        super().__init__(path, manifest)
        self._models: dict[str, Any] = {}
        if earlier:
            kept = earlier.manifest.pins.items() & self.manifest.pins.items()
            self._models = {
                name: earlier._models[name] for name, _ in kept if name in earlier._models
            }

    def warm_up(self) -> None:
        for model in self.manifest.models:  # first, since loading takes long
            self._folder(model)
        for model in self.manifest.models:
            for signature, inputs in warm_up_requests(self.manifest, model).items():
                if not signature.startswith("score") and "codes" not in signature:
                    self.call(model, signature, inputs)

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        with self._lock:
            if model not in self._models:
                self._models[model] = _load(self._folder(model))
        function = self._models[model].signatures[signature]
        return execute(lambda tensors: function(**tensors), inputs)
