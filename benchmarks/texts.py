"""Reading and writing the benchmarks' text, without importing TensorFlow."""

from collections.abc import Iterable
from pathlib import Path

from tfnmt.config import CorpusConfig
from tfnmt.corpus.splits import Split, read_corpora
from tfnmt.files import write_text


def multi30k(split: Split, languages: Iterable[str] = ("en", "de")) -> dict[str, list[str]]:
    (corpus,) = read_corpora(CorpusConfig(dataset="multi30k", languages=list(languages)), split)
    return {code: list(column) for code, column in corpus.columns.items()}


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))
