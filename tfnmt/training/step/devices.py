"""Choosing devices, setting them up, and telling what went wrong on them."""

import contextlib
import logging
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfnmt import runtime
from tfnmt.config import TrainConfig
from tfnmt.errors import TfnmtError, WorkerLost
from tfnmt.training.step.cluster import Cluster

log = logging.getLogger(__name__)

_CONNECTION_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.FailedPreconditionError,
    tf.errors.InternalError,
    tf.errors.UnavailableError,
)


def _mirror_locally(replicas: int | None) -> tf.distribute.Strategy:
    """Over GPUs, all of them by default; without one, over logical parts of the CPU."""
    gpus = runtime.gpus()
    count = replicas or len(gpus) or 1
    if not gpus and count > 1:
        with contextlib.suppress(RuntimeError):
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
    # Only the first device needs the sum. TensorFlow's default, an all-reduce, would also fail in a
    # process's second training, since every strategy numbers its collective ops from the start.
    reduction = tf.distribute.ReductionToOneDevice()
    return tf.distribute.MirroredStrategy([device.name for device in devices[:count]], reduction)


def _join(cluster: Cluster, replicas: int | None) -> tf.distribute.Strategy:
    gpus = runtime.gpus()
    own = len(gpus) or 1
    if replicas not in (None, own):
        raise TfnmtError(
            f"train.replicas is {replicas}, but under TF_CONFIG a worker has a replica on each "
            f"visible GPU, or one on its CPU: {own} here. Remove the key."
        )
    log.info("Worker %d of %d is waiting for the others.", cluster.rank + 1, cluster.workers)
    ways = tf.distribute.experimental.CommunicationImplementation
    options = tf.distribute.experimental.CommunicationOptions(
        implementation=ways.NCCL if gpus else ways.RING
    )
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    except _CONNECTION_ERRORS as error:
        raise WorkerLost("The other workers have not yet let go of the last attempt.") from error
    except (tf.errors.OpError, RuntimeError) as error:
        raise TfnmtError(f"Could not join the workers in TF_CONFIG: {error}") from None


class Devices:
    """Made before TensorFlow runs its first op, since some settings cannot change afterwards."""

    def __init__(self, config: TrainConfig, cluster: Cluster) -> None:
        gpu = bool(runtime.gpus())
        self.cluster = cluster
        self.xla = config.compiles(gpu)
        self.wanted_lanes = config.lanes or 1  # the parts of a batch that run side by side
        runtime.keep_freed_memory(to_train=True)
        runtime.share_the_cores(1 if gpu or self.xla else self.wanted_lanes)
        self.strategy = (
            _join(cluster, config.replicas)
            if cluster.workers > 1
            else _mirror_locally(config.replicas)
        )
        self.replicas = self.strategy.num_replicas_in_sync
        own = self.replicas // cluster.workers
        self.own_replicas = range(cluster.rank * own, (cluster.rank + 1) * own)
        self._has_lanes = not (gpu or self.xla or own > 1)
        self.names = self.strategy.extended.worker_devices  # of its own replicas
        runtime.name_the_device(own)
        self._total = tf.function(self._sum_over_workers, autograph=False)

    @property
    def lanes(self) -> int:
        return self.wanted_lanes if self._has_lanes else 1

    def total(self, value: float = 0) -> float:
        """The sum of `value` over all workers. Each waits here for the others."""
        if self.cluster.workers == 1:
            return value
        return float(self._total(np.array(value, np.float64)))

    def from_the_first(self, vector: tf.Tensor) -> tf.Tensor:
        """The first worker's `vector`, on every worker."""
        return self._total(vector if self.cluster.writes else tf.zeros_like(vector))

    def _sum_over_workers(self, value: tf.Tensor) -> tf.Tensor:
        def replica() -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            first = tf.equal(context.replica_id_in_sync_group, self.own_replicas[0])
            return context.all_reduce("SUM", tf.where(first, value, tf.zeros_like(value)))

        return self.strategy.experimental_local_results(self.strategy.run(replica))[0]

    @contextlib.contextmanager
    def watching_the_others(self) -> Iterator[None]:
        try:
            yield
        except _CONNECTION_ERRORS as error:
            if self.cluster.workers == 1 or "Collective" not in error.message:
                raise
            raise WorkerLost("Lost the connection to another worker.") from error
