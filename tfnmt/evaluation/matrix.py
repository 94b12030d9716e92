"""`tfnmt.evaluate`: translate a split in every direction, and score it."""

import logging
from os import PathLike
from pathlib import Path
from typing import Literal

from tfnmt.errors import TfnmtError
from tfnmt.evaluation.judge import Judge
from tfnmt.evaluation.pairs import held_out_text, parallel_text
from tfnmt.evaluation.results import Evaluation, scalars
from tfnmt.runs.board import Board
from tfnmt.runs.folder import EVALUATIONS, TENSORBOARD
from tfnmt.storage import write_record
from tfnmt.translation.loading import open_run
from tfnmt.translation.translator import Translator

log = logging.getLogger(__name__)


def evaluate(
    run: str | PathLike[str],
    *,
    split: Literal["valid", "test"] | None = None,
    data: str | PathLike[str] | None = None,
    against: str | PathLike[str] | None = None,
    checkpoint: str | int = "best",
    beam: int | None = None,
    length_penalty: float | None = None,
    raw: bool = False,
) -> Evaluation:
    """Score every pair of encoder and decoder that the split has text for.

    `split` defaults to `test` if there is one. `data` is a config whose `data` section replaces
    the run's. `against` is another run, whose best checkpoint each pair is tested against.
    `raw` is as for `Translator.translate`. Hypotheses and figures are kept
    under `evaluations/` in the run.
    """
    backend = open_run(run, checkpoint, beam, length_penalty)
    snapshot, search = backend.snapshot, backend.manifest.search
    split, corpora = held_out_text(snapshot.config, split, data, prefer="test")
    record = snapshot.run.record
    text = parallel_text(corpora, record)
    if not text:
        raise TfnmtError(
            f"data.{split} of {data or run} has no text in a pair that the model can translate "
            f"(from {', '.join(record.encoders)}; to {', '.join(record.decoders)}). Name a config "
            "that has some with --data."
        )

    rival = Translator(open_run(against, "best", beam, length_penalty)) if against else None
    if rival and not any(s in rival.sources and t in rival.targets for s, t in text):
        raise TfnmtError(f"{against} can translate none of the pairs that {run} is scored on.")

    subject = f"{Path(data).stem}-{split}" if data else split
    method = f"beam{search.beam}-penalty{search.length_penalty:g}" + ("-raw" if raw else "")
    folder = snapshot.run.path / EVALUATIONS / f"{subject}-{snapshot.checkpoint}-{method}"
    folder.mkdir(parents=True, exist_ok=True)
    judge = Judge(backend, rival, text, folder, raw=raw)
    evaluation = Evaluation(
        split=split,
        checkpoint=snapshot.checkpoint,
        beam=search.beam,
        length_penalty=search.length_penalty,
        hypotheses=str(folder),
        against=str(against) if against else None,
        pairs=[judge(direction, pairs) for direction, pairs in text.items()],
    )
    write_record(folder / "results.json", evaluation)
    # Checkpoints share a curve. The average has its own, at the newest step.
    average = not snapshot.checkpoint.isdecimal()
    board = Board(folder.parent / TENSORBOARD / f"{subject}-{method}{'-average' * average}")
    step = snapshot.run.checkpoints.steps()[-1] if average else int(snapshot.checkpoint)
    board.scalars(step, scalars(evaluation))
    board.close()
    log.info("The hypotheses are in %s.", folder)
    return evaluation
