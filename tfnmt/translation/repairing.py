"""Read, check, repair: sentences go to the engine until an output of each passes its checks."""

from collections.abc import Sequence

from tfnmt.decoding.limits import has_loop
from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Output, Query, Search
from tfnmt.text.alignments import Alignment, word_attention
from tfnmt.text.checks import seems_short
from tfnmt.text.gaps import fill_gaps
from tfnmt.text.habits import Habits
from tfnmt.text.readings import Checked, Reading
from tfnmt.text.segments import TOKEN, Range, Segment
from tfnmt.translation.results import CUT, FALLBACK, LOOP, OMISSION, Candidate

Candidates = list[Candidate]  # of one sentence, best first


def _flags(output: Output, source: str) -> list[str]:
    loops = has_loop(output.pieces) and not (has_loop(source) or has_loop(TOKEN.findall(source)))
    return [CUT] * bool(output.cuts) + [LOOP] * loops


def _filled(outputs: list[Output], source: str, target: Habits) -> list[Output]:
    """Without those that have a gap which cannot be filled."""
    texts = (fill_gaps(output.text, source, target) for output in outputs)
    return [
        output._replace(
            text=text, alignment=output.alignment and output.alignment._replace(text=text)
        )
        for output, text in zip(outputs, texts, strict=True)
        if text is not None
    ]


class Repairer:
    """`search.n_best` is the most candidates that a sentence gets. All of them have passed."""

    def __init__(self, batcher: Batcher, search: Search, *, aligned: bool, repairs: bool) -> None:
        self._repairs = repairs
        self._batcher, self._n_best, self._aligned = batcher, search.n_best, aligned
        self._search = search._replace(n_best=search.beam, gaps=True)
        self._habits = {code: batcher.engine.habits("decoder", code) for code in search.targets}

    def raw(self, texts: Sequence[str]) -> list[list[Candidates]]:
        """For each text and each target, what the model wrote. Only its gaps are filled."""
        queries, by_target = [Query(text, aligned=self._aligned) for text in texts], []
        found = self._batcher.search(queries, self._search)
        for place, (target, habits) in enumerate(self._habits.items()):
            own = [
                _filled(row[place], text, habits) for row, text in zip(found, texts, strict=True)
            ]
            failed = [row for row, outputs in enumerate(own) if not outputs]
            without_gaps = self._search._replace(targets=(target,), gaps=False)
            again = self._batcher.search([queries[row] for row in failed], without_gaps)
            for row, (outputs,) in zip(failed, again, strict=True):
                own[row] = outputs
            by_target.append(list(map(self._as_written, own, texts)))
        return list(map(list, zip(*by_target, strict=True)))

    def _as_written(self, outputs: list[Output], source: str) -> Candidates:
        return [
            Candidate(
                Segment.of([one.text]),
                one.score,
                len(one.pieces),
                _flags(one, source),
                one.cuts,
                one.alignment,
            )
            for one in outputs[: self._n_best]
        ]

    def translate(self, readings: Sequence[Reading]) -> list[list[Candidates]]:
        """For each sentence and each target. The first search encodes it once for all targets."""
        targets, first = self._search.targets, self._outputs(readings, self._search.targets)
        done: dict[tuple[int, str], Candidates] = {}
        for place, target in enumerate(targets):
            pending = {row: (reading, first[row][place]) for row, reading in enumerate(readings)}
            while pending:
                later = {}
                for row, (reading, outputs) in pending.items():
                    outcome = self._judge(reading, outputs, target)
                    if isinstance(outcome, Reading):
                        later[row] = outcome
                    else:
                        done[row, target] = outcome
                found = zip(
                    later.items(), self._outputs(list(later.values()), (target,)), strict=True
                )
                pending = {row: (reading, outputs) for (row, reading), (outputs,) in found}
                self._rank_by_the_source(list(pending.values()), target)
        return [[done[row, target] for target in targets] for row in range(len(readings))]

    def _outputs(
        self, readings: Sequence[Reading], targets: tuple[str, ...]
    ) -> list[list[list[Output]]]:
        found: dict[int, list[list[Output]]] = {}
        for held in {reading.is_held for reading in readings}:
            own = {row: one for row, one in enumerate(readings) if one.is_held == held}
            queries = [
                Query(r.text, r.owed, self._aligned or r.needs_attention) for r in own.values()
            ]
            search = self._search._replace(targets=targets, held=held, shortlist=not held)
            found |= dict(zip(own, self._batcher.search(queries, search), strict=True))
        return [found[row] for row in range(len(readings))]

    def _rank_by_the_source(
        self, searches: list[tuple[Reading, list[Output]]], target: str
    ) -> None:
        """A model minds the article less when it only has to copy the term."""
        queries = {
            (row, output.text): Query(text, translation=output.text)
            for row, (reading, outputs) in enumerate(searches)
            if (text := reading.untranslated)
            for output in outputs
        }
        found = self._batcher.score(list(queries.values()), self._search.source, target)
        scores = {key: one.value / one.pieces for key, one in zip(queries, found, strict=True)}
        for row, (_, outputs) in enumerate(searches):
            outputs.sort(key=lambda output: -scores.get((row, output.text), 0))

    def _judge(self, reading: Reading, outputs: list[Output], target: str) -> Candidates | Reading:
        """The outputs that pass or, if none does, the next reading."""
        habits, passed, failed = self._habits[target], [], list[tuple[Checked, Candidate]]()
        for output in _filled(outputs, reading.text, habits):
            alignment = output.alignment if reading.needs_attention else None
            attention = word_attention(alignment, reading.text) if alignment else None
            if checked := reading.check(output.text, attention, habits):
                candidate = self._candidate(reading, output, checked, target)
                if checked.lost or checked.has_stray_mark or {LOOP, FALLBACK} & {*candidate.flags}:
                    failed.append((checked, candidate))
                else:
                    passed.append(candidate)
            if len(passed) == self._n_best:
                break
        if passed:
            return passed
        if not self._repairs:
            return [Candidate(reading.sentence, 0.0, 0, [FALLBACK], [], None)]
        whole = [candidate for checked, candidate in failed if not checked.lost]
        if whole and reading.is_repair:
            return sorted(whole, key=lambda one: FALLBACK in one.flags)[: self._n_best]
        lost: list[Range] = min((checked.lost for checked, _ in failed), key=len, default=[])
        return reading.next(lost, habits)

    def _candidate(
        self, reading: Reading, output: Output, checked: Checked, target: str
    ) -> Candidate:
        alignment, sentence = output.alignment, checked.sentence
        if alignment and self._aligned:
            source, pieces = (list(map(reading.spelled, side)) for side in alignment[1:3])
            alignment = Alignment(sentence.render(), source, pieces, alignment.weights)
        is_short = seems_short(reading.sentence.text, sentence.text, self._search.source, target)
        flags = (
            _flags(output, reading.text) + [FALLBACK] * checked.by_fallback + [OMISSION] * is_short
        )
        return Candidate(sentence, output.score, len(output.pieces), flags, output.cuts, alignment)
