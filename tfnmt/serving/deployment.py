"""The models that are in service, and the change to a new export's."""

import gc
import logging
import time
import weakref
from pathlib import Path
from typing import NamedTuple

from tfnmt.engines.engine import Engine
from tfnmt.engines.manifest import Manifest, read_manifest
from tfnmt.engines.opening import open_engine, open_export
from tfnmt.engines.tf_serving import ServerEngine, Servers
from tfnmt.errors import TfnmtError
from tfnmt.importers.published import is_published
from tfnmt.runs.folder import is_run
from tfnmt.runtime import return_freed_memory

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
_LONGEST_PAUSE = 30.0  # between attempts to load one version in this process


class Failure(NamedTuple):
    manifest: Manifest | None  # None if that could not be read
    reason: str
    pause: float
    retry_at: float


class Deployment:
    """`engine` changes only to one whose models all answer. A request keeps the one it began with.

    Without `servers`, the models run in this process. Only an export is followed as it changes.
    """

    def __init__(self, export: Path, servers: Servers | None) -> None:
        self._export, self._servers = export, servers
        self._complaint = ""
        self._retired: list[weakref.ref[Engine]] = []
        self.failure: Failure | None = None  # of the version that should be in service
        self.failures = 0
        self.engine: Engine
        self._is_fixed = not servers and (is_published(export) or is_run(export))
        if self._is_fixed:
            self.engine = open_engine(export)
            self.engine.warm_up()
        elif servers:  # which may start after its gateway
            self.engine = ServerEngine(export, servers, read_manifest(export))
        else:
            self.engine = self._load(read_manifest(export), None)
        self.ready = not servers
        return_freed_memory()

    def _load(self, manifest: Manifest, earlier: Engine | None) -> Engine:
        engine = (
            ServerEngine(self._export, self._servers, manifest)
            if self._servers
            else open_export(self._export, manifest, earlier)
        )
        engine.warm_up()
        return engine

    def _change_over(self) -> None:
        manifest, last = None, self.failure
        try:
            manifest = read_manifest(self._export)
            if manifest != self.engine.manifest:
                if last and last.manifest == manifest and time.monotonic() < last.retry_at:
                    return
                new = self._load(manifest, self.engine)
                self._retired.append(weakref.ref(self.engine))
                self.failure = None  # first, or the new version would for a moment seem behind
                self.engine = new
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
        if self._is_fixed:
            return
        if self._retired:
            self._free_memory()
        self._change_over()
        number = self.engine.manifest.number
        complaint = f"Staying with version {number}: {self.failure.reason}" if self.failure else ""
        if self._servers:
            try:
                self._servers.require(self.engine.manifest)
                self.ready = True
            except Exception as error:  # such as an answer that is not TF Serving's
                self.ready, complaint = False, f"Not ready: {error}"
        if complaint and complaint != self._complaint:
            log.warning("%s", complaint)
        self._complaint = complaint
