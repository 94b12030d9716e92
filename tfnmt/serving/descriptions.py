"""What the gateway tells of itself."""

from typing import Any

from tfnmt.engines.manifest import Manifest
from tfnmt.formats.registry import DOCUMENTS
from tfnmt.languages import Direction, name_of
from tfnmt.serving import messages
from tfnmt.serving.deployment import Deployment
from tfnmt.serving.service import Limits

_PAUSE_IN_TYPING = 250  # ms


def languages(manifest: Manifest) -> list[messages.Language]:
    targets = {code: list(manifest.decoders) for code in manifest.encoders}
    return [
        messages.Language(
            code=code,
            name=name_of(code),
            targets=targets.get(code, []),
            zeroShot=[t for t in targets.get(code, []) if (code, t) not in manifest.trained],
            neverTrained=code in manifest.unseen,
        )
        for code in sorted({*manifest.encoders, *manifest.decoders})
    ]


def usual_direction(manifest: Manifest) -> Direction:
    """A trained one, from English if possible."""
    across = [(source, target) for source, target in manifest.trained if source != target]
    return max(across or manifest.trained, key=lambda direction: direction[0] == "en")


def frontend_settings(manifest: Manifest, limits: Limits, *, has_key: bool) -> dict[str, Any]:
    target = usual_direction(manifest)[1]
    return {
        "charLimit": limits.body // 12,  # JSON may take that many bytes for a character
        "frontendTimeout": _PAUSE_IN_TYPING,
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": list(DOCUMENTS),
        "language": {
            "source": {"code": "auto", "name": "Auto Detect"},
            "target": {"code": target, "name": name_of(target)},
        },
    }


def example(kind: type[messages.Request], manifest: Manifest, *, has_key: bool) -> dict[str, Any]:
    """For the "Try it out" of `/docs`."""
    source, target = usual_direction(manifest)
    fields = {"q": "A dog runs.", "source": source, "target": target, "targets": [target]}
    if has_key:
        fields["api_key"] = ""
    return {name: value for name, value in fields.items() if name in kind.model_fields}


def readiness(deployment: Deployment) -> dict[str, Any]:
    """`behind` if a version that should be in service has not loaded, while an older one serves."""
    manifest, failure = deployment.engine.manifest, deployment.failure
    fields = {"status": "ok", "version": manifest.number, "space": manifest.space}
    if failure:
        wanted = failure.manifest.number if failure.manifest else None
        fields |= {"status": "behind", "wantedVersion": wanted, "error": failure.reason}
    return fields
