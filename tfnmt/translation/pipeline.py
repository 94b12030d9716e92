"""From documents to their translations: the one way for Python, the commands and the gateway."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfnmt.config import MAX_BEAM
from tfnmt.errors import TfnmtError
from tfnmt.formats.base import Document
from tfnmt.formats.glossaries import Glossaries, Terms
from tfnmt.languages import Direction, choose
from tfnmt.text.detection import detect, prose_of
from tfnmt.text.glossary import Glossary
from tfnmt.text.passages import NO_GLOSSARY, Rules
from tfnmt.text.segments import MARK, Segment
from tfnmt.text.spans import compile_patterns
from tfnmt.translation.backends import Backend
from tfnmt.translation.edits import Edit
from tfnmt.translation.legs import Outcome, run_leg
from tfnmt.translation.work import Runner, Searching

AUTO = "auto"


class Options(NamedTuple):
    """As `Translator.search` describes them."""

    via: str | None = None
    beam: int | None = None
    n_best: int = 1
    glossary: Terms | None = None
    keep: Sequence[str] = ()
    raw: bool = False
    aligned: bool = False  # each candidate gets its attention


class Translated(NamedTuple):
    document: Document
    source: str
    target: str
    outcome: Outcome
    certainty: float  # of the source language: 1, unless that was detected

    @property
    def texts(self) -> list[str]:
        """Best first."""
        return [self.document.render(version) for version in self.outcome.versions]


def prose_in(segments: Sequence[Segment]) -> str:
    return prose_of(MARK.sub(" ", " ".join(segment.text for segment in segments)))


class Pipeline:
    """Checks its arguments at once. A glossary serves one target."""

    def __init__(
        self,
        backend: Backend,
        run: Runner,
        source: str | None,
        targets: Sequence[str | None],
        options: Options,
        edits: Mapping[Direction, Edit] | None = None,
    ) -> None:
        manifest = backend.manifest
        self._backend, self._run, self._options, self._edits = backend, run, options, edits or {}
        detecting = source is not None and source.lower() == AUTO
        self.source = None if detecting else choose(source, manifest.encoders, "source")
        self.targets = tuple(choose(code, manifest.decoders, "target") for code in targets)
        self._via = options.via and choose(
            choose(options.via, manifest.decoders, "target"), manifest.encoders, "source"
        )
        n_best = options.n_best
        self._beam = max(manifest.search.beam, n_best) if options.beam is None else options.beam
        if not 1 <= n_best <= self._beam <= MAX_BEAM:
            raise TfnmtError(
                f"Expected 1 ≤ n-best ≤ beam ≤ {MAX_BEAM}, "
                f"got n-best {n_best} and beam {self._beam}."
            )
        if options.raw and (options.glossary or options.keep):
            raise TfnmtError("Raw translation takes no glossary and no patterns to keep.")
        self._patterns = compile_patterns(options.keep) + compile_patterns(manifest.keep)
        self._glossaries = Glossaries(options.glossary) if options.glossary else None
        if self.source:
            self._glossary(self.source)

    def translate(self, documents: Sequence[Document]) -> list[list[Translated]]:
        """For each document, its translation into each target."""
        languages = [self._language_of(document) for document in documents]
        sources = [source for source, _ in languages]
        found: dict[int, list[Outcome]] = {}
        for source in dict.fromkeys(sources):
            places = [place for place, own in enumerate(sources) if own == source]
            outcomes = self._from(source, [documents[place].segments for place in places])
            found.update(zip(places, outcomes, strict=True))
        return [
            [
                Translated(document, sources[place], target, outcome, languages[place][1])
                for target, outcome in zip(self.targets, found[place], strict=True)
            ]
            for place, document in enumerate(documents)
        ]

    def _language_of(self, document: Document) -> tuple[str, float]:
        if self.source:
            return self.source, 1.0
        return detect(prose_in(document.segments), tuple(self._backend.manifest.encoders))[0]

    def _glossary(self, source: str) -> Glossary:
        if self._glossaries is None:
            return NO_GLOSSARY
        return self._glossaries.between(source, self.targets[0], detected=self.source is None)

    def _from(self, source: str, documents: Sequence[Sequence[Segment]]) -> list[list[Outcome]]:
        glossary, n_best = self._glossary(source), self._options.n_best
        if not self._via:
            return self._leg(documents, source, self.targets, glossary, n_best)
        # Spans stay spans on the way, so a term gets the final target's translation.
        halfway = [one for (one,) in self._leg(documents, source, (self._via,), glossary, 1)]
        second = [outcome.versions[0] for outcome in halfway]
        return [
            [last._replace(cuts=first.cuts + last.cuts, earlier=first.best) for last in lasts]
            for first, lasts in zip(
                halfway,
                self._leg(second, self._via, self.targets, NO_GLOSSARY, n_best),
                strict=True,
            )
        ]

    def _leg(
        self,
        documents: Sequence[Sequence[Segment]],
        source: str,
        targets: tuple[str, ...],
        glossary: Glossary,
        n_best: int,
    ) -> list[list[Outcome]]:
        raw, aligned = self._options.raw, self._options.aligned
        work = Searching(
            self._backend, source, targets, self._beam, n_best, raw, aligned, self._edits
        )
        return run_leg(
            documents, None if raw else self._rules(source, targets, glossary), work, self._run
        )

    def _rules(self, source: str, targets: Sequence[str], glossary: Glossary) -> Rules:
        backend, manifest = self._backend, self._backend.manifest
        encoder, decoders = manifest.encoders[source], [manifest.decoders[t] for t in targets]
        alphabets = (backend.habits(*pair).alphabet for pair in zip(decoders, targets, strict=True))
        return Rules(
            backend.habits(encoder, source),
            reserved=all(manifest.has(model, "reserved") for model in (encoder, *decoders)),
            writable=frozenset.intersection(*alphabets),
            patterns=self._patterns,
            glossary=glossary,
        )
