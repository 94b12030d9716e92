"""Three of LibreOffice's catalogs, drafted from the others and by a model. Prints Markdown.

Usage: python -m experiments.memory MODEL [LANGUAGE], with the corpus in data/office.
"""

import logging
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import polib
import sacrebleu

import tfnmt
from benchmarks.markdown import print_heading, print_row

CATALOGS = Path("data/office/catalogs")
HELD_OUT = ("basctl.mo", "editeng.mo", "rpt.mo")


def _plain(text: str) -> str:
    """Without its accelerator, whose place is the translator's free choice."""
    return re.sub(r"[_~](?=\w)", "", text)


def _entries(paths: list[Path]) -> list[polib.MOEntry]:
    return [one for path in paths for one in polib.mofile(str(path)) if not one.msgid_plural]


def _drafts(
    model: tfnmt.Translator, entries: list[polib.MOEntry], target: str, memory: list[Path]
) -> list[polib.POEntry]:
    template = polib.POFile()
    template.extend(polib.POEntry(msgid=one.msgid, msgctxt=one.msgctxt) for one in entries)
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "a.pot"), Path(folder, "a.po")
        template.save(str(source))
        tfnmt.translate_file(model, source, out, source="en", target=target, memory=memory)
        return list(polib.pofile(str(out)))


def main(name: str, target: str = "de") -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    model, folder = tfnmt.load(name), CATALOGS / target
    memory = sorted(path for path in folder.iterdir() if path.name not in HELD_OUT)
    entries = _entries([folder / name for name in HELD_OUT])
    known = defaultdict(set)
    for entry in _entries(memory):
        known[_plain(entry.msgid)].add(_plain(entry.msgstr))
    alone, both = (_drafts(model, entries, target, files) for files in ([], memory))
    columns = {
        "The memory alone": [one.msgstr * ("from the memory" in one.tcomment) for one in both],
        "The model alone": [one.msgstr for one in alone],
        "Both": [one.msgstr for one in both],
    }
    references = [_plain(entry.msgstr) for entry in entries]
    clear = {
        row: choices
        for row, entry in enumerate(entries)
        if len(choices := known[_plain(entry.msgid)]) == 1
    }
    print_heading(
        f"{len(entries)} entries", "Filled", "Right", "chrF", f"As the {len(clear)} clear matches"
    )
    for title, texts in columns.items():
        outputs = list(map(_plain, texts))
        print_row(
            title,
            str(sum(map(bool, outputs))),
            f"{sum(map(str.__eq__, outputs, references)) / len(entries):.1%}",
            f"{sacrebleu.corpus_chrf(outputs, [references]).score:.1f}",
            str(sum(outputs[row] in choices for row, choices in clear.items())),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
