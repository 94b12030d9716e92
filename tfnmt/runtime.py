"""Starting TensorFlow, the settings that hold for the whole process, and optional libraries."""

import contextlib
import ctypes
import gc
import importlib
import logging
import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from tfnmt.errors import TfnmtError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_CHAINS = 8  # each spends some of its time in Python, which runs one thread at a time
_ROWS_WORTH_PROCESSES = 10_000  # each takes a second or two to start
_SECONDS_IDLE = 30  # after which such a process ends, also if its parent was killed
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_WORKER = "side by side"
_CPU_FEATURES = Path("/proc/cpuinfo")
_NVIDIA_DRIVER = Path("/proc/driver/nvidia/version")
_MODULES = {
    "ctranslate2": ["ctranslate2"],
    "grpc": ["grpc", "tensorflow_serving"],
    "parquet": ["pyarrow"],
    "pytorch": ["torch"],
    "report": ["jinja2", "matplotlib", "umap"],
    "serve": [
        "fastapi",
        "fastapi_offline",
        "python_multipart",
        "uvicorn",
        "prometheus_client",
    ],
}

_malloc_options: dict[int, int] = {}


class Once(Generic[Item, Result]):
    """Makes each thing once, however many threads ask. Making one holds up no other."""

    def __init__(self, make: Callable[[Item], Result]) -> None:
        self._make, self._locks = make, dict[Item, threading.Lock]()
        self.made: dict[Item, Result] = {}

    def __call__(self, key: Item) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self.made:
                self.made[key] = self._make(key)
            return self.made[key]


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # which knows of affinity and of a container's quota

    return cpu_count()


def cores() -> int:
    """How many tfnmt works on: `TFNMT_THREADS`, or else all that the process may use."""
    chosen = os.environ.get("TFNMT_THREADS")
    if not chosen:
        return _usable_cores()
    if not (chosen.isdecimal() and int(chosen) > 0):
        raise TfnmtError(f"TFNMT_THREADS must be a whole number above 0, not {chosen!r}.")
    return int(chosen)


def chains() -> int:
    """How many batches are translated at once."""
    return min(cores(), _MOST_CHAINS)


def cpu_has_bfloat16() -> bool:
    """Whether it is an x86 CPU under Linux that multiplies them natively."""
    features = _CPU_FEATURES.read_text("utf-8").split() if _CPU_FEATURES.exists() else []
    return "avx512_bf16" in features or "amx_bf16" in features


def _imported(*, to_train: bool) -> Any:
    """TensorFlow's first notices ignore `TF_CPP_MIN_LOG_LEVEL`, so that is applied here."""
    if "tensorflow" in sys.modules:
        return sys.modules["tensorflow"]
    # oneDNN prepares a kernel for each shape. That pays in training, and not in a search.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1" if to_train else "0")
    standard_error = os.dup(2)
    try:
        if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0") != "0":
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), 2)
        return importlib.import_module("tensorflow")
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def gpus() -> list[Any]:
    """Those that TensorFlow sees, if it has been imported."""
    tf = sys.modules.get("tensorflow")
    return tf.config.list_physical_devices("GPU") if tf else []


def start_tensorflow(*, to_train: bool = False) -> None:
    tf = _imported(to_train=to_train)
    for gpu in gpus():  # or it would take all their memory at once
        with contextlib.suppress(RuntimeError):  # too late once TensorFlow has run an op
            tf.config.experimental.set_memory_growth(gpu, True)


def name_the_cpu() -> None:
    log.info("Device: the CPU, with %d thread(s).", cores())


def name_the_device(count: int = 1) -> None:
    """TensorFlow falls back on the CPU without a word. `count` is how many GPUs would be used."""
    if found := gpus()[:count]:
        details = map(sys.modules["tensorflow"].config.experimental.get_device_details, found)
        log.info("Device: %s.", ", ".join(one.get("device_name", "a GPU") for one in details))
        return
    name_the_cpu()
    if _NVIDIA_DRIVER.exists() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        log.warning(
            "There is an NVIDIA driver, but TensorFlow finds no GPU. Install tfnmt's `gpu` extra. "
            "TF_CPP_MIN_LOG_LEVEL=0 shows the cause, and CUDA_VISIBLE_DEVICES=-1 means the CPU."
        )


