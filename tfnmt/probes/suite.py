"""The experiments, in order. Each runs if the system and the text allow it."""

import logging
from functools import partial
from itertools import combinations

import numpy as np

from tfnmt.engines.inspection import STATES
from tfnmt.engines.run import Edit, RunEngine
from tfnmt.evaluation.pair_figures import pivot_for
from tfnmt.languages import Direction
from tfnmt.probes.accuracy import Request, run_probe
from tfnmt.probes.classifier import ACTIVATIONS, LINEAR, LanguageClassifier
from tfnmt.probes.collecting import Collector, Vectors
from tfnmt.probes.interventions import Interventions
from tfnmt.probes.linear import leace, linear_cka
from tfnmt.probes.results import FORCED, FREE, Erasure, Probe, Shift, Similarity
from tfnmt.probes.sample import MIN_GROUPS, Sample
from tfnmt.probes.shifts import Triple, fit_shift, randomly_shifted, shift_success
from tfnmt.probes.tables import Probing
from tfnmt.runs.checkpoints import DamagedCheckpoint
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runtime import side_by_side

log = logging.getLogger(__name__)

_MOST_CHECKPOINTS = 6
_BOTH_KINDS = (LINEAR, "relu")
_TWO_SOURCES = "text from at least two source languages"
_ONE_TARGET = "text from two source languages into one target, and so three languages"
_MANY_WAY = "sentences that are parallel in three languages, or the same target text in two corpora"


