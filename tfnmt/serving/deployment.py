"""The models that are in service, and the change to a new export's."""

import gc
import logging
import threading
from pathlib import Path

from tfnmt.errors import TfnmtError
from tfnmt.manifest import Manifest, read_manifest
from tfnmt.serving.remote import RemoteBackend, Servers
from tfnmt.translation.backends import ExportFiles
from tfnmt.translation.loading import export_backend
from tfnmt.translation.requests import warm_up_requests

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


class Deployment:
    """`backend` changes only to one whose models all answer. A request keeps the one it began with.

    Without `servers`, the models run in this process.
    """

    def __init__(self, export: Path, servers: Servers | None) -> None:
        self._export, self._servers = export, servers
        self._broken: Manifest | None = None  # that failed to load here, and so would again
        self._complaint = ""
        self.stopped = threading.Event()
        manifest = read_manifest(export)
        # A server may start after its gateway.
        self.backend: ExportFiles = (
            RemoteBackend(export, servers, manifest) if servers else self._load(manifest, None)
        )
        self.ready = not servers

    def _load(self, manifest: Manifest, earlier: ExportFiles | None) -> ExportFiles:
        if self._servers:
            self._servers.require(manifest)
            return RemoteBackend(self._export, self._servers, manifest)
        self._broken = manifest
        backend = export_backend(self._export, manifest, earlier)
        for model in manifest.models:
            for signature, inputs in warm_up_requests(manifest, model).items():
                if not signature.startswith("score") and "codes" not in signature:
                    backend.call(model, signature, inputs)
        self._broken = None
        return backend

    def refresh(self) -> None:
        complaint = ""
        try:
            manifest = read_manifest(self._export)
            if manifest not in (self.backend.manifest, self._broken):
                self.backend = self._load(manifest, self.backend)
                log.info("Now serving version %d.", manifest.number)
                gc.collect()  # graphs are full of cycles
        except (TfnmtError, OSError) as error:
            complaint = f"Staying with version {self.backend.manifest.number}: {error}"
        if self._servers:
            try:
                self._servers.require(self.backend.manifest)
                self.ready = True
            except TfnmtError as error:
                self.ready, complaint = False, f"Not ready: {error}"
        if complaint and complaint != self._complaint:
            log.warning("%s", complaint)
        self._complaint = complaint

    def follow(self) -> None:
        """Until `stopped`."""
        self.refresh()
        while not self.stopped.wait(_POLL_SECONDS):
            self.refresh()
