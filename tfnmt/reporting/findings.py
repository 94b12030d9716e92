"""What the figures say, in plain words."""

from collections.abc import Iterator
from statistics import fmean

from tfnmt.evaluation.results import Evaluation
from tfnmt.probes.probing import Probing
from tfnmt.probes.results import Accuracy, Change

_NEAR_CHANCE, _NEARLY_ALWAYS = 0.05, 0.9
_SMALL_CHANGE = 1.0  # BLEU


def _translation(evaluation: Evaluation) -> Iterator[str]:
    across = [pair for pair in evaluation.pairs if pair.source != pair.target]
    if evaluation.trained_bleu is not None:
        yield f"The trained directions average {evaluation.trained_bleu:.1f} BLEU."
    yield from evaluation.warnings
    if untrained := [pair for pair in across if pair.zero_shot]:
        text = (
            f"Pairs with no text of their own average {fmean(p.bleu for p in untrained):.1f} BLEU"
        )
        if pivoted := [pair for pair in untrained if pair.pivot_bleu]:
            ratio = sum(p.bleu for p in pivoted) / sum(p.pivot_bleu or 0 for p in pivoted)
            text += f", which is {ratio:.0%} of what going through a third language gives"
        synthetic = any(pair.synthetic for pair in untrained)
        yield f"{text}.{' Text that the system synthesised helped to train them.' * synthetic}"
    if found := [pair.retrieval for pair in across if pair.retrieval is not None]:
        yield (
            f"In {fmean(found):.0%} of cases, the nearest vector to a sentence's, among those of "
            "another language, belongs to its translation."
        )


def _reading(score: Accuracy) -> str:
    if score.low <= score.majority + _NEAR_CHANCE:
        verdict = "hardly better than guessing"
    else:
        verdict = "nearly always" if score.value >= _NEARLY_ALWAYS else "better than guessing"
    return f"{verdict} ({score.value:.0%}, where guessing gives {score.majority:.0%})"


def _effect(changes: list[Change]) -> str:
    before, after = fmean(c.bleu_before for c in changes), fmean(c.bleu_after for c in changes)
    verb = "raises" if after > before else "lowers"
    verb = "hardly changes" if abs(after - before) < _SMALL_CHANGE else verb
    return f"{verb} BLEU ({before:.1f} before, {after:.1f} after)"


def _representation(probing: Probing) -> Iterator[str]:
    if probing.layers:
        linear, hidden = (probe.source for probe in probing.layers[-2:])
        yield (
            f"From one of the encoder's output states, a linear classifier tells the source "
            f"language {_reading(linear)}. One with a hidden layer reaches {hidden.value:.0%}."
        )
    if fixed := [probe.source for probe in probing.contexts if probe.fixed_target]:
        yield (
            "From what a decoder takes out of those states, a context vector, it tells the source "
            f"language {_reading(fixed[0])}."
        )
    if success := probing.shift_success:
        yield (
            f"Adding one fixed vector makes a context vector pass for another source language's in "
            f"{success.learned:.0%} of cases, and a random vector in {success.random:.0%}."
        )
    if probing.steering:
        yield f"Adding that vector while translating an untrained pair {_effect(probing.steering)}."
    for erasure in probing.erasures:
        if erasure.changes:
            yield (
                f"Erasing the linearly readable source language from the {erasure.vectors} "
                f"{_effect(erasure.changes)}. A classifier with a hidden layer then finds it "
                f"{_reading(erasure.probes[-1].source)}."
            )


def findings(evaluation: Evaluation, probing: Probing | None) -> list[str]:
    return [*_translation(evaluation), *(_representation(probing) if probing else ())]