def share_the_cores(among: int) -> None:
    """Among that many chains of ops. Small ops run faster side by side than split in parts."""
    settings = importlib.import_module("tensorflow").config.threading
    wanted = {"intra": max(cores() // among, 1), "inter": cores()}
    for kind, count in wanted.items():
        chosen = getattr(settings, f"get_{kind}_op_parallelism_threads")()
        if not chosen and f"TF_NUM_{kind.upper()}OP_THREADS" not in os.environ:
            with contextlib.suppress(RuntimeError):  # too late once TensorFlow has run an op
                getattr(settings, f"set_{kind}_op_parallelism_threads")(count)


def keep_freed_memory(*, to_train: bool = False) -> None:
    """Have glibc reuse large blocks, which it would give back and fault in at each step."""
    if platform.libc_ver()[0] != "glibc":
        return
    trim_threshold, top_pad, mmap_threshold, mmap_max, arena_max = -1, -2, -3, -4, -8  # malloc.h
    options = {trim_threshold: 2**28, top_pad: 2**26, mmap_threshold: 2**25}
    if to_train:  # each arena keeps its own blocks, and threads that share one wait for each other
        options = {trim_threshold: 2**31 - 1, mmap_max: 0, arena_max: max(cores() // 2, 1)}
    for option, value in options.items():
        # A training's teacher or parent must not lower what the training has set.
        _malloc_options[option] = max(value, _malloc_options.get(option, value))
        ctypes.CDLL(None).mallopt(option, _malloc_options[option])


def collect_cycles_later() -> None:
    """A translation makes many objects and nearly no cycles.

    Python would look for those among all of TensorFlow's objects, which takes as long as a small
    model needs for a hundred sentences. A threshold of 0 is a wish for no collections.
    """
    if 0 < gc.get_threshold()[0] < _OBJECTS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on threads: one chain of small ops alone leaves much of the machine idle."""
    threads, interrupted = ThreadPoolExecutor(chains(), _WORKER), False
    try:
        return list(threads.map(work, items))
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        threads.shutdown(wait=not interrupted, cancel_futures=True)


def in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], rows: int
) -> Iterator[Result]:
    """`map`, on all cores, for Python's own work on so many `rows` of text. It must pickle."""
    later = iter(items)
    first = list(islice(later, 2))
    items = chain(first, later)
    if rows < _ROWS_WORTH_PROCESSES or cores() == 1 or len(first) < 2:
        return map(work, items)
    from joblib import Parallel, delayed, parallel_config

    # After a SIGTERM a helper process frees what the pool held, and would warn that it does so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # which Ctrl-C left undone
    with parallel_config("loky", idle_worker_timeout=_SECONDS_IDLE):
        processes = Parallel(cores(), batch_size=1, return_as="generator")
    return processes(map(delayed(work), items))


def is_still_working() -> bool:
    """After Ctrl-C, a graph that is running cannot be stopped."""
    return any(thread.name.startswith(_WORKER) for thread in threading.enumerate())


@cache
def start_for_search() -> None:
    start_tensorflow()
    share_the_cores(chains())
    keep_freed_memory()
    # From Ampere on, a GPU would round the factors of float32 products to 10 bits.
    sys.modules["tensorflow"].config.experimental.enable_tensor_float_32_execution(False)
    name_the_device()


@contextlib.contextmanager
def naming_the_cause_of_exhaustion() -> Iterator[None]:
    """Round a translation on TensorFlow."""
    try:
        yield
    except sys.modules["tensorflow"].errors.ResourceExhaustedError as error:
        raise TfnmtError(
            "Out of memory in translation. Lower the batch size or the beam."
        ) from error


def lacking(extra: str, purpose: str = "") -> str | None:
    """What to tell the user, unless the extra is installed."""
    if all(map(find_spec, _MODULES[extra])):
        return None
    purpose = purpose or f"`tfnmt {extra}`"
    return f"{purpose} needs more libraries. In tfnmt's folder, run: pip install '.[{extra}]'"


def require(extra: str, purpose: str = "") -> None:
    if advice := lacking(extra, purpose):
        raise TfnmtError(advice)
