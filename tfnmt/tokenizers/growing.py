"""Adding pieces to a trained tokenizer, for text that it spells badly. Old ids stay.

Unless a size is asked for, text that it could spell is cut exactly as before: a model has learned
even a clumsy spelling, and would have to learn the word again.

A new piece starts out nearly unknown to the model. So a piece is also
added only if training will see it often enough to learn it.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tfnmt.text.habits import WORDS
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.learning import distinct_sample, learn_sentencepiece
from tfnmt.tokenizers.vocabulary import (
    CONTROLS,
    PIECE_LIST,
    Vocabulary,
    write_foreign,
    write_piece_list,
)

Spellings = list[list[int]]  # for each id, the old ids that its row is to be the mean of
Piece = ModelProto.SentencePiece

_SENTENCES_READ = 200_000  # of a language
_MOST_UNASKED = 2000  # pieces, beside characters
_SIGHTINGS_OF_A_CHARACTER, _SIGHTINGS_OF_A_PIECE = 25, 50  # in all of training
_LEAST_OF_A_PIECE = 20  # in the text
_SHORTEST_WORD = 4  # letters
_BYTES_AND_CONTROLS = 259  # which a SentencePiece model of ours always has


class Growth(NamedTuple):
    pieces: list[str]
    unused: frozenset[str] = frozenset()  # those that are only steps on the way to longer ones

    @property
    def used(self) -> list[str]:
        return [piece for piece in self.pieces if piece not in self.unused]


def _cutter(model: ModelProto) -> sentencepiece.SentencePieceProcessor:
    return sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())


def _extended(old: Vocabulary, growth: Growth) -> ModelProto:
    """The new pieces rank below the old ones, and the earlier above the later."""
    model = ModelProto.FromString(old.model)
    known, lowest = {one.piece for one in model.pieces}, min(one.score for one in model.pieces)
    for rank, piece in enumerate((one for one in growth.pieces if one not in known), 1):
        kind = Piece.UNUSED if piece in growth.unused else Piece.NORMAL
        model.pieces.add(piece=piece, score=lowest - rank / 1024, type=kind)
    return model


def _lacking_characters(old: Vocabulary, sentences: list[str], least: float) -> list[str]:
    """Those that come out as the unknown piece, or as bytes."""
    cutter, counts = _cutter(ModelProto.FromString(old.model)), Counter[str]()
    for sentence in sentences:
        pieces = cutter.encode(sentence, out_type=str)
        known = [one for one in pieces if one in old.ids and not one.startswith("<0x")]
        if len(known) < len(pieces):
            counts += Counter(cutter.normalize(sentence)) - Counter("".join(known))
    common = (one for one, count in counts.most_common() if count >= least)
    return [one for one in common if one.isprintable() and one not in old.pieces]


def _spelled_out(old: Vocabulary, characters: list[str], sentences: list[str]) -> list[str]:
    """Each occurrence of a word that has new `characters`, and a piece for each letter."""
    cutter = _cutter(_extended(old, Growth(characters)))
    counts = Counter(word for sentence in sentences for word in WORDS.findall(sentence))
    return [
        word
        for word, ids in zip(counts, cutter.encode(list(counts)), strict=True)
        if len(ids) >= len(word) >= _SHORTEST_WORD and {*word} & {*characters}
        for _ in range(counts[word])
    ]


def _merges(old: Vocabulary, characters: list[str], text: list[str], most: int) -> list[str]:
    """Pieces of several characters that BPE finds in `text`, and `old` lacks, in their order."""
    alphabet = {*"".join(text)}
    size = most + len(alphabet) + _BYTES_AND_CONTROLS + 1
    learned = ModelProto.FromString(learn_sentencepiece(text, size, "the new text"))
    spellable, known = {*old.ids, *characters}, {*old.pieces}
    pieces = (one.piece for one in learned.pieces if one.type == Piece.NORMAL)
    return [one for one in pieces if one not in known and one[1:] and spellable.issuperset(one)]


def _needed(old: Vocabulary, sentences: list[str], passes: float) -> Growth:
    characters = _lacking_characters(old, sentences, _SIGHTINGS_OF_A_CHARACTER / passes)
    words = _spelled_out(old, characters, sentences)
    least = max(_SIGHTINGS_OF_A_PIECE / passes, _LEAST_OF_A_PIECE)
    if len(words) < least:
        return Growth(characters)
    merges = _merges(old, characters, words, _MOST_UNASKED)
    cut = _cutter(_extended(old, Growth(characters + merges))).encode(words, out_type=str)
    counts = Counter(piece for pieces in cut for piece in pieces)
    used = [piece for piece in merges if counts[piece] >= least and {*piece} & {*characters}]
    merges = [piece for piece in merges if any(piece in longer for longer in used)]
    return Growth(characters + merges, frozenset(merges) - {*used})


def plan_growth(
    tokenizers: Tokenizers,
    name: str,
    text: Mapping[str, Iterable[str]],
    passes: float,
    size: int | None = None,
) -> Growth:
    """Training goes through `text` that many times. With a `size`, it grows to at most that."""
    old = tokenizers[name]
    samples = {code: distinct_sample(lines, _SENTENCES_READ) for code, lines in text.items()}
    room = size and max(size - len(old.pieces) + len(old.spec.reserved), 0)
    if old.spec.kind == "moses":
        counts = Counter(
            piece
            for language, sentences in samples.items()
            for sentence in sentences
            for piece in tokenizers.pretokenizer(name, language).prepare(sentence).split()
            if piece not in old.ids and piece not in (*CONTROLS, *RESERVED)
        )
        least = 0 if size else _SIGHTINGS_OF_A_CHARACTER / passes
        common = counts.most_common(_MOST_UNASKED if room is None else room)
        return Growth([piece for piece, count in common if count >= least])
    sentences = [sentence for some in samples.values() for sentence in some]
    if not (size and room and sentences):
        return _needed(old, sentences, passes)
    characters = _lacking_characters(old, sentences, 1)
    return Growth((characters + _merges(old, characters, sentences, size))[:room])


def grow_tokenizer(tokenizers: Tokenizers, name: str, growth: Growth) -> Spellings:
    """Changes its files. `tokenizers` still has it as it was."""
    old, folder = tokenizers[name], tokenizers.folder / name
    if old.spec.kind == "moses":
        listed = json.loads((folder / PIECE_LIST).read_bytes())
        write_piece_list(folder, [*listed, *growth.pieces])
        new = [[old.spec.unknown]] * len(growth.pieces)
    else:
        symbols = [*old.pieces, *growth.pieces] if old.spec.kind == "mapped" else []
        write_foreign(folder, symbols, _extended(old, growth).SerializeToString())
        model = ModelProto.FromString(old.model)
        model.normalizer_spec.add_dummy_prefix = False
        model.normalizer_spec.remove_extra_whitespaces = False
        cut = _cutter(model).encode([one.replace("▁", " ") for one in growth.pieces], out_type=str)
        unknown = old.spec.unknown
        new = [[old.ids.get(piece, unknown) for piece in pieces] or [unknown] for pieces in cut]
    itself = [[index] for index in range(old.size)]
    return [*itself[: old.first_tag], *new, *itself[old.first_tag :]]


def spelling_of(piece: str, vocabulary: Vocabulary) -> list[int]:
    """The ids with which `vocabulary` writes a piece of another, without any bare space."""
    known = vocabulary.ids.get(piece)
    ids = vocabulary.encode(piece.replace("▁", " "), "") if known is None else [known]
    return [i for i in ids if vocabulary.pieces[i] != "▁"] or ids or [vocabulary.spec.unknown]
