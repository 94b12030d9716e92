"""CTranslate2's search and scores, from ids to ids."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from ctranslate2 import Device

from tfnmt.config import SearchConfig
from tfnmt.decoding.limits import has_loop, length_limit

Ids = list[int]
_NO_REPEAT = 3  # pieces, in a second search of a sentence that looped


class Hypothesis(NamedTuple):
    ids: Ids  # with the end symbol
    score: float
    attention: list[list[float]]  # empty, unless it was asked for
    stopped: bool  # by the length limit


def tokens(ids: Iterable[int]) -> list[str]:
    return list(map(str, ids))


def _grouped(places: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for place in places:
        groups.setdefault(key(place), []).append(place)
    return list(groups.values())


@dataclass(frozen=True)
class Searcher:
    model: Any  # a `ctranslate2.Translator`
    settings: SearchConfig
    forced: Ids  # what the decoder is made to write first
    end: int
    barred: Sequence[int] = ()
    attention: bool = False
    no_repeat: int = 0
    shortlist: bool = False  # if the model has one

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        """`targets` lack the end symbol."""
        found = self.model.score_batch(
            list(map(tokens, sources)),
            [tokens(self.forced + ids) for ids in targets],
            max_input_length=0,
        )
        return [sum(one.log_probs[len(self.forced) :]) for one in found]

    def logits(self, sources: Sequence[Ids]) -> np.ndarray:
        """[steps, vocabulary]: of all the steps of greedy searches, in which nothing is forced."""
        found = self.model.translate_batch(
            list(map(tokens, sources)),
            beam_size=1,
            max_decoding_length=max(map(len, sources)),
            return_logits_vocab=True,
        )
        return np.array([step.to_device(Device.cpu) for one in found for step in one.logits[0]])

    def search(self, sources: Sequence[Ids]) -> list[list[Hypothesis]]:
        """A whole beam for each source.

        CTranslate2 has one length limit for a batch. A sentence's search ends with its longest
        hypothesis, so only one that got past its own limit has to be searched again. A greedy
        search would find the same again, so its output is cut.
        """
        limits = [int(length_limit(len(ids), self.settings)) for ids in sources]
        if self.settings.beam == 1:
            return self._within(sources, limits)
        longest = max(limits)
        found = self._within(sources, [longest] * len(sources))
        over = (
            place
            for place, limit in enumerate(limits)
            if limit < longest and any(len(one.ids) > limit for one in found[place])
        )
        for places in _grouped(over, limits.__getitem__):
            again = self._within([sources[i] for i in places], [limits[i] for i in places])
            for place, hypotheses in zip(places, again, strict=True):
                found[place] = hypotheses
        return found

    def search_held(
        self, sources: Sequence[Ids], unwanted: Sequence[frozenset[int]]
    ) -> list[list[Hypothesis]]:
        """No output has any of its source's `unwanted` ids, and the best has no loop.

        CTranslate2 can only bar ids for a whole batch, and only bar every repetition. So all the
        sentences are searched together without either, and those that need it once more.
        """
        found = self.search(sources)

        def again(searcher: Searcher, places: list[int]) -> None:
            for alike in _grouped(places, unwanted.__getitem__):
                own = replace(searcher, barred=[*self.barred, *unwanted[alike[0]]])
                for place, beam in zip(alike, own.search([sources[i] for i in alike]), strict=True):
                    found[place] = beam

        written = [{index for one in beam for index in one.ids} for beam in found]
        again(self, [place for place, ids in enumerate(written) if ids & unwanted[place]])
        looping = [place for place, (best, *_) in enumerate(found) if has_loop(best.ids)]
        again(replace(self, no_repeat=_NO_REPEAT), looping)
        return found

    def _within(self, sources: Sequence[Ids], limits: Sequence[int]) -> list[list[Hypothesis]]:
        first = len(self.forced)
        results = self.model.translate_batch(
            list(map(tokens, sources)),
            [tokens(self.forced)] * len(sources) if first else None,
            beam_size=self.settings.beam,
            num_hypotheses=self.settings.beam,
            length_penalty=self.settings.length_penalty,
            max_input_length=0,
            min_decoding_length=first + 1,
            max_decoding_length=first + max(limits) + 1,
            suppress_sequences=[[token] for token in tokens(self.barred)],
            no_repeat_ngram_size=self.no_repeat,
            use_vmap=self.shortlist,
            return_end_token=True,
            return_scores=True,
            return_attention=self.attention,
        )
        return list(map(self._beam, sources, results, limits))

    def _beam(self, source: Ids, result: Any, limit: int) -> list[Hypothesis]:
        first, penalty, beam = len(self.forced), self.settings.length_penalty, []
        attention = result.attention or [[]] * len(result.scores)
        for written, mean, weights in zip(result.hypotheses, result.scores, attention, strict=True):
            own = slice(first, first + limit + 1)
            ids, score = list(map(int, written[own])), mean * len(written) ** penalty
            if ids[-1] != self.end:  # the end takes the last place, as in our own search
                ids[-1] = self.end
                (score,) = self.score([source], [ids[:-1]])
            beam.append(Hypothesis(ids, score, weights[own], stopped=len(ids) > limit))
        return sorted(beam, key=lambda one: -one.score / len(one.ids) ** penalty)
