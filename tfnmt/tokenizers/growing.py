"""Adding pieces to a trained tokenizer, for text that it spells badly. Old ids stay."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.learning import learn_sentencepiece, samples_of
from tfnmt.tokenizers.vocabulary import CONTROLS, PIECE_LIST, SENTENCEPIECE, write_piece_list

Spellings = list[list[int]]  # for each id, the old ids that its row is to be the mean of


def _grow_sentencepiece(path: Path, texts: Mapping[str, list[str]], size: int) -> Spellings:
    """The new merges rank below the old ones. Characters come first, since merges need them."""
    model = ModelProto.FromString(path.read_bytes())
    model.normalizer_spec.add_dummy_prefix = False
    old = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    model.normalizer_spec.add_dummy_prefix = True
    sentences = [sentence for some in texts.values() for sentence in some]
    learned = ModelProto.FromString(learn_sentencepiece(sentences, size, ", ".join(texts)))
    known = {piece.piece for piece in model.pieces}
    new = [piece.piece for piece in learned.pieces if piece.piece not in known]
    new = sorted(new, key=lambda piece: len(piece) > 1)[: max(size - len(known - {*RESERVED}), 0)]
    lowest = min(piece.score for piece in model.pieces)
    for rank, piece in enumerate(new, 1):
        model.pieces.add(piece=piece, score=lowest - rank)
    with atomic_file(path) as file:
        file.write(model.SerializeToString())
    return [old.encode(piece) or [old.piece_to_id("▁")] for piece in new]


def _grow_list(folder: Path, pieces: Iterable[str], size: int, unknown: int) -> Spellings:
    listed = json.loads((folder / PIECE_LIST).read_bytes())
    known = set(listed)
    missing = Counter(piece for piece in pieces if piece not in known)
    room = max(size - len(CONTROLS) - len(known - {*RESERVED}), 0)
    new = [piece for piece, _ in missing.most_common(room)]
    write_piece_list(folder, [*listed, *new])
    return [[unknown]] * len(new)


def grow_tokenizer(
    tokenizers: Tokenizers, name: str, training_text: Mapping[str, Iterable[str]], size: int
) -> Spellings:
    """Bring it to at most `size` pieces. `tokenizers` still has it as it was."""
    old, folder, texts = tokenizers[name], tokenizers.folder / name, samples_of(training_text)
    if old.spec.language_coding or old.spec.kind not in ("sentencepiece", "moses"):
        raise TfnmtError(
            "A vocabulary cannot grow if it has text.language_coding, or came from Marian. Leave "
            "out text.vocabulary_size."
        )
    if old.spec.kind == "sentencepiece":
        new = _grow_sentencepiece(folder / SENTENCEPIECE, texts, size)
    else:
        pieces = (
            piece
            for language, sentences in texts.items()
            for sentence in sentences
            for piece in tokenizers.pretokenizer(name, language).prepare(sentence).split()
        )
        new = _grow_list(folder, pieces, size, old.spec.unknown)
    itself = [[index] for index in range(old.size)]
    return [*itself[: old.first_tag], *new, *itself[old.first_tag :]]
