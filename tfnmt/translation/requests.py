"""Requests to an export's models: as TF Serving takes them, and those that warm them up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tfnmt.manifest import Manifest

Inputs = Mapping[str, Any]

_PIECES = 4


def predict_request(model: str, signature: str, inputs: Inputs) -> PredictRequest:
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    return PredictRequest(model_spec={"name": model, "signature_name": signature}, inputs=tensors)


def warm_up_requests(manifest: Manifest, model: str) -> dict[str, Inputs]:
    """A row for each signature. A graph is optimised at its first call, which takes seconds."""
    language, tables = manifest.languages_of(model)[:1], manifest.dvq_tables
    shared, text = manifest.sharing == "shared", {"text": ["a b c"]}
    if model in manifest.encoders.values():
        inputs = text | dict.fromkeys(["source", "target"] * shared, language)
        return dict.fromkeys(["serving_default", "pieces", *["codes"] * bool(tables)], inputs)
    common: dict[str, Any] = {"lengths": np.array([_PIECES], np.int32), "space": [manifest.space]}
    common |= dict.fromkeys(["target"] * shared, language)
    states = common | {"states": np.ones((1, _PIECES, manifest.width), np.float32)}
    beam = {"beam": np.array([manifest.search.beam], np.int32)}
    requests: dict[str, Inputs] = {
        "serving_default": states,
        "search": states | beam,
        "score": states | text,
    }
    if tables:
        codes = common | {"codes": np.zeros((1, _PIECES, tables), np.int32)}
        requests |= {"codes": codes, "search_codes": codes | beam, "score_codes": codes | text}
    return requests
