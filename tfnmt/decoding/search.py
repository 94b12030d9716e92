"""A decoder's search, with the limits that its tokenizer and the settings call for."""

from collections.abc import Sequence

import tensorflow as tf

from tfnmt.config import MAX_BEAM, SearchConfig
from tfnmt.decoding.beam import Hypotheses, beam_search
from tfnmt.decoding.constraints import NoLoops, Owed, Processor
from tfnmt.decoding.limits import length_limit
from tfnmt.decoding.scorers import DecoderInput, DecoderScorer, EnsembleScorer, Scorer
from tfnmt.models.interface import ContextEdit
from tfnmt.tokenizers.graph import GraphTokenizer


def length_caps(lengths: tf.Tensor, settings: SearchConfig) -> tf.Tensor:
    caps = tf.cast(length_limit(tf.cast(lengths, tf.float64), settings), tf.int32)
    return tf.where(lengths == 0, 0, caps)


def search(
    sources: Sequence[DecoderInput],
    tokenizer: GraphTokenizer,
    settings: SearchConfig,
    *,
    language: tf.Tensor,
    beam: tf.Tensor,
    caps: tf.Tensor,
    owed: tf.Tensor | None = None,
    stop_loops: bool = False,
    gaps: bool = False,
    edit: ContextEdit = tf.identity,
) -> tuple[Hypotheses, tf.Tensor]:
    """The hypotheses, and the length limits, which grow to hold what is owed.

    Several `sources` are an ensemble. `owed` [batch, time] has the ids of the reserved symbols
    that are to be written. With `gaps`, the unknown piece may be written.
    """
    spec = tokenizer.spec
    allowed = tokenizer.allowed(language, own_symbols_only=settings.target_symbols_only)
    if gaps:
        allowed |= tf.range(tokenizer.size) == spec.unknown
    processors: list[Processor] = []
    if stop_loops:
        processors.append(NoLoops(tf.size(caps), spec.unknown))
    if owed is not None and spec.reserved:
        debts = Owed(spec.reserved, spec.end, owed)
        processors.append(debts)
        allowed, caps = debts.allow(allowed), tf.maximum(caps, debts.counts)
    scorer: Scorer
    if len(sources) == 1:
        scorer = DecoderScorer(sources[0], tokenizer.size, edit)
    else:
        scorer = EnsembleScorer(sources, tokenizer.size)
    found = beam_search(
        scorer,
        allowed=allowed,
        beam=tf.clip_by_value(beam, 1, MAX_BEAM),
        caps=caps,
        length_penalty=settings.length_penalty,
        start=sources[0].opening[:, -1],
        end=spec.end,
        processors=processors,
    )
    return found, caps
