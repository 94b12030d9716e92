"""The modules that a config and its corpora call for, beside those that a run already has."""

import logging

from tfnmt.config import Config, changed
from tfnmt.config.modules import (
    bottleneck_spec,
    discriminator_spec,
    module_spec,
    options_from_keys,
    tokenizer_spec,
)
from tfnmt.config.specs import BOTTLENECK, DISCRIMINATOR, SHARED, Side, SystemSpec
from tfnmt.corpus import Outline
from tfnmt.errors import TfnmtError
from tfnmt.importers.encoders import ImportedEncoders
from tfnmt.languages import label
from tfnmt.training.data.tasks import tasks_of
from tfnmt.training.origin import Origin

log = logging.getLogger(__name__)

Needs = dict[Side, list[str]]  # the languages that need an encoder, and a decoder


def _needs(config: Config, origin: Origin, system: SystemSpec, corpora: list[Outline]) -> Needs:
    def learns(side: Side, language: str) -> bool | None:
        if origin.purpose in ("fine-tuning", "adding an encoder"):  # which make no other module
            return system.learns(side, language)
        name = system.serving(side).get(language, config.model.module(side, language))
        return not config.train.frozen(name)

    tasks = [task for corpus in corpora for task in tasks_of(corpus, config, learns)]
    return {
        "encoder": sorted({task.languages[one.side] for task in tasks for one in task.encodings}),
        "decoder": sorted({task.languages[one.side] for task in tasks for one in task.decodings}),
    }


def _check_directions(system: SystemSpec, corpora: list[Outline]) -> None:
    """Fine-tuning leaves out directions that the system lacks, but never a whole language."""
    for corpus in corpora:
        possible = [
            (s, t) for s, t in corpus.directions if s in system.encoders and t in system.decoders
        ]
        used = {code for way in possible for code in way} if corpus.directions else system.languages
        wanted = {code for way in corpus.directions for code in way} or {*corpus.languages}
        if unused := sorted(wanted.difference(used)):
            raise TfnmtError(
                f"The parent cannot be trained on {', '.join(unused)} in {corpus.name}: it has "
                f"encoders for {', '.join(system.encoders)}, and decoders for "
                f"{', '.join(system.decoders)}. `tfnmt add-language` adds a new language."
            )
        if lacking := [label(way) for way in corpus.directions if way not in possible]:
            log.info("The parent has no %s, so that is not trained.", " and no ".join(lacking))


def _add_modules(system: SystemSpec, config: Config, origin: Origin, needs: Needs) -> None:
    """The rows of their tables, and the ids of any tags, will follow from the vocabularies."""
    shared = config.model.shared
    tags = sorted({*needs["encoder"], *needs["decoder"]}) if shared else system.told_targets
    for side, codes in needs.items():
        for code in (code for code in codes if code not in system.serving(side)):
            name, tokenizer = config.model.module(side, code), SHARED if shared else code
            system.tokenizers.setdefault(tokenizer, tokenizer_spec(config.text, tags))
            languages = codes if shared else [code]
            system.modules[name] = module_spec(config, side, languages, tokenizer, 0)
            if published := origin.published_module(side, config):
                system.modules[name].options = dict(origin.system.modules[published].options)
            system.serving(side)[code] = name
    system.decoders = dict(sorted(system.decoders.items()))
    if config.model.quantized:
        system.modules.setdefault(BOTTLENECK, bottleneck_spec(config))


def _change_dropout(system: SystemSpec, config: Config, earlier: Config) -> None:
    """Fine-tuning may change the rates. It can change nothing else of the model."""
    for module in system.modules.values():
        before, now = (
            options_from_keys(model, module.role, module.type) | model.options.get(module.type, {})
            for model in (earlier.model, config.model)
        )
        for key, value in now.items():
            if "dropout" in key and key in module.options and value != before.get(key):
                module.options[key] = float(value)


def _freeze_by_name(system: SystemSpec, config: Config) -> None:
    for name, module in system.modules.items():
        module.frozen = config.train.frozen(name)


def _freeze_the_unused(system: SystemSpec, config: Config, needs: Needs) -> None:
    """Those of languages that the config has no text for."""
    for pattern in config.train.freeze:
        if not any(map(changed(config.train, freeze=[pattern]).frozen, system.translating)):
            listed = ", ".join(sorted(system.translating))
            raise TfnmtError(f"train.freeze names {pattern}, but the modules are {listed}.")
    used = {system.trainee(side, code) for side, codes in needs.items() for code in codes}
    for name, module in system.modules.items():
        if module.tokenizer and name not in used:
            module.frozen = True


def _take(system: SystemSpec, encoders: ImportedEncoders) -> None:
    """A language with an encoder of its own keeps that."""
    for name, module in encoders.modules.items():
        served = [code for code in module.languages if not system.has_own_encoder(code)]
        if not served:
            raise TfnmtError(
                f"The new encoder reads {', '.join(module.languages)}, which all have encoders of "
                "their own. List others in model.pretrained.languages."
            )
        system.modules[name] = module
        system.encoders |= dict.fromkeys(served, name)
        system.unseen = sorted({*system.unseen, *served})
    system.tokenizers |= encoders.tokenizers


def _make_room(system: SystemSpec, config: Config) -> None:
    """A language that is added gets its own encoder, though a pretrained one reads it."""
    for code in config.data.languages:
        if not system.is_native(code):
            system.encoders.pop(code, None)


def system_of(
    config: Config, origin: Origin, corpora: list[Outline], encoders: ImportedEncoders
) -> SystemSpec:
    system = origin.system.model_copy(deep=True)
    system.modules.pop(DISCRIMINATOR, None)
    for module in system.modules.values():
        module.new_rows = None
    _take(system, encoders)
    inherited_encoders = dict(system.encoders)
    if origin.purpose == "fine-tuning":
        _check_directions(system, corpora)
        _change_dropout(system, config, origin.run.config)
    if origin.purpose == "adding languages":
        _make_room(system, config)
    _freeze_by_name(system, config)
    needs = _needs(config, origin, system, corpora)
    _add_modules(system, config, origin, needs)
    # A language that is only written keeps the pretrained encoder.
    system.encoders = dict(sorted((inherited_encoders | system.encoders).items()))
    _freeze_by_name(system, config)
    _freeze_the_unused(system, config, needs)
    system.unseen = [code for code in system.unseen if code not in needs["encoder"]]
    if config.objective.adversary_weight:
        system.modules[DISCRIMINATOR] = discriminator_spec(config, system.languages)
    parent = origin.parent
    unchanged = parent and all(system.modules[name].frozen for name in parent.modules)
    system.space = parent.space if parent and unchanged else None
    return system
