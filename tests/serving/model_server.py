"""A stand-in for `tensorflow_model_server`, on loopback: its flags, configs and two protocols.

It runs the SavedModels in sessions, warms them up, and merges requests as the server does, padding
each with its own first element. It knows nothing of tfnmt.
"""

import argparse
import json
import re
import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig


def _batching_parameters():
    """`tensorflow-serving-api` lacks this message. These are four of the server's fields."""
    file = descriptor_pb2.FileDescriptorProto(
        name="batching.proto", syntax="proto3", dependency=["google/protobuf/wrappers.proto"]
    )
    fields = file.message_type.add(name="BatchingParameters").field
    numbers = ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches"]
    for number, name in enumerate(numbers, 1):
        fields.add(name=name, number=number, type_name=".google.protobuf.Int64Value")
    fields.add(name="pad_variable_length_inputs", number=7, type="TYPE_BOOL")
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name["BatchingParameters"])


BatchingParameters = _batching_parameters()


class Refusal(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code, self.status = grpc.StatusCode[code], 404 if code == "NOT_FOUND" else 400


def _padded(arrays):
    shape = np.max([array.shape for array in arrays], 0)
    for array in arrays:
        whole = np.full((len(array), *shape[1:]), array.flat[0], array.dtype)
        whole[tuple(map(slice, array.shape))] = array
        yield whole


class Model:
    def __init__(self, folder, batching):
        self._session, self._batching = tf.compat.v1.Session(graph=tf.Graph()), batching
        with self._session.graph.as_default():
            graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        self.signatures, self._open, self._lock = graph.signature_def, {}, threading.Lock()
        self.merged = 0  # batches of several requests
        for path in folder.glob("assets.extra/tf_serving_warmup_requests"):
            for record in tf.compat.v1.io.tf_record_iterator(str(path)):
                request = PredictionLog.FromString(record).predict_log.request
                self.predict(request.model_spec.signature_name, _arrays(request))

    def _run(self, signature, requests):
        self.merged += len(requests) > 1
        feeds = {}
        for name, tensor in signature.inputs.items():
            parts = [inputs[name] for inputs in requests]
            pad = _padded if self._batching.pad_variable_length_inputs else list
            feeds[tensor.name] = np.concatenate(list(pad(parts)))
        outputs = self._session.run({k: t.name for k, t in signature.outputs.items()}, feeds)
        ends = np.cumsum([_rows(inputs) for inputs in requests])[:-1]
        split = {name: np.split(value, ends) for name, value in outputs.items()}
        return [{name: parts[i] for name, parts in split.items()} for i in range(len(requests))]

    def predict(self, name, inputs):
        """The first request of a batch waits for others, and then runs them all."""
        signature, most = self.signatures.get(name), self._batching.max_batch_size.value
        kinds = {key: tf.as_dtype(value.dtype) for key, value in inputs.items()}
        if not signature or kinds != {key: t.dtype for key, t in signature.inputs.items()}:
            raise Refusal("INVALID_ARGUMENT", f"The inputs do not fit the signature {name}")
        if _rows(inputs) > most:
            raise Refusal("INVALID_ARGUMENT", "Task size is larger than maximum batch size")
        with self._lock:
            batch = self._open.get(name)
            if not batch or sum(map(_rows, [*batch[0], inputs])) > most:
                batch = self._open[name] = ([], Future())
            requests, results = batch
            place = len(requests)
            requests.append(inputs)
        if place == 0:
            time.sleep(self._batching.batch_timeout_micros.value / 1e6)
            with self._lock:
                if self._open.get(name) is batch:
                    del self._open[name]
            try:
                results.set_result(self._run(signature, requests))
            except (tf.errors.OpError, ValueError) as error:
                results.set_exception(Refusal("INVALID_ARGUMENT", str(error)))
        return results.result()[place]


def _rows(inputs):
    return len(next(iter(inputs.values())))


def _arrays(request):
    return {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}


class _Grpc(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, server):
        self._server = server

    def Predict(self, request, context):
        spec = request.model_spec
        try:
            outputs = self._server.predict(
                spec.name, spec.version.value, spec.signature_name, _arrays(request)
            )
        except Refusal as refusal:
            context.abort(refusal.code, str(refusal))
        return PredictResponse(outputs={k: tf.make_tensor_proto(v) for k, v in outputs.items()})

    def GetModelStatus(self, request, context):
        spec = request.model_spec
        try:
            self._server.model(spec.name, spec.version.value)
        except Refusal as refusal:
            context.abort(refusal.code, str(refusal))
        status = {"version": spec.version.value, "state": "AVAILABLE"}
        return GetModelStatusResponse(model_version_status=[status])


class _Rest(BaseHTTPRequestHandler):
    def _answer(self):
        server = self.server.owner
        name, version, predict = re.fullmatch(
            r"/v1/models/([^/]+)/versions/(\d+)(:predict)?", self.path
        ).groups()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        model = server.model(name, int(version))
        if not predict:
            return {"model_version_status": [{"version": version, "state": "AVAILABLE"}]}
        request = json.loads(body)
        kinds = model.signatures[request["signature_name"]].inputs
        inputs = {
            key: np.array(value, tf.as_dtype(kinds[key].dtype).as_numpy_dtype)
            for key, value in request["inputs"].items()
        }
        return {"outputs": server.predict(name, int(version), request["signature_name"], inputs)}

    def do_GET(self):
        try:
            status, reply = 200, self._answer()
        except Refusal as refusal:
            status, reply = refusal.status, {"error": str(refusal)}
        body = json.dumps(
            reply, default=lambda x: x.decode() if isinstance(x, bytes) else x.tolist()
        )
        self.send_response(status)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class ModelServer:
    """`on_request` sees each prediction's model, signature and inputs, and may hold it up."""

    def __init__(self, arguments):
        parser = argparse.ArgumentParser()
        for flag in ("port", "rest_api_port", "model_config_file_poll_wait_seconds"):
            parser.add_argument(f"--{flag}", type=int, required=True)
        for flag in ("num_load_threads", "max_num_load_retries", "load_retry_interval_micros"):
            parser.add_argument(f"--{flag}", type=int, required=True)
        for flag in ("model_config_file", "batching_parameters_file"):
            parser.add_argument(f"--{flag}", type=Path, required=True)
        parser.add_argument("--enable_batching", action="store_true", required=True)
        self._flags = parser.parse_args(arguments)
        parameters = self._flags.batching_parameters_file.read_text()
        self.batching = text_format.Parse(parameters, BatchingParameters())
        self.models, self.on_request = {}, lambda *_: None

    def _load(self):
        config = text_format.Parse(self._flags.model_config_file.read_text(), ModelServerConfig())
        wanted = {
            (one.name, version): Path(one.base_path) / str(version)
            for one in config.model_config_list.config
            for version in one.model_version_policy.specific.versions
        }
        # One at a time, as on a real server: for a while, only some have the new version.
        for key, folder in wanted.items():
            if key not in self.models:
                with suppress(Exception):  # it is tried again, as the flags ask
                    self.models[key] = Model(folder, self.batching)
        self.models = {key: self.models[key] for key in wanted if key in self.models}

    def _poll(self, stopped):
        while not stopped.wait(self._flags.model_config_file_poll_wait_seconds):
            self._load()

    def model(self, name, version):
        if model := self.models.get((name, version)):
            return model
        raise Refusal("NOT_FOUND", f"Servable not found for request: Specific({name}, {version})")

    def predict(self, name, version, signature, inputs):
        self.on_request(name, signature, inputs)
        return self.model(name, version).predict(signature, inputs)

    def start(self):
        self._load()
        self._stopped = threading.Event()
        options = [("grpc.max_receive_message_length", -1)]
        self._grpc = grpc.server(ThreadPoolExecutor(16), options=options)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(_Grpc(self), self._grpc)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(_Grpc(self), self._grpc)
        self._grpc.add_insecure_port(f"127.0.0.1:{self._flags.port}")
        self._grpc.start()
        self._rest = ThreadingHTTPServer(("127.0.0.1", self._flags.rest_api_port), _Rest)
        self._rest.owner = self
        threading.Thread(target=self._rest.serve_forever, daemon=True).start()
        self._poller = threading.Thread(target=self._poll, args=[self._stopped], daemon=True)
        self._poller.start()

    def stop(self):
        self._stopped.set()
        self._grpc.stop(None).wait()
        self._rest.shutdown()
        self._rest.server_close()
        self._poller.join()


if __name__ == "__main__":
    ModelServer(None).start()
    signal.pause()
