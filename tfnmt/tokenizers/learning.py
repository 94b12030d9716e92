"""Learning tokenizers from training text."""

import io
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import sentencepiece

from tfnmt.config import TextConfig
from tfnmt.config.specs import SHARED, TokenizerSpec
from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file
from tfnmt.text.symbols import RESERVED
from tfnmt.tokenizers import BOS, EOS, RESERVED_IDS, UNK
from tfnmt.tokenizers.coding import language_coding
from tfnmt.tokenizers.collection import Tokenizers, prepared_chunks
from tfnmt.tokenizers.pieces import CONTROLS, SENTENCEPIECE, write_piece_list
from tfnmt.tokenizers.tokenizer import CODING, load_pieces

log = logging.getLogger(__name__)

# Vocabularies are learned from this many sentences in all, or this many of each language.
_SAMPLE, _LEAST_SAMPLE = 1_000_000, 200_000


def tokenizer_spec(config: TextConfig, tags: list[str]) -> TokenizerSpec:
    """Of one that we learn. A shared system's has its languages as `tags`."""
    return TokenizerSpec(
        kind=config.kind,
        end=EOS,
        start=BOS,
        unknown=UNK,
        reserved=RESERVED_IDS if config.spans else [],
        tags=tags,
        tags_at_both_ends=bool(tags) and config.target_forcing == "both",
        language_coding=config.language_coding,
    )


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


def _write_sentencepiece(folder: Path, config: TextConfig, texts: Mapping[str, list[str]]) -> None:
    name, size, reserved = ", ".join(texts), config.vocabulary_size, _reserved(config)
    sentences = [sentence for some in texts.values() for sentence in some]
    model = learn_sentencepiece(sentences, size, name, reserved)
    learned = len(sentencepiece.SentencePieceProcessor(model_proto=model)) - len(reserved)
    if learned < size:
        log.info("The text of %s supports %d pieces, not %d: using those.", name, learned, size)
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_file(folder / SENTENCEPIECE) as file:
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
        tokenizers.pretokenizers[tokenizers.folder / language] = one.pretokenizer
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


def _write_coding(tokenizers: Tokenizers, spec: TokenizerSpec, texts: dict[str, list[str]]) -> None:
    pieces = load_pieces(tokenizers.folder / SHARED, spec)
    counts = np.zeros((len(spec.tags), len(pieces.symbols)), np.int64)
    for row, language in zip(counts, spec.tags, strict=True):
        for text in prepared_chunks(tokenizers.pretokenizer(SHARED, language), texts[language]):
            row += np.bincount(pieces.tokenize(text).values, minlength=len(row))
    with atomic_file(tokenizers.folder / SHARED / CODING) as file:
        np.save(file, language_coding(list(pieces.symbols), counts))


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
        for name, codes in groups.items():
            own = {code: texts[code] for code in codes}
            _write_sentencepiece(tokenizers.folder / name, config, own)
    if config.language_coding:
        _write_coding(tokenizers, tokenizer_spec(config, list(texts)), texts)
