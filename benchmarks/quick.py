"""`make bench-quick`: the main ratios as JSON, from short races and briefly trained models."""

import json
import statistics

from benchmarks.task import SMALL, TINY, Size, Task
from benchmarks.toolkits import Tfnmt
from benchmarks.training import OUR_STEPS, race_with_opennmt
from benchmarks.translating import TENSORFLOW, WAYS, Exports, Model
from benchmarks.turns import Contender, ratios


def _median(ours: Contender, theirs: Contender) -> float:
    return round(statistics.median(ratios(ours, theirs)), 2)


def _training(size: Size, turns: int) -> float:
    data = Task("quick", size)
    ours = Tfnmt(data, OUR_STEPS)
    return _median(ours.training, race_with_opennmt(data, turns, ours).training)


def _translating(model: Model, *names: str) -> tuple[Exports, dict[str, float]]:
    ways = {name: WAYS[name] for name in names}
    exports = Exports(model, ways.values())
    raced = exports.race()
    return exports, {
        name: _median(raced[way], raced[way.peer]) for name, way in ways.items() if way.peer
    }


def main() -> None:
    training = {"tiny": _training(TINY, turns=5), "small": _training(SMALL, turns=3)}
    model = Model("tiny", steps=300, batch_tokens=1024, sentences=1000, passes=4)
    exports, tiny = _translating(model, "tensorflow", "tensorflow_raw")
    _, start = exports.first_sentence(TENSORFLOW)
    model = Model("small", steps=80, batch_tokens=1024, sentences=400, passes=3)
    _, small = _translating(model, "int8", "defaults")
    figures = {
        "training_over_opennmt": training,
        "translating_over_ctranslate2": {"tiny": tiny, "small": small},
        "first_sentence_over_importing_tensorflow": round(start, 2),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
