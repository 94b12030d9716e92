"""An export's SavedModels, run in this process."""

from pathlib import Path
from typing import Self

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the ops that saved graphs use)
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.eager import context
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from tfnmt.engines.exports import ExportEngine
from tfnmt.engines.manifest import Manifest, folder_of
from tfnmt.engines.signatures import Arrays, Inputs, first_requests
from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.runtime import Once, gpus, naming_the_cause_of_exhaustion

_IN_THE_CALLERS_THREAD = -1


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


class _Model:
    """In a session of its own, as on TF Serving. `tf.saved_model.load` never frees its graphs."""

    def __init__(self, folder: Path) -> None:
        config = context.context().config
        if not gpus():  # batches run side by side already, and handing small ops over costs time
            config.inter_op_parallelism_threads = _IN_THE_CALLERS_THREAD
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                loaded = SavedModelLoader(str(folder)).load(self._session, ["serve"])
        except Exception as error:  # a damaged file can raise nearly anything
            require_whole(folder)
            raise TfnmtError(f"Cannot load {folder}: {error}") from None
        self._tensors = {
            name: [
                {key: one.name for key, one in side.items()} for side in (own.inputs, own.outputs)
            ]
            for name, own in loaded.signature_def.items()
        }

    def call(self, signature: str, inputs: Inputs) -> Arrays:
        feeds, fetches = self._tensors[signature]
        with naming_the_cause_of_exhaustion():
            return self._session.run(fetches, {feeds[key]: value for key, value in inputs.items()})


class SavedModelEngine(ExportEngine):
    """Loads each model at its first use, unless `earlier` has loaded the same version."""

    def __init__(
        self, path: Path, manifest: Manifest | None = None, earlier: Self | None = None
    ) -> None:
        super().__init__(path, manifest)
        self._models = Once[str, _Model](
            lambda model: _Model(folder_of(path, self.manifest, model))
        )
        if earlier:
            kept, loaded = (
                earlier.manifest.pins.items() & self.manifest.pins.items(),
                earlier._models.made,
            )
            self._models.made = {name: loaded[name] for name, _ in kept if name in loaded}

    def warm_up(self) -> None:
        for model in self.manifest.models:  # first, since loading takes long
            folder_of(self.path, self.manifest, model)
        for model in self.manifest.models:
            for signature, inputs in first_requests(self.manifest, model).items():
                self.call(model, signature, inputs)
        super().warm_up()

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        return self._models(model).call(signature, inputs)
