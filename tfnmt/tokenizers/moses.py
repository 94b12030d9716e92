"""The papers' text pipeline: Moses tokenisation, truecasing and BPE, and their inverses.

It runs outside the graphs, which see space-separated pieces. A language's folder holds
`moses.json` and, where used, `truecase.model`, `bpe.codes` and `bpe.vocab`.
"""

import html
import io
import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from sacremoses import MosesDetokenizer, MosesDetruecaser, MosesTokenizer, MosesTruecaser
from subword_nmt.apply_bpe import BPE

from tfnmt.errors import TfnmtError
from tfnmt.files import reading, write_text
from tfnmt.formats.lines import read_lines
from tfnmt.text.habits import LEAST_OF_A_WORD
from tfnmt.text.symbols import CLOSING, OPENING, RESERVED

SETTINGS, TRUECASER, CODES, BPE_VOCABULARY = (
    "moses.json",
    "truecase.model",
    "bpe.codes",
    "bpe.vocab",
)
JOINER = "@@"
_WORDS_REMEMBERED = 100_000

# A word's last piece that itself ends in @@ would read as joined to the next word.
_FALSE_JOINER = re.compile(r"(?<=@)@$")
_TOTAL = re.compile(r" \([\d.]+/([\d.]+)\)")  # of a word, in a truecaser's line
_JOINERS = re.compile(f"{JOINER}( |$)")
_MARKUP = re.compile("[<>|]")  # which Moses's own tokens never hold
_SYMBOL = re.compile(f"([{RESERVED}])")
# Moses must take a symbol for a letter, or it would part `l'` before one. These are Ogham's.
_LETTERS = "".join(chr(0x1681 + index) for index in range(len(RESERVED)))
_AS_LETTERS, _AS_SYMBOLS = str.maketrans(RESERVED, _LETTERS), str.maketrans(_LETTERS, RESERVED)
_TAGS = frozenset(OPENING + CLOSING)
# Moses knows only the straight apostrophe, and takes every curly quote for an opening one.
_ELISION = re.compile(
    r"(?<=\w) ?’ (?=(?:s|t|d|m|re|ve|ll|hui)\b)"
    r"|(?:(?<=\b[cdjlmnst])|(?<=qu)|(?<=ell)|(?<=\bun)) ?’ (?=[aeiouyhàâéèêîô])",
    re.IGNORECASE,
)


def _curly_spacing(text: str) -> str:
    text = _ELISION.sub("’", text)
    for opening, closing in ("„“", "“”", "‚‘", "‘’"):
        quotation = f" ?{opening} ?(.*?) ?{closing}(?![a-z]{{1,2}}\\b) ?"
        text = re.sub(quotation, rf" {opening}\1{closing} ", text)
    return re.sub(
        r"(?<=\w) ’|(?<=[”“’‘]) (?=[.,)])|(?<=\() ", lambda space: space[0].strip(), text
    ).strip()


def _with_tags(text: str, tokens: list[str]) -> str:
    """Put the tags among `tokens` into `text`, which was detokenised without them."""
    places = [place for place, character in enumerate(text) if character != " "]
    parts, seen, done = [], 0, 0
    for token in tokens:
        if token in _TAGS:
            place = places[min(seen, len(places)) - 1] + 1 if seen and places else 0
            parts += [text[done:place], token]
            done = place
        else:
            seen += len(html.unescape(token))
    return "".join(parts) + text[done:]


def _read_codes(path: Path) -> str:
    lines = [line.strip(" ") for line in read_lines(path) if line.strip()]
    merges = [line for line in lines if not line.startswith("#version:")]
    if not merges or any(len(line.split(" ")) != 2 for line in merges):
        raise TfnmtError(f"{path} is not a subword-nmt codes file, with two symbols on each line.")
    return "\n".join(lines) + "\n"


