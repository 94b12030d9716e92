"""Finding a data set's files: under `$TFNMT_DATA`, or else downloaded into the user's cache."""

import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

import pooch

from tfnmt.errors import TfnmtError
from tfnmt.files import atomic_file, cache_folder
from tfnmt.formats.lines import COMPRESSIONS


def local_file(dataset: str, name: str) -> Path | None:
    """`$TFNMT_DATA/<dataset>/<name>`, compressed or not, if it is there."""
    root = os.environ.get("TFNMT_DATA")
    if not root:
        return None
    stem = name.removesuffix(".gz")
    paths = (Path(root).expanduser() / dataset / (stem + end) for end in (*COMPRESSIONS, ""))
    return next((path for path in paths if path.is_file()), None)


def fetch(dataset: str, url: str, checksum: str | None) -> Path:
    """The local copy of `url`, or else a download. `checksum` is `sha256:...` or `md5:...`."""
    name = PurePosixPath(url).name
    if local := local_file(dataset, name):
        return local
    try:
        return Path(pooch.retrieve(url, checksum, name, cache_folder(dataset), progressbar=True))
    except (OSError, ValueError) as error:
        raise TfnmtError(
            f"Could not download {url}: {error}\nTo work offline, put {name} in a folder named "
            f"{dataset}, and set TFNMT_DATA to the folder above it."
        ) from None


def unpack(dataset: str, archive: Path, names: set[str]) -> dict[str, Path]:
    """Copy the files called `names` into the cache, from any depth of a tar archive."""
    folder = cache_folder(dataset) / pooch.file_hash(str(archive))[:16]
    folder.mkdir(parents=True, exist_ok=True)
    missing = {name for name in names if not (folder / name).exists()}

    def search(stream: IO[bytes]) -> None:
        with tarfile.open(fileobj=stream, mode="r|*") as tar:
            for member in tar:
                name = PurePosixPath(member.name).name
                content = tar.extractfile(member) if member.isfile() else None
                if content and name in missing:
                    with atomic_file(folder / name) as file:
                        shutil.copyfileobj(content, file)
                    missing.remove(name)
                elif content and name.endswith(".tgz") and not name.startswith("."):
                    search(content)
                if not missing:
                    return

    if missing:
        try:
            with archive.open("rb") as stream:
                search(stream)
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise TfnmtError(f"{archive} is not a whole tar archive: {error}.") from None
    if missing:
        raise TfnmtError(f"{archive} does not hold {', '.join(sorted(missing))}.")
    return {name: folder / name for name in names}
