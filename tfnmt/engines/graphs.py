"""The graphs from text to states and from states to text.

A run executes them in this process, and an export saves the very same functions, which is why
the two translate alike. `export/README.md` is their contract. They use only ops of stock TF
Serving, no XLA and no scalars, and they report trouble per row.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfnmt.config import SearchConfig
from tfnmt.decoding.beam import Hypotheses
from tfnmt.decoding.scorers import DecoderInput, mean_probability, opening_of, presence
from tfnmt.decoding.search import length_caps, search
from tfnmt.decoding.shortlist import search_among
from tfnmt.engines.engine import Shortlists
from tfnmt.engines.signatures import FOREIGN, OK, TRUNCATED, on_codes
from tfnmt.models.dvq import Dvq
from tfnmt.models.interface import ContextEdit
from tfnmt.models.layers import mean_pool, real_tokens
from tfnmt.models.system import Representation
from tfnmt.runs.loaded import LoadedRun
from tfnmt.tokenizers.framing import Frames, framed, frames_for

Tensors = dict[str, tf.Tensor]

TEXT = tf.TensorSpec([None], tf.string)
NUMBER = tf.TensorSpec([None], tf.int32)


def signature(
    function: Callable[[Tensors], Tensors], **inputs: tf.TensorSpec
) -> Callable[..., Tensors]:
    """A graph function of the named inputs, traced when first needed."""
    specs = {name: tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in inputs.items()}
    return tf.function(lambda tensors: function(tensors), input_signature=[specs], autograph=False)


def _status(foreign: tf.Tensor, truncated: tf.Tensor) -> tf.Tensor:
    return tf.where(foreign, FOREIGN, tf.where(truncated, TRUNCATED, OK))


def _number_among(language: tf.Tensor, codes: list[str]) -> tf.Tensor:
    """For each row: from 1 on, or 0 if it is none of them."""
    matches = tf.strings.lower(language)[:, None] == [code.lower() for code in codes]
    return tf.reduce_max(tf.where(matches, tf.range(len(codes)) + 1, 0), 1)


def without_padding(states: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.where(
        real_tokens(lengths, states)[:, :, None] > 0, states, tf.zeros([], states.dtype)
    )


class _Graphs:
    def __init__(self, loaded: LoadedRun, name: str) -> None:
        self.loaded, self.name, self.system = loaded, name, loaded.system
        self.module, self.bottleneck = loaded.system.module(name), loaded.system.bottleneck
        self.tokenizer = loaded.tokenizers.graph_of(name)
        self.framing = loaded.system.spec.modules[name].framing
        self.signatures = {"habits": signature(self._habits, language=TEXT)}

    def _habits(self, inputs: Tensors) -> Tensors:
        """Each row's as JSON. Empty, and foreign, for a language that the module does not have."""
        codes = self.system.spec.modules[self.name].languages
        index = _number_among(inputs["language"], codes)
        stored = ["", *(self.loaded.tokenizers.habits(code).model_dump_json() for code in codes)]
        return {"habits": tf.gather(stored, index), "status": tf.where(index > 0, OK, FOREIGN)}

    def language_inputs(self, *names: str) -> dict[str, tf.TensorSpec]:
        return dict.fromkeys(names if self.framing.languages else (), TEXT)

    def language(self, inputs: Tensors, name: str, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The index [batch] of each row's language in the framing, and whether it is there."""
        if not self.framing.languages:
            return tf.zeros_like(rows, tf.int32), tf.ones_like(rows, tf.bool)
        codes = [code.lower() for code in self.framing.languages]
        matches = tf.strings.lower(inputs[name])[:, None] == codes
        return tf.argmax(tf.cast(matches, tf.int32), 1, tf.int32), tf.reduce_any(matches, 1)

    def frames(self, source: tf.Tensor, target: tf.Tensor) -> Frames:
        return frames_for(self.framing, self.tokenizer.spec.end, source, target)

    def ids(self, text: tf.Tensor, language: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Ids closed and padded by the end symbol, their lengths, and whether the text was cut."""
        pieces, end = self.tokenizer.encode(text, language), self.tokenizer.spec.end
        counts = tf.cast(pieces.row_lengths(), tf.int32)
        longest = self.loaded.config.text.max_length
        kept = tf.minimum(counts, min(longest, self.tokenizer.spec.max_length or longest))
        ids = pieces.to_tensor(end, shape=tf.stack([tf.size(kept), tf.reduce_max(kept)]))
        ids = tf.pad(tf.ensure_shape(ids, [None, None]), [[0, 0], [0, 1]], constant_values=end)
        return ids, kept + 1, kept < counts


class _Read(NamedTuple):
    ids: tf.Tensor
    lengths: tf.Tensor  # 0 for a blank sentence
    frames: Frames
    status: tf.Tensor


class EncoderGraphs(_Graphs):
    def __init__(self, loaded: LoadedRun, name: str) -> None:
        super().__init__(loaded, name)
        self.inputs = inputs = {"text": TEXT, **self.language_inputs("source", "target")}
        self.signatures |= {
            "serving_default": signature(self._encode, **inputs),
            "pieces": signature(self._pieces, **inputs),
        }
        if self.bottleneck:
            self.signatures["codes"] = signature(self._codes, **inputs)

    def _read(self, inputs: Tensors) -> _Read:
        source, known_source = self.language(inputs, "source", inputs["text"])
        target, known_target = self.language(inputs, "target", inputs["text"])
        ids, lengths, cut = self.ids(inputs["text"], source)
        known = known_source & known_target
        lengths = tf.where(known & (lengths > 1), lengths, 0)
        return _Read(ids, lengths, self.frames(source, target), _status(~known, cut))

    def _framed(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The ids as the module gets them, their lengths, and the status."""
        ids, lengths, frames, status = self._read(inputs)
        return *framed(ids, lengths, frames), status

    def _represent(self, inputs: Tensors) -> tuple[Representation, tf.Tensor]:
        ids, lengths, frames, status = self._read(inputs)
        return self.system.encode(self.name, ids, lengths, frames), status

    def _encode(self, inputs: Tensors) -> Tensors:
        found, status = self._represent(inputs)
        lengths = found.lengths
        outputs = {
            "states": without_padding(found.states, lengths),
            "lengths": lengths,
            "space": tf.where(status == FOREIGN, "", self.loaded.space),
            "embedding": mean_pool(without_padding(found.continuous, lengths), lengths),
            "status": status,
        }
        if found.codes is not None:
            outputs["codes"] = without_padding(found.codes, lengths)
        return outputs

    def _codes(self, inputs: Tensors) -> Tensors:
        outputs = self.signatures["serving_default"](inputs)
        return {name: value for name, value in outputs.items() if name != "states"}

    def _pieces(self, inputs: Tensors) -> Tensors:
        """A published model's prefix is no part of the sentence, so its pieces are blank."""
        ids, lengths, status = self._framed(inputs)
        shown = real_tokens(lengths, ids) > 0
        if self.framing.before and not self.tokenizer.spec.tags:
            source, target = (
                self.language(inputs, n, inputs["text"])[0] for n in ("source", "target")
            )
            sizes = tf.math.count_nonzero(
                self.frames(source, target).before >= 0, 1, dtype=tf.int32
            )
            shown &= ~tf.sequence_mask(sizes, tf.shape(ids)[1])
        pieces = tf.where(shown, self.tokenizer.spell(ids), "")
        return {"pieces": pieces, "lengths": lengths, "status": status}


class Received(NamedTuple):
    sources: list[DecoderInput]  # one, unless it is an ensemble
    target: tf.Tensor  # each row's index among the framing's languages
    foreign: tf.Tensor  # such rows have become blank

    @property
    def lengths(self) -> tf.Tensor:
        return tf.reduce_max([source.lengths for source in self.sources], 0)


class DecoderGraphs(_Graphs):
    def __init__(
        self, loaded: LoadedRun, name: str, settings: SearchConfig, shortlists: Shortlists
    ) -> None:
        super().__init__(loaded, name)
        self.settings, self._shortlists = settings, shortlists
        self.inputs = self.source_inputs() | self.language_inputs("target")
        kinds: list[tuple[str, Callable[[Tensors], Tensors], dict[str, tf.TensorSpec]]] = [
            ("serving_default", self._translate, {}),
            ("search", self._search, {"beam": NUMBER}),
            ("score", self._score, {"text": TEXT}),
            ("constrained", self._search, {"beam": NUMBER, "owed": TEXT}),
        ]
        if self.tokenizer.spec.gaps:
            kinds.append(("gaps", partial(self._search, gaps=True), {"beam": NUMBER}))
        if shortlists:
            more = {"beam": NUMBER, "text": TEXT, "language": TEXT}
            kinds.append(("shortlist", self._search_a_shortlist, more))
        for kind, function, more in kinds:
            self.signatures[kind] = signature(function, **self.inputs, **more)
            if self.bottleneck:
                codes = tf.TensorSpec([None, None, self.bottleneck.tables.shape[0]], tf.int32)
                others = {key: spec for key, spec in self.inputs.items() if key != "states"}
                from_codes = partial(self._from_codes, self.bottleneck, kind)
                self.signatures[on_codes(kind)] = signature(
                    from_codes, codes=codes, **others, **more
                )

    def source_inputs(self) -> dict[str, tf.TensorSpec]:
        states = tf.TensorSpec([None, None, self.system.spec.width])
        return {"states": states, "lengths": NUMBER, "space": TEXT}

    def _from_codes(self, bottleneck: Dvq, kind: str, inputs: Tensors) -> Tensors:
        """A row with a code that is in no table is foreign."""
        others = {key: value for key, value in inputs.items() if key != "codes"}
        codes = without_padding(inputs["codes"], inputs["lengths"])
        known = tf.clip_by_value(codes, 0, bottleneck.tables.shape[1] - 1)
        space = tf.where(tf.reduce_all(codes == known, [1, 2]), inputs["space"], "")
        return self.signatures[kind](others | {"states": bottleneck.vectors(known), "space": space})

    def receive(self, inputs: Tensors) -> Received:
        target, known = self.language(inputs, "target", inputs["space"])
        foreign = ~known | (inputs["space"] != self.loaded.space)
        lengths = tf.clip_by_value(inputs["lengths"], 0, tf.shape(inputs["states"])[1])
        lengths = tf.where(foreign, 0, lengths)
        # A server's batcher pads with a request's first element, not with zero.
        states = without_padding(inputs["states"], lengths)
        source = DecoderInput(self.module, states, lengths, self.opening(target))
        return Received([source], target, foreign)

    def opening(self, target: tf.Tensor) -> tf.Tensor:
        return opening_of(self.tokenizer.spec.start, self.frames(target, target).before)

    def _translate(self, inputs: Tensors) -> Tensors:
        beam = tf.fill(tf.shape(inputs["lengths"]), self.settings.beam)
        found = self.signatures["search"](inputs | {"beam": beam})
        return {
            "text": found["text"][:, 0],
            "score": found["score"][:, 0],
            "status": found["status"],
        }

    def _beam_search(
        self,
        received: Received,
        beam: tf.Tensor,
        edit: ContextEdit = tf.identity,
        owed: tf.Tensor | None = None,
        gaps: bool = False,
    ) -> tuple[Hypotheses, tf.Tensor]:
        lengths = received.lengths
        if owed is not None and self.tokenizer.spec.reserved:
            owed = self.tokenizer.reserved_in(tf.where(lengths > 0, owed, ""))
        return search(
            received.sources,
            self.tokenizer,
            self.settings,
            language=received.target,
            beam=beam,
            caps=length_caps(lengths, self.settings),
            owed=owed,
            stop_loops=owed is not None,
            gaps=gaps,
            edit=edit,
        )

    def _search(
        self, inputs: Tensors, edit: ContextEdit = tf.identity, gaps: bool = False
    ) -> Tensors:
        received = self.receive(inputs)
        found, caps = self._beam_search(received, inputs["beam"], edit, inputs.get("owed"), gaps)
        return self._written(received, found, caps)

    def _listed(self, text: tf.Tensor, language: tf.Tensor) -> tf.Tensor:
        """[batch, vocabulary]: the language's shortlist, or else all, and the pieces of `text`."""
        size, spec, lists = self.tokenizer.size, self.tokenizer.spec, self._shortlists
        common = np.array([np.isin(range(size), ids) for ids in (range(size), *lists.values())])
        target = _number_among(language, list(lists))
        ids, _, _ = self.ids(text, target)
        places = tf.stack([tf.zeros_like(ids) + tf.range(tf.size(text))[:, None], ids], 2)
        own = tf.scatter_nd(places, tf.ones_like(ids), [tf.size(text), size]) > 0
        allowed = self.tokenizer.allowed(target, own_symbols_only=False)
        gap = (np.arange(size) == spec.unknown) & spec.gaps
        return (tf.gather(common, target) | own) & allowed | gap

    def _search_a_shortlist(self, inputs: Tensors) -> Tensors:
        received = self.receive(inputs)
        listed = self._listed(inputs["text"], inputs["language"])
        (source,), caps = received.sources, length_caps(received.lengths, self.settings)
        found = search_among(
            listed, source, self.tokenizer.spec, self.settings, beam=inputs["beam"], caps=caps
        )
        return self._written(received, found, caps)

    def _written(self, received: Received, found: Hypotheses, caps: tf.Tensor) -> Tensors:
        exists = tf.math.is_finite(found.scores)
        spoken = exists & (received.lengths > 0)[:, None]
        sizes = tf.where(spoken, found.lengths, 0)
        flat = tf.reshape(found.ids, [tf.size(sizes), tf.shape(found.ids)[2]])
        pieces = tf.RaggedTensor.from_tensor(flat, tf.reshape(tf.maximum(sizes - 1, 0), [-1]))
        real = tf.sequence_mask(sizes, tf.shape(found.ids)[2])
        return {
            "text": tf.reshape(self.tokenizer.decode(pieces), tf.shape(sizes)),
            "score": tf.where(spoken, found.scores, 0.0),
            "count": tf.reduce_sum(tf.cast(exists, tf.int32), 1),
            "pieces": tf.where(real, self.tokenizer.spell(found.ids), ""),
            "piece_count": sizes,
            "alignment": tf.where(real[..., None], found.attention, 0.0),
            "status": _status(received.foreign, sizes[:, 0] > caps),
        }

    def _log_probs(self, source: DecoderInput, ids: tf.Tensor) -> tf.Tensor:
        """[batch, time]: of each of `ids`, after those before it."""
        features = source.teacher_forced(ids).features
        logits = source.decoder.make_output_layer(self.tokenizer.size).logits(features)
        return -tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits)

    def _score(self, inputs: Tensors) -> Tensors:
        received = self.receive(inputs)
        ids, sizes, cut = self.ids(inputs["text"], received.target)
        every = [self._log_probs(source, ids) for source in received.sources]
        log_probs = mean_probability(every, presence(received.sources))
        score = tf.reduce_sum(log_probs * real_tokens(sizes, ids), 1)
        certain = (received.lengths == 0) & (sizes == 1)  # blank gives blank
        score = tf.where(received.foreign | certain, 0.0, score)
        return {"score": score, "piece_count": sizes, "status": _status(received.foreign, cut)}
