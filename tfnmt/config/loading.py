"""From a YAML file and overrides to a validated `Config`."""

import copy
import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from tfnmt.config import plugins
from tfnmt.config.defaults import SIZES, derived_defaults, size_for_the_text, steps_for_the_text
from tfnmt.config.schema import ARCHITECTURES, Config
from tfnmt.config.section import Section, UnknownKey, flatten, nearest
from tfnmt.errors import TfnmtError

AnySection = TypeVar("AnySection", bound=Section)
_REMOVED = {
    "train.muon_steps": "Muon always takes three steps",
    "train.balance_lengths": "long and short batches always take turns",
    "search.stop_loops": "the search always stops loops, except with --raw",
}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type: `no` is Norwegian and `1e-4` a number."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class Settings:
    """What a user wrote, before defaults. Relative paths in it start at `folder`."""

    tree: dict[str, Any]
    folder: Path
    origin: str

    def given(self) -> dict[str, Any]:
        """The settings as dotted keys, as they will read back from JSON."""
        return json.loads(json.dumps(flatten(self.tree), default=str))


def assign(tree: dict[str, Any], values: Mapping[str, Any], *, replace: bool = True) -> None:
    """Set dotted keys in nested mappings. A number in a key indexes a list."""
    for dotted, value in values.items():
        *parents, last = dotted.split(".")
        node: Any = tree
        try:
            for part in parents:
                if isinstance(node, dict) and node.get(part) is None:
                    node[part] = {}
                node = node[int(part) if isinstance(node, list) else part]
            if replace or last not in node:
                node[int(last) if isinstance(node, list) else last] = value
        except (ValueError, IndexError, TypeError):
            raise TfnmtError(f"Cannot set {dotted}: the config has no such place.") from None


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """Split the `KEY=VALUE` of `--set`. The value is YAML."""
    key, equals, value = assignment.partition("=")
    if not equals or not key.strip():
        raise TfnmtError(f"--set takes KEY=VALUE, such as train.steps=500, not {assignment!r}.")
    try:
        return key.strip(), yaml.load(value, _Loader)
    except yaml.YAMLError as error:
        raise TfnmtError(f"The value in --set {assignment} is not valid YAML: {error}") from None


