"""Keeping what the parent knows: it translates other text, which is trained on beside the new.

The text is of the parent's own kind. Where that is unknown, it is the general sample.
"""

import random

from tfnmt.corpus import Corpus
from tfnmt.corpus.general import general_english
from tfnmt.corpus.hashes import among, hashes_of, sentences_in
from tfnmt.evaluation.pairs import parallel_text
from tfnmt.languages import Direction, label
from tfnmt.runs.folder import SYNTHETIC, Run, SyntheticText
from tfnmt.tokenizers.learning import distinct_sample
from tfnmt.training.callbacks.comparison import OtherText
from tfnmt.training.callbacks.validation import evenly
from tfnmt.training.synthetic.plans import carry_out
from tfnmt.training.synthetic.teachers import Teacher
from tfnmt.training.tuning.parents_text import ParentsText

_MOST_DIRECTIONS = 20
_TOKENS_IN_A_ROW = 20
_FEWEST_REHEARSED = 200  # sentences in a direction
_MOST_COMPARED, _MOST_COMPARED_IN_ALL = 1000, 4000
_EVERY = 5  # of so many general sentences, one is compared on, and the others are rehearsed


def directions_at_risk(run: Run, parent: Run, tuned: set[Direction]) -> list[Direction]:
    """Those that the parent has learned, and whose modules will change. The nearest come first."""
    system, learned = run.record.system, set(parent.record.trained)
    languages = {"en", *(code for way in tuned for code in way)}
    found = [
        (source, target)
        for source in system.encoders
        for target in system.decoders
        if source != target
        and ((source, target) in learned or label((source, target)) in parent.record.synthetic)
        and (system.learns("encoder", source) or system.learns("decoder", target))
    ]
    found.sort(key=lambda way: (way not in tuned, len({*way} - languages)))
    return found[:_MOST_DIRECTIONS]


class Rehearsal:
    """`new` is the new training text, and `valid` what it is validated on."""

    def __init__(
        self,
        run: Run,
        parent: Run,
        teacher: Teacher,
        text: ParentsText,
        new: list[Corpus],
        valid: list[Corpus],
    ) -> None:
        self._run, self._teacher, self._text, self._new, self._valid = (
            run,
            teacher,
            text,
            new,
            valid,
        )
        self._tuned = {way for corpus in new for way in corpus.directions}
        self._directions = directions_at_risk(run, parent, self._tuned)
        self._taken = sentences_in([*new, *valid, *text.valid])

    def _from_english(self, sentences: list[str], language: str) -> list[str]:
        """Nothing, if the parent cannot translate so."""
        manifest = self._teacher.manifest
        if language == "en":
            return sentences
        if sentences and "en" in manifest.encoders and language in manifest.decoders:
            return list(filter(None, self._teacher.translate(sentences, "en", language)))
        return []

    def _drawn(self, sentences: list[str], count: int) -> list[str]:
        rng = random.Random(self._run.config.train.seed)
        return rng.sample(sentences, min(count, len(sentences)))

    def _other_sentences(self, language: str, count: int) -> list[str]:
        """None is in the new text, where the parent's translation would contradict the new one."""
        found, samples = list[str](), self._text.samples
        for sample in samples:
            share = count // len(samples)
            found += self._drawn(sample.get(language, []), share) or self._from_english(
                self._drawn(sample.get("en", []), share), language
            )
        if self._run.record.system.is_published or not found:
            general = [one for number, one in enumerate(general_english()) if number % _EVERY]
            found += self._from_english(general, language)
        if language not in self._taken:
            return found
        taken = among(hashes_of(found), self._taken[language])
        return [sentence for sentence, is_taken in zip(found, taken, strict=True) if not is_taken]

    def _sentences_of(self, corpora: list[Corpus], language: str, count: int) -> list[str]:
        every = (sentence for one in corpora for sentence in one.columns.get(language, ()))
        return self._drawn(distinct_sample(every, 10 * count), count)

    def prepare(self) -> list[SyntheticText]:
        """Have the parent translate as much as training will use."""
        train, share = self._run.config.train, self._run.config.objective.rehearsal_share
        if not (share and self._directions):
            return []
        rows = share * train.steps * train.accumulate * train.batch_tokens / _TOKENS_IN_A_ROW
        count, plans = max(int(rows / len(self._directions)), _FEWEST_REHEARSED), []
        for source in dict.fromkeys(source for source, _ in self._directions):
            ways = [way for way in self._directions if way[0] == source]
            if not (sentences := self._other_sentences(source, count)):
                sentences = self._sentences_of(self._new, source, count)
                ways = [way for way in ways if way not in self._tuned]
            if sentences and ways:
                plan = SyntheticText(
                    corpus=None,
                    pivot=source,
                    targets=[target for _, target in ways],
                    directions=ways,
                    teacher="rehearsed",
                )
                carry_out(plan, self._teacher, sentences, self._run.path / SYNTHETIC)
                plans.append(plan)
        return plans

    def text_to_compare_on(self) -> list[OtherText]:
        """For each direction, the parent's validation text, or else text to see the drift on."""
        own, found = parallel_text(self._text.valid, self._teacher.manifest), []
        for way in self._directions:
            most = min(_MOST_COMPARED, _MOST_COMPARED_IN_ALL // len(self._directions))
            if way in own:
                found.append(
                    OtherText(text="parent's", direction=way, pairs=evenly(own[way], most))
                )
                continue
            general = general_english()[::_EVERY]
            sentences = self._from_english(general, way[0]) or self._sentences_of(
                self._valid, way[0], len(general)
            )
            if sentences:
                pairs = [(sentence, "") for sentence in sentences]
                found.append(OtherText(text="general", direction=way, pairs=pairs))
        return found
