"""An export for CTranslate2, behind the signatures of our graphs."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfnmt.engines.ctranslate.assembling import assemble_encoder, assemble_pair
from tfnmt.engines.ctranslate.stored import read_arrays
from tfnmt.engines.ctranslate.vocabulary import Vocabulary
from tfnmt.engines.manifest import EXTRA_LENGTH, OK, TRUNCATED, Manifest
from tfnmt.errors import TfnmtError
from tfnmt.text.habits import Habits
from tfnmt.translation.backends import Arrays, ExportFiles, Inputs
from tfnmt.translation.doubts import repeats_itself

_NO_REPEAT = 3  # pieces, in a second search of a sentence that looped


class _Read(NamedTuple):
    """In place of states: a pair's encoder runs only together with its decoder."""

    encoder: str
    tokens: list[list[str]]  # empty for a blank sentence


class _Encoded(dict[str, Any]):
    """An encoder's outputs. The embeddings take a pass of their own, so they wait to be asked."""

    def __init__(self, outputs: dict[str, Any], embed: Callable[[], np.ndarray]) -> None:
        super().__init__(outputs)
        self._embed = embed

    def __missing__(self, name: str) -> np.ndarray:
        if name != "embedding":
            raise KeyError(name)
        return self._embed()


class _Width(NamedTuple):
    beam: int
    wanted: int  # hypotheses


class _Hypothesis(NamedTuple):
    ids: list[int]  # with the end symbol
    score: float
    attention: list[list[float]]


def _statuses(cut: Iterable[bool]) -> np.ndarray:
    return np.array([(TRUNCATED if one else OK).encode() for one in cut], object)


