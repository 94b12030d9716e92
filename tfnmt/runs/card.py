"""A model's card: what `tfnmt info` prints, and what an export carries."""

from typing import Literal

from pydantic import BaseModel

from tfnmt.config import DataConfig
from tfnmt.config.specs import Provenance, last_names
from tfnmt.languages import Direction, label, name_of
from tfnmt.runs.changes import Change, table_of
from tfnmt.tables import aligned

_MOST_LISTED = 100  # directions


class TrainedOn(BaseModel):
    name: str
    languages: list[str]
    rows: int  # that were left after cleaning
    dropped: dict[str, int] = {}  # by filter
    weight: float = 1.0


class Ancestor(BaseModel):
    relation: Literal["fine-tuned from", "added to", "imported from"]
    path: str
    checkpoint: str | None = None
    data: list[TrainedOn] = []


class TaughtBy(BaseModel):
    name: str
    licences: list[str] = []


class Part(BaseModel):
    name: str
    architecture: str | None = None
    weights: int | None = None
    provenance: Provenance | None = None


class Score(BaseModel):
    """From `tfnmt evaluate`."""

    text: str
    source: str
    target: str
    bleu: float
    chrf: float
    copy_bleu: float | None
    sentences: int
    in_training: int | None


class Info(BaseModel):
    """`str()` gives it as Markdown, and `model_dump()` as plain data.

    What a model of an earlier release did not record is None or empty.
    """

    kind: Literal["run", "export"]
    sources: list[str]
    targets: list[str]
    trained: list[Direction]
    synthetic: list[Direction] = []  # trained only on text that the system made
    unseen: list[str] = []  # sources that a pretrained encoder reads, and was never trained on
    width: int
    modules: list[Part]
    space: str
    checkpoint: str | None = None
    steps: int | None = None
    validation: dict[str, float] = {}  # at that checkpoint, over the trained directions
    data: list[TrainedOn] = []
    scores: list[Score] = []
    lineage: list[Ancestor] = []  # the nearest first
    teachers: list[TaughtBy] = []
    changes: list[Change] = []  # from its parent, if it was fine-tuned
    data_config: DataConfig | None = None  # for evaluating an export

    def without_paths(self) -> "Info":
        """For an export, which others get. It keeps its `data` only if that is all public sets."""
        card, own = self.model_copy(deep=True), self.data_config
        for corpus in (*card.data, *(one for ancestor in card.lineage for one in ancestor.data)):
            corpus.name = last_names(corpus.name)
        for ancestor in card.lineage:
            ancestor.path = last_names(ancestor.path)
        for teacher in card.teachers:
            teacher.name = last_names(teacher.name)
        for part in card.modules:
            part.provenance = part.provenance and part.provenance.without_paths()
        if own and any(one.files or one.file for one in (*own.train, *own.valid, *own.test)):
            card.data_config = None
        return card

    def __str__(self) -> str:
        sections = {
            "Languages": self._languages(),
            "Modules": self._modules(),
            "Training": self._training(),
            "Scores": self._scores(),
            "Lineage": self._lineage(),
        }
        lines = [f"# A tfnmt {self.kind}"]
        for title, body in sections.items():
            lines += ["", f"## {title}", "", *body]
        return "\n".join(lines)

    def _languages(self) -> list[str]:
        seen = [code for code in self.sources if code not in self.unseen]
        pairs = [(s, t) for s in seen for t in self.targets if s != t]
        trained, synthetic = set(self.trained), set(self.synthetic)
        groups = {
            "Trained": [pair for pair in pairs if pair in trained],
            "Trained on synthetic text alone": self.synthetic,
            "Never trained": [p for p in pairs if p not in trained and p not in synthetic],
        }
        lines = [f"- From: {_named(seen)}", f"- To: {_named(self.targets)}"]
        lines += [f"- {name}: {_directions(ways)}" for name, ways in groups.items() if ways]
        if self.unseen:
            lines.append(f"- Also from these, which were never trained: {_named(self.unseen)}")
        return lines

    def _modules(self) -> list[str]:
        rows = [[p.name, p.architecture or "-", _number(p.weights, ",")] for p in self.modules]
        total = sum(part.weights or 0 for part in self.modules) or None
        table = _table([["", "architecture", "weights"], *rows, ["all", "", _number(total, ",")]])
        lines = [f"States have width {self.width}, in the space {self.space}.", "", *table]
        for part in self.modules:
            if origin := part.provenance:
                lines += [
                    "",
                    f"{part.name} came from `{origin.source}`. Revision: {origin.revision or '-'}. "
                    f"Licence: {origin.licence or 'not stated'}. Checksum: {origin.checksum}."
                    + " That licence may limit how you use it."
                    * origin.limits_use,
                ]
        return lines

    def _training(self) -> list[str]:
        lines = [f"- {_corpus(one)}" for one in self.data] or ["- Its text was not recorded."]
        if self.checkpoint:
            lines.append(f"- This is checkpoint {self.checkpoint} of {self.steps:,} steps.")
        if self.validation:
            figures = ", ".join(f"{name} {value:.2f}" for name, value in self.validation.items())
            lines.append(f"- On the validation text, greedy: {figures}.")
        if self.changes:
            lines += ["", *_table(table_of(self.changes))]
        return lines

    def _scores(self) -> list[str]:
        if not self.scores:
            return ["None: `tfnmt evaluate` had not been run on this checkpoint."]
        heading = ["", "text", "BLEU", "chrF", "BLEU of a copy", "sentences", "in training"]
        rows = [
            [
                label((one.source, one.target)),
                one.text,
                *(_number(figure, ".1f") for figure in (one.bleu, one.chrf, one.copy_bleu)),
                *(_number(count, ",") for count in (one.sentences, one.in_training)),
            ]
            for one in self.scores
        ]
        return _table([heading, *rows])

    def _lineage(self) -> list[str]:
        lines = []
        for one in self.lineage:
            at = f" at checkpoint {one.checkpoint}" if one.checkpoint else ""
            lines.append(f"- {one.relation.capitalize()} `{one.path}`{at}")
            lines += [f"  - {_corpus(corpus)}" for corpus in one.data]
        for teacher in self.teachers:
            licences = ", ".join(teacher.licences) or "not stated"
            lines.append(f"- Distilled from `{teacher.name}`. Licence: {licences}.")
        return lines or ["Trained from nothing." if self.checkpoint else "Not recorded."]


def _named(languages: list[str]) -> str:
    return ", ".join(f"{name_of(code)} ({code})" for code in languages)


def _directions(ways: list[Direction]) -> str:
    return f"{len(ways):,} directions" if ways[_MOST_LISTED:] else ", ".join(map(label, ways))


def _number(value: float | None, shape: str) -> str:
    return "-" if value is None else format(value, shape)


def _table(rows: list[list[str]]) -> list[str]:
    return [f"    {line}" for line in aligned(rows)]


def _corpus(corpus: TrainedOn) -> str:
    text = f"`{corpus.name}`: {corpus.rows:,} rows in {', '.join(corpus.languages)}"
    if corpus.weight != 1:
        text += f", with weight {corpus.weight:g}"
    if corpus.dropped:
        text += f"; cleaned of {', '.join(f'{k} {n:,}' for k, n in corpus.dropped.items())}"
    return text
