"""An evaluation's figures, as data and as tables."""

import re
from collections.abc import Callable
from statistics import fmean
from typing import Protocol

from pydantic import BaseModel, computed_field

from tfnmt.languages import label
from tfnmt.tables import aligned

RESULTS = "results.json"
_MUCH_OVERLAP = 0.02


class PairResult(BaseModel):
    source: str
    target: str
    zero_shot: bool
    sentences: int
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    off_target: float | None  # the share of outputs that are blank or in another language
    copy_bleu: float | None = None  # of giving the source back unchanged
    copy_chrf: float | None = None
    spans_kept: float | None = None  # shares of the source's; None if it has none
    tags_kept: float | None = None
    in_training: int | None = None  # source sentences that were trained on; None if not known
    pivot: str | None = None  # for a zero-shot pair: a language with both legs trained
    pivot_bleu: float | None = None
    synthetic: bool = False  # trained on text that the system made through a pivot
    # Where the target has an encoder. With `bleu`, the first two are Escolano et al.'s §6.
    autoencoding_bleu: float | None = None
    a_t_bleu: float | None = None  # of the translations, with the autoencodings as references
    retrieval: float | None = None  # the share that find their translation among `sentences`
    against_bleu: float | None = None
    p_value: float | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pivot_ratio(self) -> float | None:
        return self.bleu / self.pivot_bleu if self.pivot_bleu else None


class Marked(Protocol):
    zero_shot: bool
    synthetic: bool


def mark(pair: Marked) -> str:
    return "†" if pair.synthetic else "*" if pair.zero_shot else ""


_Columns = dict[str, tuple[str, str]]  # by heading: a field of `PairResult`, and its format
_TABLES: list[tuple[str, _Columns, Callable[[PairResult], bool]]] = [
    (
        "Baselines",
        {
            "BLEU": ("bleu", ".1f"),
            "of a copy": ("copy_bleu", ".1f"),
            "chrF": ("chrf", ".1f"),
            "of a copy ": ("copy_chrf", ".1f"),
            "spans kept": ("spans_kept", ".1%"),
            "tags kept": ("tags_kept", ".1%"),
            "in training": ("in_training", ""),
            "of": ("sentences", ""),
        },
        lambda pair: pair.source != pair.target,
    ),
    (
        "Zero-shot",
        {
            "direct BLEU": ("bleu", ".1f"),
            "pivot BLEU": ("pivot_bleu", ".1f"),
            "via": ("pivot", ""),
            "off-target": ("off_target", ".1%"),
            "direct/pivot": ("pivot_ratio", ".2f"),
        },
        lambda pair: pair.zero_shot,
    ),
    (
        "Interlingua",
        {
            "autoencoding": ("autoencoding_bleu", ".1f"),
            "MT": ("bleu", ".1f"),
            "A-T": ("a_t_bleu", ".1f"),
            "retrieval": ("retrieval", ".1%"),
            "among": ("sentences", ""),
        },
        lambda pair: pair.retrieval is not None,
    ),
    (
        "Paired bootstrap",
        {"BLEU": ("bleu", ".1f"), "against": ("against_bleu", ".1f"), "p": ("p_value", ".3f")},
        lambda pair: pair.p_value is not None,
    ),
]


def _table(title: str, columns: _Columns, pairs: list[PairResult]) -> list[list[str]]:
    rows = [[title, *columns]]
    for pair in pairs:
        values = ((getattr(pair, field), shape) for field, shape in columns.values())
        cells = ("-" if value is None else format(value, shape) for value, shape in values)
        rows.append([label((pair.source, pair.target)) + ("†" if pair.synthetic else ""), *cells])
    return rows


class Evaluation(BaseModel):
    """`str()` gives the tables, and `model_dump()` the same as plain data."""

    split: str
    checkpoint: str
    beam: int
    length_penalty: float
    hypotheses: str  # the folder that holds them; empty if they were not kept
    text: str = ""  # the split, after the name of any other config that gave it
    weights: str = ""  # their hash
    fingerprint: str = ""  # of all that the figures depend on
    against: str | None = None
    unseen: list[str] = []  # sources that a pretrained encoder reads, and was never trained on
    pairs: list[PairResult]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def trained_bleu(self) -> float | None:
        """The mean over trained directions between two different languages."""
        scores = [p.bleu for p in self.pairs if not p.zero_shot and p.source != p.target]
        return fmean(scores) if scores else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """What a reader of the figures must know."""
        across, found = [pair for pair in self.pairs if pair.source != pair.target], []
        by_character = {p.target for p in across if re.search("tok:(char|zh)", p.bleu_signature)}
        if by_character and {pair.target for pair in across} - by_character:
            found.append(
                f"BLEU into {', '.join(sorted(by_character))} is by character, and into the others "
                "by word, so a mean of them says little. Compare each with itself, or use chrF."
            )
        for pair in across:
            name = label((pair.source, pair.target))
            if pair.copy_bleu and pair.copy_bleu >= pair.bleu:
                found.append(f"{name} scores no higher than copying the source.")
            if pair.in_training and pair.in_training > _MUCH_OVERLAP * pair.sentences:
                found.append(
                    f"{name}: {pair.in_training} of {pair.sentences} sentences occur in training."
                )
        return found

    def __str__(self) -> str:
        lines = [f"{self.split} set, checkpoint {self.checkpoint}, beam {self.beam}", ""]
        lines += [*self._matrix("BLEU", lambda pair: pair.bleu), ""]
        lines += [*self._matrix("chrF", lambda pair: pair.chrf), ""]
        lines.append("Rows are sources and columns are targets. * marks a zero-shot pair.")
        if self.trained_bleu is not None:
            lines.append(
                f"Mean BLEU of the trained translation directions: {self.trained_bleu:.1f}"
            )
        if any(pair.synthetic for pair in self.pairs):
            lines.append("† marks one that was trained on text synthesised through a pivot.")
        if self.unseen:
            lines.append(f"No text in {', '.join(self.unseen)} was ever trained on.")
        lines += [f"Warning: {warning}" for warning in self.warnings]
        for table in detail_tables(self).values():
            lines += ["", *aligned(table)]
        signatures = [f"BLEU|{pair.bleu_signature}" for pair in self.pairs]
        signatures += [f"chrF2|{pair.chrf_signature}" for pair in self.pairs]
        return "\n".join([*lines, "", *dict.fromkeys(signatures)])

    def _matrix(self, title: str, figure: Callable[[PairResult], float]) -> list[str]:
        cells = {
            (pair.source, pair.target): f"{figure(pair):.1f}{mark(pair) or ' '}"
            for pair in self.pairs
        }
        sources, targets = (sorted(set(side)) for side in zip(*cells, strict=True))
        rows = [[source, *(cells.get((source, t), "- ") for t in targets)] for source in sources]
        return aligned([[title, *(f"{target} " for target in targets)], *rows])


def detail_tables(evaluation: Evaluation) -> dict[str, list[list[str]]]:
    """By title; each has a row of headings."""
    return {
        title: _table(title, columns, pairs)
        for title, columns, wanted in _TABLES
        if (pairs := list(filter(wanted, evaluation.pairs)))
    }


def scalars(evaluation: Evaluation) -> dict[str, float]:
    """For TensorBoard."""
    return {
        f"{name}/{label((pair.source, pair.target))}": value
        for pair in evaluation.pairs
        for name, value in pair.model_dump().items()
        if isinstance(value, float)
    }
