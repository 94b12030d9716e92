"""Which half of a published model's vocabulary each of its targets needs.

Such a vocabulary serves several languages, and scoring it can be much of a search. The training
text is unknown, so the model is asked: it translates a sample, and the pieces that come nearest to
being written are listed. A search adds the pieces of its own source, such as a name's.
"""

import logging
from typing import TYPE_CHECKING

import numpy as np

from tfnmt.corpus.general import general_english
from tfnmt.engines.ctranslate.runs import int8_manifest, modules_of, require_convertible
from tfnmt.engines.engine import Query, Shortlists
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import Run
from tfnmt.runtime import require

if TYPE_CHECKING:
    from tfnmt.engines.ctranslate.engine import CTranslateEngine

log = logging.getLogger(__name__)

_BATCHES = 10  # so that the logits of one fit in memory


def _obstacle(run: Run) -> str | None:
    system = run.record.system
    if not system.is_published:
        return "it is no published model, so each decoder has only the pieces that it needs"
    if not run.record.is_untrained:
        return "it has been trained here, and a list would lack words that it has learned"
    if "en" not in system.encoders:
        return "it does not read English, which the sample is in"
    if any(system.modules[name].framing.adds_ids for name in system.decoders.values()):
        return "its source does not name the target, so CTranslate2 could not choose a list"
    return None


def _closeness(engine: "CTranslateEngine", target: str) -> np.ndarray:
    """For each piece. Not its probability, or a step that is certain would tell nothing."""
    sums = []
    for batch in range(_BATCHES):
        logits = engine.logits(list(map(Query, general_english()[batch::_BATCHES])), "en", target)
        sums.append(np.exp(logits - np.median(logits, 1, keepdims=True), dtype=float).sum(0))
    return np.sum(sums, 0)


def learn_shortlists(run: Run) -> Shortlists:
    if obstacle := _obstacle(run):
        raise TfnmtError(f"{run.path} cannot have a shortlist: {obstacle}.")
    require("ctranslate2", "Learning a shortlist")
    require_convertible(run)
    from tfnmt.engines.ctranslate.engine import CTranslateEngine

    modules, shortlists = modules_of(run, run.weights("best")[1].__getitem__), {}
    engine = CTranslateEngine(int8_manifest(run, "", run.config.search), modules)
    for target, name in run.record.system.decoders.items():
        log.info("Learning the shortlist of %s.", target)
        (allowed,) = modules(name).vocabulary.allowed(own_symbols_only=False)
        likelier = np.argsort(-_closeness(engine, target), kind="stable")[: len(allowed) // 2]
        shortlists[target] = sorted(likelier[allowed[likelier]].tolist())
    return shortlists
