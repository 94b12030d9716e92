"""A model opened up: its Keras modules, its ids, and the states between encoder and decoder."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tfnmt.config import changed
from tfnmt.errors import TfnmtError
from tfnmt.languages import choose
from tfnmt.text.cleaning import clean
from tfnmt.translation.backends import Arrays, Backend
from tfnmt.translation.batch import SourceBatch
from tfnmt.translation.input import checked

_ROWS = 64  # in a batch


class Tokens(NamedTuple):
    ids: np.ndarray  # [sentences, time]
    lengths: np.ndarray  # [sentences]; what lies beyond is padding
    pieces: list[list[str]]


class States(NamedTuple):
    states: np.ndarray  # [sentences, time, width]; zeros at padding
    lengths: np.ndarray  # [sentences]; 0 for a blank sentence


def _joined(batches: Sequence[Arrays], name: str, empty: np.ndarray) -> np.ndarray:
    """Along the rows, with the time padded."""
    parts = [empty, *(batch[name] for batch in batches)]
    if empty.ndim == 1:
        return np.concatenate(parts)
    time, rest = max(part.shape[1] for part in parts), [(0, 0)] * (empty.ndim - 2)
    return np.concatenate([np.pad(x, [(0, 0), (0, time - x.shape[1]), *rest]) for x in parts])


def _chunks(sentences: Iterable[str]) -> list[list[str]]:
    lines = list(map(clean, checked(sentences)))
    return [lines[start : start + _ROWS] for start in range(0, len(lines), _ROWS)]


class Parts:
    """These methods take a line as one sentence, and handle no spans and no casing."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._manifest = backend, backend.manifest

    def encoder(self, language: str) -> Any:
        """The `keras.Model` from ids and lengths to states, before any bottleneck. Needs a run."""
        encoders = self._manifest.encoders
        return self._backend.module(encoders[choose(language, encoders, "source")])

    def decoder(self, language: str) -> Any:
        """The `keras.Model` from previous ids, states and their lengths to logits. Needs a run."""
        decoders = self._manifest.decoders
        return self._backend.module(decoders[choose(language, decoders, "target")])

    def _source_batches(
        self, sentences: Iterable[str], language: str, target: str | None, signature: str
    ) -> list[Arrays]:
        source = choose(language, self._manifest.encoders, "source")
        aim = choose(target, self._manifest.decoders, "target") if target else source
        return [
            SourceBatch(self._backend, some, source).encode(aim, signature)
            for some in _chunks(sentences)
        ]

    def _target_batches(self, sentences: Iterable[str], language: str) -> list[Arrays]:
        code = choose(language, self._manifest.decoders, "target")
        model, batches = self._manifest.decoders[code], []
        for some in _chunks(sentences):
            text = list(map(self._backend.pretokenizer(model, code).prepare, some))
            inputs = {"text": text} | self._manifest.tags(len(some), target=code)
            batches.append(self._backend.call(model, "tokens", inputs))
        return batches

    def tokenize(
        self,
        sentences: Iterable[str],
        language: str,
        *,
        side: Literal["encoder", "decoder"] = "encoder",
        target: str | None = None,
    ) -> Tokens:
        """The ids that the language's encoder or decoder is called with. Needs a run.

        A shared encoder is told its `target`, which by default is the language itself.
        """
        if side == "encoder":
            self.encoder(language)
            batches = self._source_batches(sentences, language, target, "tokens")
        else:
            self.decoder(language)
            batches = self._target_batches(sentences, language)
        pieces = [
            [piece.decode() for piece in row[:length]]
            for batch in batches
            for row, length in zip(batch["pieces"], batch["lengths"], strict=True)
        ]
        ids = _joined(batches, "ids", np.zeros((0, 0), np.int32))
        return Tokens(ids, _joined(batches, "lengths", np.zeros(0, np.int32)), pieces)

    def encode(
        self, sentences: Iterable[str], language: str, *, target: str | None = None
    ) -> States:
        """What any decoder would read. `target` is as for `tokenize`."""
        if self._manifest.engine == "ctranslate2":
            raise TfnmtError("CTranslate2 gives no states. Use the run, or a SavedModel export.")
        batches = self._source_batches(sentences, language, target, "serving_default")
        if batches and isinstance(batches[0]["states"], list):
            raise TfnmtError("Each run of an ensemble has states of its own. Load one run.")
        states = _joined(batches, "states", np.zeros((0, 0, self._manifest.width), np.float32))
        return States(states, _joined(batches, "lengths", np.zeros(0, np.int32)))

    def _fitting(self, given: States) -> States:
        states, lengths = np.asarray(given[0], np.float32), np.asarray(given[1], np.int32)
        width = self._manifest.width
        if states.ndim != 3 or states.shape[2] != width or lengths.shape != states.shape[:1]:
            raise TfnmtError(
                f"Expected states [sentences, time, {width}] and lengths [sentences], got "
                f"{list(states.shape)} and {list(lengths.shape)}."
            )
        if not np.isfinite(states).all() or not np.all(
            (lengths >= 0) & (lengths <= states.shape[1])
        ):
            raise TfnmtError("States must be finite, and lengths from 0 to the states' time.")
        return States(states, lengths)

    def decode(
        self, states: States | list[States], language: str, *, beam: int | None = None
    ) -> list[str]:
        """The best sentence for each row of `states`, which are as `encode` gives them.

        A list has the same sentences from several encoders. The decoder then reads each, and its
        probabilities are averaged. That needs a run.
        """
        sources = list(map(self._fitting, states if isinstance(states, list) else [states]))
        if len({len(source.lengths) for source in sources}) != 1:
            raise TfnmtError("Expected one or more sets of states, with equally many sentences.")
        backend = self._backend.together(len(sources)) if sources[1:] else self._backend
        manifest, width = backend.manifest, changed(backend.manifest.search, beam=beam).beam
        code = choose(language, manifest.decoders, "target")
        restore, outputs = backend.pretokenizer(manifest.decoders[code], code).restore, []
        for start in range(0, len(sources[0].lengths), _ROWS):
            rows = slice(start, start + _ROWS)
            some = {
                "states": [source.states[rows] for source in sources],
                "lengths": [source.lengths[rows] for source in sources],
            }
            count = len(some["lengths"][0])
            inputs: dict[str, Any] = some if sources[1:] else {k: v[0] for k, v in some.items()}
            inputs |= {"space": [manifest.space] * count, "beam": np.full(count, width, np.int32)}
            found = backend.call(
                manifest.decoders[code], "search", inputs | manifest.tags(count, target=code)
            )
            outputs += [restore(text.decode()) for text in found["text"][:, 0]]
        return outputs
