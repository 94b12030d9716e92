"""Several runs that translate together."""

import logging
from collections.abc import Sequence
from typing import Any

from tfnmt.config.specs import Side
from tfnmt.engines.engine import Query
from tfnmt.engines.run import RunEngine
from tfnmt.engines.signatures import Arrays, Inputs, SignatureEngine
from tfnmt.errors import TfnmtError
from tfnmt.text.habits import Habits
from tfnmt.tokenizers.collection import Pretokenizer

log = logging.getLogger(__name__)


def _shared_targets(members: Sequence[RunEngine]) -> list[str]:
    first, targets, differing = members[0], list[str](), list[str]()
    for code, model in first.manifest.decoders.items():
        if all(code in member.manifest.decoders for member in members):
            symbols = first.loaded.tokenizers.of(model).symbols
            others = (one.loaded.tokenizers.of(one.manifest.decoders[code]) for one in members)
            same = all(other.symbols == symbols for other in others)
            (targets if same else differing).append(code)
    if not targets:
        raise TfnmtError(
            "The runs of an ensemble must share a target vocabulary, and these share none. Train "
            "them on the same text with the same `text` settings, or fine-tune them from one run."
        )
    if differing:
        log.warning("The runs' vocabularies differ for %s: left out.", ", ".join(differing))
    return targets


class EnsembleEngine(SignatureEngine):
    """Each member encodes for itself, and their decoders' probabilities are averaged.

    Alignments, embeddings and the search's settings are the first member's.
    """

    gives_states = False  # each member has its own

    def __init__(self, members: Sequence[RunEngine]) -> None:
        self._members, self._first = members, members[0]
        self.manifest = own = self._first.manifest.model_copy(deep=True)
        others = [member.manifest for member in members]
        own.decoders = {code: own.decoders[code] for code in _shared_targets(members)}
        own.encoders = {
            code: model
            for code, model in own.encoders.items()
            if all(code in other.encoders for other in others)
        }
        if not own.encoders:
            raise TfnmtError("The runs of an ensemble have no source language in common.")
        for code, model in own.encoders.items():
            theirs = [other.features[other.encoders[code]] for other in others]
            if not all("reserved" in features for features in theirs):
                own.features[model] = [one for one in own.features[model] if one != "reserved"]
            if any("targeted" in features for features in theirs):
                own.features[model].append("targeted")

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        return self._first.call(model, signature, inputs)

    def for_decoder(self, queries: Sequence[Query], source: str, target: str) -> Arrays:
        every: Any = [member.for_decoder(queries, source, target) for member in self._members]
        return every[0] | {"members": every}

    def call_decoder(self, signature: str, encoded: Inputs, target: str, **more: Any) -> Arrays:
        runs = [member.loaded for member in self._members]
        return self._first.call_together(runs, signature, encoded["members"], target, **more)

    def pretokenizer(self, side: Side, language: str) -> Pretokenizer:
        return self._first.pretokenizer(side, language)

    def habits(self, side: Side, language: str) -> Habits:
        return self._first.habits(side, language)
