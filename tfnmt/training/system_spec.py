"""The modules that a config and its corpora call for, beside those that a run already has."""

from tfnmt.config import Config, changed
from tfnmt.corpus import Outline
from tfnmt.data.tasks import tasks_of
from tfnmt.errors import TfnmtError
from tfnmt.models.expanding import (
    bottleneck_spec,
    discriminator_spec,
    module_spec,
    options_from_keys,
)
from tfnmt.runs.folder import Record
from tfnmt.runs.job import Job
from tfnmt.specs import BOTTLENECK, DISCRIMINATOR, SHARED, Side, SystemSpec
from tfnmt.tokenizers.learning import tokenizer_spec

Needs = dict[Side, list[str]]  # the languages that need an encoder, and a decoder


def _needs(config: Config, corpora: list[Outline]) -> Needs:
    def learns(side: Side, language: str) -> bool:
        return not config.train.frozen(config.model.module(side, language))

    tasks = [task for corpus in corpora for task in tasks_of(corpus, config, learns)]
    return {
        "encoder": sorted({task.languages[one.side] for task in tasks for one in task.encodings}),
        "decoder": sorted({task.languages[one.side] for task in tasks for one in task.decodings}),
    }


def _check_modules(system: SystemSpec, needs: Needs, *, adding: bool) -> None:
    missing = [
        f"{side} for {code}"
        for side, codes in needs.items()
        for code in codes
        if code not in system.serving(side) and (code in system.languages or not adding)
    ]
    if missing:
        raise TfnmtError(
            f"The run has no {' and no '.join(missing)}. Limit each corpus with `directions`, and "
            "leave out reconstruction and distance. `tfnmt add-language` adds a new language."
        )


def _add_modules(system: SystemSpec, config: Config, needs: Needs) -> None:
    """Their tables have no rows yet: those follow from the vocabularies."""
    shared = config.model.shared
    tags = sorted({*needs["encoder"], *needs["decoder"]}) if shared else []
    for side, codes in needs.items():
        for code in (code for code in codes if code not in system.serving(side)):
            name, tokenizer = config.model.module(side, code), SHARED if shared else code
            system.tokenizers.setdefault(tokenizer, tokenizer_spec(config.text, tags))
            languages = codes if shared else [code]
            system.modules[name] = module_spec(config, side, languages, tokenizer, 0)
            system.serving(side)[code] = name
    system.encoders = dict(sorted(system.encoders.items()))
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


def _freeze(system: SystemSpec, config: Config, needs: Needs) -> None:
    """Those that the config names, and those of languages that it has no text for."""
    for pattern in config.train.freeze:
        if not any(map(changed(config.train, freeze=[pattern]).frozen, system.translating)):
            listed = ", ".join(sorted(system.translating))
            raise TfnmtError(f"train.freeze names {pattern}, but the modules are {listed}.")
    used = {system.serving(side)[code] for side, codes in needs.items() for code in codes}
    for name, module in system.modules.items():
        module.frozen = config.train.frozen(name) or (bool(module.tokenizer) and name not in used)


def _inherited_space(job: Job, system: SystemSpec) -> str | None:
    if not job.inheritance:
        return None
    parent = job.inheritance.parent
    return parent.space if all(system.modules[name].frozen for name in parent.modules) else None


def system_of(job: Job, corpora: list[Outline]) -> SystemSpec:
    if job.resumed and job.resumed.text_digest:
        return job.resumed.system
    config, needs = job.config, _needs(job.config, corpora)
    earlier: Record | None = job.earlier
    if earlier:
        system = earlier.system.model_copy(deep=True)
        system.modules.pop(DISCRIMINATOR, None)
        _check_modules(system, needs, adding=job.adding)
        if not job.adding:
            _change_dropout(system, config, earlier.config)
    else:
        system = SystemSpec(width=config.model.width)
    _add_modules(system, config, needs)
    _freeze(system, config, needs)
    if config.objective.adversary_weight:
        system.modules[DISCRIMINATOR] = discriminator_spec(config, system.languages)
    system.space = _inherited_space(job, system)
    return system
