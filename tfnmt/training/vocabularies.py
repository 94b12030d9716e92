"""A new run's tokenizers and language habits: inherited, learned or grown."""

import logging
import shutil
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from tfnmt.config import Config
from tfnmt.config.modules import shared_framing
from tfnmt.config.schema import ARCHITECTURES
from tfnmt.config.specs import SHARED, Framing, NewRows, SystemSpec
from tfnmt.corpus import Corpus
from tfnmt.errors import TfnmtError
from tfnmt.runs.folder import VOCABULARIES, Run
from tfnmt.text.habits import Habits, read_habits, write_habits
from tfnmt.tokenizers.collection import Tokenizers
from tfnmt.tokenizers.growing import Spellings, grow_tokenizer, plan_growth, spelling_of
from tfnmt.tokenizers.learning import learn_tokenizers
from tfnmt.tokenizers.vocabulary import Vocabulary
from tfnmt.training.data.spans import habits_of
from tfnmt.training.first_weights import Respelled
from tfnmt.training.origin import Origin

log = logging.getLogger(__name__)

_PIECES_SHOWN = 30
_RATE_OF_A_NEW_ROW = 0.005  # of the size of an embedding


def _text(corpora: list[Corpus], languages: Iterable[str]) -> dict[str, Iterable[str]]:
    return {code: chain(*(one.columns.get(code, ()) for one in corpora)) for code in languages}


def inherit_vocabularies(path: Path, origin: Origin) -> None:
    if origin.parent:
        shutil.copytree(origin.run.path / VOCABULARIES, path / VOCABULARIES, dirs_exist_ok=True)


def _of_the_same_kind_of_text(language: str, others: list[Habits]) -> Habits:
    """For a language that only a pretrained encoder has seen."""
    return Habits(
        language=language,
        capitals=all(one.capitals for one in others),
        stops=all(one.stops for one in others),
        tags=all(one.tags for one in others),
    )


def make_habits(run: Run, origin: Origin, corpora: list[Corpus]) -> None:
    """Those of a parent's language gain the new text's words, unless its modules stay frozen."""
    folder, system = run.path / VOCABULARIES, run.record.system
    known = set(origin.system.languages) - set(origin.system.unseen)
    # An encoder from another run brings its own habits, of all the text that it was trained on.
    known |= {
        code
        for code, name in system.encoders.items()
        if system.has_own_encoder(code) and system.modules[name].provenance
    }
    languages = sorted({code for corpus in corpora for code in corpus.columns})
    old = {code: read_habits(folder / code) for code in languages if code in known}
    tuned = origin.purpose == "fine-tuning"
    wanted = [code for code in languages if code not in known or (tuned and old[code])]
    if wanted:
        log.info("Counting the words of %s.", ", ".join(wanted))
    for code, new in habits_of(corpora, wanted).items():
        if before := old.get(code):
            new = before.joined(new).with_capitals_of(_text(corpora, [code])[code])
        write_habits(folder / code, new)
    seen = list(filter(None, (read_habits(folder / code) for code in languages)))
    for code in system.unseen:
        if seen and not read_habits(folder / code):
            write_habits(folder / code, _of_the_same_kind_of_text(code, seen))


def learn_vocabularies(
    run: Run, origin: Origin, tokenizers: Tokenizers, corpora: list[Corpus]
) -> None:
    """Learn the new tokenizers, and give their modules as many rows as the largest needs."""
    system, known = run.record.system, origin.system.tokenizers
    imported = {module.tokenizer for module in system.modules.values() if module.provenance}
    new = [name for name in system.tokenizers if name not in {*known, *imported}]
    if not new:
        return
    shared = new == [SHARED]
    languages = system.languages if shared else sorted(new)
    log.info("Learning vocabularies for %s.", ", ".join(languages))
    learn_tokenizers(tokenizers, run.config.text, _text(corpora, languages), shared=shared)
    rows = max(tokenizers[name].size for name in new)
    for module in system.modules.values():
        if module.tokenizer in new:
            module.options["vocabulary_size"] = rows


def _own_copy(system: SystemSpec, tokenizers: Tokenizers, name: str) -> str:
    copy = f"{name}.{tokenizers[name].size}"
    while copy in system.tokenizers:
        copy += "+"
    shutil.copytree(tokenizers.folder / name, tokenizers.folder / copy, dirs_exist_ok=True)
    system.tokenizers[copy] = system.tokenizers[name].model_copy()
    return copy


def _passes(config: Config, corpora: list[Corpus]) -> float:
    """About how often training goes through the text."""
    train, share = config.train, 1 - config.objective.rehearsal_share
    tokens = sum(corpus.tokens_in_a_pass for corpus in corpora)
    return share * train.steps * train.accumulate * min(train.batch_tokens / max(tokens, 1), 1)


