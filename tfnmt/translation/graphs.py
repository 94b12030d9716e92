"""The graphs from text to states and from states to text.

A run executes them in this process, and an export saves the very same functions, which is why
the two translate alike. `export/README.md` is their contract. They use only ops of stock TF
Serving, no XLA and no scalars, and they report trouble per row.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from tfnmt.config import MAX_BEAM, Config, SearchConfig
from tfnmt.decoding.beam import Hypotheses, beam_search
from tfnmt.decoding.constraints import NoLoops, Owed, Processor
from tfnmt.decoding.scorers import DecoderScorer
from tfnmt.manifest import FOREIGN, OK, TRUNCATED, on_codes
from tfnmt.models.dvq import Dvq
from tfnmt.models.interface import ContextEdit, Decoder, Encoder
from tfnmt.models.layers import mean_pool, real_tokens
from tfnmt.text.habits import Habits
from tfnmt.tokenizers import BOS, EOS
from tfnmt.tokenizers.multilingual import force_target
from tfnmt.tokenizers.tokenizer import Tokenizer

Tensors = dict[str, tf.Tensor]

_EXTRA_LENGTH = 10  # an output may have `search.length_ratio` × the source's length, plus this


def signature(
    function: Callable[[Tensors], Tensors], **inputs: tf.TensorSpec
) -> Callable[..., Tensors]:
    """A graph function of the named inputs, traced when first needed."""
    specs = {name: tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in inputs.items()}
    return tf.function(lambda tensors: function(tensors), input_signature=[specs], autograph=False)


def length_caps(lengths: tf.Tensor, search: SearchConfig) -> tf.Tensor:
    caps = tf.cast(tf.cast(lengths, tf.float32) * search.length_ratio, tf.int32)
    return tf.where(lengths == 0, 0, caps + _EXTRA_LENGTH)


def _status(foreign: tf.Tensor, truncated: tf.Tensor) -> tf.Tensor:
    return tf.where(foreign, FOREIGN, tf.where(truncated, TRUNCATED, OK))


def without_padding(states: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.where(
        real_tokens(lengths, states)[:, :, None] > 0, states, tf.zeros([], states.dtype)
    )


class Setting(NamedTuple):
    """What a module's graphs need beside the module."""

    vocabulary: Tokenizer
    config: Config
    space: str
    bottleneck: Dvq | None
    habits: list[Habits]  # of its languages


