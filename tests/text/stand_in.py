"""An engine whose model is a function from a sentence to what it writes."""

import numpy as np

from tfnmt.config import SearchConfig
from tfnmt.engines.engine import Engine, Output, Score
from tfnmt.engines.manifest import Manifest
from tfnmt.text.alignments import Alignment
from tfnmt.text.habits import Habits, learn_habits
from tfnmt.text.segments import TOKEN
from tfnmt.text.symbols import RESERVED
from tfnmt.translation.translator import Translator

_TEXT = {
    "en": [
        "A man is riding a red bicycle from the park to the beach.",
        "Two dogs are walking with the woman's children, approx. five of them.",
        'The man says "hello" to a kayaker in London (and approx. ten dogs).',
        "We flew over a nice turkey.",
    ],
    "de": ["Ein Mann fährt mit dem Fahrrad und einem Helm auf der Straße."],
}
LEARNED = {code: learn_habits(code, lines * 3) for code, lines in _TEXT.items()}
_LIKE_T5 = "".join(sorted({*map(chr, range(33, 127)), *"äöüÜßéèàâçÉ€«»„“”’–"} - {*"{}<\\^~`"}))
_SHOWN = {ord(symbol): f"[{index}]" for index, symbol in enumerate(RESERVED)}
LANGUAGES = ["cs", "de", "de-AT", "en", "fa", "fr", "ro", "ru", "tr", "xx", "zh"]


def diagonal(rows, columns):
    return np.eye(columns)[np.arange(rows) * columns // max(rows, 1)]


class StandIn(Engine):
    """`write` gives an output, or a beam of them. `read` lists what it was given."""

    def __init__(self, write=str, habits=None, *, reserved=False, attend=diagonal, pairs=None):
        self.write, self._habits, self._attend, self.read = write, habits, attend, []
        pairs = pairs or [(source, target) for source in LANGUAGES for target in LANGUAGES]
        self.manifest = Manifest(
            space="",
            width=1,
            sharing="per_language",
            text="sentencepiece",
            max_length=64,
            search=SearchConfig(),
            encoders={source: "model" for source, _ in pairs},
            decoders={target: "model" for _, target in pairs},
            trained=pairs,
            features={"model": ["reserved"] * reserved},
        )

    def habits(self, side, language):
        if self._habits is None:
            return Habits(
                language=language, readable="" if language in ("ru", "zh", "fa") else _LIKE_T5
            )
        return self._habits.get(language) or Habits(language=language)

    def lengths(self, queries, source):
        return [len(query.text.split()) + 1 for query in queries]

    def _output(self, text, query, rank):
        given, pieces = TOKEN.findall(query.text), TOKEN.findall(text)
        alignment = Alignment(text, given, pieces, self._attend(len(pieces), len(given)))
        return Output(text, -1.0 - rank, pieces, [], alignment if query.aligned else None)

    def search(self, queries, search):
        found = []
        for query in queries:
            self.read.append(query.text.translate(_SHOWN))
            beam = self.write(query.text)
            beam = [beam] if isinstance(beam, str) else beam
            if search.held or not search.gaps:
                beam = [text.replace("⁇", "") for text in beam]
            outputs = [self._output(text, query, rank) for rank, text in enumerate(beam)]
            found.append([outputs] * len(search.targets))
        return found

    def score(self, queries, source, target):
        return [Score(-1.0, 1, []) for _ in queries]

    def embed(self, queries, language):
        raise NotImplementedError

    def details(self, text, source="en", target="en", **options):
        (found,) = Translator(self).translate_with_details([text], source, target, **options)
        return found

    def __call__(self, text, source="en", target="en", **options):
        return self.details(text, source, target, **options).text


def own(write=str, **options):
    """As a small model that was trained here."""
    return StandIn(write, **{"habits": LEARNED, "reserved": True} | options)


def read(text, engine=None, source="en", **options):
    """What a model that copies is given, which must come back as it was."""
    engine = engine or own()
    found = engine(text, source, source, **options)
    assert found == text, found
    return sorted(engine.read, key=lambda one: text.casefold().find(one.casefold()[:9]))
