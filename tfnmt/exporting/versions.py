"""Which of an export's versions is in service, and the configs that tell TF Serving so."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path

from tfnmt.engines.manifest import (
    MANIFEST,
    MAX_SERVER_BATCH,
    Manifest,
    read_manifest,
    read_manifest_file,
)
from tfnmt.errors import TfnmtError
from tfnmt.evaluation.info import export_info
from tfnmt.files import sole_writer, write_record, write_text
from tfnmt.runtime import start_tensorflow

log = logging.getLogger(__name__)

HISTORY, CARD = "history", "MODEL_CARD.md"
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


def _numbers(out: Path) -> list[int]:
    stems = (path.stem for path in (out / HISTORY).glob("*.json"))
    return sorted(map(int, filter(str.isdecimal, stems)))


def _fallbacks(out: Path, new: Manifest, old: Manifest) -> Iterator[Manifest]:
    """The whole versions that a client may still be on: `old`, and then the newest others."""
    start_tensorflow()
    from tfnmt.engines.saved_models import require_whole

    others = [number for number in _numbers(out)[::-1] if number not in (new.number, old.number)]
    for number in (old.number, *others):
        try:
            manifest = read_manifest_file(out / HISTORY / f"{number}.json")
            for model, version in manifest.pins.items() - new.pins.items():
                require_whole(out / model / str(version))
        except (TfnmtError, OSError) as error:
            if number == old.number:
                log.warning("Version %d is left out of the server's model list: %s", number, error)
        else:
            yield manifest


def put_in_service(out: Path, new: Manifest, old: Manifest | None) -> None:
    """The server keeps two earlier versions beside `new`.

    So clients can change over at leisure, even if they never could to the version before `new`.
    """
    (out / HISTORY).mkdir(exist_ok=True)
    for manifest in filter(None, (new, old)):
        write_record(out / HISTORY / f"{manifest.number}.json", manifest)
    if new.engine == "savedmodel":
        write_configs(out, [new, *islice(_fallbacks(out, new, old), 2)] if old else [new])
    write_text(out / CARD, f"{export_info(new)}\n")
    write_record(out / MANIFEST, new)


def roll_back(export: str | PathLike[str], to: int | None = None) -> None:
    """Put the export back as it was at version `to`, by default the one before the present.

    Nothing is deleted, so `to` may also be a later version, to undo this.
    """
    out = Path(export)
    read_manifest(out)
    with sole_writer(out):
        present = read_manifest(out)
        known = _numbers(out)
        number = max((n for n in known if n < present.number), default=0) if to is None else to
        if number not in known:
            wanted = f"no version before {present.number}" if to is None else f"no version {to}"
            listed = ", ".join(map(str, known or [present.number]))
            raise TfnmtError(f"{out} has {wanted}. It has: {listed}.")
        manifest = read_manifest_file(out / HISTORY / f"{number}.json")
        for model, version in manifest.pins.items():
            if not (out / model / str(version)).is_dir():
                raise TfnmtError(
                    f"Version {number} needs {out / model / str(version)}, which is gone."
                )
        if number != present.number:
            put_in_service(out, manifest, present)
    log.info("Version %d of %s is in service.", number, out)
