"""A trained model that translates text for another to learn from."""

import hashlib
from pathlib import Path

from tfnmt.engines.batching import Batcher
from tfnmt.engines.ctranslate.runs import obstacles
from tfnmt.engines.engine import Engine
from tfnmt.engines.opening import open_engine, open_in_int8
from tfnmt.engines.run import RunEngine
from tfnmt.evaluation.info import info
from tfnmt.formats.text import read_line
from tfnmt.importers.published import Model, is_published, locate, name_of_model
from tfnmt.runs.card import TaughtBy
from tfnmt.runs.checkpoints import Arrays
from tfnmt.runs.folder import Run, is_run
from tfnmt.runs.loaded import LoadedRun
from tfnmt.runtime import gpus, lacking
from tfnmt.translation.pipeline import Pipeline, Request
from tfnmt.translation.results import CUT, FALLBACK, LOOP, Result


def _fastest_engine(run: Run, checkpoint: str, weights: Arrays) -> Engine:
    space = run.checkpoints.digest(checkpoint, weights)
    if gpus() or lacking("ctranslate2") or obstacles(run):
        return RunEngine(LoadedRun.of(run, weights, space), run.config.search)
    return open_in_int8(run, space, weights)


class Teacher:
    """A translation that has any flag is left out, and none is repaired."""

    repairs = False

    def __init__(self, engine: Engine, beam: int = 1) -> None:
        self.manifest, self._batcher, self._beam = engine.manifest, Batcher(engine), beam
        settings = repr((self.manifest.space, self.manifest.models, beam)).encode()
        self.key = hashlib.sha256(settings).hexdigest()[:8]  # in the names of its files

    def translate(self, sentences: list[str], source: str, target: str) -> list[str]:
        """A translation that is left out is blank."""
        request = Request(source, [target], beam=self._beam, repairs=self.repairs)
        found = Pipeline([self._batcher], request).translate(list(map(read_line, sentences)))
        results = [result for (result,) in found]
        pairs = zip(results, self._failed(results), strict=True)
        return ["" if failed else result.hypotheses[0].text for result, failed in pairs]

    def _failed(self, results: list[Result]) -> list[bool]:
        return [bool(one.flags([one.source])) for one in results]


class ParentTeacher(Teacher):
    """New modules must learn to work with the parent's, however weak those are.

    So its translations are repaired, and only broken ones are left out, unless all are broken.
    """

    repairs = True

    def __init__(self, run: Run, checkpoint: str, weights: Arrays) -> None:
        super().__init__(_fastest_engine(run, checkpoint, weights))

    def _failed(self, results: list[Result]) -> list[bool]:
        failed = [
            any({CUT, LOOP, FALLBACK} & {*sentence.flags} for sentence in result.candidates())
            for result in results
        ]
        return [False] * len(failed) if all(failed) else failed


def open_teacher(model: Model, beam: int) -> Teacher:
    if is_published(model) and not (gpus() or lacking("ctranslate2")):
        return Teacher(open_engine(model), beam)
    path: Path = locate(model)
    if not is_run(path):
        return Teacher(open_engine(path), beam)
    run = Run.open(path)
    return Teacher(_fastest_engine(run, *run.weights("best")), beam)


def credits_of(model: Model) -> list[TaughtBy]:
    """For the student's card: the teacher, and any that taught the teacher."""
    card = info(model)
    origins = (part.provenance for part in card.modules if part.provenance)
    licences = sorted({one.licence for one in origins if one.licence})
    return [TaughtBy(name=name_of_model(model), licences=licences), *card.teachers]
