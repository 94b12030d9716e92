"""The registry of encoders, decoders, loss terms and callbacks, which a run knows by name alone.

A class registers when it is defined. Code is imported only if the user names its file or module,
or if an installed package offers the wanted name as an entry point.
"""

import importlib
import importlib.util
import inspect
import json
import sys
from collections.abc import Collection, Mapping
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from tfnmt.errors import TfnmtError

Kind = Literal["encoder", "decoder", "loss term", "callback"]

ENTRY_POINTS = "tfnmt.plugins"

_classes: dict[tuple[Kind, str], type] = {}


def register(kind: Kind, name: str, cls: type) -> None:
    _classes[kind, name] = cls


def is_known(name: str) -> bool:
    registered = any(own == name for _, own in _classes)
    return registered or bool(entry_points(group=ENTRY_POINTS, name=name))


def find(kind: Kind, name: str) -> Any:
    if (kind, name) not in _classes:
        for entry in entry_points(group=ENTRY_POINTS, name=name):
            entry.load()
    if (kind, name) not in _classes:
        raise TfnmtError(
            f"No {kind} named {name} is known. Name the file that defines it: under `plugins` in "
            "the config, with --plugin on the command line, or with tfnmt.load_plugin in Python."
        )
    return _classes[kind, name]


def load_plugin(source: str | PathLike[str]) -> None:
    """Run a `.py` file, or import a module by name, so that the classes in it can be used."""
    path = Path(source)
    if path.suffix != ".py":
        try:
            importlib.import_module(str(source))
        except (ImportError, TypeError, ValueError) as error:
            raise TfnmtError(f"Cannot import the plug-in {source}: {error}") from error
        return
    spec = importlib.util.spec_from_file_location(f"tfnmt_plugin_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise TfnmtError(f"The plug-in {path} does not exist.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _typed(parameter: inspect.Parameter, value: Any) -> Any:
    """A config's scalars are text. The annotation or the default tells what they stand for."""
    wanted = parameter.annotation
    if wanted is parameter.empty and parameter.default not in (parameter.empty, None):
        wanted = type(parameter.default)
    if wanted in (parameter.empty, list, tuple, dict):
        return _as_json_would_read(value)
    return TypeAdapter(wanted).validate_python(value)


def _as_json_would_read(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_json_would_read, value))
    if isinstance(value, dict):
        return {key: _as_json_would_read(inner) for key, inner in value.items()}
    try:
        return json.loads(value)
    except (TypeError, ValueError):
        return value


def resolved_options(
    cls: type, given: Mapping[str, Any], leave_out: Collection[str] = ()
) -> dict[str, Any]:
    """Every argument of the class: as given, or its default. They are stored in the run."""
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(cls.__init__, eval_str=True).parameters.items()  # type: ignore[misc]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and name not in ("self", *leave_out)
    }
    if unknown := sorted(set(given) - set(parameters)):
        raise TfnmtError(
            f"{cls.__name__} has no argument {', '.join(unknown)}. "
            f"It takes: {', '.join(parameters) or 'none'}."
        )
    options = {}
    for name, parameter in parameters.items():
        if name not in given and parameter.default is parameter.empty:
            raise TfnmtError(f"{cls.__name__} needs the option {name}.")
        try:
            value = _typed(parameter, given[name]) if name in given else parameter.default
            options[name] = json.loads(json.dumps(value))
        except ValidationError as error:
            reason = error.errors()[0]["msg"]
            raise TfnmtError(f"{cls.__name__}'s {name}: {reason}, got {given[name]!r}.") from None
        except TypeError:
            raise TfnmtError(
                f"{cls.__name__}'s {name} must be a number, text, a list or a mapping, so that "
                "the run can store it."
            ) from None
    return options
