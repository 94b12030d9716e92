"""Learning truecasers and BPE merges from training text."""

import io
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sacremoses import MosesTruecaser
from subword_nmt.learn_bpe import learn_bpe

from tfnmt.config import TextConfig
from tfnmt.errors import TfnmtError
from tfnmt.files import write_text
from tfnmt.runtime import in_processes
from tfnmt.tokenizers.moses import (
    BPE_VOCABULARY,
    CODES,
    JOINER,
    TRUECASER,
    Moses,
    keep_only_common_words,
    start_folder,
)


class Learned(NamedTuple):
    pretokenizer: Moses  # remembers the training text's words, which are slow to find
    pieces: Counter[str]


def _learn_codes(words: Counter[str], merges: int) -> str | None:
    """None if no two symbols meet twice."""
    if all(len(word) == 1 for word in words):
        return None
    codes = io.StringIO()
    with redirect_stderr(io.StringIO()):
        learn_bpe([f"{word} {count}" for word, count in words.items()], codes, merges, is_dict=True)
    return codes.getvalue() if codes.getvalue().count("\n") > 1 else None


def _letters(words: Iterable[str]) -> list[str]:
    """Every character as a piece, joined and not: with these, any word in them can be spelled."""
    characters = sorted({character for word in words for character in word})
    return [character + end for character in characters for end in ("", JOINER)]


def _learn_words(root: Path, config: TextConfig, text: tuple[str, list[str]]) -> dict[str, str]:
    """Start a language's folder. Returns each of its sentences tokenised and truecased."""
    language, sentences = text
    folder = root / language
    moses = start_folder(folder, language, tokenize=config.tokenize, truecase=config.truecase)
    tokenized = [moses.tokenize(sentence) for sentence in sentences]
    if config.truecase:
        MosesTruecaser().train(tokenized, save_to=str(folder / TRUECASER))
        keep_only_common_words(folder)
        moses = Moses(folder)
    cased = (" ".join(moses.truecase(tokens)) for tokens in tokenized)
    return dict(zip(sentences, cased, strict=True))


def _write_bpe(folder: Path, codes: str | None, words: Counter[str]) -> Counter[str]:
    """Returns the count of each piece."""
    if codes is None:
        raise TfnmtError(f"The {folder.name} text is too small for BPE. Set text.merges to 0.")
    write_text(folder / CODES, codes)
    moses, pieces = Moses(folder), Counter(dict.fromkeys(_letters(words), 0))
    for word, count in words.items():
        for piece in moses.segment([word]):
            pieces[piece] += count
    # With this list, BPE splits a new word into pieces that the model knows.
    write_text(folder / BPE_VOCABULARY, "".join(f"{piece}\n" for piece in pieces))
    return pieces


def learn_moses(root: Path, config: TextConfig, texts: dict[str, list[str]]) -> dict[str, Learned]:
    """Write each language's pretokenizer under `root`."""
    rows = sum(map(len, texts.values()))
    words = in_processes(partial(_learn_words, root.resolve(), config), texts.items(), rows)
    cased = dict(zip(texts, words, strict=True))
    counts = {
        code: Counter(word for line in lines.values() for word in line.split())
        for code, lines in cased.items()
    }
    if config.merges:
        learn = partial(_learn_codes, merges=config.merges)
        if config.joint_bpe:
            codes = [learn(sum(counts.values(), Counter()))] * len(counts)
        else:
            codes = list(in_processes(learn, counts.values(), rows))
        counts = {
            code: _write_bpe(root / code, own, counts[code])
            for code, own in zip(texts, codes, strict=True)
        }
    return {code: Learned(Moses(root / code, cased[code]), counts[code]) for code in texts}
