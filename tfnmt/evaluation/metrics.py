"""The measures of a set of translations: sacreBLEU's, the spans that were kept, retrieval."""

import html
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from tfnmt.languages import primary
from tfnmt.text.segments import Segment
from tfnmt.text.spans import TAG, hide_verbatim, without_tags

# sacreBLEU's tokenisers for Japanese and Korean need MeCab, so those are scored by character.
_TOKENIZERS = {"zh": "zh", "yue": "zh", "ja": "char", "ko": "char"}
_QUERIES_AT_ONCE = 1000


def is_by_character(language: str) -> bool:
    return primary(language) in _TOKENIZERS


def _plain(outputs: Sequence[str], references: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Tags would be scored as words that are always right."""
    if not any("</" in line for line in references):
        return list(outputs), [list(references)]
    ours, theirs = (
        [html.unescape(without_tags(x)) for x in side] for side in (outputs, references)
    )
    return ours, [theirs]


def shares_kept(
    sources: Sequence[str], outputs: Sequence[str]
) -> tuple[float | None, float | None]:
    """Of the sources' spans, and of their tags. None where they have none."""
    total, kept = Counter[bool](), Counter[bool]()
    for source, output in zip(sources, outputs, strict=True):
        spans = hide_verbatim(Segment.of([source])).spans
        for text, count in Counter(span.text for span in spans).items():
            is_tag = bool(TAG.match(text))
            total[is_tag] += count
            kept[is_tag] += min(count, output.count(text))
    spans_kept, tags_kept = (
        kept[kind] / total[kind] if total[kind] else None for kind in (False, True)
    )
    return spans_kept, tags_kept


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A row of zeros stays so."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def retrieval_accuracy(queries: np.ndarray, candidates: np.ndarray, texts: Sequence[str]) -> float:
    """The share of rows whose nearest candidate by cosine is their own, or has the same text."""
    unit = unit_rows(candidates)
    parts = np.split(queries, range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE))
    nearest = np.concatenate([(part @ unit.T).argmax(1) for part in parts])
    return float(np.mean([texts[found] == own for found, own in zip(nearest, texts, strict=True)]))


class Metrics:
    """Each method gives a score and its signature. `tokenized` text is scored as it is."""

    def __init__(self, *, tokenized: bool) -> None:
        self._tokenized = tokenized

    def _bleu(self, language: str) -> BLEU:
        own = _TOKENIZERS.get(primary(language), "13a")
        return BLEU(tokenize="none" if self._tokenized else own, force=True)

    def bleu(
        self, outputs: Sequence[str], references: Sequence[str], language: str
    ) -> tuple[float, str]:
        metric = self._bleu(language)
        return metric.corpus_score(*_plain(outputs, references)).score, str(metric.get_signature())

    def paired_bootstrap(
        self,
        outputs: Sequence[str],
        baseline: Sequence[str],
        references: Sequence[str],
        language: str,
    ) -> tuple[float, float]:
        """The baseline's BLEU, and the p-value of the difference, from 1,000 resamples."""
        (ours, plain), (other, _) = _plain(outputs, references), _plain(baseline, references)
        systems = [("baseline", other), ("system", ours)]
        _, results = PairedTest(systems, {"BLEU": self._bleu(language)}, plain, "bs")()
        theirs, own = results["BLEU"]
        # sacreBLEU counts the resamples that differ by more, so equals would seem far apart.
        return theirs.score, 1.0 if own.score == theirs.score else own.p_value

    def chrf(self, outputs: Sequence[str], references: Sequence[str]) -> tuple[float, str]:
        metric = CHRF()
        return metric.corpus_score(*_plain(outputs, references)).score, str(metric.get_signature())
