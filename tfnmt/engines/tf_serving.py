"""`tfnmt.connect`: a translator whose models run on TF Serving."""

import time
from os import PathLike
from pathlib import Path

from tfnmt.engines.manifest import MAX_SERVER_BATCH, Manifest
from tfnmt.engines.transports import Transport, transport
from tfnmt.errors import TfnmtError, Unavailable
from tfnmt.translation.backends import Arrays, ExportFiles, Inputs
from tfnmt.translation.translator import Translator

TIMEOUT, RETRIES = 30.0, 2
_FIRST_PAUSE, _STATUS_TIMEOUT = 0.1, 2.0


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


class RemoteBackend(ExportFiles):
    """Every request names its version, so a new export on the server cannot mix with this one."""

    max_rows = MAX_SERVER_BATCH

    def __init__(self, path: Path, servers: Servers, manifest: Manifest | None = None) -> None:
        super().__init__(path, manifest)
        if self.manifest.engine != "savedmodel":
            raise TfnmtError(f"{path} is an export for CTranslate2, which TF Serving cannot run.")
        self._servers, self.sends_codes = servers, bool(self.manifest.dvq_tables)

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        return self._servers.predict(model, self.manifest.version(model), signature, inputs)


def connect(
    export: str | PathLike[str],
    address: str,
    *,
    decoders_at: str | None = None,
    timeout: float = TIMEOUT,
    retries: int = RETRIES,
) -> Translator:
    """Translate with the models of `export` as TF Serving serves them at `address`.

    An address is `HOST:PORT` for gRPC or `http://HOST:PORT` for REST. `decoders_at` is another
    server, for the decoders. Of `export`, only the manifest and any Moses files are read.

    A call to a model is retried up to `retries` times within `timeout` seconds, and then raises
    `Unavailable`. The translator keeps to the versions that the manifest names now.
    """
    return Translator(RemoteBackend(Path(export), Servers(address, decoders_at, timeout, retries)))
