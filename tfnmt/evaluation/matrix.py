"""`tfnmt.evaluate`: translate a split in every direction, and score it."""

import logging
from os import PathLike
from pathlib import Path
from typing import Literal

from tfnmt.config import read_settings, resolve
from tfnmt.corpus import read_splits
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.language_id import LanguageIdentifier
from tfnmt.evaluation.metrics import Metrics
from tfnmt.evaluation.pairs import Pairs, parallel_text
from tfnmt.evaluation.results import Evaluation, PairResult
from tfnmt.languages import Direction, label
from tfnmt.runs.folder import EVALUATIONS
from tfnmt.storage import write_record, write_text
from tfnmt.translation.loading import open_run
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


def pivot_for(direction: Direction, trained: list[Direction]) -> str | None:
    """A language that both legs were trained through; of several, the best connected."""
    source, target = direction
    middles = [
        m for s, m in trained if s == source and (m, target) in trained and m not in direction
    ]
    return max(middles, key=lambda middle: sum(middle in pair for pair in trained), default=None)


class _Judge:
    def __init__(
        self, translator: Translator, metrics: Metrics, text: dict[Direction, Pairs], folder: Path
    ) -> None:
        self._translator, self._metrics, self._folder = translator, metrics, folder
        by_language: dict[str, set[str]] = {}
        for direction, pairs in text.items():
            for language, sentences in zip(direction, zip(*pairs, strict=True), strict=True):
                by_language.setdefault(language, set()).update(sentences)
        self._identifier = LanguageIdentifier(by_language)

    def __call__(self, direction: Direction, pairs: Pairs) -> PairResult:
        source, target = direction
        sentences, references = (list(side) for side in zip(*pairs, strict=True))
        log.info("Translating %s: %d sentences.", label(direction), len(pairs))
        outputs = self._translator.translate(sentences, source, target)
        self._keep(direction, "direct", outputs)
        self._keep(direction, "reference", references)
        bleu, bleu_signature = self._metrics.bleu(outputs, references, target)
        chrf, chrf_signature = self._metrics.chrf(outputs, references)
        result = PairResult(
            source=source,
            target=target,
            zero_shot=direction not in self._translator.trained,
            sentences=len(pairs),
            bleu=bleu,
            chrf=chrf,
            bleu_signature=bleu_signature,
            chrf_signature=chrf_signature,
            off_target=self._identifier.off_target_rate(outputs, target),
        )
        if result.zero_shot and (pivot := pivot_for(direction, self._translator.trained)):
            outputs = self._translator.translate(sentences, source, target, via=pivot)
            self._keep(direction, "pivot", outputs)
            result.pivot, result.pivot_bleu = (
                pivot,
                self._metrics.bleu(outputs, references, target)[0],
            )
        return result

    def _keep(self, direction: Direction, kind: str, lines: list[str]) -> None:
        path = self._folder / f"{'_'.join(direction)}.{kind}.txt"
        write_text(path, "".join(f"{line}\n" for line in lines))


def evaluate(
    run: str | PathLike[str],
    *,
    split: Literal["valid", "test"] | None = None,
    data: str | PathLike[str] | None = None,
    checkpoint: str | int = "best",
    beam: int | None = None,
    length_penalty: float | None = None,
) -> Evaluation:
    """Score every pair of encoder and decoder that the split has text for.

    `split` defaults to `test` if there is one. `data` is a config whose `data` section replaces
    the run's. Hypotheses and figures are kept under `evaluations/` in the run.
    """
    if split not in (None, "valid", "test"):
        raise TfnmtError(f"The split must be valid or test, not {split!r}.")
    backend = open_run(run, checkpoint, beam, length_penalty)
    snapshot, search = backend.snapshot, backend.manifest.search
    corpora = resolve(read_settings(data)).data if data else snapshot.config.data
    split = split or ("test" if corpora.test or corpora.hold_out.test else "valid")
    record = snapshot.run.record
    text = parallel_text(read_splits(corpora, [split])[split], record)
    if not text:
        raise TfnmtError(
            f"data.{split} of {data or run} has no text in a pair that the model can translate "
            f"(from {', '.join(record.encoders)}; to {', '.join(record.decoders)}). Name a config "
            "that has some with --data."
        )

    name = f"{split}-{snapshot.checkpoint}-beam{search.beam}-penalty{search.length_penalty:g}"
    folder = snapshot.run.path / EVALUATIONS / (f"{Path(data).stem}-{name}" if data else name)
    folder.mkdir(parents=True, exist_ok=True)
    judge = _Judge(Translator(backend), Metrics(snapshot.config.text), text, folder)
    evaluation = Evaluation(
        split=split,
        checkpoint=snapshot.checkpoint,
        beam=search.beam,
        length_penalty=search.length_penalty,
        hypotheses=str(folder),
        pairs=[judge(direction, pairs) for direction, pairs in text.items()],
    )
    write_record(folder / "results.json", evaluation)
    log.info("The hypotheses are in %s.", folder)
    return evaluation
