"""Training text as ids: encoded once into files, and mapped from there."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from tfnmt.corpus import Corpus, Outline
from tfnmt.storage import atomic_file, write_record
from tfnmt.tokenizers.collection import Tokenizers

_INDEX = "index.json"


class Sentences:
    """The ids of one column of a corpus, end to end."""

    def __init__(self, ids: np.ndarray, counts: np.ndarray) -> None:
        self.ids, self.counts = ids, counts
        self._starts = np.cumsum(counts, dtype=np.int64) - counts

    def padded(self, rows: np.ndarray, length: int) -> np.ndarray:
        """[rows, length]. Padding is EOS, so each sentence ends in one."""
        places = np.arange(length)
        ids = self.ids.take(self._starts[rows, None] + places, mode="clip")
        return np.where(places < self.counts[rows, None], ids, 0)


Encoded = tuple[Outline, dict[str, Sentences]]


class _Index(BaseModel):
    """Written last, so that it vouches for the rest."""

    corpora: list[Outline]
    checksum: str


class Cache:
    """`N.LANGUAGE.ids` and `N.LANGUAGE.counts` for corpus N, and an index."""

    def __init__(self, folder: Path, tokenizers: Tokenizers) -> None:
        self._folder, self._tokenizers = folder, tokenizers

    def _files(self, number: int, language: str) -> tuple[Path, Path]:
        stem = f"{number}.{language}"
        return self._folder / f"{stem}.ids", self._folder / f"{stem}.counts"

    def _id_type(self, language: str) -> np.dtype:
        return np.min_scalar_type(self._tokenizers.vocabulary(language).size - 1)

    def _checksum(self, corpora: list[Outline]) -> str:
        digest = hashlib.sha256()
        for number, outline in enumerate(corpora):
            for path in (p for code in outline.languages for p in self._files(number, code)):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def _index(self) -> _Index:
        return _Index.model_validate_json((self._folder / _INDEX).read_bytes())

    def is_whole(self) -> bool:
        try:
            index = self._index()
            return index.checksum == self._checksum(index.corpora)
        except (OSError, ValueError):
            return False

    def write(self, corpora: list[Corpus]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / _INDEX).unlink(missing_ok=True)
        for number, corpus in enumerate(corpora):
            for language, column in corpus.columns.items():
                self._write_column(number, language, column)
        outlines = [corpus.outline for corpus in corpora]
        index = _Index(corpora=outlines, checksum=self._checksum(outlines))
        write_record(self._folder / _INDEX, index)

    def _write_column(self, number: int, language: str, sentences: Iterable[str]) -> None:
        ids_path, counts_path = self._files(number, language)
        with atomic_file(ids_path) as ids_file, atomic_file(counts_path) as counts_file:
            for ids, counts in self._tokenizers.encode(language, sentences):
                ids_file.write(ids.astype(self._id_type(language)).tobytes())
                counts_file.write(counts.astype(np.int32).tobytes())
            ids_file.write(bytes(self._id_type(language).itemsize))  # an empty file has no map

    def read(self) -> list[Encoded]:
        return [
            (outline, {code: self._read_column(number, code) for code in outline.languages})
            for number, outline in enumerate(self._index().corpora)
        ]

    def _read_column(self, number: int, language: str) -> Sentences:
        ids, counts = self._files(number, language)
        return Sentences(
            np.memmap(ids, self._id_type(language), "r"), np.fromfile(counts, np.int32)
        )
