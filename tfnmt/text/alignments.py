"""A decoder's attention, between pieces and between words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from tfnmt.text.segments import TOKEN

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
_NOT_TEXT = re.compile(r"</s>|@[a-z]{2,3}(-\w+)*|>>\w+<<")  # the end, and tags for the target


class Alignment(NamedTuple):
    text: str  # the translation
    source_pieces: list[str]  # both end in EOS
    target_pieces: list[str]
    weights: np.ndarray  # [target pieces, source pieces]: the decoder's attention


def without_prefix(alignment: Alignment) -> Alignment:
    """Without the source's blank pieces. Each row still sums to 1."""
    if not (first := alignment.source_pieces.count("")):
        return alignment
    weights = alignment.weights[:, first:]
    weights = weights / np.maximum(weights.sum(1, keepdims=True), np.float32(1e-30))
    return alignment._replace(source_pieces=alignment.source_pieces[first:], weights=weights)


def join_alignments(text: str, parts: Sequence[Alignment]) -> Alignment:
    """The sentences of one line. No piece attends to another sentence."""
    source = [piece for part in parts for piece in part.source_pieces]
    target = [piece for part in parts for piece in part.target_pieces]
    weights, row, column = np.zeros((len(target), len(source)), np.float32), 0, 0
    for part in parts:
        height, width = part.weights.shape
        weights[row : row + height, column : column + width] = part.weights
        row, column = row + height, column + width
    return Alignment(text, source, target, weights)


def _size(piece: str) -> int:
    """The bytes of text that a piece spells, without spaces."""
    if piece == "<unk>":  # mostly a letter with an accent
        return 2
    if _BYTE.fullmatch(piece) or re.fullmatch(r"&#?\w+;", piece):
        return 1
    if _NOT_TEXT.fullmatch(piece):
        return 0
    return len(piece.removesuffix("@@").replace("▁", "").encode())


def _membership(pieces: Sequence[str], text: str) -> np.ndarray:
    """[tokens of `text`, pieces]: 1 where a piece is part of a token."""
    ends = np.cumsum([len(token.encode()) for token in TOKEN.findall(text)], dtype=int)
    sizes = np.array(list(map(_size, pieces)), int)
    starts = np.cumsum(sizes) - sizes
    owners = np.searchsorted(ends, starts, "right")
    counted = (sizes > 0) | (np.array(pieces, object) == "▁")
    return ((owners == np.arange(len(ends))[:, None]) & counted).astype(np.float32)


def word_attention(alignment: Alignment, source: str) -> np.ndarray:
    """[tokens of the translation, tokens of `source`]. A row is the mean over a token's pieces."""
    rows = _membership(alignment.target_pieces, alignment.text)
    rows /= np.maximum(rows.sum(1, keepdims=True), 1)
    return rows @ alignment.weights @ _membership(alignment.source_pieces, source).T


def _words(pieces: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The words that the pieces spell, and [words, pieces] with 1 where a piece is part of one."""
    marks_starts = any(piece.startswith("▁") for piece in pieces)
    spelled, owners = list[bytes](), np.full(len(pieces), -1)
    for place, piece in enumerate(pieces):
        if _NOT_TEXT.fullmatch(piece):
            continue
        if marks_starts:
            # Text without spaces would be one word, so there each piece is one.
            begins = piece.startswith("▁") or bool(_UNSPACED.match(piece))
        else:
            begins = not pieces[place - 1].endswith("@@")
        if begins or not spelled:
            spelled.append(b"")
        text = piece.removesuffix("@@").replace("▁", "")
        spelled[-1] += bytes.fromhex(piece[3:5]) if _BYTE.fullmatch(piece) else text.encode()
        owners[place] = len(spelled) - 1
    words = [word.decode(errors="replace") for word in spelled]
    return words, (owners == np.arange(len(words))[:, None]).astype(np.float32)


def by_words(alignment: Alignment) -> Alignment:
    """With words in place of pieces. A row is the mean over a word's pieces."""
    (source, columns), (target, rows) = map(
        _words, (alignment.source_pieces, alignment.target_pieces)
    )
    weights = rows / rows.sum(1, keepdims=True) @ alignment.weights @ columns.T
    return Alignment(alignment.text, source, target, weights)
