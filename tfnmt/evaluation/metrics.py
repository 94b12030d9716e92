"""sacreBLEU's metrics, set up for a run's text."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from tfnmt.config import TextConfig

# sacreBLEU's tokenisers for Japanese and Korean need MeCab, so those are scored by character.
_TOKENIZERS = {"zh": "zh", "ja": "char", "ko": "char"}


class Metrics:
    """Each method gives a score and its signature."""

    def __init__(self, text: TextConfig) -> None:
        self._tokenized = text.kind == "moses" and not text.tokenize

    def _bleu(self, language: str) -> BLEU:
        own = _TOKENIZERS.get(language.partition("-")[0], "13a")
        return BLEU(tokenize="none" if self._tokenized else own, force=True)

    def bleu(
        self, outputs: Sequence[str], references: Sequence[str], language: str
    ) -> tuple[float, str]:
        metric = self._bleu(language)
        return metric.corpus_score(outputs, [references]).score, str(metric.get_signature())

    def paired_bootstrap(
        self,
        outputs: Sequence[str],
        baseline: Sequence[str],
        references: Sequence[str],
        language: str,
    ) -> tuple[float, float]:
        """The baseline's BLEU, and the p-value of the difference, from 1,000 resamples."""
        systems = [("baseline", baseline), ("system", outputs)]
        _, results = PairedTest(systems, {"BLEU": self._bleu(language)}, [references], "bs")()
        theirs, ours = results["BLEU"]
        # sacreBLEU counts the resamples that differ by more, so equals would seem far apart.
        return theirs.score, 1.0 if ours.score == theirs.score else ours.p_value

    def chrf(self, outputs: Sequence[str], references: Sequence[str]) -> tuple[float, str]:
        metric = CHRF()
        return metric.corpus_score(outputs, [references]).score, str(metric.get_signature())
