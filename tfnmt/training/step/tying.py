"""With `train.tied`, what modules learn together. Each still has its own copy of the weights."""

from tfnmt.config.schema import ARCHITECTURES
from tfnmt.runs.folder import Record
from tfnmt.training.step.layout import Part
from tfnmt.training.step.vectors import FlatWeights

Ties = dict[tuple[str, Part], list[str]]  # for a module's part, all the modules that have it alike


def ties_of(record: Record, vectors: FlatWeights) -> Ties:
    """Alike encoders tie their layers, and so do decoders. One vocabulary ties its embeddings."""
    if not record.config.train.tied:
        return {}
    groups: dict[tuple[Part, object], list[str]] = {}
    for name, module in sorted(record.system.modules.items()):
        if module.type in ARCHITECTURES and module.learns == "all" and not module.frozen:
            parts = vectors[name].learned.parts
            layers = module.role, parts[Part.LAYERS].layout
            embeddings = module.tokenizer, parts[Part.EMBEDDINGS].layout.shapes
            groups.setdefault((Part.LAYERS, layers), []).append(name)
            groups.setdefault((Part.EMBEDDINGS, embeddings), []).append(name)
    return {(name, part): group for (part, _), group in groups.items() for name in group}


def start_alike(ties: Ties, vectors: FlatWeights) -> None:
    for (name, part), (first, *_) in ties.items():
        if name != first:
            vectors[name].learned.parts[part].write(vectors[first].learned.parts[part].read())
