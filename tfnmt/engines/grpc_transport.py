"""TF Serving's gRPC protocol, which needs the `grpc` extra."""

from collections.abc import Callable
from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfnmt.engines.signatures import Arrays, Inputs
from tfnmt.errors import TfnmtError, Unavailable

_GRPC_OPTIONS = {
    "grpc.max_receive_message_length": -1,  # a batch of states is well over the default of 4 MiB
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,  # the default is two minutes
    "grpc.enable_http_proxy": 0,
}
# What may pass by itself. A version that is still loading is "not found".
_PASSING_CODES = {
    "UNAVAILABLE",
    "DEADLINE_EXCEEDED",
    "RESOURCE_EXHAUSTED",
    "NOT_FOUND",
    "CANCELLED",
}


def predict_request(model: str, signature: str, inputs: Inputs) -> PredictRequest:
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    return PredictRequest(model_spec={"name": model, "signature_name": signature}, inputs=tensors)


class Grpc:
    def __init__(self, address: str) -> None:
        self._address = address
        channel = grpc.insecure_channel(address, list(_GRPC_OPTIONS.items()))
        self._predictions, self._models = PredictionServiceStub(channel), ModelServiceStub(channel)

    def _call(self, method: Callable[..., Any], request: Any, version: int, timeout: float) -> Any:
        request.model_spec.version.value = version
        try:
            return method(request, timeout=timeout)
        except grpc.RpcError as error:
            kind = Unavailable if error.code().name in _PASSING_CODES else TfnmtError
            raise kind(f"TF Serving at {self._address}: {error.details()}") from None

    def predict(
        self, model: str, version: int, signature: str, inputs: Inputs, timeout: float
    ) -> Arrays:
        request = predict_request(model, signature, inputs)
        reply = self._call(self._predictions.Predict, request, version, timeout)
        return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}

    def is_available(self, model: str, version: int, timeout: float) -> bool:
        request = GetModelStatusRequest(model_spec={"name": model})
        reply = self._call(self._models.GetModelStatus, request, version, timeout)
        return any(one.state == ModelVersionStatus.AVAILABLE for one in reply.model_version_status)
