"""What brings the `run.json` of each released format to the next.

Values are written out here, never taken from the schema, whose defaults may change.
"""

from typing import Any

from tfnmt.storage import Migrations


def _from_format_1(record: dict[str, Any]) -> None:
    config = record["config"]
    config["train"] |= {"precision": "float32", "profile": [], "freeze": [], "weight_decay": 0.0}
    config["model"]["dvq"] = {  # unused: format 1 has no bottleneck
        "tables": 32,
        "codes": 256,
        "decay": 0.99,
        "commitment": 0.25,
        "warmup_steps": 0,
    }
    config["objective"] |= {
        "adversary_weight": 0.0,
        "back_translation": False,
        "forward_translation": False,
        "synthesis_start": 0,
        "synthesis_every": 1000,
    }
    record |= {"parent": None, "table_sizes": {}, "synthetic": {}}


def _from_format_2(record: dict[str, Any]) -> None:
    config = record["config"]
    config["text"] |= {"spans": False, "made_up_share": 0.0, "keep": []}
    for split in ("train", "valid", "test"):
        for corpus in config["data"][split]:
            corpus |= {"header": None, "columns": {}}
    config["search"]["stop_loops"] = False


MIGRATIONS: Migrations = {1: _from_format_1, 2: _from_format_2}
