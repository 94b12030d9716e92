"""sacreBLEU's metrics, set up for a run's text."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from tfnmt.config import TextConfig

# sacreBLEU's tokenisers for Japanese and Korean need MeCab, so those are scored by character.
_TOKENIZERS = {"zh": "zh", "ja": "char", "ko": "char"}


class Metrics:
    """Each method gives a score and its signature."""

    def __init__(self, text: TextConfig) -> None:
        self._tokenized = text.kind == "moses" and not text.tokenize

    def bleu(
        self, outputs: Sequence[str], references: Sequence[str], language: str
    ) -> tuple[float, str]:
        tokenizer = (
            "none" if self._tokenized else _TOKENIZERS.get(language.partition("-")[0], "13a")
        )
        metric = BLEU(tokenize=tokenizer, force=True)
        return metric.corpus_score(outputs, [references]).score, str(metric.get_signature())

    def chrf(self, outputs: Sequence[str], references: Sequence[str]) -> tuple[float, str]:
        metric = CHRF()
        return metric.corpus_score(outputs, [references]).score, str(metric.get_signature())
