"""A batch of sentences on its way through an encoder and any number of decoders."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfnmt.errors import TfnmtError
from tfnmt.manifest import FOREIGN, TRUNCATED
from tfnmt.translation.backends import Arrays, Backend
from tfnmt.translation.inspection import Edit

_DEFAULT = "serving_default"


class Hypothesis(NamedTuple):
    text: str
    score: float  # natural-log probability, EOS included, with no length penalty


class Alignment(NamedTuple):
    text: str  # the translation
    source_pieces: list[str]  # both end in EOS
    target_pieces: list[str]
    weights: np.ndarray  # [target pieces, source pieces]: the decoder's attention


class Batch:
    """Sentences are clean, and languages are spelled as in the manifest.

    They are encoded once, unless the encoder is shared and so reads the target's tag.
    """

    def __init__(self, backend: Backend, sentences: Sequence[str], source: str) -> None:
        self._backend, self._manifest, self._source = backend, backend.manifest, source
        self._shared = self._manifest.sharing == "shared"
        prepare = backend.pipeline(self._manifest.encoders[source], source).prepare
        self._text = list(map(prepare, sentences))
        self._encodings: dict[tuple[str, str], Arrays] = {}
        self.cuts: dict[str, list[int]] = {}  # what was cut short, and in which rows

    def _call(self, model: str, signature: str, inputs: dict[str, object], cut: str) -> Arrays:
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

    def _tags(self, **languages: str) -> dict[str, object]:
        return {name: [code] * len(self._text) for name, code in languages.items() if self._shared}

    def _too_long(self, language: str) -> str:
        return f"the {language} text was cut to {self._manifest.max_length} pieces"

    def encode(self, target: str, signature: str | None = None) -> Arrays:
        signature = signature or ("codes" if self._backend.sends_codes else _DEFAULT)
        key = (signature, target * self._shared)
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
            content, signature = "codes", "codes" if signature == _DEFAULT else f"{signature}_codes"
        cut = f"the {target} translation was stopped at its length limit"
        if references is not None:
            more["text"] = list(map(self._backend.pipeline(model, target).prepare, references))
            cut = self._too_long(target)
        inputs = {name: encoded[name] for name in (content, "lengths", "space")}
        return self._call(model, signature, {**inputs, **self._tags(target=target), **more}, cut)

    def _restore(self, text: bytes, target: str) -> str:
        pipeline = self._backend.pipeline(self._manifest.decoders[target], target)
        return pipeline.restore(text.decode())

    def _search(self, target: str, beam: int, edit: Edit | None) -> Arrays:
        beams = np.full(len(self._text), beam, np.int32)
        if edit is None:
            return self.decode("search", target, beam=beams)
        if edit.of_states:
            states = edit.change(self.encode(target)["states"])
            return self.decode("search", target, beam=beams, states=states)
        return self.decode("edited", target, None, beam=beams, **edit.change._asdict())

    def search(
        self, target: str, beam: int, n_best: int, edit: Edit | None = None
    ) -> list[list[Hypothesis]]:
        if edit is None and (beam, n_best) == (self._manifest.search.beam, 1):
            found = self.decode(_DEFAULT, target)  # a far smaller reply
            texts, scores = found["text"][:, None], found["score"][:, None]
            counts = np.ones(len(texts), int)
        else:
            found = self._search(target, beam, edit)
            texts, scores = found["text"], found["score"]
            counts = np.clip(found["count"], 1, n_best)
        return [
            [
                Hypothesis(self._restore(texts[row, i], target), float(scores[row, i]))
                for i in range(count)
            ]
            for row, count in enumerate(counts)
        ]

    def align(self, target: str, edit: Edit | None = None) -> list[Alignment]:
        read = self.encode(target, "pieces")
        found = self._search(target, self._manifest.search.beam, edit)
        return [
            Alignment(
                self._restore(found["text"][row, 0], target),
                [piece.decode() for piece in read["pieces"][row, :length]],
                [piece.decode() for piece in found["pieces"][row, 0, :count]],
                found["alignment"][row, 0, :count, :length],
            )
            for row, (length, count) in enumerate(
                zip(read["lengths"], found["piece_count"][:, 0], strict=True)
            )
        ]

    def embed(self) -> np.ndarray:
        return self.encode(self._source)["embedding"]
