"""What `tfnmt.probe` returns."""

from tfnmt.probes.results import ProbeResults
from tfnmt.probes.tables import as_text


class Probing(ProbeResults):
    """`str()` gives short tables, and `model_dump()` everything as plain data."""

    def __str__(self) -> str:
        return as_text(self)
