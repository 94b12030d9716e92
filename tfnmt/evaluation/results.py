"""An evaluation's figures, as data and as tables."""

from collections.abc import Callable
from statistics import fmean

from pydantic import BaseModel, computed_field

from tfnmt.languages import label


class PairResult(BaseModel):
    source: str
    target: str
    zero_shot: bool
    sentences: int
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    off_target: float  # the share of outputs that are blank or in another language
    pivot: str | None = None  # for a zero-shot pair: a language with both legs trained
    pivot_bleu: float | None = None


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


class Evaluation(BaseModel):
    """`str()` gives the tables, and `model_dump()` the same as plain data."""

    split: str
    checkpoint: str
    beam: int
    length_penalty: float
    hypotheses: str  # the folder that holds them
    pairs: list[PairResult]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def trained_bleu(self) -> float | None:
        """The mean over trained directions between two different languages."""
        scores = [p.bleu for p in self.pairs if not p.zero_shot and p.source != p.target]
        return fmean(scores) if scores else None

    def __str__(self) -> str:
        lines = [f"{self.split} set, checkpoint {self.checkpoint}, beam {self.beam}", ""]
        lines += [*self._matrix("BLEU", lambda pair: pair.bleu), ""]
        lines += [*self._matrix("chrF", lambda pair: pair.chrf), ""]
        lines.append("Rows are sources and columns are targets. * marks a zero-shot pair.")
        if self.trained_bleu is not None:
            lines.append(
                f"Mean BLEU of the trained translation directions: {self.trained_bleu:.1f}"
            )
        if any(pair.zero_shot for pair in self.pairs):
            lines += ["", *self._zero_shot()]
        signatures = [f"BLEU|{pair.bleu_signature}" for pair in self.pairs]
        signatures += [f"chrF2|{pair.chrf_signature}" for pair in self.pairs]
        return "\n".join([*lines, "", *dict.fromkeys(signatures)])

    def _matrix(self, title: str, figure: Callable[[PairResult], float]) -> list[str]:
        cells = {
            (pair.source, pair.target): f"{figure(pair):.1f}{'*' if pair.zero_shot else ' '}"
            for pair in self.pairs
        }
        sources, targets = (sorted(set(side)) for side in zip(*cells, strict=True))
        rows = [[source, *(cells.get((source, t), "- ") for t in targets)] for source in sources]
        return _aligned([[title, *(f"{target} " for target in targets)], *rows])

    def _zero_shot(self) -> list[str]:
        rows = [
            [
                label((pair.source, pair.target)),
                f"{pair.bleu:.1f}",
                "-" if pair.pivot_bleu is None else f"{pair.pivot_bleu:.1f}",
                pair.pivot or "-",
                f"{pair.off_target:.1%}",
            ]
            for pair in self.pairs
            if pair.zero_shot
        ]
        return _aligned([["Zero-shot", "direct BLEU", "pivot BLEU", "via", "off-target"], *rows])
