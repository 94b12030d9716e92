"""What a run of configs/office.yaml makes of tagged text and of a catalog. Prints Markdown.

Usage: python -m experiments.office RUN [valid|test], with the corpus in data/office. Needs msgfmt.
"""

import html
import logging
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

import polib
from lxml import etree

import tfnmt
from benchmarks.markdown import print_columns
from tfnmt.evaluation.metrics import Metrics
from tfnmt.formats.lines import read_lines
from tfnmt.languages import is_unspaced

OFFICE = Path("data/office")
LEFT_OUT = "basctl.mo"

_TAG = re.compile(r"<[^<>]+>")
_ELEMENT = re.compile(r"<(b|kbd|a)\b[^<>]*>(.*?)</\1>")
_PLACEHOLDER = re.compile(r"%[A-Z]+|%\d|\$\(\w+\)|\$\d|%[sd]")


def _plain(line: str) -> str:
    return html.unescape(_TAG.sub("", line))


def _bleu(outputs: list[str], references: list[str], language: str) -> str:
    score, _ = Metrics(tokenized=False).bleu(outputs, references, language)
    return f"{score:.1f}"


def _is_well_formed(line: str) -> bool:
    try:
        return etree.fromstring(f"<p>{line}</p>") is not None
    except etree.XMLSyntaxError:
        return False


def _enclosed(line: str) -> Counter[tuple[str, str]]:
    return Counter(
        (name, _plain(text).strip(" .:…").lower()) for name, text in _ELEMENT.findall(line)
    )


def tagged_text(model: tfnmt.Translator, target: str, split: str) -> dict[str, str]:
    """A tag can be judged where the output has the words that the reference's tag encloses."""
    plain, tagged, plain_references, references = (
        read_lines(OFFICE / kind / f"{split}.{code}.gz")
        for code in ("en", target)
        for kind in ("plain", "tagged")
    )
    outputs = model.translate(tagged, "en", target, format="html")
    with_tags = [row for row, line in enumerate(tagged) if _TAG.search(line)]
    whole = [
        sorted(_TAG.findall(outputs[row])) == sorted(_TAG.findall(tagged[row]))
        and _is_well_formed(outputs[row])
        for row in with_tags
    ]
    right = judged = total = 0
    edge = "" if is_unspaced(target) else r"\b"
    for row in with_tags:
        wanted, text = _enclosed(references[row]), _plain(outputs[row]).lower()
        if Counter(name for name, _ in wanted.elements()) != Counter(
            name for name, _ in _enclosed(tagged[row]).elements()
        ):
            continue
        total += wanted.total()
        judged += sum(
            n for (_, words), n in wanted.items() if re.search(edge + re.escape(words) + edge, text)
        )
        right += (wanted & _enclosed(outputs[row])).total()
    return {
        "BLEU, plain text": _bleu(model.translate(plain, "en", target), plain_references, target),
        "BLEU, HTML with its tags stripped afterwards": _bleu(
            list(map(_plain, outputs)), plain_references, target
        ),
        "Lines that have their source's tags, well formed": f"{sum(whole)} of {len(whole)}",
        "Tags round exactly the reference's words": f"{right / total:.0%} of {total}",
        "The same, where the output has those words": f"{right / judged:.0%} of {judged}",
    }


def catalog(model: tfnmt.Translator, target: str) -> dict[str, str]:
    shipped = polib.mofile(str(OFFICE / "catalogs" / target / LEFT_OUT))
    emptied = polib.POFile()
    emptied.metadata = shipped.metadata
    for entry in shipped:
        emptied.append(polib.POEntry(msgid=entry.msgid, msgctxt=entry.msgctxt))
    with tempfile.TemporaryDirectory() as name:
        source, out = Path(name, "empty.po"), Path(name, "filled.po")
        emptied.save(str(source))
        tfnmt.translate_file(model, source, out, source="en", target=target)
        command = ["msgfmt", "--check", "--use-fuzzy", "--output-file", f"{name}/a.mo", str(out)]
        passes = subprocess.run(command).returncode == 0
        filled = polib.pofile(str(out))
    expected, found = (
        [Counter(_PLACEHOLDER.findall(getattr(entry, side))) for entry in filled]
        for side in ("msgid", "msgstr")
    )
    kept = sum((one & other).total() for one, other in zip(expected, found, strict=True))
    ours, theirs = (
        [re.sub("[_~]", "", entry.msgstr) for entry in one] for one in (filled, shipped)
    )
    return {
        f"`{LEFT_OUT}`, {len(filled)} entries: `msgfmt --check`": "passes" if passes else "fails",
        "Its placeholders that are kept": f"{kept} of {sum(one.total() for one in expected)}",
        "Its entries that equal LibreOffice's": f"{fmean(map(str.__eq__, ours, theirs)):.0%}",
    }


def main(run: str, split: str = "test") -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    model = tfnmt.load(run)
    print_columns(
        {f"en→{t}": tagged_text(model, t, split) | catalog(model, t) for t in model.targets}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