def _pace_of_new_rows(weights: dict[str, np.ndarray], rate: float) -> float:
    """T5's embeddings are so large that the learning rate would hardly move a new one."""
    table = next(one for path, one in weights.items() if path.endswith("embeddings"))
    return max(_RATE_OF_A_NEW_ROW * float(table[:1000].std()) / rate, 1.0)


def grow_vocabularies(
    run: Run, origin: Origin, tokenizers: Tokenizers, corpora: list[Corpus]
) -> dict[str, Respelled]:
    """By what the new text needs, or to a raised `text.vocabulary_size`. Gives them by module."""
    if origin.purpose != "fine-tuning":
        return {}
    system, asked = run.record.system, run.config.text.vocabulary_size
    size = asked if asked > origin.run.config.text.vocabulary_size else None
    corpora = [corpus for corpus in corpora if not corpus.rehearsed]
    spellings, passes = {}, _passes(run.config, corpora)
    for name in list(system.tokenizers):
        users = {key: one for key, one in system.modules.items() if one.tokenizer == name}
        learning = {
            key: one for key, one in users.items() if not one.frozen and one.learns == "all"
        }
        if not learning:
            continue
        if system.tokenizers[name].language_coding or (name == SHARED and learning != users):
            if size:
                raise TfnmtError(
                    "A shared vocabulary cannot grow if it has text.language_coding, or while its "
                    "encoder or decoder is frozen. Leave out text.vocabulary_size."
                )
            continue
        languages = {code for module in learning.values() for code in module.languages}
        text = _text(corpora, sorted(languages & {code for one in corpora for code in one.columns}))
        growth = plan_growth(tokenizers, name, text, passes, size)
        if not growth.pieces:
            continue
        # A frozen module, or an imported run that is trained in place, still needs the old one.
        if learning != users or not origin.parent:
            name = _own_copy(system, tokenizers, name)
        first, grown = tokenizers[name].first_tag, grow_tokenizer(tokenizers, name, growth)
        if system.is_published:
            system.tokenizers[name].added += "".join(one for one in growth.pieces if not one[1:])
        tokenizers.forget(name)
        shown = " ".join(growth.used[:_PIECES_SHOWN]) + " …" * (len(growth.used) > _PIECES_SHOWN)
        log.info("The vocabulary of %s has gained: %s", ", ".join(text), shown)
        for key, module in learning.items():
            module.tokenizer, spellings[key] = name, Respelled(key, grown)
            module.options["vocabulary_size"] = max(module.options["vocabulary_size"], len(grown))
            if module.type in ARCHITECTURES:
                pace = _pace_of_new_rows(origin.weights[key], run.config.train.learning_rate)
                module.new_rows = NewRows(first=first, end=first + len(growth.pieces), pace=pace)
    return spellings


def frame_new_modules(run: Run, tokenizers: Tokenizers) -> None:
    """Their tags have the last ids, so this comes after learning and growing."""
    for name, module in run.record.system.modules.items():
        tags = run.record.system.tokenizer_of(name).tags if module.tokenizer else []
        if tags and (module.tokenizer == SHARED or module.role == "encoder"):
            module.framing = shared_framing(run.config, module.role, tags, tokenizers.of(name).size)
            module.framing.languages = sorted({*tags, *module.languages})


def _spelled_by(old: Vocabulary, framing: Framing, new: Vocabulary) -> Spellings:
    """A tag is spelled by what sets that target's prefix apart."""
    spellings = [spelling_of(piece, old) for piece in new.pieces]
    for own in ("end", "start", "unknown"):
        spellings[getattr(new.spec, own)] = [getattr(old.spec, own)]
    prefixes = {key.partition("->")[2]: ids for key, ids in framing.before.items()}
    for tag in new.spec.tags:
        apart = [i for i in prefixes.get(tag, []) if not all(i in ids for ids in prefixes.values())]
        spellings.append(apart or [old.spec.unknown])
    return spellings


def copies_of_published(run: Run, origin: Origin, tokenizers: Tokenizers) -> dict[str, Respelled]:
    """The new modules that start as an imported one, with its embeddings of their pieces."""
    copies = {}
    for name, module in run.record.system.modules.items():
        if (
            name in origin.system.modules
            or module.provenance
            or module.role not in ("encoder", "decoder")
        ):
            continue
        if old := origin.published_module(module.role, run.config):
            framing = origin.system.modules[old].framing
            copies[name] = Respelled(
                old, _spelled_by(tokenizers.of(old), framing, tokenizers.of(name))
            )
    return copies
