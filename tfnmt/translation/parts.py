"""A model opened up: its Keras modules, its ids, and the states between encoder and decoder."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from tfnmt.config import changed
from tfnmt.engines.batching import Batcher, Work, in_batches
from tfnmt.engines.engine import Engine, Query
from tfnmt.engines.signatures import OTHER_SPACE, padded, unpadded
from tfnmt.errors import TfnmtError
from tfnmt.formats.lines import MAX_LINE_BYTES
from tfnmt.languages import choose
from tfnmt.text.cleaning import clean


class Tokens(NamedTuple):
    """Sentences as a module is called with them."""

    ids: np.ndarray  # [sentences, time]
    lengths: np.ndarray  # [sentences]; what lies beyond is padding
    pieces: list[list[str]]


class _StateArrays(NamedTuple):
    states: np.ndarray  # [sentences, time, width]; zeros at padding
    lengths: np.ndarray  # [sentences]; 0 for a blank sentence


class States(_StateArrays):
    """An encoder's output: `states` [sentences, time, width] and `lengths` [sentences].

    Those from `Translator.encode` know their `space`, and no decoder of another space takes them.
    """

    space: str | None = None


def checked(sentences: Iterable[str]) -> Iterator[str]:
    if isinstance(sentences, str | bytes):
        raise TfnmtError("Expected a list of sentences, got one string. Put it in a list.")
    for number, sentence in enumerate(sentences, 1):
        if not isinstance(sentence, str):
            raise TfnmtError(f"Line {number} is {type(sentence).__name__}, not text.")
        try:
            size = len(sentence.encode())
        except UnicodeEncodeError:
            raise TfnmtError(f"Line {number} holds a lone surrogate, which is not text.") from None
        if size > MAX_LINE_BYTES:
            raise TfnmtError(f"Line {number} is longer than 1 MB. Give a paragraph at a time.")
        yield sentence


def queries_of(sentences: Iterable[str]) -> list[Query]:
    return [Query(clean(sentence)) for sentence in checked(sentences)]


class Parts:
    """These methods take a line as one sentence, and handle no spans and no casing."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._manifest = engine, engine.manifest

    def _source(self, language: str | None) -> str:
        return choose(language, self._manifest.encoders, "source")

    def _target(self, language: str | None) -> str:
        return choose(language, self._manifest.decoders, "target")

    def _require_states(self) -> None:
        if not self._engine.gives_states:
            raise TfnmtError(
                "This engine gives no states, and takes none. Load a single run, or an export of "
                "SavedModels."
            )

    def encoder(self, language: str) -> Any:
        """The `keras.Model` from ids and lengths to states, before any bottleneck. Needs a run."""
        return self._engine.keras_model("encoder", self._source(language))

    def decoder(self, language: str) -> Any:
        """The `keras.Model` from previous ids, states and their lengths to logits. Needs a run."""
        return self._engine.keras_model("decoder", self._target(language))

    def tokenize(
        self,
        sentences: Iterable[str],
        language: str,
        *,
        side: Literal["encoder", "decoder"] = "encoder",
        target: str | None = None,
    ) -> Tokens:
        """The ids that the language's encoder or decoder is called with. Needs a run.

        An encoder that serves several targets is told its `target`, by default the language itself.
        """
        code = self._source(language) if side == "encoder" else self._target(language)
        aim = self._target(target) if target and side == "encoder" else code
        queries = queries_of(sentences)
        work, lengths = Work(self._engine.tokenize, (side, code, aim)), [1] * len(queries)
        rows = in_batches(work, queries, lengths, Batcher(self._engine).size)
        ids, counts = padded([np.array(ids) for ids, _ in rows], np.zeros(0, np.int32))
        return Tokens(ids, counts, [pieces for _, pieces in rows])

    def encode(
        self, sentences: Iterable[str], language: str, *, target: str | None = None
    ) -> States:
        """What any decoder would read. `target` is as for `tokenize`."""
        self._require_states()
        source = self._source(language)
        aim = self._target(target) if target else source
        rows = Batcher(self._engine).map(self._engine.encode, queries_of(sentences), source, aim)
        states = States(*padded(rows, np.zeros((0, self._manifest.width), np.float32)))
        states.space = self._manifest.space
        return states

    def _rows(self, given: States) -> list[np.ndarray]:
        if getattr(given, "space", None) not in (None, self._manifest.space):
            raise TfnmtError(OTHER_SPACE)
        states, lengths = np.asarray(given[0], np.float32), np.asarray(given[1], np.int32)
        width = self._manifest.width
        if states.ndim != 3 or states.shape[2] != width or lengths.shape != states.shape[:1]:
            raise TfnmtError(
                f"Expected states [sentences, time, {width}] and lengths [sentences], got "
                f"{list(states.shape)} and {list(lengths.shape)}."
            )
        within = (lengths >= 0) & (lengths <= states.shape[1])
        if not (np.isfinite(states).all() and within.all()):
            raise TfnmtError("States must be finite, and lengths from 0 to the states' time.")
        return unpadded(states, lengths)

    def decode(
        self, states: States | list[States], language: str, *, beam: int | None = None
    ) -> list[str]:
        """The best sentence for each row of `states`, which are as `encode` gives them.

        A list has the same sentences from several encoders. The decoder then reads each, and its
        probabilities are averaged. That needs a run.
        """
        self._require_states()
        sources = list(map(self._rows, states if isinstance(states, list) else [states]))
        if len(set(map(len, sources))) != 1:
            raise TfnmtError("Expected one or more sets of states, with equally many sentences.")
        rows, width = (
            list(zip(*sources, strict=True)),
            changed(self._manifest.search, beam=beam).beam,
        )
        work = Work(self._engine.decode, (self._target(language), width), width)
        lengths = [max(map(len, row)) for row in rows]
        return in_batches(work, rows, lengths, Batcher(self._engine).size)
