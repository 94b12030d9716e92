"""The papers' text pipeline: Moses tokenisation, truecasing and BPE, and their inverses.

It runs outside the graphs, which see space-separated pieces. A language's folder holds
`moses.json` and, where used, `truecase.model`, `bpe.codes` and `bpe.vocab`.
"""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stderr
from pathlib import Path

from sacremoses import MosesDetokenizer, MosesDetruecaser, MosesTokenizer, MosesTruecaser
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from tfnmt.config import TextConfig
from tfnmt.corpus.lines import read_lines
from tfnmt.errors import TfnmtError
from tfnmt.storage import write_text

SETTINGS, TRUECASER, CODES, BPE_VOCABULARY = (
    "moses.json",
    "truecase.model",
    "bpe.codes",
    "bpe.vocab",
)
JOINER = "@@"

# A word's last piece that itself ends in @@ would read as joined to the next word.
_FALSE_JOINER = re.compile(r"(?<=@)@$")
_JOINERS = re.compile(f"{JOINER}( |$)")


class Moses:
    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / SETTINGS).read_bytes())
        language = settings["language"].partition("-")[0]
        self._tokenizer = MosesTokenizer(language) if settings["tokenize"] else None
        self._detokenizer = MosesDetokenizer(language)
        self._detruecaser = MosesDetruecaser() if settings["truecase"] else None
        self._truecaser = self._bpe = None
        if (folder / TRUECASER).exists():
            self._truecaser = MosesTruecaser(str(folder / TRUECASER))
        if (folder / CODES).exists():
            filtered = (folder / BPE_VOCABULARY).exists()
            known = set(read_lines(folder / BPE_VOCABULARY)) if filtered else None
            self._bpe = BPE(io.StringIO("\n".join(read_lines(folder / CODES))), vocab=known)

    def tokenize(self, sentence: str) -> list[str]:
        return self._tokenizer.tokenize(sentence) if self._tokenizer else sentence.split()

    def truecase(self, tokens: list[str]) -> list[str]:
        if self._truecaser is None:
            return tokens
        # The truecaser takes <, > and | for markup. Moses's own tokens never hold them.
        plain = ["_" if re.search("[<>|]", token) else token for token in tokens]
        cased = self._truecaser.truecase(" ".join(plain), use_known=True)
        return [
            new if old == seen else old for old, seen, new in zip(tokens, plain, cased, strict=True)
        ]

    def segment(self, tokens: list[str]) -> list[str]:
        if self._bpe is None:
            return tokens
        pieces = []
        for token in tokens:
            *joined, last = self._bpe.segment_tokens([token])
            pieces += [*joined, *_FALSE_JOINER.sub(f"{JOINER} @", last).split(" ")]
        return pieces

    def prepare(self, sentence: str) -> str:
        """A clean sentence to space-separated pieces."""
        return " ".join(self.segment(self.truecase(self.tokenize(sentence))))

    def restore(self, pieces: str) -> str:
        tokens = (_JOINERS.sub("", pieces) if self._bpe else pieces).split()
        if self._detruecaser:
            tokens = self._detruecaser.detruecase(" ".join(tokens))
        return self._detokenizer.detokenize(tokens) if self._tokenizer else " ".join(tokens)


def start_folder(folder: Path, language: str, *, tokenize: bool, truecase: bool) -> Moses:
    """A pipeline with neither truecaser nor BPE yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (TRUECASER, CODES, BPE_VOCABULARY):
        (folder / name).unlink(missing_ok=True)
    settings = {"language": language, "tokenize": tokenize, "truecase": truecase}
    write_text(folder / SETTINGS, json.dumps(settings))
    return Moses(folder)


def adopt_codes(folder: Path, codes: Path) -> None:
    lines = [line.strip(" ") for line in read_lines(codes) if line.strip()]
    merges = [line for line in lines if not line.startswith("#version:")]
    if not merges or any(len(line.split(" ")) != 2 for line in merges):
        raise TfnmtError(f"{codes} is not a subword-nmt codes file, with two symbols on each line.")
    write_text(folder / CODES, "\n".join(lines) + "\n")


def adopt_truecaser(folder: Path, model: Path) -> None:
    lines = [line for line in read_lines(model) if line.strip()]
    if not lines or not all(
        re.fullmatch(r"(\S+ \(\d+(\.\d+)?(/\d+(\.\d+)?)?\) ?)+", line) for line in lines
    ):
        raise TfnmtError(
            f"{model} is not a Moses truecasing model, with lines like `the (9/10) The (1)`."
        )
    write_text(folder / TRUECASER, "\n".join(lines) + "\n")


def _learn_codes(words: Counter[str], merges: int) -> str | None:
    """None if no two symbols meet twice."""
    if all(len(word) == 1 for word in words):
        return None
    codes = io.StringIO()
    with redirect_stderr(io.StringIO()):
        learn_bpe([f"{word} {count}" for word, count in words.items()], codes, merges, is_dict=True)
    return codes.getvalue() if codes.getvalue().count("\n") > 1 else None


def letters(words: Iterable[str]) -> list[str]:
    """Every character as a piece, joined and not: with these, any word in them can be spelled."""
    characters = sorted({character for word in words for character in word})
    return [character + end for character in characters for end in ("", JOINER)]


def learn_moses(
    root: Path, config: TextConfig, texts: dict[str, list[str]]
) -> dict[str, Counter[str]]:
    """Write each language's pipeline under `root`. Returns the count of each language's pieces."""
    words: dict[str, Counter[str]] = {}
    for language, sentences in texts.items():
        moses = start_folder(
            root / language, language, tokenize=config.tokenize, truecase=config.truecase
        )
        tokenized = [moses.tokenize(sentence) for sentence in sentences]
        if config.truecase:
            MosesTruecaser().train(tokenized, save_to=str(root / language / TRUECASER))
            moses = Moses(root / language)
        words[language] = Counter(word for tokens in tokenized for word in moses.truecase(tokens))
    if not config.merges:
        return words

    joint = (
        _learn_codes(sum(words.values(), Counter()), config.merges) if config.joint_bpe else None
    )
    pieces: dict[str, Counter[str]] = {}
    for language, counts in words.items():
        codes = joint or _learn_codes(counts, config.merges)
        if codes is None:
            raise TfnmtError(f"The {language} text is too small for BPE. Set text.merges to 0.")
        write_text(root / language / CODES, codes)
        moses = Moses(root / language)
        pieces[language] = Counter(dict.fromkeys(letters(counts), 0))
        for word, count in counts.items():
            for piece in moses.segment([word]):
                pieces[language][piece] += count
        # With this list, BPE splits a new word into pieces that the model knows.
        write_text(root / language / BPE_VOCABULARY, "".join(f"{p}\n" for p in pieces[language]))
    return pieces
