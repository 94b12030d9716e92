"""Starting TensorFlow, and the settings that hold for the whole process."""

import contextlib
import ctypes
import importlib
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 2
_WORKER = "side by side"


def start_tensorflow(*, to_train: bool = False) -> None:
    """Import it. Its first notices ignore `TF_CPP_MIN_LOG_LEVEL`, so that is applied here."""
    if "tensorflow" not in sys.modules:
        # oneDNN prepares a kernel for each shape. That pays in training, and not in a search.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1" if to_train else "0")
    if "tensorflow" in sys.modules or os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0") == "0":
        return
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def one_thread_for_each_op() -> None:
    """On two cores, two chains of ops side by side beat each op split in two."""
    if (os.cpu_count() or 1) <= 2 and "TF_NUM_INTRAOP_THREADS" not in os.environ:
        settings = importlib.import_module("tensorflow").config.threading
        with contextlib.suppress(RuntimeError):  # too late once TensorFlow has run an op
            if not settings.get_intra_op_parallelism_threads():
                settings.set_intra_op_parallelism_threads(1)


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, which it would give back and fault in at each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for option, value in ((trim_threshold, 2**28), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, value)


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on threads: one chain of small ops alone leaves much of the machine idle."""
    threads, interrupted = ThreadPoolExecutor(THREADS, _WORKER), False
    try:
        return list(threads.map(work, items))
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        threads.shutdown(wait=not interrupted, cancel_futures=True)


def is_still_working() -> bool:
    """After Ctrl-C, a graph that is running cannot be stopped."""
    return any(thread.name.startswith(_WORKER) for thread in threading.enumerate())


def start_for_search() -> None:
    start_tensorflow()
    one_thread_for_each_op()
    keep_freed_memory()
