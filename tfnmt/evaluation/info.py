"""`tfnmt.info`, which needs no TensorFlow."""

from os import PathLike

from tfnmt.engines.manifest import Manifest, read_manifest
from tfnmt.evaluation.results import RESULTS, Evaluation
from tfnmt.files import read_if_whole
from tfnmt.importers.published import locate
from tfnmt.languages import label
from tfnmt.runs.card import Info, Part, Score
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import EVALUATIONS, Run, is_run, require_model


def _scores(run: Run, weights: str) -> list[Score]:
    """The newest evaluation of these weights on each text."""
    files = sorted((run.path / EVALUATIONS).glob(f"*/{RESULTS}"), key=lambda p: p.stat().st_mtime)
    found = (read_if_whole(path, Evaluation) for path in files)
    newest = {one.text: one for one in found if one and one.weights == weights}
    return [
        Score(text=text, **pair.model_dump())
        for text, evaluation in newest.items()
        for pair in evaluation.pairs
        if pair.source != pair.target
    ]


def _part(run: Run, name: str, weights: Arrays) -> Part:
    return Part(
        name=name,
        architecture=run.record.system.modules[name].type,
        weights=sum(array.size for array in weights[name].values()),
        provenance=run.record.system.modules[name].provenance,
    )


def run_info(run: Run, checkpoint: str | int) -> Info:
    record, system = run.record, run.record.system
    name, weights = run.weights(checkpoint)
    digest, last = run.checkpoints.digest(name, weights), run.checkpoints.newest(())
    assert last  # or there would be no weights
    pairs = [(source, target) for source in system.encoders for target in system.decoders]
    synthetic = set(record.synthetic_at(name))
    return Info(
        kind="run",
        sources=list(system.encoders),
        targets=list(system.decoders),
        trained=record.trained,
        synthetic=[pair for pair in pairs if label(pair) in synthetic],
        unseen=system.unseen,
        width=system.width,
        modules=[_part(run, module, weights) for module in system.translating],
        space=system.space or digest,
        checkpoint=name,
        steps=last.progress.step,
        validation=last.progress.figures_at(int(name)) if name.isdecimal() else {},
        data=record.data,
        scores=_scores(run, digest),
        lineage=record.lineage,
        teachers=record.teachers,
        changes=last.progress.changes.get(int(name), []) if name.isdecimal() else [],
        data_config=run.config.data,
    )


def export_info(manifest: Manifest) -> Info:
    """Its card is that of the newest run in it, and other runs may have brought other languages."""
    known = {part.name: part for part in manifest.card.modules} if manifest.card else {}
    fields = dict(manifest.card or {}) | {
        "kind": "export",
        "sources": list(manifest.encoders),
        "targets": list(manifest.decoders),
        "trained": manifest.trained,
        "unseen": manifest.unseen,
        "width": manifest.width,
        "modules": list(({name: Part(name=name) for name in manifest.models} | known).values()),
        "space": manifest.space,
    }
    return Info.model_validate(fields)


def info(model: str | PathLike[str], *, checkpoint: str | int | None = None) -> Info:
    """A run's or an export's languages, directions, sizes, data, scores and lineage."""
    path = locate(model)
    require_model(path, checkpoint)
    if is_run(path):
        return run_info(Run.open(path), "best" if checkpoint is None else checkpoint)
    return export_info(read_manifest(path))