class _Graphs:
    TEXT = tf.TensorSpec([None], tf.string)
    NUMBER = tf.TensorSpec([None], tf.int32)

    def __init__(self, setting: Setting) -> None:
        self.vocabulary, self.config, self.space, self.bottleneck, self.habits = setting
        self.signatures = {"habits": signature(self._habits, language=self.TEXT)}

    def _habits(self, inputs: Tensors) -> Tensors:
        """Each row's as JSON. Empty, and foreign, for a language that the module does not have."""
        codes = [habits.language.lower() for habits in self.habits]
        matches = tf.strings.lower(inputs["language"])[:, None] == codes
        index = tf.reduce_max(tf.where(matches, tf.range(len(codes)) + 1, 0), 1)
        stored = tf.constant(["", *(habits.model_dump_json() for habits in self.habits)])
        return {"habits": tf.gather(stored, index), "status": tf.where(index > 0, OK, FOREIGN)}

    def language_inputs(self, *names: str) -> dict[str, tf.TensorSpec]:
        return dict.fromkeys(names if self.config.model.shared else (), self.TEXT)

    def language(self, inputs: Tensors, name: str, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The index [batch] of each row's language in the vocabulary, and whether it has one."""
        if not self.config.model.shared:
            return tf.zeros_like(rows, tf.int32), tf.ones_like(rows, tf.bool)
        codes = [code.lower() for code in self.vocabulary.languages]
        matches = tf.strings.lower(inputs[name])[:, None] == codes
        return tf.argmax(tf.cast(matches, tf.int32), 1, tf.int32), tf.reduce_any(matches, 1)

    def ids(self, text: tf.Tensor, language: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Padded ids that end in EOS, their lengths with it, and whether the text was cut."""
        pieces = self.vocabulary.encode(text, language)
        counts = tf.cast(pieces.row_lengths(), tf.int32)
        kept = tf.minimum(counts, self.config.text.max_length)
        ids = pieces.to_tensor(shape=tf.stack([tf.size(kept), tf.reduce_max(kept)]))
        return tf.pad(tf.ensure_shape(ids, [None, None]), [[0, 0], [0, 1]]), kept + 1, kept < counts


class EncoderGraphs(_Graphs):
    def __init__(self, encoder: Encoder, setting: Setting) -> None:
        super().__init__(setting)
        self.module = encoder
        self.inputs = inputs = {"text": self.TEXT, **self.language_inputs("source", "target")}
        self.signatures |= {
            "serving_default": signature(self._encode, **inputs),
            "pieces": signature(self._pieces, **inputs),
        }
        if self.bottleneck:
            self.signatures["codes"] = signature(self._codes, **inputs)

    def _read(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Ids, lengths and status. A blank sentence has length 0."""
        source, known_source = self.language(inputs, "source", inputs["text"])
        target, known_target = self.language(inputs, "target", inputs["text"])
        ids, lengths, cut = self.ids(inputs["text"], source)
        known = known_source & known_target
        wanted = known & (lengths > 1)
        if self.config.model.shared:
            tags = self.vocabulary.first_tag + target
            both_ends = self.config.text.target_forcing == "both"
            ids, lengths = force_target(ids, lengths, tags, both_ends=both_ends)
        return ids, tf.where(wanted, lengths, 0), _status(~known, cut)

    def _encode(self, inputs: Tensors) -> Tensors:
        ids, lengths, status = self._read(inputs)
        states = without_padding(self.module(ids, lengths).states, lengths)
        outputs = {
            "states": states,
            "lengths": lengths,
            "space": tf.where(status == FOREIGN, "", self.space),
            "embedding": mean_pool(states, lengths),
            "status": status,
        }
        if self.bottleneck:
            codes = self.bottleneck.codes(states)
            outputs["states"] = without_padding(self.bottleneck.vectors(codes), lengths)
            outputs["codes"] = without_padding(codes, lengths)
        return outputs

    def _codes(self, inputs: Tensors) -> Tensors:
        outputs = self.signatures["serving_default"](inputs)
        return {name: value for name, value in outputs.items() if name != "states"}

    def _pieces(self, inputs: Tensors) -> Tensors:
        ids, lengths, status = self._read(inputs)
        pieces = tf.where(real_tokens(lengths, ids) > 0, self.vocabulary.spell(ids), "")
        return {"pieces": pieces, "lengths": lengths, "status": status}


class DecoderGraphs(_Graphs):
    def __init__(self, decoder: Decoder, setting: Setting, search: SearchConfig) -> None:
        super().__init__(setting)
        self.module, self.search = decoder, search
        states = tf.TensorSpec([None, None, self.config.model.width])
        others = {"lengths": self.NUMBER, "space": self.TEXT, **self.language_inputs("target")}
        self.inputs = {"states": states, **others}
        kinds = [
            ("serving_default", self._translate, {}),
            ("search", self._search, {"beam": self.NUMBER}),
            ("score", self._score, {"text": self.TEXT}),
        ]
        if len(self.vocabulary.reserved) or search.stop_loops:
            kinds.append(("constrained", self._search, {"beam": self.NUMBER, "owed": self.TEXT}))
        for name, function, more in kinds:
            self.signatures[name] = signature(function, **self.inputs, **more)
            if self.bottleneck:
                codes = tf.TensorSpec([None, None, self.config.model.dvq.tables], tf.int32)
                from_codes = partial(self._from_codes, self.bottleneck, name)
                self.signatures[on_codes(name)] = signature(
                    from_codes, codes=codes, **others, **more
                )

    def _from_codes(self, bottleneck: Dvq, name: str, inputs: Tensors) -> Tensors:
        """A row with a code that is in no table is foreign."""
        others = {key: value for key, value in inputs.items() if key != "codes"}
        codes = without_padding(inputs["codes"], inputs["lengths"])
        known = tf.clip_by_value(codes, 0, self.config.model.dvq.codes - 1)
        space = tf.where(tf.reduce_all(codes == known, [1, 2]), inputs["space"], "")
        return self.signatures[name](others | {"states": bottleneck.vectors(known), "space": space})

    def _receive(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
        """States, lengths, target language, and which rows are foreign. Those become blank."""
        target, known = self.language(inputs, "target", inputs["space"])
        foreign = ~known | (inputs["space"] != self.space)
        lengths = tf.clip_by_value(inputs["lengths"], 0, tf.shape(inputs["states"])[1])
        lengths = tf.where(foreign, 0, lengths)
        # A server's batcher pads with a request's first element, not with zero.
        return without_padding(inputs["states"], lengths), lengths, target, foreign

    def _translate(self, inputs: Tensors) -> Tensors:
        beam = tf.fill(tf.shape(inputs["lengths"]), self.search.beam)
        found = self.signatures["search"](inputs | {"beam": beam})
        return {
            "text": found["text"][:, 0],
            "score": found["score"][:, 0],
            "status": found["status"],
        }

    def _beam_search(
        self,
        states: tf.Tensor,
        lengths: tf.Tensor,
        target: tf.Tensor,
        beam: tf.Tensor,
        edit: ContextEdit = tf.identity,
        owed: tf.Tensor | None = None,
    ) -> tuple[Hypotheses, tf.Tensor]:
        """The hypotheses and their length limits. Without `owed`, the search is held to nothing."""
        vocabulary, caps = self.vocabulary, length_caps(lengths, self.search)
        allowed = vocabulary.allowed(target, own_symbols_only=self.search.target_symbols_only)
        processors: list[Processor] = []
        if owed is not None and self.search.stop_loops:
            processors.append(NoLoops(tf.size(lengths), BOS))
        if owed is not None and len(vocabulary.reserved):
            owed = tf.where(lengths > 0, owed, "")
            debts = Owed(vocabulary.reserved, EOS, vocabulary.reserved_in(owed))
            processors.append(debts)
            allowed, caps = debts.allow(allowed), tf.maximum(caps, debts.counts)
        found = beam_search(
            DecoderScorer(self.module, vocabulary.size, states, tf.maximum(lengths, 1), edit),
            allowed=allowed,
            beam=tf.clip_by_value(beam, 1, MAX_BEAM),
            caps=caps,
            length_penalty=self.search.length_penalty,
            processors=processors,
        )
        return found, caps

    def _search(self, inputs: Tensors, edit: ContextEdit = tf.identity) -> Tensors:
        states, lengths, target, foreign = self._receive(inputs)
        blank, beam = lengths == 0, inputs["beam"]
        found, caps = self._beam_search(states, lengths, target, beam, edit, inputs.get("owed"))
        exists = tf.math.is_finite(found.scores)
        spoken = exists & ~blank[:, None]
        sizes = tf.where(spoken, found.lengths, 0)
        flat = tf.reshape(found.ids, [tf.size(sizes), tf.shape(found.ids)[2]])
        pieces = tf.RaggedTensor.from_tensor(flat, tf.reshape(tf.maximum(sizes - 1, 0), [-1]))
        real = tf.sequence_mask(sizes, tf.shape(found.ids)[2])
        return {
            "text": tf.reshape(self.vocabulary.decode(pieces), tf.shape(sizes)),
            "score": tf.where(spoken, found.scores, 0.0),
            "count": tf.reduce_sum(tf.cast(exists, tf.int32), 1),
            "pieces": tf.where(real, self.vocabulary.spell(found.ids), ""),
            "piece_count": sizes,
            "alignment": tf.where(real[..., None], found.attention, 0.0),
            "status": _status(foreign, sizes[:, 0] > caps),
        }

    def _score(self, inputs: Tensors) -> Tensors:
        states, lengths, target, foreign = self._receive(inputs)
        ids, sizes, cut = self.ids(inputs["text"], target)
        features = self.module(ids, states, tf.maximum(lengths, 1)).features
        logits = self.module.output_layer(self.vocabulary.size).logits(features)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits)
        score = -tf.reduce_sum(losses * real_tokens(sizes, ids), 1)
        certain = (lengths == 0) & (sizes == 1)  # blank gives blank
        score = tf.where(foreign | certain, 0.0, score)
        return {"score": score, "piece_count": sizes, "status": _status(foreign, cut)}
