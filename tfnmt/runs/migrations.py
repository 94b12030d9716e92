"""What brings the `run.json` of each released format to the next.

Values are written out here, never taken from the schema, whose defaults may change.
"""

from typing import Any

from tfnmt.storage import Migrations


def _from_format_1(record: dict[str, Any]) -> None:
    config = record["config"]
    config["train"] |= {"precision": "float32", "profile": [], "freeze": []}
    record |= {"parent": None}


MIGRATIONS: Migrations = {1: _from_format_1}
