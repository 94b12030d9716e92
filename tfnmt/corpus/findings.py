"""What a check found, as data and as text."""

from pydantic import BaseModel

from tfnmt.tables import aligned


class Example(BaseModel):
    file: str
    line: int  # or the entry's number, in a file that has no lines
    text: dict[str, str]  # by language


class Finding(BaseModel):
    kind: str  # the name of the filter in `data.clean`
    count: int  # rows
    estimated: bool  # from a sample of a large corpus
    serious: bool
    cleaned: bool  # the config drops these rows already
    message: str
    examples: list[Example]
    fix: str  # a line for the config

    def __str__(self) -> str:
        state = "Cleaned" if self.cleaned else "Serious" if self.serious else "Note"
        lines = [f"{state}: {self.message}"]
        for example in self.examples:
            lines.append(f"    {example.file}, line {example.line}")
            lines += [f"      {code}: {_shortened(text)}" for code, text in example.text.items()]
        return "\n".join(lines if self.cleaned else [*lines, f"    Mend: {self.fix}"])


class Side(BaseModel):
    """The sentences in one language that are not blank. Lengths are in characters."""

    sentences: int
    characters: int
    median: int
    percentile_99: int
    longest: int


class CheckedCorpus(BaseModel):
    split: str
    name: str
    rows: int
    sides: dict[str, Side]
    findings: list[Finding]

    def __str__(self) -> str:
        heading = ["", "sentences", "characters", "median length", "99% under", "longest"]
        rows = [
            [code, *(f"{value:,}" for value in side.model_dump().values())]
            for code, side in self.sides.items()
        ]
        table = "\n".join(f"  {line}" for line in aligned([heading, *rows]))
        findings = ["  " + str(finding).replace("\n", "\n  ") for finding in self.findings]
        return "\n\n".join(
            [f"data.{self.split}: {self.name}, {self.rows:,} rows\n{table}", *findings]
        )


class Check(BaseModel):
    """`str()` gives the report, and `model_dump()` the same as plain data."""

    corpora: list[CheckedCorpus]

    def __str__(self) -> str:
        findings = [one for corpus in self.corpora for one in corpus.findings if not one.cleaned]
        serious = sum(one.serious for one in findings)
        summary = f"Findings: {serious} serious, {len(findings) - serious} other."
        if any(one.fix.startswith("data.clean") and one.serious for one in findings):
            summary += " `data.clean: true` turns on the recommended filters."
        return "\n\n".join([*map(str, self.corpora), summary])


def _shortened(text: str) -> str:
    """Also without what would steer a terminal."""
    shown = "".join(character if character.isprintable() else " " for character in text[:200])
    return shown if len(shown) <= 110 else shown[:109] + "…"
