"""Requests that warm up an export's models."""

from typing import Any

import numpy as np

from tfnmt.engines.manifest import Manifest, on_codes
from tfnmt.translation.backends import Inputs

_PIECES = 4


def warm_up_requests(manifest: Manifest, model: str) -> dict[str, Inputs]:
    """A row for each signature. A graph is optimised at its first call, which takes seconds."""
    language, tables = manifest.languages_of(model)[:1], manifest.dvq_tables
    shared, text = manifest.sharing == "shared", {"text": ["a b c"]}
    requests: dict[str, Inputs] = {}
    if manifest.has(model, "habits"):
        requests["habits"] = {"language": language}
    if model in manifest.encoders.values():
        inputs = text | dict.fromkeys(["source", "target"] if shared else [], language)
        names = ["serving_default", "pieces", "codes"] if tables else ["serving_default", "pieces"]
        return requests | dict.fromkeys(names, inputs)
    common: dict[str, Any] = {"lengths": np.array([_PIECES], np.int32), "space": [manifest.space]}
    common |= dict.fromkeys(["target"] if shared else [], language)
    beam = {"beam": np.array([manifest.search.beam], np.int32)}
    kinds: dict[str, Inputs] = {"serving_default": {}, "search": beam, "score": text}
    if manifest.has(model, "constrained"):
        kinds["constrained"] = beam | {"owed": [""]}
    states = common | {"states": np.ones((1, _PIECES, manifest.width), np.float32)}
    requests |= {name: {**states, **more} for name, more in kinds.items()}
    if tables:
        codes = common | {"codes": np.zeros((1, _PIECES, tables), np.int32)}
        requests |= {on_codes(name): {**codes, **more} for name, more in kinds.items()}
    return requests
