"""Averaging a fine-tuned system with its parent (Wortsman et al. 2022).

A part of the way back regains most of what was forgotten, and loses little of what was learned.
"""

from tfnmt.runs.checkpoints import LEFT
from tfnmt.runs.folder import Run
from tfnmt.training.step.vectors import FlatWeights, Part, part_of


def pull_back(run: Run, vectors: FlatWeights, names: list[str]) -> None:
    """Move those modules `train.pull_back` of the way to step 0. New pieces keep what they have."""
    share = run.config.train.pull_back
    whole = [name for name in names if not vectors[name].low_rank]
    first = run.checkpoints.load(0, ("weights",)).weights if whole else {}
    for name in names:
        new = run.record.system.modules[name].new_rows
        for path, variable in vectors[name].learned.variables.items():
            if name not in whole and not path.endswith(LEFT):
                continue
            trained = variable.numpy()
            start = first[name][path] if name in whole else 0  # as a left factor starts
            value = trained + share * (start - trained)
            if new and part_of(path.removesuffix(LEFT)) != Part.LAYERS:
                value[new.first : new.end] = trained[new.first : new.end]
            variable.assign(value)