def read_settings(
    path: str | PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Settings:
    path = Path(path)
    try:
        with path.open("rb") as file:
            tree = yaml.load(file, _Loader)
    except OSError as error:
        raise TfnmtError(f"Cannot read the config {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise TfnmtError(f"{path} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(tree, dict):
        raise TfnmtError(f"{path} must hold sections such as `data:` and `model:`.")
    assign(tree, {key: tree.pop(key) for key in list(tree) if "." in str(key)})
    assign(tree, copy.deepcopy(dict(overrides or {})))
    return Settings(tree, path.parent.resolve(), str(path))


def resolve(settings: Settings, inherited: Mapping[str, Any] | None = None) -> Config:
    """Validate the settings and fill in the rest: from dotted keys `inherited`, or defaults."""
    tree, inherited = copy.deepcopy(settings.tree), inherited or {}
    assign(tree, inherited, replace=False)

    def validated() -> Config:
        try:
            return Config.model_validate(tree, context={"folder": settings.folder})
        except ValidationError as error:
            raise _refusal(settings, [_explain(problem) for problem in error.errors()]) from None

    assign(tree, SIZES[validated().model.size], replace=False)
    assign(tree, derived_defaults(validated(), {*settings.given(), *inherited}))
    config = validated()
    if problems := list(conflicts(config, inherited)):
        raise _refusal(settings, problems)
    return config


def resolve_for_the_text(settings: Settings, tokens: int) -> Config:
    """For a new system, whose size and steps follow the `tokens` in one pass over its text."""
    size = size_for_the_text(settings.given(), tokens)
    steps = steps_for_the_text(resolve(settings, size), settings.given(), tokens)
    return resolve(settings, size | steps)


def changed(section: AnySection, **values: Any) -> AnySection:
    """`section` with those of `values` that are not None, validated."""
    given = {key: value for key, value in values.items() if value is not None}
    try:
        return section.model_validate(section.model_dump() | given)
    except ValidationError as error:
        raise TfnmtError("; ".join(map(_explain, error.errors()))) from None


def _refusal(settings: Settings, problems: list[str]) -> TfnmtError:
    separator = "\n  " if len(problems) > 1 else " "
    return TfnmtError(separator.join([f"{settings.origin}:", *problems]))


def _explain(problem: Mapping[str, Any]) -> str:
    place = [
        str(part) for part in problem["loc"] if part not in ("[key]", "bool", "constrained-int")
    ]
    place = [part for part in place if not part.startswith("literal[")]  # a union's branch
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKey):
        key = ".".join([*place, cause.key])
        if key in _REMOVED:
            return f"{key} has been removed: {_REMOVED[key]}. Delete the key."
        return f"unknown key {key}. {_suggest(cause, place)}"
    if problem["type"] == "model_type":
        return f"{'.'.join(place)}: expected keys and values, got {problem['input']!r}"
    reason = cause or f"{problem['msg'].removeprefix('Input ')}, got {problem['input']!r}"
    return f"{'.'.join(place)}: {reason}"


def _suggest(unknown: UnknownKey, place: list[str]) -> str:
    elsewhere = [key for key in Config.dotted_keys() if key.endswith(f".{unknown.key}")]
    if elsewhere:
        return f"Did you mean {' or '.join(elsewhere)}?"
    if near := nearest(unknown.key, unknown.known):
        return f"Did you mean {'.'.join([*place, near])}?"
    return f"The keys here are: {', '.join(unknown.known)}."


def _unknown_types(config: Config) -> Iterator[str]:
    """With `plugins`, the names are checked once those are loaded."""
    model = config.model
    named = {key: getattr(model, key) for key in ("architecture", "encoder", "decoder")}
    for key in ("encoders", "decoders"):
        named |= {f"{key}.{code}": name for code, name in getattr(model, key).items()}
    for key, name in named.items():
        if name and name not in ARCHITECTURES and not (config.plugins or plugins.is_known(name)):
            yield (
                f"model.{key}: should be 'transformer' or 'gru', or a class from a file under "
                f"`plugins`, got {name!r}"
            )
    for name in sorted(set(model.options) - model.architectures):
        yield f"model.options names {name}, which is the type of no encoder or decoder"


def conflicts(config: Config, inherited: Container[str]) -> Iterator[str]:
    """`inherited` keys are a parent run's."""
    model, text = config.model, config.text
    yield from _unknown_types(config)
    if "transformer" in model.architectures and model.width % model.transformer.heads:
        yield (
            f"model.width ({model.width}) must be a multiple of model.transformer.heads "
            f"({model.transformer.heads})"
        )
    if model.quantized and model.width % model.dvq.tables:
        yield (
            f"model.width ({model.width}) must be a multiple of model.dvq.tables "
            f"({model.dvq.tables})"
        )
    if model.shared and (model.encoders or model.decoders):
        yield (
            "a shared system has one encoder and one decoder: set model.encoder and "
            "model.decoder, not model.encoders and model.decoders"
        )
    if model.shared and model.pretrained.source:
        yield "a pretrained encoder needs model.sharing: per_language"
    if text.language_coding and not model.shared:
        yield "text.language_coding needs model.sharing: shared"
    if config.train.max_length > text.max_length:
        yield (
            f"train.max_length ({config.train.max_length}) is above text.max_length "
            f"({text.max_length}), where input is cut"
        )
    if config.data.train:
        for key, chosen in (("encoders", model.encoders), ("decoders", model.decoders)):
            for language in sorted(set(chosen) - set(config.data.languages)):
                if f"model.{key}.{language}" not in inherited:
                    yield f"model.{key} names {language}, which is not in data.train"
    if config.train.profile != sorted(config.train.profile):
        yield f"train.profile is the first and the last step to trace, not {config.train.profile}"