class CTranslateBackend(ExportFiles):
    """Its search cannot be held to the spans. One that is missing is placed by attention."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        super().__init__(path, manifest)
        self._made: dict[tuple[Any, ...], Any] = {}

    def _once(self, make: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if (make, *arguments) not in self._made:
                self._made[make, *arguments] = make(*arguments)
            return self._made[make, *arguments]

    def _vocabulary(self, model: str) -> Vocabulary:
        return self._once(self._read_vocabulary, model)

    def _read_vocabulary(self, model: str) -> Vocabulary:
        return Vocabulary(self._folder(model), self.manifest.max_length)

    def _pair(self, encoder: str, decoder: str) -> Any:
        folders = self._folder(encoder), self._folder(decoder)
        return self._once(assemble_pair, *folders, self.manifest.quantization)

    def warm_up(self) -> None:
        for model in self.manifest.models:
            self._vocabulary(model)
            read_arrays(self._folder(model))

    def habits(self, model: str, language: str) -> Habits:
        return self._vocabulary(model).habits

    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        if model in self.manifest.encoders.values():
            return self._encode(model, inputs["text"])
        if not isinstance(inputs["states"], _Read):
            raise TfnmtError("CTranslate2 takes no states. Use the run, or a SavedModel export.")
        if signature == "score":
            return self._score(model, inputs["states"], inputs["text"])
        owed = inputs.get("owed")
        beam, wanted = int(inputs["beam"].max()), inputs["n_best"]
        return self._search(model, inputs["states"], _Width(beam, wanted), owed)

    def _encode(self, model: str, texts: Sequence[str]) -> Arrays:
        vocabulary = self._vocabulary(model)
        every, cut = zip(*map(vocabulary.encode, texts), strict=True)
        rows = [
            [*vocabulary.spec.prefix, *ids, vocabulary.spec.end] if ids else [] for ids in every
        ]
        pieces = np.full((len(rows), max(map(len, rows))), b"", object)
        for spelled, ids in zip(pieces, rows, strict=True):
            spelled[: len(ids)] = [vocabulary.spelled[index] for index in ids]
        read = _Read(model, [list(map(str, ids)) for ids in rows])
        outputs = {
            "states": read,
            "lengths": np.array(list(map(len, rows))),
            "space": self.manifest.space,
            "pieces": pieces,
            "status": _statuses(cut),
        }
        return _Encoded(outputs, lambda: self._embed(read))

    def _embed(self, read: _Read) -> np.ndarray:
        vectors = np.zeros((len(read.tokens), self.manifest.width), np.float32)
        if rows := [row for row, tokens in enumerate(read.tokens) if tokens]:
            folder = self._folder(read.encoder)
            encoder = self._once(assemble_encoder, folder, self.manifest.quantization)
            found = encoder.forward_batch([read.tokens[row] for row in rows])
            for row, states in zip(rows, np.array(found.last_hidden_state), strict=True):
                vectors[row] = states[: len(read.tokens[row])].mean(0)
        return vectors

    def _score(self, model: str, read: _Read, texts: Sequence[str]) -> Arrays:
        every, cut = zip(*map(self._vocabulary(model).encode, texts), strict=True)
        blank = [str(self._vocabulary(read.encoder).spec.end)]
        found = self._pair(read.encoder, model).score_batch(
            [tokens or blank for tokens in read.tokens],
            [list(map(str, ids)) for ids in every],
            max_input_length=0,
        )
        scores = [
            sum(one.log_probs) if tokens or ids else 0.0  # blank gives blank
            for one, tokens, ids in zip(found, read.tokens, every, strict=True)
        ]
        counts = np.array([len(ids) + 1 for ids in every])
        return {"score": np.array(scores), "piece_count": counts, "status": _statuses(cut)}

    def _cap(self, tokens: list[str]) -> int:
        return int(len(tokens) * self.manifest.search.length_ratio) + EXTRA_LENGTH

    def _beam_search(
        self, model: str, read: _Read, rows: list[int], width: _Width, owed: str, no_repeat: int = 0
    ) -> dict[int, list[_Hypothesis]]:
        vocabulary, penalty = self._vocabulary(model), self.manifest.search.length_penalty
        results = self._pair(read.encoder, model).translate_batch(
            [read.tokens[row] for row in rows],
            beam_size=width.beam,
            num_hypotheses=width.wanted,
            length_penalty=penalty,
            max_input_length=0,
            max_decoding_length=max(self._cap(read.tokens[row]) for row in rows) + 1,
            suppress_sequences=[[str(index)] for index in vocabulary.barred(owed)],
            no_repeat_ngram_size=no_repeat,
            return_end_token=True,
            return_scores=True,
            return_attention=True,
        )
        found: dict[int, list[_Hypothesis]] = {row: [] for row in rows}
        for row, result in zip(rows, results, strict=True):
            cap, end = self._cap(read.tokens[row]), vocabulary.spec.end
            every = zip(result.hypotheses, result.scores, result.attention, strict=True)
            for tokens, score, attention in every:
                ids = [index for index in map(int, tokens[:cap]) if index != end]
                total = score * len(tokens) ** penalty
                found[row].append(_Hypothesis([*ids, end], total, attention[: len(ids) + 1]))
        return found

    def _search(self, model: str, read: _Read, width: _Width, owed: Sequence[str] | None) -> Arrays:
        """Rows are searched together if they may write the same symbols."""
        decode = self._vocabulary(model).decode
        groups: dict[str, list[int]] = {}
        for row, tokens in enumerate(read.tokens):
            if tokens:
                groups.setdefault("".join(sorted(owed[row])) if owed else "", []).append(row)
        found: dict[int, list[_Hypothesis]] = {}
        for symbols, rows in groups.items():
            found |= self._beam_search(model, read, rows, width, symbols)
            if owed is not None and self.manifest.search.stop_loops:
                looping = [row for row in rows if repeats_itself(decode(found[row][0].ids[:-1]))]
                if looping:
                    found |= self._beam_search(model, read, looping, width, symbols, _NO_REPEAT)
        return self._as_arrays(model, read, found, width.wanted)

    def _as_arrays(
        self, model: str, read: _Read, found: dict[int, list[_Hypothesis]], wanted: int
    ) -> Arrays:
        vocabulary, shape = self._vocabulary(model), (len(read.tokens), wanted)
        time = max((len(one.ids) for some in found.values() for one in some), default=0)
        outputs = {
            "text": np.full(shape, b"", object),
            "score": np.zeros(shape, np.float32),
            "piece_count": np.zeros(shape, np.int32),
            "pieces": np.full((*shape, time), b"", object),
            "alignment": np.zeros((*shape, time, max(map(len, read.tokens))), np.float32),
            "count": np.array([len(found.get(row, ())) for row in range(shape[0])]),
        }
        for row, some in found.items():
            for rank, (ids, score, attention) in enumerate(some):
                outputs["text"][row, rank] = vocabulary.decode(ids[:-1]).encode()
                outputs["score"][row, rank], outputs["piece_count"][row, rank] = score, len(ids)
                outputs["pieces"][row, rank, : len(ids)] = [vocabulary.spelled[i] for i in ids]
                outputs["alignment"][row, rank, : len(attention), : len(attention[0])] = attention
        caps = list(map(self._cap, read.tokens))
        return outputs | {"status": _statuses(outputs["piece_count"][:, 0] > caps)}
