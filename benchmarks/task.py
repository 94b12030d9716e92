"""What every toolkit is given: one text in the same pieces, one model size, one batch."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import sacrebleu
from sentencepiece import SentencePieceProcessor

from benchmarks.texts import multi30k, write_lines
from tfnmt.corpus import Split
from tfnmt.formats.lines import read_lines
from tfnmt.languages import Direction
from tfnmt.tokenizers.learning import learn_sentencepiece, samples_of
from tfnmt.tokenizers.vocabulary import CONTROLS

WORK = Path("build/bench/work")
DROPOUT, SMOOTHING, WARMUP, BETAS = 0.1, 0.1, 300, (0.9, 0.98)


class Size(NamedTuple):
    """One of tfnmt's presets, in the terms that the peers need."""

    name: str
    layers: tuple[int, int]  # of the encoder and of the decoder
    width: int
    heads: int
    feed_forward: int
    pieces: int
    batch_tokens: int
    steps_in_a_turn: int


TINY = Size("tiny", (3, 3), 128, 4, 512, pieces=4000, batch_tokens=2048, steps_in_a_turn=25)
FAST = Size("fast", (6, 2), 192, 4, 512, pieces=6000, batch_tokens=2048, steps_in_a_turn=25)
SMALL = Size("small", (6, 6), 256, 4, 1024, pieces=8000, batch_tokens=4096, steps_in_a_turn=4)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


class Task:
    """Writes `SPLIT.LANG`, `SPLIT.pieces.LANG` and `vocabulary.LANG` into a folder of `WORK`."""

    def __init__(
        self,
        name: str,
        size: Size,
        text: Callable[[Split], dict[str, list[str]]] = multi30k,
        direction: Direction = ("en", "de"),
    ) -> None:
        self.folder, self.size = emptied(WORK / name), size
        self.source, self.target = direction
        self._pieces: dict[str, SentencePieceProcessor] = {}
        for split in ("train", "valid", "test"):
            for code, lines in text(split).items():
                if split == "train":
                    self._learn(code, lines)
                self._write(f"{split}.{code}", lines)
                encoded = self._pieces[code].encode(lines, out_type=str)
                self._write(f"{split}.pieces.{code}", list(map(" ".join, encoded)))

    def _write(self, name: str, lines: list[str]) -> None:
        write_lines(self.folder / name, lines)

    def _learn(self, code: str, lines: list[str]) -> None:
        """The vocabulary that tfnmt learns for itself."""
        learned = learn_sentencepiece(samples_of({code: lines})[code], self.size.pieces, code)
        model = SentencePieceProcessor(model_proto=learned)
        self._pieces[code] = model
        self._write(f"vocabulary.{code}", model.id_to_piece(list(range(len(CONTROLS), len(model)))))

    def bleu(self, outputs: list[str], split: str, *, pieces: bool) -> float:
        if pieces:
            outputs = [self._pieces[self.target].decode_pieces(line.split()) for line in outputs]
        references = read_lines(self.folder / f"{split}.{self.target}")
        return sacrebleu.corpus_bleu(outputs, [references]).score
