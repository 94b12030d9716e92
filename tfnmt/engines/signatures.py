"""The engine over our graphs' signatures, wherever those run. `export/README.md` describes them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfnmt.config.specs import Side
from tfnmt.engines.engine import WARM_UP_TEXT, Embedding, Engine, Output, Query, Score, Search
from tfnmt.engines.manifest import Manifest
from tfnmt.errors import TfnmtError
from tfnmt.text.alignments import Alignment, without_prefix
from tfnmt.tokenizers.collection import Pretokenizer

Arrays = dict[str, np.ndarray]
Inputs = Mapping[str, Any]

DEFAULT = "serving_default"
# The `status` of a row. An assertion would fail every request in a server's batch.
OK, TRUNCATED, FOREIGN = "ok", "truncated", "foreign"
OTHER_SPACE = (
    "The encoder and the decoder belong to different representation spaces: they come from "
    "different runs or checkpoints."
)
_WARM_UP_PIECES = 4


def on_codes(signature: str) -> str:
    """The name of the decoder's signature that takes DVQ's codes in place of states."""
    return "codes" if signature == DEFAULT else f"{signature}_codes"


def warm_up_requests(manifest: Manifest, model: str) -> dict[str, Inputs]:
    """A row for each signature. A graph is optimised at its first call, which takes seconds."""
    language, tables = manifest.languages_of(model)[:1], manifest.dvq_tables
    told, text = manifest.has(model, "languages"), {"text": [WARM_UP_TEXT]}
    requests: dict[str, Inputs] = {}
    if manifest.has(model, "habits"):
        requests["habits"] = {"language": language}
    if model in manifest.encoders.values():
        inputs = text | dict.fromkeys(["source", "target"] if told else [], language)
        names = ["serving_default", "pieces", "codes"] if tables else ["serving_default", "pieces"]
        return requests | dict.fromkeys(names, inputs)
    common: dict[str, Any] = {
        "lengths": np.array([_WARM_UP_PIECES], np.int32),
        "space": [manifest.space],
    }
    common |= dict.fromkeys(["target"] if told else [], language)
    beam = {"beam": np.array([manifest.search.beam], np.int32)}
    kinds: dict[str, Inputs] = {"serving_default": {}, "search": beam, "score": text}
    if manifest.has(model, "constrained"):
        kinds["constrained"] = beam | {"owed": [""]}
    if manifest.has(model, "gaps"):
        kinds["gaps"] = beam
    if manifest.has(model, "shortlist"):
        kinds["shortlist"] = beam | text | {"language": language}
    states = common | {"states": np.ones((1, _WARM_UP_PIECES, manifest.width), np.float32)}
    requests |= {name: {**states, **more} for name, more in kinds.items()}
    if tables:
        codes = common | {"codes": np.zeros((1, _WARM_UP_PIECES, tables), np.int32)}
        requests |= {on_codes(name): {**codes, **more} for name, more in kinds.items()}
    return requests


def first_requests(manifest: Manifest, model: str) -> dict[str, Inputs]:
    """Those of `warm_up_requests` that translating in this process needs."""
    requests = warm_up_requests(manifest, model).items()
    return {name: one for name, one in requests if "score" not in name and "codes" not in name}


def unpadded(padded: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    return [row[:length] for row, length in zip(padded, lengths, strict=True)]


def padded(rows: Sequence[np.ndarray], empty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows [time, ...] as one array with zeros after each, and their lengths.

    `empty` has the type and the further axes.
    """
    lengths = np.array(list(map(len, rows)), np.int32)
    whole = np.zeros((len(rows), lengths.max(initial=1), *empty.shape[1:]), empty.dtype)
    for place, row in enumerate(rows):
        whole[place, : len(row)] = row
    return whole, lengths


def spelled(pieces: np.ndarray) -> list[str]:
    return [piece.decode() for piece in pieces.tolist()]


def _cut(outputs: Arrays, row: int, language: str) -> list[str]:
    return [language] if outputs["status"][row] == TRUNCATED.encode() else []


