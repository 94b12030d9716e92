"""Learning tokenizers from training text."""

import io
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import sentencepiece

from tfnmt.config import TextConfig
from tfnmt.config.modules import tokenizer_spec
from tfnmt.config.specs import BOS, EOS, SHARED, UNK
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.runtime import in_processes
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.vocabulary import (
    CODING,
    CONTROLS,
    SENTENCEPIECE,
    Vocabulary,
    write_piece_list,
)

log = logging.getLogger(__name__)

# Vocabularies are learned from this many sentences in all, or this many of each language.
_SAMPLE, _LEAST_SAMPLE = 1_000_000, 200_000
_BYTE = re.compile(r"<0x[0-9A-F]{2}>")


def distinct_sample(sentences: Iterable[str], most: int) -> list[str]:
    """The distinct sentences in their order; if there are over `most`, a part chosen by hash."""
    bound, kept = 2.0**32, dict[str, int]()
    for sentence in filter(None, sentences):
        if (code := zlib.crc32(sentence.encode())) < bound:
            kept[sentence] = code
            while len(kept) > most:
                bound *= 0.8
                kept = {sentence: code for sentence, code in kept.items() if code < bound}
    return list(kept)


def samples_of(texts: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    most = max(_SAMPLE // len(texts), _LEAST_SAMPLE)
    return {code: distinct_sample(lines, most) for code, lines in texts.items()}


def learn_sentencepiece(sentences: list[str], size: int, name: str, reserved: str = "") -> bytes:
    """A BPE model that changes no character, and spells unseen ones in bytes.

    It has the `reserved` symbols beside its `size` pieces.
    """
    if len(sentences) > _SAMPLE:
        chosen = np.random.default_rng(0).choice(len(sentences), _SAMPLE, replace=False)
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
            user_defined_symbols=list(reserved),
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
    return model.getvalue()


def _learn_for(config: TextConfig, texts: Mapping[str, list[str]]) -> bytes:
    sentences = [sentence for some in texts.values() for sentence in some]
    name = ", ".join(texts)
    return learn_sentencepiece(sentences, config.vocabulary_size, name, _reserved(config))


def _write_sentencepiece(
    root: Path, config: TextConfig, texts: dict[str, list[str]], groups: Mapping[str, list[str]]
) -> None:
    """SentencePiece learns its merges on one core, so each vocabulary gets a process."""
    each = [{code: texts[code] for code in codes} for codes in groups.values()]
    models = in_processes(partial(_learn_for, config), each, sum(map(len, texts.values())))
    size, reserved = config.vocabulary_size, len(_reserved(config))
    for (name, codes), model in zip(groups.items(), models, strict=True):
        found = len(sentencepiece.SentencePieceProcessor(model_proto=model)) - reserved
        if found < size:
            title = ", ".join(codes)
            log.info("The text of %s supports %d pieces, not %d: using those.", title, found, size)
        (root / name).mkdir(parents=True, exist_ok=True)
        with atomic_file(root / name / SENTENCEPIECE) as file:
            file.write(model)


def _reserved(config: TextConfig) -> str:
    return RESERVED if config.spans else ""


def _write_moses(
    tokenizers: Tokenizers,
    config: TextConfig,
    texts: dict[str, list[str]],
    groups: Mapping[str, list[str]],
) -> None:
    from tfnmt.tokenizers.moses_learning import learn_moses  # sacremoses is slow to import

    learned = learn_moses(tokenizers.folder, config, texts)
    for language, one in learned.items():
        tokenizers.moses.made[tokenizers.folder / language] = one.pretokenizer
    most = None if config.merges else config.vocabulary_size - len(CONTROLS)
    for name, languages in groups.items():
        total = sum_counts(learned[language].pieces for language in languages)
        for symbol in _reserved(config):
            del total[symbol]
        listed = [piece for piece, _ in total.most_common(most)]
        write_piece_list(tokenizers.folder / name, [*_reserved(config), *listed])


def sum_counts(counts: Iterable[Counter[str]]) -> Counter[str]:
    """Unlike `sum`, it keeps the counts of 0."""
    total = Counter[str]()
    for one in counts:
        total.update(one)
    return total


def language_coding(symbols: list[str], counts: np.ndarray) -> np.ndarray:
    """Ha et al. 2016: each language has its own id for a piece, as in `@en@bank` and `@de@bank`.

    `counts` is [languages, pieces]. The result has that shape too, and holds the id that each
    language uses for each piece, or −1 where it never used it. Punctuation and bytes are not
    coded. The language that uses a piece most keeps the piece's own id, so no id is wasted.
    """
    coded = np.array(
        [any(map(str.isalnum, symbol)) and not _BYTE.fullmatch(symbol) for symbol in symbols]
    )
    coded[: UNK + 1] = False
    table = np.tile(np.arange(len(symbols), dtype=np.int32), (len(counts), 1))
    table[coded & (counts == 0)] = -1
    fresh = coded & (counts > 0) & (np.arange(len(counts))[:, None] != counts.argmax(0))
    table[fresh] = len(symbols) + np.arange(fresh.sum())
    return table


def _write_coding(tokenizers: Tokenizers, config: TextConfig, texts: dict[str, list[str]]) -> None:
    uncoded = tokenizer_spec(config, []).model_copy(update={"language_coding": False})
    vocabulary = Vocabulary.read(tokenizers.folder / SHARED, uncoded)
    counts = np.zeros((len(texts), vocabulary.size), np.int64)
    for row, (language, sentences) in zip(counts, texts.items(), strict=True):
        for text in map(tokenizers.pretokenizer(SHARED, language).prepare, sentences):
            np.add.at(row, vocabulary.encode(text, language), 1)
    with atomic_file(tokenizers.folder / SHARED / CODING) as file:
        np.save(file, language_coding(vocabulary.pieces, counts))


def learn_tokenizers(
    tokenizers: Tokenizers,
    config: TextConfig,
    training_text: Mapping[str, Iterable[str]],
    *,
    shared: bool,
) -> None:
    """Write a tokenizer for each language of `training_text`, or one for all."""
    texts = samples_of(training_text)
    groups = {SHARED: list(texts)} if shared else {code: [code] for code in texts}
    if config.kind == "moses":
        _write_moses(tokenizers, config, texts, groups)
    else:
        _write_sentencepiece(tokenizers.folder, config, texts, groups)
    if config.language_coding:
        _write_coding(tokenizers, config, texts)
