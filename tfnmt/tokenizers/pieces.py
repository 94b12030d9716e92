"""The two ways from text to piece ids, both inside the graph: SentencePiece, and a list."""

import io
import json
import logging
import re
from pathlib import Path

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text

from tfnmt.errors import TfnmtError
from tfnmt.storage import atomic_file, write_text
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers import BOS, EOS, UNK

log = logging.getLogger(__name__)
sentencepiece.set_min_log_level(2)

SENTENCEPIECE, PIECE_LIST = "sentencepiece.model", "pieces.json"
CONTROLS = ["</s>", "<s>", "<unk>"]  # at EOS, BOS and UNK
_LEARNING_SAMPLE = 1_000_000


class Pieces(tf.Module):
    """`symbols` spells each id, and `unspeakable` lists the ids that search must not choose."""

    def __init__(self, symbols: list[str], unspeakable: list[int]) -> None:
        super().__init__()
        self.symbols = np.array(symbols, dtype=object)  # arrays, since a tf.Module tracks lists
        self.unspeakable = np.array([BOS, UNK, *unspeakable])

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        raise NotImplementedError

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        raise NotImplementedError


class SentencePieces(Pieces):
    def __init__(self, folder: Path) -> None:
        model = (folder / SENTENCEPIECE).read_bytes()
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        controls = [processor.piece_to_id(f"<0x{byte:02X}>") for byte in range(32) if byte != 9]
        super().__init__(processor.id_to_piece(list(range(len(processor)))), controls)
        self._tokenizer = tensorflow_text.SentencepieceTokenizer(model)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._tokenizer.tokenize(text)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        # Byte pieces that form no character come back as U+FFFD.
        return tf.strings.regex_replace(self._tokenizer.detokenize(ids), "[\ufffd\u2581]", "")


class ListedPieces(Pieces):
    """Text that is already in space-separated pieces. No text finds a control's id by its name."""

    def __init__(self, folder: Path) -> None:
        pieces: list[str | None] = json.loads((folder / PIECE_LIST).read_bytes())
        ids = {piece: i for i, piece in enumerate(pieces, len(CONTROLS)) if piece}
        unused = [i for i, piece in enumerate(pieces, len(CONTROLS)) if not piece]
        super().__init__([*CONTROLS, *(piece or "" for piece in pieces)], unused)
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), list(ids.values()), tf.string, tf.int32
        )
        self._table = tf.lookup.StaticHashTable(entries, UNK)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._table.lookup, tf.strings.split(text))

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return tf.strings.reduce_join(tf.gather(tf.constant(self.symbols), ids), -1, separator=" ")


def write_piece_list(folder: Path, pieces: list[str | None]) -> None:
    """`pieces` take the ids after the controls. None leaves an id unused."""
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / PIECE_LIST, json.dumps(pieces, ensure_ascii=False, indent=0))


def learn_sentencepiece(
    folder: Path, sentences: list[str], size: int, name: str, *, reserve: bool = False
) -> None:
    """A BPE model that changes no character, and spells unseen ones in bytes.

    With `reserve`, it has the reserved symbols beside its `size` pieces.
    """
    reserved = list(RESERVED) if reserve else []
    if len(sentences) > _LEARNING_SAMPLE:
        chosen = np.random.default_rng(0).choice(len(sentences), _LEARNING_SAMPLE, replace=False)
        sentences = [sentences[i] for i in chosen]
    # Clean text never meets this rule. With no rule at all, each load of the model would log that.
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=[("\x01", " ")],
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            vocab_size=size + len(reserved),
            user_defined_symbols=reserved,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            model_type="bpe",
            normalizer=normalizer,
            eos_id=EOS,
            bos_id=BOS,
            unk_id=UNK,
            minloglevel=2,
        )
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise TfnmtError(
                f"text.vocabulary_size is {size}, but the characters of {name} and the 256 bytes "
                f"alone take {int(needed[1]) - len(reserved)} pieces. Raise it."
            ) from None
        raise TfnmtError(
            f"SentencePiece could not learn from the text of {name}: {error}"
        ) from None
    learned = len(sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())) - len(
        reserved
    )
    if learned < size:
        log.info("The text of %s supports %d pieces, not %d: using those.", name, learned, size)
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_file(folder / SENTENCEPIECE) as file:
        file.write(model.getvalue())
