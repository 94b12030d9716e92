"""Choosing devices, and whether to compile for them."""

import contextlib
import ctypes
import platform

import tensorflow as tf

from tfnmt.config import Config
from tfnmt.errors import TfnmtError


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, which it would unmap and fault in anew at each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
        for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def make_strategy(replicas: int | None) -> tf.distribute.MirroredStrategy:
    """Mirror over GPUs, all of them by default; without one, over logical parts of the CPU."""
    gpus = tf.config.list_physical_devices("GPU")
    count = replicas or len(gpus) or 1
    with contextlib.suppress(RuntimeError):  # too late once TensorFlow has run an op
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
        if not gpus and count > 1:
            parts = [tf.config.LogicalDeviceConfiguration()] * count
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0], parts
            )
    devices = tf.config.list_logical_devices("GPU" if gpus else "CPU")
    if len(devices) < count:
        cause = (
            f"there are {len(devices)} GPUs"
            if gpus
            else "TensorFlow is already running in this process, so the CPU can no longer be split"
        )
        raise TfnmtError(f"train.replicas is {count}, but {cause}.")
    # NCCL, the default, serves GPUs only.
    reduction = None if gpus else tf.distribute.ReductionToOneDevice()
    return tf.distribute.MirroredStrategy([device.name for device in devices[:count]], reduction)


def use_xla(config: Config) -> bool:
    """On a CPU, XLA gains too little on a GRU's time loop to repay compiling it."""
    if config.train.xla != "auto":
        return config.train.xla
    return "gru" not in config.model.architectures or bool(tf.config.list_physical_devices("GPU"))
