"""What every toolkit is given: Multi30k en→de in the same pieces, one model size, one batch."""

from pathlib import Path

import sacrebleu
from sentencepiece import SentencePieceProcessor

from tfnmt.config import CorpusConfig
from tfnmt.corpus.lines import read_lines
from tfnmt.corpus.splits import read_corpora
from tfnmt.storage import write_text
from tfnmt.tokenizers.learning import learn_sentencepiece
from tfnmt.tokenizers.pieces import CONTROLS, SENTENCEPIECE

LAYERS, WIDTH, HEADS, FEED_FORWARD, PIECES = 3, 128, 4, 512, 4000
BATCH_TOKENS, DROPOUT, SMOOTHING = 2048, 0.1, 0.1
ADAM_RATE, WARMUP, BETAS = 3e-3, 300, (0.9, 0.98)


class Task:
    """Writes `SPLIT.LANG`, `SPLIT.pieces.LANG` and `vocabulary.LANG` into `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pieces: dict[str, SentencePieceProcessor] = {}
        for split in ("train", "valid", "test"):
            (corpus,) = read_corpora(
                CorpusConfig(dataset="multi30k", languages=["en", "de"]), split
            )
            for code, column in corpus.columns.items():
                lines = list(column)
                if split == "train":
                    self._learn(code, lines)
                self._write(f"{split}.{code}", lines)
                encoded = self._pieces[code].encode(lines, out_type=str)
                self._write(f"{split}.pieces.{code}", list(map(" ".join, encoded)))

    def _write(self, name: str, lines: list[str]) -> None:
        write_text(self.folder / name, "".join(f"{line}\n" for line in lines))

    def _learn(self, code: str, lines: list[str]) -> None:
        """The vocabulary that tfnmt learns for itself."""
        learned = learn_sentencepiece(list(dict.fromkeys(lines)), PIECES, code)
        (self.folder / code).mkdir(parents=True, exist_ok=True)
        (self.folder / code / SENTENCEPIECE).write_bytes(learned)
        model = SentencePieceProcessor(model_proto=learned)
        self._pieces[code] = model
        self._write(f"vocabulary.{code}", model.id_to_piece(list(range(len(CONTROLS), len(model)))))

    def bleu(self, outputs: list[str], split: str, *, pieces: bool) -> float:
        if pieces:
            outputs = [self._pieces["de"].decode_pieces(line.split()) for line in outputs]
        return sacrebleu.corpus_bleu(outputs, [read_lines(self.folder / f"{split}.de")]).score
