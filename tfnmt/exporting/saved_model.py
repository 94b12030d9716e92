"""One module as a SavedModel that TF Serving's loader accepts."""

from pathlib import Path

import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue

from tfnmt.engines.ctranslate.runs import RunModule
from tfnmt.engines.ctranslate.stored import Description, write_description
from tfnmt.engines.manifest import SPEC_ASSETS, Manifest
from tfnmt.engines.run import RunEngine
from tfnmt.engines.signatures import Inputs, warm_up_requests
from tfnmt.errors import TfnmtError
from tfnmt.models.system import named_weights
from tfnmt.runs.loaded import LoadedRun

WARM_UP = "assets.extra/tf_serving_warmup_requests"


def _field(number: int, content: bytes) -> bytes:
    """A protobuf's field that holds text or a message. A `BytesValue` is that, as field 1."""
    return bytes([number << 3 | 2]) + BytesValue(value=content).SerializeToString()[1:]


def prediction_log(model: str, signature: str, inputs: Inputs) -> bytes:
    """TF Serving's `PredictionLog` of a request. Written out, so that exporting needs no client."""
    request = _field(1, _field(1, model.encode()) + _field(3, signature.encode()))  # model_spec
    for name, value in inputs.items():
        tensor = tf.make_tensor_proto(value).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs
    return _field(6, _field(1, request))  # predict_log.request


def _write_warm_up(manifest: Manifest, model: str, path: Path) -> None:
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as records:
        for signature, inputs in warm_up_requests(manifest, model).items():
            records.write(prediction_log(model, signature, inputs))


def _describe(loaded: LoadedRun, model: str, folder: Path) -> None:
    layer, tokenizers = loaded.system.module(model), loaded.tokenizers
    module = RunModule(loaded.run, model, tokenizers, loaded.system.arrays)
    names = {id(variable): path for path, variable in named_weights(layer).items()}
    description = Description.of(module)
    description.variables = [names.get(id(variable), "") for variable in layer.variables]
    write_description(folder, description, tokenizers.folder / module.spec.tokenizer)


def save_module(engine: RunEngine, model: str, folder: Path) -> None:
    graphs = engine.graphs(model)
    root = tf.Module()
    # The bare variables: with a Keras object attached, Python loads the model and C++ does not.
    root.weights = [variable.value for variable in graphs.module.variables]
    if graphs.bottleneck:
        root.tables = graphs.bottleneck.tables.value
    root.pieces = graphs.tokenizer.resources
    try:
        tf.saved_model.save(root, str(folder), graphs.signatures)
        _write_warm_up(engine.manifest, model, folder / WARM_UP)
        _describe(engine.loaded, model, folder / SPEC_ASSETS)
    except tf.errors.OpError as error:
        raise TfnmtError(f"Could not write {folder}: {error.message}") from None
