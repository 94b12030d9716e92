"""Where CTranslate2 runs."""

import ctypes
import logging
import sys
from functools import cache
from pathlib import Path
from typing import Literal

import ctranslate2

from tfnmt.runtime import keep_freed_memory, name_the_cpu

log = logging.getLogger(__name__)

_CUBLAS = "libcublas.so.12"
_FROM_PIP = "nvidia/cublas/lib"


def _load_cublas() -> None:
    """CTranslate2 would miss it only in its first translation, and does not look among packages."""
    installed = (Path(folder, _FROM_PIP, _CUBLAS) for folder in sys.path)
    ctypes.CDLL(str(next(filter(Path.exists, installed), _CUBLAS)))


@cache
def choose_device() -> Literal["cpu", "cuda"]:
    """Once for the process. The log names it."""
    if ctranslate2.get_cuda_device_count():
        try:
            _load_cublas()
        except OSError as error:
            log.warning("To use the GPU, install tfnmt's `gpu` extra. It needs cuBLAS: %s", error)
        else:
            log.info("Device: the first GPU.")
            return "cuda"
    keep_freed_memory()
    name_the_cpu()
    return "cpu"