class SignatureEngine(Engine):
    """A subclass says how a signature is called."""

    gives_states = True
    sends_codes = False  # from encoder to decoder, in place of states

    @abstractmethod
    def call(self, model: str, signature: str, inputs: Inputs) -> Arrays: ...

    @abstractmethod
    def pretokenizer(self, side: Side, language: str) -> Pretokenizer: ...

    def _told(self, model: str, rows: int, **languages: str) -> dict[str, list[str]]:
        """The inputs that name each row's languages, if the model takes them."""
        takes = self.manifest.has(model, "languages")
        return {name: [code] * rows for name, code in languages.items() if takes}

    def _call(self, model: str, signature: str, inputs: Inputs) -> Arrays:
        outputs = self.call(model, signature, inputs)
        if FOREIGN.encode() in outputs.get("status", ()):
            raise TfnmtError(f"{OTHER_SPACE} Export both from one.")
        return outputs

    def call_encoder(
        self, signature: str, queries: Sequence[Query], source: str, target: str
    ) -> Arrays:
        model, prepare = (
            self.manifest.encoders[source],
            self.pretokenizer("encoder", source).prepare,
        )
        told = self._told(
            model, len(queries), source=source, target=self.manifest.aim(source, target)
        )
        text = [prepare(query.text) for query in queries]
        return self._call(model, signature, {"text": text, **told})

    def for_decoder(self, queries: Sequence[Query], source: str, target: str) -> Arrays:
        """What `call_decoder` takes, and each row's `status`."""
        return self.call_encoder("codes" if self.sends_codes else DEFAULT, queries, source, target)

    def call_decoder(self, signature: str, encoded: Inputs, target: str, **more: Any) -> Arrays:
        model, content = self.manifest.decoders[target], "states"
        if "states" not in encoded:
            content, signature = "codes", on_codes(signature)
        inputs = {name: encoded[name] for name in (content, "lengths", "space")}
        inputs |= self._told(model, len(encoded["lengths"]), target=target)
        return self._call(model, signature, inputs | more)

    def translations(self, queries: Sequence[Query], target: str) -> list[str]:
        prepare = self.pretokenizer("decoder", target).prepare
        return [prepare(query.translation) for query in queries]

    def search_states(
        self, signature: str, encoded: Inputs, way: tuple[str, str], **more: Any
    ) -> Arrays:
        return self.call_decoder(signature, encoded, way[1], **more)

    def search(self, queries: Sequence[Query], search: Search) -> list[list[list[Output]]]:
        source, by_target, encoded, read = search.source, [], Arrays(), Arrays()
        for target in search.targets:
            if not encoded or self.manifest.has(self.manifest.encoders[source], "targeted"):
                encoded = self.for_decoder(queries, source, target)
                if any(query.aligned for query in queries):
                    read = self.call_encoder("pieces", queries, source, target)
            by_target.append(self._outputs(queries, search, target, encoded, read))
        return list(map(list, zip(*by_target, strict=True)))

    def _outputs(
        self, queries: Sequence[Query], search: Search, target: str, encoded: Arrays, read: Arrays
    ) -> list[list[Output]]:
        decoder, signature = self.manifest.decoders[target], "search"
        more: dict[str, Any] = {"beam": np.full(len(queries), search.beam, np.int32)}
        if search.held and self.manifest.has(decoder, "constrained"):
            signature, more["owed"] = "constrained", [query.owed for query in queries]
        elif search.shortlist and self.manifest.has(decoder, "shortlist"):
            signature, more["text"] = "shortlist", [query.text for query in queries]
            more["language"] = [target] * len(queries)
        elif search.gaps and self.manifest.has(decoder, "gaps"):
            signature = "gaps"
        found = self.search_states(signature, encoded, (search.source, target), **more)
        restore = self.pretokenizer("decoder", target).restore

        def output(row: int, rank: int) -> Output:
            size, alignment = found["piece_count"][row, rank], None
            text = restore(found["text"][row, rank].decode())
            pieces = spelled(found["pieces"][row, rank, :size])
            if queries[row].aligned:
                source = spelled(read["pieces"][row, : read["lengths"][row]])
                weights = found["alignment"][row, rank, :size, : len(source)]
                alignment = without_prefix(Alignment(text, source, pieces, weights))
            cuts = self.cuts(
                too_long=_cut(encoded, row, search.source), stopped=_cut(found, row, target)
            )
            return Output(text, float(found["score"][row, rank]), pieces, cuts, alignment)

        counts = np.clip(found["count"], 1, search.n_best)
        return [[output(row, rank) for rank in range(count)] for row, count in enumerate(counts)]

    def score(self, queries: Sequence[Query], source: str, target: str) -> list[Score]:
        encoded = self.for_decoder(queries, source, target)
        found = self.call_decoder("score", encoded, target, text=self.translations(queries, target))
        sizes = found.get("piece_count", np.ones(len(queries)))  # not in an export of format 1
        return [
            Score(
                float(found["score"][row]),
                int(sizes[row]),
                self.cuts(too_long=_cut(encoded, row, source) + _cut(found, row, target)),
            )
            for row in range(len(queries))
        ]

    def embed(self, queries: Sequence[Query], language: str) -> list[Embedding]:
        found = self.for_decoder(queries, language, language)
        return [
            Embedding(vector, self.cuts(too_long=_cut(found, row, language)))
            for row, vector in enumerate(found["embedding"])
        ]

    def lengths(self, queries: Sequence[Query], source: str) -> list[int]:
        return self.call_encoder("pieces", queries, source, source)["lengths"].tolist()

    def encode(self, queries: Sequence[Query], source: str, target: str) -> list[np.ndarray]:
        found = self.call_encoder(DEFAULT, queries, source, target)
        return unpadded(found["states"], found["lengths"])

    def decode(self, rows: Sequence[Sequence[np.ndarray]], target: str, beam: int) -> list[str]:
        empty, sources = np.zeros((0, self.manifest.width), np.float32), []
        for some in zip(*rows, strict=True):
            states, lengths = padded(some, empty)
            space = [self.manifest.space] * len(rows)
            sources.append({"states": states, "lengths": lengths, "space": space})
        found = self.search_together(sources, target, np.full(len(rows), beam, np.int32))
        return list(map(self.pretokenizer("decoder", target).restore, spelled(found["text"][:, 0])))

    def search_together(self, sources: Sequence[Inputs], target: str, beam: np.ndarray) -> Arrays:
        if sources[1:]:
            raise TfnmtError("Only a single run can decode several sources at once. Load the run.")
        return self.call_decoder("search", sources[0], target, beam=beam)
