"""`tfnmt.evaluate`: translate a split in every direction, and score it."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from tfnmt.errors import TfnmtError
from tfnmt.evaluation.pair_figures import EvaluatedModel, PairFigures, open_for_evaluation
from tfnmt.evaluation.pairs import fingerprint, held_out_text, parallel_text
from tfnmt.evaluation.results import RESULTS, Evaluation, scalars
from tfnmt.files import keeping_if_possible, read_if_whole, write_record, write_text
from tfnmt.runs.board import Board
from tfnmt.runs.folder import EVALUATIONS, TENSORBOARD

log = logging.getLogger(__name__)


def _keep(
    evaluation: Evaluation, outputs: Mapping[str, Sequence[str]], model: EvaluatedModel
) -> None:
    folder = Path(evaluation.hypotheses)
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in outputs.items():
        write_text(folder / f"{name}.txt", "".join(f"{line}\n" for line in lines))
    write_record(folder / RESULTS, evaluation)
    # Checkpoints share a curve. The average has its own, at the newest step.
    at_a_step = evaluation.checkpoint.isdecimal()
    curve = folder.name.replace(f"-{evaluation.checkpoint}-beam", "-beam")
    board = Board(folder.parent / TENSORBOARD / (curve if at_a_step else f"{curve}-average"))
    board.scalars(
        int(evaluation.checkpoint) if at_a_step else model.info.steps or 0, scalars(evaluation)
    )
    board.close()
    log.info("The hypotheses are in %s.", folder)


def evaluate_model(
    model: EvaluatedModel,
    split: str | None,
    data: str | PathLike[str] | None,
    *,
    rival: EvaluatedModel | None = None,
    raw: bool = False,
    reuse: bool = False,
) -> Evaluation:
    """With `reuse`, kept figures of the same weights, text and search are given as they are."""
    manifest = model.engine.manifest
    if not (data or model.info.data_config):
        raise TfnmtError(
            f"{model.path} does not know where its text is. Name a config with --data."
        )
    split, corpora = held_out_text(model.data, split, data, prefer="test")
    text = parallel_text(corpora, manifest)
    if not text:
        raise TfnmtError(
            f"data.{split} of {data or model.path} has no text in a pair that the model can "
            f"translate (from {', '.join(manifest.encoders)}; to {', '.join(manifest.decoders)}). "
            "Name a config that has some with --data."
        )
    theirs = rival.engine.manifest if rival else None
    if rival and theirs and not any(s in theirs.encoders and t in theirs.decoders for s, t in text):
        raise TfnmtError(
            f"{rival.path} can translate none of the pairs that {model.path} is scored on."
        )

    name = f"{Path(data).stem}-{split}" if data else split
    method = f"beam{model.beam}-penalty{manifest.search.length_penalty:g}{'-raw' if raw else ''}"
    folder = model.path / EVALUATIONS / f"{name}-{model.checkpoint}-{method}"
    current = fingerprint(model.weights, corpora, manifest.search)
    kept = read_if_whole(folder / RESULTS, Evaluation) if reuse else None
    if kept and kept.fingerprint == current:
        log.info("Using the figures in %s.", folder)
        return kept
    figures = PairFigures(model, rival, text, raw=raw)
    evaluation = Evaluation(
        split=split,
        text=name,
        checkpoint=model.checkpoint,
        weights=model.weights,
        fingerprint=current,
        beam=model.beam,
        length_penalty=manifest.search.length_penalty,
        hypotheses=str(folder) if model.is_run else "",
        against=str(rival.path) if rival else None,
        unseen=sorted({source for source, _ in text} & {*manifest.unseen}),
        pairs=[figures(direction, pairs) for direction, pairs in text.items()],
    )
    if model.is_run:
        with keeping_if_possible("the hypotheses") as outcome:
            _keep(evaluation, figures.outputs, model)
        evaluation.hypotheses = evaluation.hypotheses if outcome.kept else ""
    return evaluation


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
    ensemble: Sequence[str | PathLike[str]] = (),
) -> Evaluation:
    """Score every pair of encoder and decoder, of a run or an export, that the split has text for.

    `split` defaults to `test` if there is one. `data` is a config whose `data` section replaces
    the model's. `against` is another model, which each pair is tested against. `raw` is as for
    `Translator.translate`, and `ensemble` as for `load`. A run alone keeps the hypotheses and
    figures under `evaluations/`.
    """
    model = open_for_evaluation(run, checkpoint, beam, length_penalty, ensemble)
    rival = open_for_evaluation(against, "best", beam, length_penalty) if against else None
    return evaluate_model(model, split, data, rival=rival, raw=raw)
