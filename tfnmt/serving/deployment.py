"""The models that are in service, and the change to a new export's."""

import gc
import logging
import time
import weakref
from pathlib import Path
from typing import NamedTuple

from tfnmt.engines.manifest import Manifest, read_manifest
from tfnmt.engines.tf_serving import RemoteBackend, Servers
from tfnmt.errors import TfnmtError
from tfnmt.runtime import return_freed_memory
from tfnmt.translation.backends import ExportFiles
from tfnmt.translation.loading import export_backend

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
_LONGEST_PAUSE = 30.0  # between attempts to load one version in this process


class Failure(NamedTuple):
    manifest: Manifest | None  # None if that could not be read
    reason: str
    pause: float
    retry_at: float


class Deployment:
    """`backend` changes only to one whose models all answer. A request keeps the one it began with.

    Without `servers`, the models run in this process.
    """

    def __init__(self, export: Path, servers: Servers | None) -> None:
        self._export, self._servers = export, servers
        self._complaint = ""
        self._retired: list[weakref.ref[ExportFiles]] = []
        self.failure: Failure | None = None  # of the version that should be in service
        self.failures = 0
        manifest = read_manifest(export)
        # A server may start after its gateway.
        self.backend: ExportFiles = (
            RemoteBackend(export, servers, manifest) if servers else self._load(manifest, None)
        )
        self.ready = not servers
        return_freed_memory()

    def _load(self, manifest: Manifest, earlier: ExportFiles | None) -> ExportFiles:
        if self._servers:
            self._servers.require(manifest)
            backend: ExportFiles = RemoteBackend(self._export, self._servers, manifest)
        else:
            backend = export_backend(self._export, manifest, earlier)
            backend.warm_up()
        for model in manifest.models:
            for language in manifest.languages_of(model):
                backend.pretokenizer(model, language)
        return backend

    def _change_over(self) -> None:
        manifest, last = None, self.failure
        try:
            manifest = read_manifest(self._export)
            if manifest != self.backend.manifest:
                if last and last.manifest == manifest and time.monotonic() < last.retry_at:
                    return
                new = self._load(manifest, self.backend)
                self._retired.append(weakref.ref(self.backend))
                self.failure = None  # first, or the new version would for a moment seem behind
                self.backend = new
                log.info("Now serving version %d.", manifest.number)
            self.failure = None
        except Exception as error:  # a damaged file can raise nearly anything
            again = last and last.manifest == manifest and not self._servers
            pause = min(1.5 * last.pause, _LONGEST_PAUSE) if last and again else POLL_SECONDS / 2
            reason = str(error) if isinstance(error, TfnmtError) else repr(error)
            self.failure = Failure(manifest, reason, pause, time.monotonic() + pause)
            self.failures += 1
        if self.failure and not self._servers:
            self._free_memory()  # of the models that did load

    def _free_memory(self) -> None:
        gc.collect()  # graphs are full of cycles
        self._retired = [one for one in self._retired if one()]  # a request may still use one
        return_freed_memory()

    def refresh(self) -> None:
        if self._retired:
            self._free_memory()
        self._change_over()
        number = self.backend.manifest.number
        complaint = f"Staying with version {number}: {self.failure.reason}" if self.failure else ""
        if self._servers:
            try:
                self._servers.require(self.backend.manifest)
                self.ready = True
            except Exception as error:  # such as an answer that is not TF Serving's
                self.ready, complaint = False, f"Not ready: {error}"
        if complaint and complaint != self._complaint:
            log.warning("%s", complaint)
        self._complaint = complaint
