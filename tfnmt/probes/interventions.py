"""What translation loses or gains when its vectors are changed."""

from collections.abc import Mapping
from functools import cache

from tfnmt.engines.run import Edit, RunEngine
from tfnmt.evaluation.metrics import Metrics
from tfnmt.languages import Direction, label
from tfnmt.probes.results import Change
from tfnmt.probes.sample import Sample
from tfnmt.runtime import side_by_side
from tfnmt.text.detection import off_target_rate
from tfnmt.translation.translator import Translator


class Interventions:
    """Translates held-out sentences greedily, with an edit and without."""

    def __init__(self, run: RunEngine, sample: Sample) -> None:
        self._run, self._metrics = run, Metrics(tokenized=run.manifest.tokenized)
        self._synthetic = run.loaded.run.record.synthetic_at(run.loaded.checkpoint)
        self._held = {way: [p for p in pairs if p.held] for way, pairs in sample.pairs.items()}
        self._languages = sample.languages
        self._plain = cache(lambda direction: self._figures(direction, {}))

    def _figures(
        self, direction: Direction, edits: Mapping[Direction, Edit]
    ) -> tuple[float, float | None]:
        sources, references, *_ = zip(*self._held[direction], strict=True)
        model = Translator(self._run.edited(edits), warn=False)
        outputs = model.translate(sources, *direction, beam=1, batch_size=128, raw=True)
        return (
            self._metrics.bleu(outputs, references, direction[1])[0],
            off_target_rate(outputs, direction[1], self._languages),
        )

    def __call__(self, edits: Mapping[Direction, Edit]) -> list[Change]:
        def change(direction: Direction) -> Change:
            before, after = self._plain(direction), self._figures(direction, edits)
            return Change(
                source=direction[0],
                target=direction[1],
                zero_shot=direction not in self._run.manifest.trained,
                synthetic=label(direction) in self._synthetic,
                sentences=len(self._held[direction]),
                bleu_before=before[0],
                bleu_after=after[0],
                off_target_before=before[1],
                off_target_after=after[1],
            )

        return side_by_side(change, [way for way in edits if self._held[way]])
