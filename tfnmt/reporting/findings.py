"""What the figures say, in plain words."""

from collections.abc import Iterator
from statistics import fmean

from tfnmt.evaluation.results import Evaluation, PairResult
from tfnmt.languages import name_of
from tfnmt.probes.results import Accuracy, Change
from tfnmt.probes.tables import Probing

_NEAR_CHANCE, _NEARLY_ALWAYS = 0.05, 0.9
_SMALL_CHANGE = 1.0  # BLEU
_WELL, _PARTLY = 0.85, 0.5  # of the pivot's BLEU; or of the sentences, for retrieval


def _of_the_pivot(pairs: list[PairResult]) -> float | None:
    pivoted = [pair for pair in pairs if pair.zero_shot and pair.pivot_bleu]
    return (
        sum(p.bleu for p in pivoted) / sum(p.pivot_bleu or 0 for p in pivoted) if pivoted else None
    )


def _retrieval(pairs: list[PairResult]) -> float | None:
    found = [pair.retrieval for pair in pairs if pair.retrieval is not None]
    return fmean(found) if found else None


def verdict(evaluation: Evaluation, probing: Probing | None) -> str:
    """The answer to the report's title. It goes by untrained pairs, or else by retrieval."""
    across = [pair for pair in evaluation.pairs if pair.source != pair.target]
    ratio, retrieval = _of_the_pivot(across), _retrieval(across)
    if ratio is not None:
        share = ratio
        reason = (
            f"Languages that were never paired in real text translate directly {ratio:.0%} as well "
            "as through a third language."
        )
        if any(pair.synthetic for pair in across if pair.zero_shot):
            reason += " Those pairs were trained on text that the system wrote itself."
    elif retrieval is not None:
        share = retrieval
        reason = f"A sentence lies nearest to its own translation in {retrieval:.0%} of cases."
    else:
        return "This run cannot tell: that takes encoders for two languages, and text in both."
    answer = "largely" if share >= _WELL else "partly" if share >= _PARTLY else "hardly"
    meaning = f"Meaning is {answer} shared. {reason}"
    if not (probing and probing.layers):
        return meaning
    best = max((probe.source for probe in probing.layers[-2:]), key=lambda score: score.value)
    shows = "hardly shows" if best.low <= best.majority + _NEAR_CHANCE else "still shows"
    return f"{meaning} The source language {shows}: it can be told {_reading(best)}."


def _named(pair: PairResult) -> str:
    return f"{name_of(pair.source)} to {name_of(pair.target)} ({pair.bleu:.1f} BLEU)"


def _translation(evaluation: Evaluation) -> Iterator[str]:
    across = [pair for pair in evaluation.pairs if pair.source != pair.target]
    if evaluation.trained_bleu is not None:
        yield f"The trained directions average {evaluation.trained_bleu:.1f} BLEU."
    if len(across) > 1:
        worst, *_, best = sorted(across, key=lambda pair: pair.bleu)
        yield f"The best pair is {_named(best)}, and the worst is {_named(worst)}."
    yield from evaluation.warnings
    if untrained := [pair for pair in across if pair.zero_shot]:
        text = (
            f"Pairs with no text of their own average {fmean(p.bleu for p in untrained):.1f} BLEU"
        )
        if (ratio := _of_the_pivot(untrained)) is not None:
            text += f", which is {ratio:.0%} of what going through a third language gives"
        if any(pair.synthetic for pair in untrained):
            text += ". Text that the system synthesised helped to train them"
        yield f"{text}."
    if (retrieval := _retrieval(across)) is not None:
        yield (
            f"Of all the sentences in another language, the model finds a sentence's own "
            f"translation the most alike in {retrieval:.0%} of cases."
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
            f"From what the encoder makes of one word, a simple test tells the source language "
            f"{_reading(linear)}. A stronger test reaches {hidden.value:.0%}."
        )
    if fixed := [probe.source for probe in probing.contexts if probe.fixed_target]:
        yield f"From what the decoder reads of that, it tells the language {_reading(fixed[0])}."
    if success := probing.shift_success:
        yield (
            f"One fixed nudge makes what the decoder reads pass for another source language in "
            f"{success.learned:.0%} of cases, and a random nudge in {success.random:.0%}."
        )
    if probing.steering:
        yield f"That nudge, while translating an untrained pair, {_effect(probing.steering)}."
    for erasure in probing.erasures:
        if erasure.changes:
            yield (
                f"Erasing what the simple test goes by from the {erasure.vectors} "
                f"{_effect(erasure.changes)}. The stronger test then tells the language "
                f"{_reading(erasure.probes[-1].source)}."
            )


def findings(evaluation: Evaluation, probing: Probing | None) -> list[str]:
    return [*_translation(evaluation), *(_representation(probing) if probing else ())]
