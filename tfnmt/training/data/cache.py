"""Training text as ids: encoded once into files, and mapped from there."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from tfnmt.config.specs import SHARED, SystemSpec
from tfnmt.corpus import Corpus, Outline
from tfnmt.files import atomic_file, write_record
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.training.data.sentences import Sentences, Text

log = logging.getLogger(__name__)

_INDEX = "index.json"


class _Index(BaseModel):
    """Written last, so that it vouches for the rest."""

    corpora: list[Outline]
    checksum: str


class CorpusCache:
    """`N.LANGUAGE.ids` and `N.LANGUAGE.counts` for corpus N, and an index.

    A tokenizer that is not the language's own adds its name after the language.
    """

    def __init__(self, folder: Path, system: SystemSpec, tokenizers: Tokenizers) -> None:
        self._folder, self._system, self._tokenizers = folder, system, tokenizers

    def _names(self, language: str) -> list[str]:
        """The tokenizer of the language's encoder, then its decoder's if that is another."""
        modules = (self._system.trainee(side, language) for side in ("encoder", "decoder"))
        names = (self._system.modules[module].tokenizer for module in modules if module)
        return list(dict.fromkeys(names))

    def _files(self, number: int, language: str, name: str) -> tuple[Path, Path]:
        stem = f"{number}.{language}"
        if name not in (language, SHARED):
            stem += f".{name}"
        return self._folder / f"{stem}.ids", self._folder / f"{stem}.counts"

    def _id_type(self, name: str) -> np.dtype:
        return np.min_scalar_type(self._tokenizers[name].size - 1)

    def _checksum(self, corpora: list[Outline]) -> str:
        paths = [
            path
            for number, outline in enumerate(corpora)
            for language in outline.languages
            for name in self._names(language)
            for path in self._files(number, language, name)
        ]
        digest = hashlib.sha256()
        for path in paths:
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
        log.info("Encoding the training text into %s.", self._folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / _INDEX).unlink(missing_ok=True)
        for number, corpus in enumerate(corpora):
            for language, column in corpus.columns.items():
                for name in self._names(language):
                    self._write_column(number, language, name, column)
        outlines = [corpus.outline for corpus in corpora]
        index = _Index(corpora=outlines, checksum=self._checksum(outlines))
        write_record(self._folder / _INDEX, index)

    def _write_column(self, number: int, language: str, name: str, text: Iterable[str]) -> None:
        ids_path, counts_path = self._files(number, language, name)
        prepared = map(self._tokenizers.pretokenizer(name, language).prepare, text)
        with atomic_file(ids_path) as ids_file, atomic_file(counts_path) as counts_file:
            for ids, counts in self._tokenizers.graph(name).encode_corpus(prepared, language):
                ids_file.write(ids.astype(self._id_type(name)).tobytes())
                counts_file.write(counts.astype(np.int32).tobytes())
            ids_file.write(bytes(self._id_type(name).itemsize))  # an empty file has no map

    def read(self) -> list[tuple[Outline, dict[str, Text]]]:
        """Each corpus, with its text in those languages that the system has a module for."""
        corpora = []
        for number, outline in enumerate(self._index().corpora):
            texts = {}
            for language in filter(self._names, outline.languages):
                forms = [self._column(number, language, name) for name in self._names(language)]
                texts[language] = Text(source=forms[0], target=forms[-1])
            corpora.append((outline, texts))
        return corpora

    def _column(self, number: int, language: str, name: str) -> Sentences:
        ids, counts = self._files(number, language, name)
        return Sentences(
            np.memmap(ids, self._id_type(name), "r"),
            np.fromfile(counts, np.int32),
            self._system.tokenizers[name],
        )
