"""The text protobufs that TF Serving is started with."""

from collections.abc import Sequence
from pathlib import Path

from tfnmt.engines.manifest import MAX_SERVER_BATCH, Manifest
from tfnmt.files import write_text

SERVER_ROOT = "/models"  # where the server is expected to find the export
# Each model list, and what the names in it start with.
_LISTS = {"models.config": "", "encoders.config": "encoder", "decoders.config": "decoder"}
_BATCHING = "batching.config"
CONFIGS = [*_LISTS, _BATCHING]

_BATCHING_PARAMETERS = f"""\
max_batch_size {{ value: {MAX_SERVER_BATCH} }}
batch_timeout_micros {{ value: 1000 }}
max_enqueued_batches {{ value: 64 }}
pad_variable_length_inputs: true
"""


def _entry(model: str, versions: set[int]) -> str:
    pinned = " ".join(f"versions: {version}" for version in sorted(versions))
    return (
        "  config {\n"
        f'    name: "{model}"\n'
        f'    base_path: "{SERVER_ROOT}/{model}"\n'
        '    model_platform: "tensorflow"\n'
        f"    model_version_policy {{ specific {{ {pinned} }} }}\n"
        "  }\n"
    )


def write_configs(out: Path, manifests: Sequence[Manifest]) -> None:
    """Have the server load the models of all `manifests`. Batching parameters are the user's."""
    versions: dict[str, set[int]] = {}
    for manifest in manifests:
        for model, version in manifest.pins.items():
            versions.setdefault(model, set()).add(version)
    for name, prefix in _LISTS.items():
        entries = (
            _entry(model, some) for model, some in versions.items() if model.startswith(prefix)
        )
        write_text(out / name, f"model_config_list {{\n{''.join(entries)}}}\n")
    if not (out / _BATCHING).exists():
        write_text(out / _BATCHING, _BATCHING_PARAMETERS)
