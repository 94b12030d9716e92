"""The ways to TF Serving. Each method makes one attempt, within `timeout` seconds."""

import json
from typing import Any, Protocol

import numpy as np
import urllib3

from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.extras import require
from tfnmt.runtime import start_tensorflow
from tfnmt.translation.backends import Arrays, Inputs

# What may pass by itself. A version that is still loading is "not found".
_PASSING_STATUSES = {404, 429, 502, 503, 504}
_FLOAT_OUTPUTS = {"states", "embedding", "score", "alignment"}


class Transport(Protocol):
    def predict(
        self, model: str, version: int, signature: str, inputs: Inputs, timeout: float
    ) -> Arrays: ...

    def is_available(self, model: str, version: int, timeout: float) -> bool: ...


def _from_json(name: str, values: list[Any]) -> np.ndarray:
    """JSON has no types of tensor, so this gives what gRPC would."""
    array = np.array(values, object)
    if array.size and isinstance(array.flat[0], str):
        return np.frompyfunc(str.encode, 1, 1)(array)
    return array.astype(np.float32 if name in _FLOAT_OUTPUTS else np.int32)


def _to_json(value: np.ndarray | bytes) -> Any:
    return value.decode() if isinstance(value, bytes) else value.tolist()


class Rest:
    def __init__(self, url: str) -> None:
        self._url, self._pool = url, urllib3.PoolManager(maxsize=16, retries=False)

    def _call(self, model: str, version: int, body: bytes | None, timeout: float) -> Any:
        url = f"{self._url}/v1/models/{model}/versions/{version}{':predict' if body else ''}"
        try:
            reply = self._pool.request(
                "POST" if body else "GET",
                url,
                body=body,
                headers={"Content-Type": "application/json"},
                timeout=urllib3.Timeout(total=timeout),
            )
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"TF Serving at {self._url}: {error}") from None
        if reply.status != 200:
            kind = Unavailable if reply.status in _PASSING_STATUSES else TfnmtError
            raise kind(f"TF Serving at {self._url}: {reply.status} {reply.data[:300]!r}")
        try:
            return json.loads(reply.data)
        except ValueError:
            raise TfnmtError(f"{self._url} does not answer as TF Serving's REST API.") from None

    def predict(
        self, model: str, version: int, signature: str, inputs: Inputs, timeout: float
    ) -> Arrays:
        request = {"signature_name": signature, "inputs": inputs}
        body = json.dumps(request, default=_to_json, ensure_ascii=False).encode()
        outputs = self._call(model, version, body, timeout)["outputs"]
        return {name: _from_json(name, values) for name, values in outputs.items()}

    def is_available(self, model: str, version: int, timeout: float) -> bool:
        statuses = self._call(model, version, None, timeout)["model_version_status"]
        return any(one["state"] == "AVAILABLE" for one in statuses)


def transport(address: str) -> Transport:
    try:
        url = urllib3.util.parse_url(address if "://" in address else f"grpc://{address}")
    except ValueError:
        url = urllib3.util.Url()
    if url.host and url.scheme in ("http", "https"):
        return Rest(address.rstrip("/"))
    if url.host and url.port and url.scheme == "grpc":
        require("grpc", "Calling TF Serving over gRPC")
        start_tensorflow()
        from tfnmt.engines.grpc_transport import Grpc

        return Grpc(f"{url.host}:{url.port}")
    raise TfnmtError(
        f"{address!r} is not a server's address. Expected HOST:PORT for gRPC, as in "
        "localhost:8500, or a URL for REST, as in http://localhost:8501."
    )
