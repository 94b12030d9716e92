"""Files that are either whole or absent, and records that carry a format version."""

import json
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from filelock import FileLock, Timeout
from platformdirs import user_cache_path
from pydantic import BaseModel

from tfnmt.errors import TfnmtError

log = logging.getLogger(__name__)

Record = TypeVar("Record", bound=BaseModel)
Migrations = Mapping[int, Callable[[dict[str, Any]], None]]  # each from its format to the next

LOCK = ".lock"
PARTIAL = ".partial"
_NAME_BYTES = 6  # of the random name that a file has until it is whole


def cache_folder(name: str) -> Path:
    return user_cache_path("tfnmt") / name


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its name only once every byte is on disk.

    A file keeps its permissions, and a link stays one. A pipe or a device is written to directly.
    """
    partial = None
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        real = path.resolve()
        partial = real.with_name(f".{secrets.token_hex(_NAME_BYTES)}{PARTIAL}")
        with partial.open("xb") as file:
            if real.exists():
                shutil.copymode(real, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(real)
    except OSError as error:
        raise TfnmtError(f"Could not write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):  # as on a read-only file system
            if partial:
                partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def read_record(
    path: Path, kind: type[Record], newest_format: int, migrations: Migrations | None = None
) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > newest_format:
            raise TfnmtError(
                f"{path} has format {fields['format']}, and this tfnmt reads formats up to "
                f"{newest_format}. Upgrade tfnmt."
            )
        while migrations and fields["format"] < newest_format:
            migrations[fields["format"]](fields)
            fields["format"] += 1
        return kind.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise TfnmtError(f"{path} is damaged, or was not written by tfnmt: {error}") from error


def read_if_whole(path: Path, kind: type[Record]) -> Record | None:
    """For figures that can be measured again."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


@dataclass
class Keeping:
    kept: bool = False


@contextmanager
def keeping_if_possible(what: str) -> Iterator[Keeping]:
    """Round the writing of a by-product, so that a read-only folder costs only a warning."""
    outcome = Keeping()
    try:
        yield outcome
        outcome.kept = True
    except (OSError, TfnmtError) as error:
        log.warning("Could not keep %s: %s", what, error)


@contextmanager
def sole_writer(folder: Path, *subfolders: str) -> Iterator[None]:
    """Create `folder`, and keep other processes from writing to it meanwhile.

    What a killed writer left of its atomic files, there and under `subfolders`, is removed.
    """
    if folder.is_file():
        raise TfnmtError(f"{folder} is a file, not a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TfnmtError(f"Another tfnmt process is writing to {folder}.") from None
    try:
        for place in (".", *(f"{name}/**" for name in subfolders)):
            for leftover in folder.glob(f"{place}/.{'[0-9a-f]' * 2 * _NAME_BYTES}{PARTIAL}"):
                leftover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Round a library's reading of a file, in which a changed byte can raise nearly anything."""
    try:
        yield
    except TfnmtError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise TfnmtError(f"Cannot read {error.filename or path}: {cause}.") from None
    except Exception as error:
        raise TfnmtError(f"{path} is damaged: {error}") from None
