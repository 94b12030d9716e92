"""Which of an export's versions is in service."""

import logging
from os import PathLike
from pathlib import Path

from tfnmt.errors import TfnmtError
from tfnmt.evaluation.info import export_info
from tfnmt.exporting.server_configs import write_configs
from tfnmt.manifest import MANIFEST, Manifest, read_manifest, read_manifest_file
from tfnmt.storage import sole_writer, write_record, write_text

log = logging.getLogger(__name__)

HISTORY, CARD = "history", "MODEL_CARD.md"


def put_in_service(out: Path, new: Manifest, old: Manifest | None) -> None:
    """The server keeps `old` loaded beside `new`, so that clients can change over at leisure."""
    manifests = [new, old] if old else [new]
    (out / HISTORY).mkdir(exist_ok=True)
    for manifest in manifests:
        write_record(out / HISTORY / f"{manifest.number}.json", manifest)
    write_configs(out, manifests)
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
        stems = (path.stem for path in (out / HISTORY).glob("*.json"))
        known = sorted(map(int, filter(str.isdecimal, stems)))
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
