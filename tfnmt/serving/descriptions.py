"""What the gateway tells of itself."""

from collections.abc import Sequence
from typing import Any

from tfnmt.formats.registry import DOCUMENTS
from tfnmt.languages import Direction, name_of
from tfnmt.serving import messages
from tfnmt.serving.deployment import Deployment
from tfnmt.serving.service import Limits
from tfnmt.translation.routes import Routes

_PAUSE_IN_TYPING = 250  # ms


def _language(code: str, routes: Routes) -> messages.Language:
    every = routes.targets if code in routes.sources else []
    ways = {target: legs for target in every if (legs := routes.legs(code, target))}
    readers = [one for one in routes.manifests if code in one.encoders]
    return messages.Language(
        code=code,
        name=name_of(code),
        targets=list(ways),
        zeroShot=[target for target in ways if routes.is_zero_shot(code, target)],
        via={target: legs[0].target for target, legs in ways.items() if legs[1:]},
        neverTrained=bool(readers) and all(code in one.unseen for one in readers),
    )


def languages(routes: Routes) -> list[messages.Language]:
    return [_language(code, routes) for code in sorted({*routes.sources, *routes.targets})]


def usual_direction(routes: Routes) -> Direction:
    """A trained one, from English if possible."""
    across = [
        (source, target) for source, target in routes.manifests[0].trained if source != target
    ]
    return max(across or routes.trained, key=lambda direction: direction[0] == "en")


def frontend_settings(
    routes: Routes, limits: Limits, *, has_key: bool, suggestions: bool
) -> dict[str, Any]:
    target = usual_direction(routes)[1]
    return {
        "charLimit": limits.body // 12,  # JSON may take that many bytes for a character
        "frontendTimeout": _PAUSE_IN_TYPING,
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": suggestions,
        "filesTranslation": True,
        "supportedFilesFormat": list(DOCUMENTS),
        "language": {
            "source": {"code": "auto", "name": "Auto Detect"},
            "target": {"code": target, "name": name_of(target)},
        },
    }


def example(kind: type[messages.Request], routes: Routes, *, has_key: bool) -> dict[str, Any]:
    """For the "Try it out" of `/docs`."""
    source, target = usual_direction(routes)
    fields = {"q": "A dog runs.", "source": source, "target": target, "targets": [target], "s": "…"}
    if has_key:
        fields["api_key"] = ""
    return {name: value for name, value in fields.items() if name in kind.model_fields}


def form_schema(kind: type[messages.Request], example: dict[str, Any]) -> dict[str, Any]:
    """`/docs` fills a form's field with a made-up value, unless it is a string with an example."""
    schema = kind.model_json_schema()
    for name, field in schema["properties"].items():
        if name not in ("file", "targets"):
            described = {"description": field["description"]} if "description" in field else {}
            schema["properties"][name] = {
                "type": "string",
                "example": example.get(name, ""),
                **described,
            }
    return schema | {"additionalProperties": False}


def _state(deployment: Deployment) -> dict[str, Any]:
    """`behind` if a version that should be in service has not loaded, while an older one serves."""
    manifest, failure = deployment.engine.manifest, deployment.failure
    fields = {"status": "ok", "version": manifest.number, "space": manifest.space}
    if failure:
        wanted = failure.manifest.number if failure.manifest else None
        fields |= {"status": "behind", "wantedVersion": wanted, "error": failure.reason}
    return fields


def readiness(deployments: Sequence[Deployment]) -> dict[str, Any]:
    """The first model's state, or that of the first that is behind. Several are also listed."""
    states = list(map(_state, deployments))
    worst = max(states, key=lambda state: state["status"] != "ok")
    return worst | {"models": states} if states[1:] else worst
