"""What brings the `run.json` of each released format to the next.

Values are written out here, never taken from the schema, whose defaults may change.
"""

from fnmatch import fnmatchcase
from typing import Any

from tfnmt.files import Migrations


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


def _options_of_format_2(model: dict[str, Any], side: str, kind: str) -> dict[str, Any]:
    transformer, gru = model["transformer"], model["gru"]
    if kind == "transformer":
        options = {
            "hidden_dim": model["width"],
            "num_layers": transformer[f"{side}_layers"],
            "num_heads": transformer["heads"],
            "intermediate_dim": transformer["feed_forward"],
            "dropout": transformer["dropout"],
            "activation": "relu",
            "normalize_first": True,
            "positions": "interleaved",
        }
        of_a_decoder = {"tied_embeddings": True, "zero_start": False}
    else:
        options = {
            "embedding_dim": gru["embedding"],
            "state_dim": gru["state"],
            "layer_norm": gru["layer_norm"],
            "embedding_dropout": gru["dropout_embedding"],
            "hidden_dropout": gru["dropout_hidden"],
            "word_dropout": gru["dropout_source" if side == "encoder" else "dropout_target"],
            "initialization": "nematus",
        }
        of_a_decoder = {"hidden_dim": model["width"], "tied_embeddings": gru["tied_embeddings"]}
    return options | of_a_decoder if side == "decoder" else options


def _system_of_format_2(record: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had no specs: one config described every module."""
    config, parent = record["config"], record["parent"]
    model, text, width = config["model"], config["text"], config["model"]["width"]
    served = {side: record.pop(f"{side}s") for side in ("encoder", "decoder")}
    rows, larger = record.pop("table_size"), record.pop("table_sizes")
    languages = sorted({*served["encoder"], *served["decoder"]})
    shared = model["sharing"] == "shared"
    kinds = {model[side] or model["architecture"] for side in served}
    kinds |= {*model["encoders"].values(), *model["decoders"].values()}
    adapted = kinds != {"gru"} or width != 2 * model["gru"]["state"]
    adapter = {"num_layers": 0, "num_heads": 1, "intermediate_dim": 0, "dropout": 0.0}

    system: dict[str, Any] = {"width": width, "encoders": {}, "decoders": {}}
    modules: dict[str, dict[str, Any]] = {}
    for side, codes in served.items():
        for code in codes:
            name = system[f"{side}s"][code] = side if shared else f"{side}-{code}"
            kind = model[f"{side}s"].get(code) or model[side] or model["architecture"]
            size = {"vocabulary_size": larger.get(code, rows)}
            modules[name] = {
                "role": side,
                "type": kind,
                "options": size | _options_of_format_2(model, side, kind),
                "languages": codes if shared else [code],
                "tokenizer": "_shared" if shared else code,
                "bridge": adapter if adapted and (side, kind) == ("encoder", "gru") else None,
            }
    if model["bottleneck"] == "dvq":
        dvq = model["dvq"]
        options = {"hidden_dim": width, "num_tables": dvq["tables"], "num_codes": dvq["codes"]}
        modules["bottleneck"] = {"role": "bottleneck", "type": "dvq", "options": options}
    if config["objective"]["adversary_weight"]:
        modules["discriminator"] = {
            "role": "discriminator",
            "type": "mlp",
            "options": {"hidden_dim": width, "num_languages": len(languages)},
            "languages": languages,
        }
    for name, module in modules.items():
        patterns = config["train"]["freeze"]
        module["frozen"] = any(fnmatchcase(name.lower(), one.lower()) for one in patterns)
    tokenizer = {
        "kind": text["kind"],
        "end": 0,
        "start": 1,
        "unknown": 2,
        "tags": languages if shared else [],
        "tags_at_both_ends": shared and text["target_forcing"] == "both",
        "language_coding": text["language_coding"],
    }
    unchanged = parent and all(modules[name]["frozen"] for name in parent["modules"])
    return system | {
        "space": parent["space"] if unchanged else None,
        "modules": modules,
        "tokenizers": dict.fromkeys(["_shared"] if shared else languages, tokenizer),
    }


def _from_format_2(record: dict[str, Any]) -> None:
    config = record["config"]
    config["text"] |= {"spans": False, "made_up_share": 0.0, "keep": []}
    for split in ("train", "valid", "test"):
        for corpus in config["data"][split]:
            corpus |= {"header": None, "columns": {}, "weight": 1.0, "limit": None}
    filters = (
        "copies language slipped overlap duplicates length_ratio placeholders numbers tags entities"
    )
    config["data"]["clean"] = dict.fromkeys(filters.split(), False) | {"max_length_ratio": 3.0}
    config["plugins"] = []
    config["model"]["options"] = {}
    config["model"]["pretrained"] = {  # unused: format 2 has no such encoder
        "source": None,
        "languages": [],
        "layers": [],
        "trainable_layers": 0,
        "pace": 0.02,
        "bridge_layers": 2,
        "dropout": 0.1,
    }
    config["model"]["gru"]["initialization"] = "nematus"
    config["objective"] |= {
        "terms": [],
        "sampled_symbols": None,
        "reconstruction_share": 1.0,
        "synthesis_share": 0.8,
    }
    config["train"] |= {
        "best_by": "bleu",
        "probes": True,
        "callbacks": [],
        "lanes": 2,
        "tied": False,
    }
    record |= {"completions": [], "data": [], "lineage": [], "system": _system_of_format_2(record)}
    if parent := record["parent"]:
        added = set(parent["modules"]) == set(config["train"]["freeze"])
        relation = "added to" if added else "fine-tuned from"
        record["lineage"] = [
            {"relation": relation, "path": parent["path"], "checkpoint": parent["checkpoint"]}
        ]


def frame_module_of_format_3(module: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    """Format 3 kept the framing with the tokenizer. Its tags were the last rows of the table."""
    tags, prefix = tokenizer.get("tags", []), tokenizer.get("prefix", [])
    tokenizer["special"], module["framing"] = prefix, {"languages": tags}
    if module["role"] == "encoder" and prefix:
        module["framing"]["before"] = {"*->*": prefix}
    if module["role"] == "encoder" and tags:
        first = module["options"]["vocabulary_size"] - len(tags)
        before = module["framing"]["before"] = {
            f"*->{code}": [tag] for tag, code in enumerate(tags, first)
        }
        if tokenizer["tags_at_both_ends"]:
            module["framing"]["after"] = {key: [*ids, 0] for key, ids in before.items()}


def _from_format_3(record: dict[str, Any]) -> None:
    for key in ("train.muon_steps", "train.balance_lengths", "search.stop_loops"):
        section, name = key.split(".")
        record["config"][section].pop(name, None)
        record["given"].pop(key, None)
    # Its test set must stay the one that it was not trained on.
    record["config"]["data"].setdefault("hold_out", {})["commonest"] = None
    record["synthetic_text"] = record.pop("completions", [])
    system = record["system"]
    for module in system["modules"].values():
        if module.get("tokenizer"):
            frame_module_of_format_3(module, system["tokenizers"][module["tokenizer"]])


MIGRATIONS: Migrations = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}
