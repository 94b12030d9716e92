"""`tfnmt.import_nematus`: a Nematus `model.npz` as a run."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from tfnmt.config import Config, Settings, resolve
from tfnmt.config.defaults import IMPORTED
from tfnmt.config.modules import module_spec, tokenizer_spec
from tfnmt.config.specs import UNK, SystemSpec
from tfnmt.files import sole_writer
from tfnmt.importers import nematus_files as files
from tfnmt.importers.nematus_weights import Arrays, fit_tables, is_normalized, rename
from tfnmt.importers.saving import save_imported
from tfnmt.languages import distinct_codes
from tfnmt.models.system import System
from tfnmt.runs.folder import VOCABULARIES, claim
from tfnmt.tokenizers import moses
from tfnmt.tokenizers.vocabulary import CONTROLS, write_piece_list

log = logging.getLogger(__name__)

File = str | PathLike[str]


def _config(model: Path, arrays: Arrays, options: dict[str, Any], text: dict[str, Any]) -> Config:
    """Sizes come from the arrays."""
    gru = {
        "embedding": arrays["Wemb"].shape[1],
        "state": arrays["encoder_U"].shape[0],
        "layer_norm": is_normalized(arrays),
        "tied_embeddings": "ff_logit_W" not in arrays,
        "initialization": "nematus",
    }
    if files.option(options, "use_dropout"):
        for name in ("dropout_embedding", "dropout_hidden", "dropout_source", "dropout_target"):
            gru[name] = files.option(options, name) or 0
    tree = {"model": {"architecture": "gru", "gru": gru}, "text": {"kind": "moses", **text}}
    return resolve(Settings(tree, model.parent, str(model)), IMPORTED)


def _system(config: Config, source: str, target: str, rows: int) -> SystemSpec:
    encoder, decoder = f"encoder-{source}", f"decoder-{target}"
    return SystemSpec(
        width=config.model.width,
        modules={
            encoder: module_spec(config, "encoder", [source], source, rows),
            decoder: module_spec(config, "decoder", [target], target, rows),
        },
        tokenizers=dict.fromkeys((source, target), tokenizer_spec(config.text, [])),
        encoders={source: encoder},
        decoders={target: decoder},
    )


def _has_bos(vocabulary: dict[str, int]) -> bool:
    """Old vocabularies start with eos and UNK; new ones with <EOS>, <GO> and <UNK>."""
    return vocabulary.get("<UNK>") == UNK


def _pieces(vocabulary: dict[str, int], rows: int) -> list[str | None]:
    """The tokens after the controls. Those past the table's `rows` are unknown to the model."""
    tokens = {index: token for token, index in vocabulary.items()}
    first = len(CONTROLS) if _has_bos(vocabulary) else len(CONTROLS) - 1
    return [tokens.get(index) for index in range(first, rows)]


def import_nematus(
    model: File,
    run: File,
    *,
    source: str,
    target: str,
    bpe_codes: File | None = None,
    target_bpe_codes: File | None = None,
    truecaser: File | None = None,
    target_truecaser: File | None = None,
    tokenize: bool | None = None,
) -> None:
    """Make a run that scores, translates, exports and trains on.

    `bpe_codes` serve both sides unless `target_bpe_codes` is given. `tokenize` says whether the
    run takes raw text; by default it does if there are codes or a truecaser, and otherwise takes
    and gives text as Nematus did.
    """
    model, path = Path(model), Path(run)
    source, target = distinct_codes(source, target)
    arrays, options = files.read_arrays(model), files.read_options(model)
    files.refuse_variants(model, arrays, options)
    encoder, decoder = rename(arrays)
    source_tokens, target_tokens = files.read_vocabularies(model, options)

    codes = {source: bpe_codes, target: target_bpe_codes or bpe_codes}
    truecasers = {source: truecaser, target: target_truecaser}
    truecase = any(truecasers.values())
    tokenize = (truecase or any(codes.values())) if tokenize is None else tokenize
    text = {"tokenize": tokenize, "truecase": truecase} | ({} if codes[target] else {"merges": 0})
    config = _config(model, arrays, options, text)
    pieces = {
        source: _pieces(source_tokens, len(encoder["encoder/embeddings"])),
        target: _pieces(target_tokens, len(decoder["decoder/embeddings"])),
    }
    rows = len(CONTROLS) + max(map(len, pieces.values()))
    weights = {
        f"encoder-{source}": fit_tables(encoder, rows, has_bos=_has_bos(source_tokens)),
        f"decoder-{target}": fit_tables(decoder, rows, has_bos=_has_bos(target_tokens)),
    }
    system = _system(config, source, target, rows)
    System(system, config.train.seed).assign(weights)  # checks every shape

    with sole_writer(path):
        claim(path)
        for language in (source, target):
            folder = path / VOCABULARIES / language
            moses.start_folder(folder, language, tokenize=tokenize, truecase=truecase)
            write_piece_list(folder, pieces[language])
            if casing := truecasers[language]:
                moses.adopt_truecaser(folder, Path(casing))
            if merges := codes[language]:
                moses.adopt_codes(folder, Path(merges))
            elif any(piece and piece.endswith(moses.JOINER) for piece in pieces[language]):
                log.warning(
                    "No BPE codes were given, so %s text must be in pieces with @@.", language
                )
        save_imported(path, config, system, weights, [(source, target)], str(model.resolve()))
    log.info("Imported %s into %s.", model, path)
