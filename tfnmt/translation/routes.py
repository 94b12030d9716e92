"""Which of several models translates a pair, directly or through another language."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tfnmt.engines.manifest import Manifest
from tfnmt.languages import Direction

_USUAL_PIVOT = "en"


class Leg(NamedTuple):
    model: int  # its place among the manifests
    source: str
    target: str


class Routes:
    """A model that was trained on a pair is preferred, and then the one that was named first."""

    def __init__(self, manifests: Sequence[Manifest]) -> None:
        self.manifests = manifests
        self.sources = list(dict.fromkeys(code for one in manifests for code in one.encoders))
        self.targets = list(dict.fromkeys(code for one in manifests for code in one.decoders))

    @cached_property
    def trained(self) -> dict[Direction, int]:
        """The first model that was trained on each."""
        every = list(enumerate(self.manifests))
        return {way: place for place, one in reversed(every) for way in one.trained}

    def direct(self, source: str, target: str) -> Leg | None:
        able = [
            i
            for i, one in enumerate(self.manifests)
            if source in one.encoders and target in one.decoders
        ]
        if able[1:] and self.trained.get((source, target)) in able:
            return Leg(self.trained[source, target], source, target)
        return Leg(able[0], source, target) if able else None

    def legs(self, source: str, target: str, via: str | None = None) -> list[Leg] | None:
        """None if there is no way. Text that is to stay in its language needs no model."""
        if not via and (leg := self.direct(source, target)):
            return [leg]
        if not via and source == target:
            return []
        for pivot in [via] if via else sorted(self.targets, key=lambda code: code != _USUAL_PIVOT):
            if (first := self.direct(source, pivot)) and (second := self.direct(pivot, target)):
                return [first, second]
        return None

    def is_zero_shot(self, source: str, target: str) -> bool:
        return any(leg[1:] not in self.trained for leg in self.legs(source, target) or ())

    def reading(self, source: str) -> int:
        """The first model that has an encoder for the language."""
        return next(i for i, one in enumerate(self.manifests) if source in one.encoders)
