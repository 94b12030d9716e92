"""The shift vectors that `tfnmt probe` leaves in a run, for translation to steer by."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel

from tfnmt.errors import TfnmtError
from tfnmt.files import read_record, write_record
from tfnmt.languages import Direction
from tfnmt.runs.folder import PROBES

if TYPE_CHECKING:
    from tfnmt.runs.loaded import LoadedRun

FORMAT = 1


class _Steering(BaseModel):
    format: int = FORMAT
    shifts: list[tuple[Direction, list[float]]]


def _path(loaded: "LoadedRun") -> Path:
    return loaded.run.path / PROBES / f"steering-{loaded.checkpoint}-{loaded.space}.json"


def write_steering(loaded: "LoadedRun", shifts: Mapping[Direction, np.ndarray]) -> None:
    lists = [(direction, shift.tolist()) for direction, shift in shifts.items()]
    write_record(_path(loaded), _Steering(shifts=lists))


def read_steering(loaded: "LoadedRun") -> dict[Direction, np.ndarray]:
    if not _path(loaded).exists():
        raise TfnmtError(
            f"{loaded.run.path} has no shift vectors for checkpoint {loaded.checkpoint}. "
            "`tfnmt probe` learns them, from text that is parallel in an untrained pair and a "
            "third language."
        )
    record = read_record(_path(loaded), _Steering, FORMAT)
    return {direction: np.array(shift, np.float32) for direction, shift in record.shifts}
