"""This process's place among several machines, from `TF_CONFIG`."""

import os
from typing import Literal, NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from tfnmt.errors import TfnmtError

_Job = Literal["chief", "worker"]


class _Task(BaseModel):
    type: _Job = "worker"
    index: NonNegativeInt = 0


class _TfConfig(BaseModel):
    cluster: dict[_Job, list[str]] = {}
    task: _Task | None = None


class Cluster(NamedTuple):
    workers: int = 1
    rank: int = 0

    @property
    def writes(self) -> bool:
        """The first worker alone prepares the run, validates, and saves."""
        return self.rank == 0


def read_cluster() -> Cluster:
    try:
        given = _TfConfig.model_validate_json(os.environ.get("TF_CONFIG") or "{}")
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"] if part != "[key]")
        raise TfnmtError(f"TF_CONFIG: {place}{problem['msg']}.") from None
    tasks = [
        _Task(type=job, index=index)
        for job in sorted(given.cluster)
        for index in range(len(given.cluster[job]))
    ]
    if len(tasks) < 2:
        return Cluster()
    if given.task is None or given.task not in tasks:
        raise TfnmtError("TF_CONFIG: `task` must give the `type` and `index` of one in `cluster`.")
    return Cluster(len(tasks), tasks.index(given.task))
