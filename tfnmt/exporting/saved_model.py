"""One module as a SavedModel that TF Serving's loader accepts."""

import shutil
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfnmt.errors import TfnmtError
from tfnmt.manifest import MOSES_ASSETS, Manifest
from tfnmt.text.habits import HABITS
from tfnmt.tokenizers.pieces import PIECE_LIST
from tfnmt.translation.backends import RunBackend
from tfnmt.translation.requests import predict_request, warm_up_requests

WARM_UP = "assets.extra/tf_serving_warmup_requests"


def _write_warm_up(manifest: Manifest, model: str, path: Path) -> None:
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as records:
        for signature, inputs in warm_up_requests(manifest, model).items():
            request = predict_request(model, signature, inputs)
            records.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def save_module(backend: RunBackend, model: str, folder: Path) -> None:
    graphs = backend.graphs(model)
    root = tf.Module()
    # The bare variables: with a Keras object attached, Python loads the model and C++ does not.
    root.weights = [variable.value for variable in graphs.module.weights]
    if graphs.bottleneck:
        root.tables = graphs.bottleneck.tables.value
    root.vocabulary = graphs.vocabulary
    try:
        tf.saved_model.save(root, str(folder), graphs.signatures)
        _write_warm_up(backend.manifest, model, folder / WARM_UP)
    except tf.errors.OpError as error:
        raise TfnmtError(f"Could not write {folder}: {error.message}") from None
    if backend.manifest.text == "moses":
        for language in backend.manifest.languages_of(model):
            shutil.copytree(
                backend.loaded.tokenizers.folder / language,
                folder / MOSES_ASSETS / language,
                ignore=shutil.ignore_patterns(PIECE_LIST, HABITS),
            )
