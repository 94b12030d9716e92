"""A batch of sentences on its way through an encoder and any number of decoders."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfnmt.engines.manifest import FOREIGN, TRUNCATED, on_codes
from tfnmt.errors import TfnmtError
from tfnmt.translation.alignments import Alignment
from tfnmt.translation.backends import Arrays, Backend, Inputs
from tfnmt.translation.edits import Edit

_DEFAULT = "serving_default"


class Found(NamedTuple):
    """A hypothesis, as the decoder wrote it."""

    text: str
    score: float
    pieces: np.ndarray  # as bytes, EOS included
    attention: np.ndarray  # [pieces, source time]

    @property
    def size(self) -> int:
        return len(self.pieces)


class SourceBatch:
    """Sentences are clean, and languages are spelled as in the manifest.

    They are encoded once, unless the encoder is shared and so reads the target's tag.
    """

    def __init__(self, backend: Backend, sentences: Sequence[str], source: str) -> None:
        self._backend, self._manifest, self._source = backend, backend.manifest, source
        self._shared = self._manifest.sharing == "shared"
        prepare = backend.pretokenizer(self._manifest.encoders[source], source).prepare
        self._text = list(map(prepare, sentences))
        self._encodings: dict[tuple[str, str], Arrays] = {}
        self.cuts: dict[str, list[int]] = {}  # what was cut short, and in which rows

    def _call(self, model: str, signature: str, inputs: Inputs, cut: str) -> Arrays:
        outputs = self._backend.call(model, signature, inputs)
        statuses = [status.decode() for status in outputs.get("status", ())]
        if FOREIGN in statuses:
            raise TfnmtError(
                "The encoder and the decoder belong to different representation spaces: they come "
                "from different runs or checkpoints. Export both from one."
            )
        if TRUNCATED in statuses:
            self.cuts[cut] = [row for row, status in enumerate(statuses) if status == TRUNCATED]
        return outputs

    def _tags(self, **languages: str) -> dict[str, list[str]]:
        return self._manifest.tags(len(self._text), **languages)

    def _too_long(self, language: str) -> str:
        return f"the {language} text was cut to {self._manifest.max_length} pieces"

    def encode(self, target: str, signature: str | None = None) -> Arrays:
        signature = signature or ("codes" if self._backend.sends_codes else _DEFAULT)
        key = (signature, target if self._shared else "")
        if key not in self._encodings:
            inputs = {"text": self._text, **self._tags(source=self._source, target=target)}
            model = self._manifest.encoders[self._source]
            self._encodings[key] = self._call(
                model, signature, inputs, self._too_long(self._source)
            )
        return self._encodings[key]

    def decode(
        self, signature: str, target: str, references: Sequence[str] | None = None, **more: object
    ) -> Arrays:
        model, encoded, content = self._manifest.decoders[target], self.encode(target), "states"
        if self._backend.sends_codes:
            content, signature = "codes", on_codes(signature)
        cut = f"the {target} translation was stopped at its length limit"
        if references is not None:
            more["text"] = list(map(self._backend.pretokenizer(model, target).prepare, references))
            cut = self._too_long(target)
        inputs = {name: encoded[name] for name in (content, "lengths", "space")}
        return self._call(model, signature, {**inputs, **self._tags(target=target), **more}, cut)

    def _restore(self, text: bytes, target: str) -> str:
        pretokenizer = self._backend.pretokenizer(self._manifest.decoders[target], target)
        return pretokenizer.restore(text.decode())

    def search(
        self,
        target: str,
        beam: int,
        n_best: int,
        edit: Edit | None = None,
        owed: Sequence[str] | None = None,
    ) -> list[list[Found]]:
        """With `owed`, each row's reserved symbols, the search is constrained if it can be."""
        signature, more = "search", dict[str, object](beam=np.full(len(self._text), beam, np.int32))
        if owed is not None and self._manifest.has(self._manifest.decoders[target], "constrained"):
            signature, more["owed"] = "constrained", list(owed)
        if self._manifest.engine == "ctranslate2":  # where each hypothesis costs time in Python
            more["n_best"] = n_best
        if edit and edit.of_states:
            more["states"] = edit.change(self.encode(target)["states"])
        elif edit:
            signature, more = f"edited_{signature}", more | edit.change._asdict()
        found = self.decode(signature, target, None, **more)
        return [
            [
                Found(
                    self._restore(found["text"][row, rank], target),
                    float(found["score"][row, rank]),
                    found["pieces"][row, rank, :size],
                    found["alignment"][row, rank, :size],
                )
                for rank, size in enumerate(found["piece_count"][row, :count])
            ]
            for row, count in enumerate(np.clip(found["count"], 1, n_best))
        ]

    def align(self, row: int, found: Found, target: str) -> Alignment:
        read = self.encode(target, "pieces")
        length = read["lengths"][row]
        return Alignment(
            found.text,
            [piece.decode() for piece in read["pieces"][row, :length]],
            [piece.decode() for piece in found.pieces],
            found.attention[:, :length],
        )

    def embed(self) -> np.ndarray:
        return self.encode(self._source)["embedding"]
