"""An export's SavedModels, run by TF Serving."""

import json
import time
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import urllib3

from tfnmt.engines.engine import Engine
from tfnmt.engines.exports import ExportEngine
from tfnmt.engines.manifest import MAX_SERVER_BATCH, Manifest
from tfnmt.engines.signatures import Arrays, Inputs
from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.runtime import require, start_tensorflow

TIMEOUT, RETRIES = 30.0, 2
_FIRST_PAUSE, _STATUS_TIMEOUT = 0.1, 2.0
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


class Servers:
    """One server for all models, or one for the encoders and one for the decoders."""

    def __init__(
        self, address: str, decoders_at: str | None, timeout: float, retries: int = RETRIES
    ) -> None:
        if not timeout > 0 or retries < 0:
            raise TfnmtError(f"Expected timeout > 0 and retries ≥ 0, got {timeout} and {retries}.")
        self._encoders, self._timeout, self._retries = transport(address), timeout, retries
        self._decoders = transport(decoders_at) if decoders_at else self._encoders

    def _of(self, model: str) -> Transport:
        return self._decoders if model.startswith("decoder") else self._encoders

    def predict(self, model: str, version: int, signature: str, inputs: Inputs) -> Arrays:
        """All attempts share one deadline."""
        deadline, left, attempt = time.monotonic() + self._timeout, self._timeout, 0
        while True:
            try:
                return self._of(model).predict(model, version, signature, inputs, left)
            except Unavailable:
                pause = _FIRST_PAUSE * 2**attempt
                left, attempt = deadline - time.monotonic() - pause, attempt + 1
                if attempt > self._retries or left <= 0:
                    raise
                time.sleep(pause)

    def require(self, manifest: Manifest) -> None:
        for model, version in manifest.pins.items():
            if not self._of(model).is_available(model, version, _STATUS_TIMEOUT):
                raise Unavailable(f"TF Serving has not loaded version {version} of {model}.")


class ServerEngine(ExportEngine):
    """Every request names its version, so a new export on the server cannot mix with this one."""

    max_rows = MAX_SERVER_BATCH
    lengths = Engine.lengths  # counting would send each sentence twice

    def __init__(self, path: Path, servers: Servers, manifest: Manifest | None = None) -> None:
        super().__init__(path, manifest)
        if self.manifest.engine != "savedmodel":
            raise TfnmtError(f"{path} is an export for CTranslate2, which TF Serving cannot run.")
        self._servers, self.sends_codes = servers, bool(self.manifest.dvq_tables)

    def warm_up(self) -> None:
        self._servers.require(self.manifest)
        super().warm_up()

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        return self._servers.predict(model, self.manifest.version(model), signature, inputs)
