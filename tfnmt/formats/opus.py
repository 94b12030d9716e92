"""A Moses-format download from OPUS: a zip with a member `NAME.<language>` for each side."""

import zipfile
from pathlib import Path

from tfnmt.config import CorpusConfig
from tfnmt.formats.base import Format, Rows
from tfnmt.formats.labels import require_label
from tfnmt.formats.lines import decode_lines, open_bytes, require_aligned


def _read_rows(path: Path, config: CorpusConfig) -> Rows:
    with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
        members = [
            name
            for name in archive.namelist()
            if Path(name).suffix and not Path(name).name.startswith(".")
        ]
        endings = [Path(name).suffix[1:] for name in members]
        chosen = [members[require_label(code, endings, str(path))] for code in config.codes]
        names = {member: f"{member} in {path}" for member in chosen}
        require_aligned({names[one]: sum(1 for _ in archive.open(one)) for one in chosen})
        sides = [decode_lines(archive.open(member), names[member]) for member in chosen]
        yield from enumerate(zip(*sides, strict=True), 1)


OPUS = Format("opus", (".zip",), read_rows=_read_rows)
