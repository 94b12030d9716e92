"""The file that keeps a model's translations, so that no sentence is translated twice."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from tfnmt.corpus.aligned import Column
from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.progress import Meter
from tfnmt.text.cleaning import clean

log = logging.getLogger(__name__)

Translate = Callable[[list[str]], list[str]]  # gives a blank for a translation that is left out

_SENTENCES_AT_ONCE = 2048


def _cell(text: str) -> bytes:
    return clean(text).replace("\t", " ").encode()


class TranslationFile:
    """A line has a sentence, a tab and its translation. Lines are only ever added."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._places: dict[int, int] = {}  # from the hash of a sentence to its line's offset
        self._end = 0  # of the last whole line
        if path.exists():
            with reading(path), path.open("rb") as file:
                for line in file:
                    self._note(line)

    def _note(self, line: bytes) -> None:
        if line.endswith(b"\n"):
            if line.count(b"\t") == 1:
                self._places[hash(line.partition(b"\t")[0])] = self._end
            self._end += len(line)

    def _lacks(self, sentence: str) -> bool:
        return bool(sentence) and hash(_cell(sentence)) not in self._places

    def add(self, sentences: list[str], translations: list[str]) -> None:
        pairs = zip(sentences, translations, strict=True)
        lines = [b"%b\t%b\n" % (_cell(source), _cell(target)) for source, target in pairs]
        try:
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab") as file:
                file.truncate(self._end)  # a kill may have left half a line
                file.writelines(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise TfnmtError(f"Could not write {self.path}: {error.strerror}.") from error
        for line in lines:
            self._note(line)

    def fill(self, sentences: Column | list[str], translate: Translate, purpose: str) -> None:
        """Translate those that it lacks. `purpose` follows "Translating N sentences" in the log."""
        total = len({hash(sentence) for sentence in sentences if self._lacks(sentence)})
        if not total:
            return
        log.info("Translating %s sentences %s.", f"{total:,}", purpose)
        lacking, meter, left_out = filter(self._lacks, sentences), Meter("Translated", total), 0
        while some := list(dict.fromkeys(islice(lacking, _SENTENCES_AT_ONCE))):
            translations = translate(some)
            self.add(some, translations)
            left_out += translations.count("")
            meter.advance(len(some))
        if left_out:
            log.info("Left out %s translations that loop or fail a check.", f"{left_out:,}")

    def translations(self, sentences: Iterable[str]) -> Iterator[str]:
        with reading(self.path), self.path.open("rb") as file:
            for sentence in sentences:
                if self._lacks(sentence):
                    raise TfnmtError(f"{self.path} is damaged: it lacks some of its sentences.")
                if sentence:
                    file.seek(self._places[hash(_cell(sentence))])
                yield file.readline()[:-1].decode().partition("\t")[2] if sentence else ""

    def sentences(self) -> list[str]:
        with reading(self.path):
            lines = self.path.read_bytes().decode().split("\n")
        return [line.partition("\t")[0] for line in lines[:-1]]
