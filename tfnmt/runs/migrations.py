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
            corpus |= {"header": None, "columns": {}, "weight": 1.0}
    filters = (
        "copies language slipped overlap duplicates length_ratio placeholders numbers tags entities"
    )
    config["data"]["clean"] = dict.fromkeys(filters.split(), False) | {"max_length_ratio": 3.0}
    config["train"]["best_by"] = "bleu"
    config["search"]["stop_loops"] = False
    record |= {"data": [], "lineage": []}
    if parent := record["parent"]:
        added = set(parent["modules"]) == set(config["train"]["freeze"])
        relation = "added to" if added else "fine-tuned from"
        record["lineage"] = [
            {"relation": relation, "path": parent["path"], "checkpoint": parent["checkpoint"]}
        ]


MIGRATIONS: Migrations = {1: _from_format_1, 2: _from_format_2}