class Moses:
    def __init__(self, folder: Path, known: Mapping[str, str] | None = None) -> None:
        """`known` holds sentences that have been tokenised and truecased already."""
        self._known = known or {}
        with reading(folder / SETTINGS):
            settings = json.loads((folder / SETTINGS).read_bytes())
        language = settings["language"].partition("-")[0]
        self._tokenizer = MosesTokenizer(language) if settings["tokenize"] else None
        self._detokenizer = MosesDetokenizer(language)
        self._detruecaser = MosesDetruecaser() if settings["truecase"] else None
        self._truecaser = self._bpe = None
        if (folder / TRUECASER).exists():
            with reading(folder / TRUECASER):
                self._truecaser = MosesTruecaser(str(folder / TRUECASER))
        if (folder / CODES).exists():
            filtered = (folder / BPE_VOCABULARY).exists()
            listed = set(read_lines(folder / BPE_VOCABULARY)) if filtered else None
            self._bpe = BPE(io.StringIO(_read_codes(folder / CODES)), vocab=listed)
        self._pieces = lru_cache(_WORDS_REMEMBERED)(self._cut)

    def tokenize(self, sentence: str) -> list[str]:
        if self._tokenizer and _SYMBOL.search(sentence):
            tokens = self._tokenizer.tokenize(sentence.translate(_AS_LETTERS))
            sentence = " ".join(tokens).translate(_AS_SYMBOLS)
        elif self._tokenizer:
            return self._tokenizer.tokenize(sentence)
        return _SYMBOL.sub(r" \1 ", sentence).split()

    def truecase(self, tokens: list[str]) -> list[str]:
        """As sacremoses does, whose own search for markup takes longer than all the rest."""
        if self._truecaser is None:
            return tokens
        best, known = self._truecaser.model["best"], self._truecaser.model["known"]
        cased, is_first = [], True
        for token in tokens:
            stays = (token in known and not is_first) or _MARKUP.search(token)
            cased.append(token if stays else best.get(token.lower(), token))
            if token not in self._truecaser.DELAYED_SENT_START:
                is_first = token in self._truecaser.SENT_END
        return cased

    def _cut(self, token: str) -> list[str]:
        if self._bpe is None:
            return [token]
        *joined, last = self._bpe.segment_tokens([token])
        return [*joined, *_FALSE_JOINER.sub(f"{JOINER} @", last).split(" ")]

    def segment(self, tokens: list[str]) -> list[str]:
        return [piece for token in tokens for piece in self._pieces(token)]

    def prepare(self, sentence: str) -> str:
        """A clean sentence to space-separated pieces."""
        known = self._known.get(sentence)
        words = known.split() if known else self.truecase(self.tokenize(sentence))
        return " ".join(self.segment(words))

    def restore(self, pieces: str) -> str:
        pieces = _SYMBOL.sub(r" \1 ", pieces)
        tokens = (_JOINERS.sub("", pieces) if self._bpe else pieces).split()
        words = [token for token in tokens if token not in _TAGS]
        if self._detruecaser:
            words = self._detruecaser.detruecase(" ".join(words))
        text = " ".join(words)
        if self._tokenizer:
            text = self._detokenizer.detokenize(text.translate(_AS_LETTERS).split()).translate(
                _AS_SYMBOLS
            )
            text = text if text.isascii() else _curly_spacing(text)
        return _with_tags(text, tokens) if len(words) < len(tokens) else text


def keep_only_common_words(folder: Path) -> None:
    """A truecaser lists every word, in the corpus's order. Rare ones may be private."""
    if (folder / TRUECASER).exists():
        lines = sorted(read_lines(folder / TRUECASER))
        totals = (_TOTAL.search(line) for line in lines)
        common = [
            line
            for line, n in zip(lines, totals, strict=True)
            if n and float(n[1]) >= LEAST_OF_A_WORD
        ]
        write_text(folder / TRUECASER, "".join(f"{line}\n" for line in common))
    if (folder / BPE_VOCABULARY).exists():
        pieces = sorted(read_lines(folder / BPE_VOCABULARY))
        write_text(folder / BPE_VOCABULARY, "".join(f"{piece}\n" for piece in pieces))


def start_folder(folder: Path, language: str, *, tokenize: bool, truecase: bool) -> Moses:
    """A pipeline with neither truecaser nor BPE yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (TRUECASER, CODES, BPE_VOCABULARY):
        (folder / name).unlink(missing_ok=True)
    settings = {"language": language, "tokenize": tokenize, "truecase": truecase}
    write_text(folder / SETTINGS, json.dumps(settings))
    return Moses(folder)


def adopt_codes(folder: Path, codes: Path) -> None:
    write_text(folder / CODES, _read_codes(codes))


def adopt_truecaser(folder: Path, model: Path) -> None:
    lines = [line for line in read_lines(model) if line.strip()]
    if not lines or not all(
        re.fullmatch(r"(\S+ \(\d+(\.\d+)?(/\d+(\.\d+)?)?\) ?)+", line) for line in lines
    ):
        raise TfnmtError(
            f"{model} is not a Moses truecasing model, with lines like `the (9/10) The (1)`."
        )
    write_text(folder / TRUECASER, "\n".join(lines) + "\n")