class Suite:
    """After `run`, `vectors` holds what was probed and `steering` each untrained pair's shift."""

    def __init__(self, run: RunEngine, sample: Sample, most: int, split: str) -> None:
        self._run, self._sample, self._most = run, sample, most
        self._collector, self._try = Collector(run, sample, most), Interventions(run, sample)
        self._found = Probing(
            split=split,
            checkpoint=run.loaded.checkpoint,
            shared=run.loaded.system.spec.has_one_decoder,
            languages=sample.languages,
            sentences=sample.groups,
        )
        self.vectors: dict[str, Vectors] = {}
        self.steering: dict[Direction, np.ndarray] = {}

    def run(self) -> Probing:
        log.info("Collecting vectors in %d directions.", len(self._sample.pairs))
        layers = self._collector.layers()
        self.vectors = {FREE: self._collector.free(), FORCED: self._collector.forced(), **layers}
        self._contexts()
        self._layers(layers)
        self._checkpoints()
        self._steer(self._shifts())
        self._erase()
        self._compare()
        return self._found

    def _probe(self, requests: list[Request]) -> list[Probe]:
        return side_by_side(partial(run_probe, shared=self._found.shared), requests)

    def _with_fixed_target(self, name: str, vectors: Vectors) -> list[Request]:
        kinds = _BOTH_KINDS if vectors.by_target() else ()
        return [Request(name, vectors, kind, "fixed target") for kind in kinds]

    def _contexts(self) -> None:
        log.info("Probing context vectors.")
        free, forced = self.vectors[FREE], self.vectors[FORCED]
        self._found.contexts = self._probe(
            [
                *(Request(FREE, free, kind, "both") for kind in (LINEAR, *ACTIVATIONS)),
                Request(FORCED, forced, LINEAR, "both"),
                *self._with_fixed_target(FREE, free),
            ]
        )
        if not free.by_target():
            self._found.skipped["the probe with the target fixed"] = _ONE_TARGET

    def _layers(self, layers: dict[str, Vectors]) -> None:
        if len(self._sample.sources()) < 2:
            self._found.skipped["the probe of encoder states"] = _TWO_SOURCES
            return
        log.info("Probing encoder states.")
        self._found.layers = self._probe(
            [Request(name, x, kind, "source") for name, x in layers.items() for kind in _BOTH_KINDS]
        )

    def _checkpoints(self) -> None:
        """Forced decoding, so that every checkpoint is probed on the same symbols."""
        run = self._run.loaded.run
        steps = run.checkpoints.steps()
        if len(steps) < 2 or len(self._sample.sources()) < 2:
            need = _TWO_SOURCES if steps[1:] else "two kept checkpoints (train.keep_checkpoints)"
            self._found.skipped["the probe across checkpoints"] = need
            return
        # One system for all of them, so that its graphs are traced once.
        other = RunEngine(LoadedRun.load(run, self._found.checkpoint), self._run.manifest.search)
        collector = Collector(other, self._sample, self._most)
        for place in np.unique(np.linspace(0, len(steps) - 1, _MOST_CHECKPOINTS).round()):
            step = steps[int(place)]
            log.info("Probing checkpoint %d.", step)
            try:
                other.loaded.system.assign(run.checkpoints.load(step, ("weights",)).weights)
            except DamagedCheckpoint as error:
                log.warning("%s Leaving it out.", error)
                continue
            self._found.checkpoints += self._probe(
                [
                    Request(FORCED, collector.forced(), LINEAR, "both", step),
                    Request(STATES, collector.layers()[STATES], LINEAR, "source", step),
                ]
            )

    def _shifts(self) -> dict[Triple, np.ndarray]:
        def both_ways(triple: Triple) -> list[tuple[Triple, np.ndarray, Shift]]:
            first, second, target = triple
            if not (matched := self._collector.matched(*triple)):
                return []
            ours, theirs = matched
            if ours.held.all() or not ours.held.any():
                return []
            back = (second, first, target)
            return [
                (triple, *fit_shift(triple, ours, theirs)),
                (back, *fit_shift(back, theirs, ours)),
            ]

        log.info("Learning shift vectors.")
        triples = [triple for triple in self._sample.triples() if triple[0] < triple[1]]
        fitted = [one for two in side_by_side(both_ways, triples) for one in two]
        shifts, found = {triple: shift for triple, shift, _ in fitted}, self._found
        if not shifts:
            found.skipped["learning shift vectors"] = _MANY_WAY
            return shifts
        found.shifts, free = [result for *_, result in fitted], self.vectors[FREE]
        found.shift_success = shift_success(shifts, free, LanguageClassifier(free, LINEAR))
        if moved := randomly_shifted(shifts, self.vectors[FORCED]):
            found.after_random_shifts = self._probe(self._with_fixed_target(FORCED, moved))
        else:
            found.skipped["the probe after random shifts"] = (
                "a shift between every two sources of some target"
            )
        return shifts

    def _steer(self, shifts: dict[Triple, np.ndarray]) -> None:
        """An untrained source is moved towards one that the decoder was trained with."""
        trained = self._run.manifest.trained
        untrained = [direction for direction in self._sample.pairs if direction not in trained]
        for source, target in untrained:
            known = [other for other, t in trained if t == target]
            for other in [pivot_for((source, target), trained), *known]:
                if other and (source, other, target) in shifts:
                    self.steering.setdefault((source, target), shifts[source, other, target])
        self._found.steering = self._try({way: Edit.shift(b) for way, b in self.steering.items()})
        if not self._found.steering:
            self._found.skipped["steering"] = (
                _MANY_WAY if untrained else "text in an untrained pair"
            )

    def _erase(self) -> None:
        """For each target apart, since no target has itself among its sources."""
        for name in (FREE, STATES):
            if not (parts := self.vectors[name].by_target()):
                self._found.skipped["erasure"] = _ONE_TARGET
                return
            log.info("Erasing the source language from %s.", name)
            maps = {t: leace(x.values[~x.held], x.source[~x.held]) for t, x in parts.items()}
            erased = Vectors.join(x._replace(values=maps[t](x.values)) for t, x in parts.items())
            edits = {
                (source, target): Edit(maps[target], of_states=name == STATES)
                for source, target in self._sample.pairs
                if target in maps
            }
            probes = self._probe(self._with_fixed_target(name, erased))
            self._found.erasures.append(
                Erasure(vectors=name, probes=probes, changes=self._try(edits))
            )

    def _compare(self) -> None:
        encoded = [code for code in self._sample.languages if code in self._run.manifest.encoders]
        for first, second in combinations(encoded, 2):
            pairs = self._sample.pairs
            text = pairs.get((first, second)) or [
                pair._replace(source=pair.target, target=pair.source)
                for pair in pairs.get((second, first), [])
            ]
            if len(text) < MIN_GROUPS:
                continue
            ours = self._collector.sentence_means(first, [pair.source for pair in text])
            theirs = self._collector.sentence_means(second, [pair.target for pair in text])
            self._found.similarity += [
                Similarity(
                    layer=layer,
                    languages=(first, second),
                    sentences=len(text),
                    cka=linear_cka(ours[layer], theirs[layer]),
                )
                for layer in ours
                if layer in theirs
            ]
        if not self._found.similarity:
            self._found.skipped["similarity"] = "parallel text in two languages that have encoders"
