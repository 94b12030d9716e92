"""`tfnmt.check`, and the same check before training."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from tfnmt.config import Config, read_settings, resolve
from tfnmt.config.data import FILTERS
from tfnmt.corpus import Corpus, Split, read_splits
from tfnmt.corpus.faults import ROW_FAULTS, Faults
from tfnmt.corpus.findings import Check, CheckedCorpus, Example, Finding, Side
from tfnmt.corpus.hashes import among, hashes_of, sentences_in
from tfnmt.errors import TfnmtError

log = logging.getLogger(__name__)

# Rows in all that are read closely. The other checks see every row.
_SAMPLE, _SAMPLE_BEFORE_TRAINING, _LEAST_SAMPLE = 300_000, 10_000, 300
_EXAMPLES = 3

# What is said of the rows that have a fault, and the share of them from which it is serious.
_KINDS = {
    "copies": ("The same text on two sides, untranslated", 0.05),
    "language": ("A side in another language", 0.05),
    "slipped": ("Sides that do not line up", 0.0),
    "overlap": ("A sentence of the validation or test text", 0.02),
    "duplicates": ("The same as an earlier row", 0.3),
    "length_ratio": ("One side far longer than the other", 0.1),
    "numbers": ("Different numbers on the sides", 0.2),
    "tags": ("Different tags on the sides", 0.2),
    "placeholders": ("Different placeholders on the sides", 0.05),
    "entities": ("Escapes such as &amp;, which a model would learn", 0.05),
}


def _side(lengths: np.ndarray) -> Side:
    filled = lengths[lengths > 0]
    median, high, longest = np.percentile(filled if len(filled) else [0], [50, 99, 100]).astype(int)
    return Side(
        sentences=len(filled),
        characters=int(filled.sum(dtype=np.int64)),
        median=median,
        percentile_99=high,
        longest=longest,
    )


def _examples(corpus: Corpus, flags: np.ndarray) -> list[Example]:
    rows, columns = np.flatnonzero(flags.any(1))[:_EXAMPLES].tolist(), list(corpus.columns.values())
    places = {row: columns[flags[row].argmax()].place(row) for row in rows}
    return [
        Example(
            file=places[row].file,
            line=places[row].line,
            text=dict(zip(corpus.columns, text, strict=True)),
        )
        for row, text in zip(range(rows[-1] + 1), corpus.rows(), strict=False)
        if row in places
    ]


def _slips(faults: Faults) -> str:
    first, *_ = codes = list(faults.corpus.columns)
    side, slip = next((side, slips[0]) for side, slips in faults.slips.items() if slips)
    line = faults.corpus.columns[first].place(slip.start).line
    if slip.offset is None:
        return f"From about line {line}, the lengths of {first} and {codes[side]} are unrelated."
    way = f"{abs(slip.offset)} line(s) {'later' if slip.offset > 0 else 'earlier'}"
    return f"From about line {line}, {codes[side]} has slipped: each translation comes {way}."


def _cause(kind: str, faults: Faults, share: float) -> tuple[str, str | None]:
    """More words on a fault, and a fix of its own where dropping rows is not the cure."""
    if kind == "slipped":
        return _slips(faults), None
    if kind == "copies" and share > 0.9:
        return "One file seems to stand for both languages.", "files: give each language its own"
    if kind == "copies" and faults.hashes.shape[1] == 2:
        first, second = faults.hashes.T
        equal = int(((first == second) & (first != 0)).sum())
        return f"With those too short to tell, such as names and code, {equal:,} are equal.", None
    if kind != "language":
        return "", None
    (stated, found), _ = faults.wrong_languages.most_common(1)[0]
    if faults.swapped * faults.stride > len(faults.corpus) / 4:
        files = {code: column.place(0).file for code, column in faults.corpus.columns.items()}
        if len(files) == len(set(files.values())) == 2:
            (first, one), (second, other) = files.items()
            return "The sides are swapped.", f"files: {{{first}: {other}, {second}: {one}}}"
        return "The sides are swapped.", f"languages: exchange {stated} and {found}"
    swapped = " Some have their sides swapped." if faults.swapped else ""
    return f"Most often, {stated} is {found}.{swapped}", None


def _overlap(
    corpus_hashes: Mapping[str, np.ndarray], splits: Mapping[Split, list[Corpus]]
) -> tuple[str, float]:
    """How much of the held-out text is in a corpus, by the language of which it has the most."""
    words, highest = [], 0.0
    for split, name in (("valid", "validation"), ("test", "test")):
        counts = [
            (int(among(hashes_of(held.columns[code]), known).sum()), len(held))
            for held in splits[split]  # type: ignore[index]
            for code, known in corpus_hashes.items()
            if code in held.columns
        ]
        found, total = max(counts, default=(0, 1))
        if found:
            words.append(f"{found:,} of {total:,} {name} sentences are in it.")
            highest = max(highest, found / total)
    return " ".join(words), highest


def _findings(
    faults: Faults, split: Split, config: Config, splits: Mapping[Split, list[Corpus]]
) -> Iterator[Finding]:
    corpus, training = faults.corpus, split == "train"
    found = faults.find(FILTERS if training else set(FILTERS) - {"overlap"})
    for kind, (words, bound) in _KINDS.items():
        if kind not in found or not found[kind].any():
            continue
        estimated = kind in ROW_FAULTS and faults.stride > 1
        count = min(
            int(found[kind].any(1).sum()) * (faults.stride if estimated else 1), len(corpus)
        )
        share = seriousness = count / len(corpus)
        cause, own_fix = _cause(kind, faults, share)
        if kind == "overlap":
            known = dict(zip(corpus.columns, np.sort(faults.hashes.T, 1), strict=True))
            cause, seriousness = _overlap(known, splits)
        amount = f"{'about ' if estimated else ''}{count:,} {'row' if count == 1 else 'rows'}"
        cleaned = training and kind in config.data.clean.filters and not own_fix
        fix = (
            f"data.clean.{kind}: true" if training else f"data.{split}: mend or remove these lines"
        )
        yield Finding(
            kind=kind,
            count=count,
            estimated=estimated,
            serious=seriousness > bound and not cleaned,
            cleaned=cleaned,
            message=f"{words}: {amount} ({share:.1%}). {cause}".strip(),
            examples=_examples(corpus, found[kind]),
            fix=own_fix or fix,
        )


def check_splits(config: Config, splits: Mapping[Split, list[Corpus]], sample: int) -> Check:
    held_out = sentences_in([*splits["valid"], *splits["test"]])
    total, checked = sum(len(one) for some in splits.values() for one in some), []
    for split, corpora in splits.items():
        for corpus in corpora:
            stride = max(min(-(-total // sample), len(corpus) // _LEAST_SAMPLE), 1)
            faults = Faults(corpus, config, held_out, stride)
            checked.append(
                CheckedCorpus(
                    split=split,
                    name=corpus.name,
                    rows=len(corpus),
                    sides=dict(zip(corpus.columns, map(_side, faults.lengths.T), strict=True)),
                    findings=list(_findings(faults, split, config, splits)),
                )
            )
    return Check(corpora=checked)


def warn_of_faults(config: Config, splits: Mapping[Split, list[Corpus]]) -> None:
    for corpus in check_splits(config, splits, _SAMPLE_BEFORE_TRAINING).corpora:
        for finding in (finding for finding in corpus.findings if finding.serious):
            log.warning(
                "%s: %s `tfnmt check` shows examples. To mend it: %s",
                corpus.name,
                finding.message,
                finding.fix,
            )


def check(config: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Check:
    """Read the corpora of the YAML file `config`, and report what is wrong with them.

    `overrides` is as for `train`. Nothing is changed or written.
    """
    resolved = resolve(read_settings(config, overrides))
    names: Sequence[Split] = ("train", "valid", "test")
    splits = read_splits(resolved.data, names)
    if not any(splits.values()):
        raise TfnmtError(f"{config}: data lists no corpus.")
    return check_splits(resolved, splits, _SAMPLE)
