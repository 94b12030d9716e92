"""The engine of `hf://NAME` where CTranslate2 is installed."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from tfnmt.config import SearchConfig
from tfnmt.config.specs import Side
from tfnmt.engines.ctranslate.engine import CTranslateEngine
from tfnmt.engines.ctranslate.runs import int8_manifest, modules_of
from tfnmt.engines.engine import Engine, Query
from tfnmt.files import PARTIAL
from tfnmt.runs.folder import CACHE, Run


class PublishedEngine(CTranslateEngine):
    """Works in int8, and keeps what it assembles in the run, so that the next start is quick.

    For states, ids and Keras models it opens the run on TensorFlow, with `open_run`.
    """

    gives_states = True

    def __init__(self, run: Run, search: SearchConfig, open_run: Callable[[], Engine]) -> None:
        self._weights, self._run = cache(lambda: run.weights("best")[1]), cache(open_run)
        self._kept = run.path / CACHE / f"ctranslate2-{version('ctranslate2')}"
        manifest = int8_manifest(run, run.checkpoints.digest("0", {}), search)
        super().__init__(manifest, modules_of(run, lambda name: self._weights()[name]))

    @contextmanager
    def _assembled(self, names: tuple[str, ...]) -> Iterator[Path]:
        folder = self._kept / "+".join(names)
        if not folder.exists():
            self._kept.mkdir(parents=True, exist_ok=True)
            with FileLock(self._kept / ".lock"):
                if not folder.exists():
                    partial = Path(f"{folder}{PARTIAL}")
                    shutil.rmtree(partial, ignore_errors=True)
                    partial.mkdir()
                    self._assemble(names, partial)
                    self._weights.cache_clear()  # which quantising has changed
                    partial.rename(folder)
        yield folder

    def encode(self, queries: Sequence[Query], source: str, target: str) -> list[np.ndarray]:
        return self._run().encode(queries, source, target)

    def decode(self, rows: Sequence[Sequence[np.ndarray]], target: str, beam: int) -> list[str]:
        return self._run().decode(rows, target, beam)

    def tokenize(
        self, queries: Sequence[Query], side: Side, source: str, target: str
    ) -> list[tuple[list[int], list[str]]]:
        return self._run().tokenize(queries, side, source, target)

    def keras_model(self, side: Side, language: str) -> Any:
        return self._run().keras_model(side, language)
